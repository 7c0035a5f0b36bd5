-- Urgent cases go first, and the others leave when their patience runs out.
return {
  run = function(self, cx)
    local arrived = cx:now()
    self.is_urgent = math.random() < cx.params.urgent
    local treatment = cx:draw(cx.params.treatment)
    local terms = if self.is_urgent then { priority = 1 } else { patience = cx:draw(cx.params.patience) }
    cx:serve("nurses", cx:draw(cx.params.triage))
    if cx:acquire("doctors", terms) then
      cx:sleep(treatment)
      cx:release("doctors")
      cx:observe("stay", cx:now() - arrived)
    end
  end,
}
