-- Only the ill take turns. The virus is mail.
local function expose(self, cx)
  self.stage = "E"
  cx:show(1)
  cx:wake_in(cx:draw(cx.params.latent))
end

return {
  start = function(self, cx)
    if math.random() < cx.params.seeded then expose(self, cx) else cx:sleep() end
  end,
  receive = function(self, _, cx)
    if self.stage == "S" then expose(self, cx) end
  end,
  step = function(self, cx)
    if self.stage == "E" then self.stage, self.recovers = "I", cx:now() + cx:draw(cx.params.infectious) end
    if cx:now() >= self.recovers then
      self.stage = "R"
      cx:show(2)
      return cx:sleep()
    end
    local outside = if cx:now() >= cx.params.lockdown_day then 1 - cx.params.lockdown else 1
    for _, contact in cx:neighbours(1) do
      local rate = cx.params.beta * contact.weight * (if contact.weight < 1 then outside else 1)
      if not contact.mark and math.random() > math.exp(-rate) then cx:send(contact.agent, "virus") end
    end
    cx:wake_in(1)
  end,
}
