-- A village takes a trait from a neighbour, with a chance of the share that they have in common.
return {
  start = function(self, cx)
    self.culture = {}
    for feature = 1, cx.params.features do self.culture[feature] = math.random(cx.params.traits) end
    cx:show(self.culture)
  end,
  step = function(self, cx)
    local others, own = cx:neighbours(1), table.clone(self.culture)
    local chosen = others[math.random(#others)]
    self.is_active = false
    for _, other in others do
      local apart = {}
      for at, trait in other.mark do if trait ~= own[at] then table.insert(apart, at) end end
      self.is_active = self.is_active or (#apart > 0 and #apart < #own)
      if other == chosen and #apart > 0 and math.random(#own) > #apart then
        local feature = apart[math.random(#apart)]
        self.culture[feature] = other.mark[feature]
        cx:show(self.culture)
      end
    end
  end,
}
