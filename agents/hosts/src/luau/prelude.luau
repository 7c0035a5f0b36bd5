-- Runs before the sandbox is sealed. It returns what binds a handler to its agents' states.
local charge, random, log, null = ...

require, loadstring, getfenv, setfenv, newproxy, collectgarbage, gcinfo = nil, nil, nil, nil, nil, nil, nil
math.random, math.randomseed = random, nil
none = null

-- An address would differ from run to run.
local plain = tostring
function tostring(value)
  local text = plain(value)
  return if type(value) == "string" then text else (text:gsub("^(%a+): 0x%x+$", "%1"))
end

local function show(value, depth)
  if type(value) ~= "table" or getmetatable(value) or depth == 0 then
    return tostring(value)
  end
  local parts = {}
  for key, item in value do
    local name = if key == #parts + 1 then "" else `{tostring(key)} = `
    table.insert(parts, name .. show(item, depth - 1))
    if #parts == 20 then
      table.insert(parts, "…")
      break
    end
  end
  return "{" .. table.concat(parts, ", ") .. "}"
end

function print(...)
  local words = table.pack(...)
  for at = 1, words.n do
    words[at] = show(words[at], 3)
  end
  log(table.concat(words, " "))
end

-- The meter sees loops, calls and allocations, but not the work inside a library function.
local function size(value)
  return if type(value) == "table" or type(value) == "string" then rawlen(value) else 0
end

local function meter(library, name, work)
  local original = library[name]
  library[name] = function(...)
    local steps = (work or size)(...)
    if steps > 16 then
      charge(steps)
    end
    return original(...)
  end
end

for _, name in { "find", "clear", "maxn", "concat", "foreach", "foreachi" } do
  meter(table, name)
end
for _, name in { "find", "match", "gmatch", "gsub", "split" } do
  meter(string, name, function(text, sought) return size(text) * math.max(size(sought) / 64, 1) end)
end
meter(utf8, "len")
meter(utf8, "offset")
meter(table, "sort", function(list) return 16 * size(list) end)
meter(table, "create", function(count) return tonumber(count) or 0 end)
meter(table, "move", function(_, first, last) return (tonumber(last) or 0) - (tonumber(first) or 0) end)
meter(table, "remove", function(list, at) return if at then size(list) / 16 else 0 end)
meter(table, "insert", function(list, _, item) return if item ~= nil then size(list) / 16 else 0 end)
meter(string, "rep", function(text, count) return math.max(size(text), 1) * (tonumber(count) or 0) / 16 end)

return function(name, handler, takes_argument, states, cx)
  if name == "migrate" then
    return function(seat)
      local state = handler(states[seat], cx)
      states[seat] = if type(state) == "table" then state else states[seat]
    end
  elseif takes_argument then
    return function(seat, argument) handler(states[seat], argument, cx) end
  end
  return function(seat) handler(states[seat], cx) end
end
