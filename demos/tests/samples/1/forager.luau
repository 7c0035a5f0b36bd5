return {
  step = function(self, cx)
    local richer = cx:query("uphill", "sugar")
    if richer then cx:move(richer) end
    cx:influence({ take = { field = "sugar" } })
  end,

  -- A move's outcome is true or false, and a take's is the amount.
  outcome = function(self, taken, cx)
    if type(taken) ~= "number" then return end
    self.wealth += taken - cx.params.appetite
    if self.wealth < 0 then
      cx:stop()
    elseif self.wealth > 30 then
      self.wealth /= 2
      cx:launch("land/forager", { wealth = self.wealth })
    end
  end,

  -- There may be no room for a child.
  refused = function() end,
}
