-- Runs before the sandbox is sealed. It returns what binds a handler to its agents' states.
local charge, random, log, null, has_object_key, find_module = ...

loadstring, getfenv, setfenv, newproxy, collectgarbage, gcinfo = nil, nil, nil, nil, nil, nil
math.random, math.randomseed = random, nil
none = null
local create, resume, yield = coroutine.create, coroutine.resume, coroutine.yield
coroutine = nil

local modules, loading = {}, {}
function require(name)
  local path, load = find_module(name, modules)
  if load then
    modules[path] = loading
    modules[path] = load() or true
  elseif modules[path] == loading then
    error(`{path} requires itself, or has failed`, 2)
  end
  return modules[path]
end

-- An address would differ from run to run, so an object is numbered when it first becomes text.
local plain, format, raw_next = tostring, string.format, next
local numbers, numbered = setmetatable({}, { __mode = "k" }), 0

local function is_object(value)
  local kind = type(value)
  return kind == "table" or kind == "function" or kind == "userdata"
end

function tostring(value)
  local text = plain(value)
  if not is_object(value) or not text:find("^%a+: 0x%x+$") then
    return text
  elseif not numbers[value] then
    numbered += 1
    numbers[value] = numbered
  end
  return format("%s: 0x%016x", type(value), numbers[value])
end

-- Interpolated strings call this too.
function string.format(pattern, ...)
  local values = table.pack(...)
  for at = 1, values.n do
    if is_object(values[at]) and not rawequal(values[at], null) then
      values[at] = tostring(values[at])
    end
  end
  return format(pattern, table.unpack(values, 1, values.n))
end

-- The order of keys that are objects depends on their addresses too.
local function check_keys(items, most)
  if has_object_key(items, most) then
    error("a table whose keys are tables or functions has no order that repeats; to go through it, use names or numbers as keys, or keep a list beside it", 0)
  end
end

function next(items, key)
  if key == nil or is_object(key) then
    check_keys(items, 1000)
  end
  return raw_next(items, key)
end

local checked_next = next
function pairs(items)
  if type(items) ~= "table" then
    error(`invalid argument #1 to 'pairs' (table expected, got {type(items)})`, 0)
  end
  return checked_next, items, nil
end

-- What follows `in`, in each loop of a script.
function __each(first, items, key)
  if type(first) == "table" then
    local class = getmetatable(first)
    if type(class) ~= "table" or not (rawget(class, "__iter") or rawget(class, "__call")) then
      check_keys(first, math.huge)
    end
  elseif first == checked_next and key == nil then
    check_keys(items, math.huge)
    if getmetatable(items) then
      return raw_next, items, nil
    end
    return items
  end
  return first, items, key
end

local foreach = table.foreach
function table.foreach(items, visit)
  check_keys(items, math.huge)
  return foreach(items, visit)
end

local function show(value, depth)
  local class = getmetatable(value)
  if type(value) == "function" then
    return "function"
  elseif type(value) ~= "table" or (type(class) == "table" and class.__tostring) then
    return plain(value)
  elseif depth == 0 then
    return "table"
  end
  local parts = {}
  for key, item in raw_next, value do
    local name = if key == #parts + 1 then "" else show(key, 0) .. " = "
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

-- The context of `run`. A verb tells the host what to wait for, and the host resumes it with that.
local function waiting_context(plain)
  local cx = {}
  for name, verb in raw_next, plain do
    cx[name] = if type(verb) == "function" then verb else nil
  end
  for _, name in { "sleep", "stop", "influence", "move", "show", "travel", "ask_all" } do
    local verb = plain[name]
    cx[name] = function(...)
      verb(...)
      return yield()
    end
  end
  for _, name in { "acquire", "serve", "put", "get" } do
    local verb = plain[name]
    cx[name] = function(...)
      verb(...)
      local answer = yield()
      if answer == nil then
        return true
      elseif answer.error then
        error(`\`{name}\`: {answer.error}`, 2)
      end
      return answer.reply, answer.why, answer.left
    end
  end
  function cx.ask(...)
    plain.ask(...)
    local answer = yield()
    return answer.reply, answer.error
  end
  function cx.recv(...)
    local got = plain.recv(...) or yield() or {}
    return got.mail, got.envelope
  end
  return table.freeze(setmetatable(cx, table.freeze({ __index = plain })))
end

local function bind_run(run, states, cx, threads)
  -- A coroutine costs more than a short life, so one whose `run` has returned serves the next agent.
  local idle, returned = {}, {}
  local function serve(state)
    while true do
      run(state, cx)
      state = yield(returned)
    end
  end
  return function(seat, value)
    local thread = threads[seat]
    if not thread then
      thread, value = idle[#idle] or create(serve), states[seat]
      threads[seat], idle[#idle] = thread, nil
    end
    local is_well, result = resume(thread, value)
    if not is_well then
      error(result, 0)
    elseif result == returned and #idle < 100 then
      idle[#idle + 1] = thread
    end
  end
end

return function(name, handler, takes_argument, states, cx, threads)
  if name == "run" then
    return bind_run(handler, states, waiting_context(cx), threads)
  elseif name == "migrate" then
    return function(seat)
      local state = handler(states[seat], cx)
      states[seat] = if type(state) == "table" then state else states[seat]
    end
  elseif takes_argument then
    return function(seat, argument) handler(states[seat], argument, cx) end
  end
  return function(seat) handler(states[seat], cx) end
end
