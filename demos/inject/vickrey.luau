-- A broker for market that runs second-price auctions: the lowest bidder wins, at the next bid.
--   rolecall inject vickrey.luau --role market/broker --count 2 --to DIR
return {
  start = function(self, cx)
    self.auctions, self.deals = {}, 0
  end,

  receive = function(self, request, cx)
    self.auctions[cx:ask_all("market/provider", "call", 60)] = request.client
  end,

  answer = function(self, answer, cx)
    local client, bids = self.auctions[answer.ticket], answer.replies
    self.auctions[answer.ticket] = nil
    if #bids == 0 then return end
    table.sort(bids, function(a, b) return a.reply.price < b.reply.price end)
    local winner = { agent = bids[1].from, role = "market/provider" }
    cx:send(winner, { award = { client = client, price = (bids[2] or bids[1]).reply.price } })
    self.deals += 1
  end,
}
