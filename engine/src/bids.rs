//! The claims of simultaneous influences, gathered for a conflict rule.

use rolecall_kernel::AgentId;
use std::ops::Range;

/// What some simultaneous influences claim.
#[derive(Debug, Default)]
pub struct Bids {
    /// For each influence, whether the world allows it at all.
    pub allowed: Vec<bool>,
    /// Those that are allowed and claim something, in the order of the pass.
    pub bids: Vec<Bid>,
    /// All that is claimed, each with the number of its kind.
    pub things: Vec<(usize, u64)>,
    /// The names of the kinds.
    pub kinds: Vec<&'static str>,
}

/// The claims of one influence.
#[derive(Debug)]
pub struct Bid {
    /// Its number among the influences.
    pub number: usize,
    /// Who emitted it.
    pub by: AgentId,
    /// See [`Claims::priority`](crate::Claims::priority).
    pub priority: i64,
    /// Where its claims are among all things.
    pub things: Range<usize>,
}

impl Bids {
    #[inline]
    fn kind(&mut self, name: &'static str) -> usize {
        let known = self.kinds.iter().position(|it| std::ptr::eq(*it, name) || *it == name);
        known.unwrap_or_else(|| {
            self.kinds.push(name);
            self.kinds.len() - 1
        })
    }

    /// Adds the next influence, with what [`Claims::of`](crate::Claims::of) says.
    #[inline]
    pub(crate) fn add(
        &mut self,
        by: AgentId,
        (priority, claimed): (Option<i64>, &[(&'static str, u64)]),
    ) {
        if let (Some(priority), [_, ..]) = (priority, claimed) {
            let things = self.things.len()..self.things.len() + claimed.len();
            self.bids.push(Bid { number: self.allowed.len(), by, priority, things });
            for &(name, thing) in claimed {
                let kind = self.kind(name);
                self.things.push((kind, thing));
            }
        }
        self.allowed.push(priority.is_some());
    }

    /// Adds the bids of the influences that follow.
    pub(crate) fn join(mut self, later: Self) -> Self {
        let (influences, things) = (self.allowed.len(), self.things.len());
        let kinds = Vec::from_iter(later.kinds.iter().map(|name| self.kind(name)));
        self.allowed.extend(later.allowed);
        self.things.extend(later.things.into_iter().map(|(kind, thing)| (kinds[kind], thing)));
        self.bids.extend(later.bids.into_iter().map(|bid| Bid {
            number: influences + bid.number,
            things: things + bid.things.start..things + bid.things.end,
            ..bid
        }));
        self
    }
}
