return {
  start = function(self, cx)
    self.parent, self.turns = cx:parent(), 0
    cx:join("club/member")
  end,
  step = function(self, cx)
    self.turns += 1
    self.seen = { cx:now(), cx:acting_role(), cx:position(), cx:mark(), cx:vacancy(), math.random(1, 6) }
    self.near = cx:count(2) + #cx:neighbours(1) + #cx:query("around", { cx:position(), 1 })
    cx:send(cx:id(), { note = 1 })
    cx:broadcast("club/member", { 1, 2 })
    cx:ask("club/member", "why", 1.5)
    cx:ask_all("club/member", "who", 2)
    cx:cancel(cx:after(4, 0))
    cx:after(2.5, "ring")
    cx:wake_in(1)
    if self.turns == 2 and not self.parent then
      cx:launch("meadow/wolf", { born = true })
      cx:launch("meadow/sheep", { energy = 5 }, "sheep")
    elseif self.turns == 9 then
      cx:leave("club/member")
      cx:sleep()
      cx:kill(self.parent or 0)
      cx:stop()
    end
  end,
  receive = function(self, mail, cx)
    if mail == "why" or mail == "who" then cx:reply(cx:envelope().from) end
  end,
  answer = function(self, answer, cx) self.answered = answer.ticket end,
  refused = function(self, why, cx) self.refused = why end,
  finish = function(self, cx) self.turns = 0 end,
}
