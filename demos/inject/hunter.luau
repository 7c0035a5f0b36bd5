-- A predator for wolf-sheep that looks before it moves:
--   rolecall inject hunter.luau --role meadow/wolf --count 5 --to DIR
local SIGHT = 2
local SATED = 20 -- Above this it lets the sheep be, and may breed.

local function nearest_sheep(here, cx)
  local nearest, least = {}, math.huge
  for _, sheep in cx:query("around", { here, SIGHT }) do
    local distance = math.max(math.abs(sheep.place.x - here.x), math.abs(sheep.place.y - here.y))
    if distance < least then nearest, least = {}, distance end
    if distance == least then table.insert(nearest, sheep) end
  end
  return if #nearest > 0 then nearest[math.random(#nearest)] else nil, least
end

return {
  start = function(self, cx)
    self.energy, self.meals = self.energy or SATED, 0
  end,

  step = function(self, cx)
    local here, sheep, distance = cx:position(), nil, math.huge
    if self.energy <= SATED then sheep, distance = nearest_sheep(here, cx) end
    local dx = if sheep then math.sign(sheep.place.x - here.x) else math.random(-1, 1)
    local dy = if sheep then math.sign(sheep.place.y - here.y) else math.random(-1, 1)
    local prey = if distance <= 1 then sheep.agent else nil
    cx:influence({ hunt = { cell = { x = here.x + dx, y = here.y + dy }, prey = prey } })
  end,

  outcome = function(self, ate, cx)
    self.energy -= 1
    if ate then
      self.energy += 13
      self.meals += 1
    end
    if self.energy < 0 then
      cx:stop()
    elseif self.energy > SATED and math.random() < 0.01 then
      self.energy /= 2
      cx:launch("meadow/wolf", { energy = self.energy })
    end
  end,
}
