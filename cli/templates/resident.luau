return {
  start = function(self, cx)
    self.group = cx:id() % 2
    cx:show(self.group)
  end,
  step = function(self, cx)
    self.alike = cx:count(cx.params.radius, self.group)
    self.happy = self.alike >= cx.params.wants
    local vacancy = not self.happy and cx:vacancy()
    if vacancy then cx:move(vacancy) end
  end,
}
