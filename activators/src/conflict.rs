//! Deciding between simultaneous influences that claim the same thing.

use rolecall_engine::{Bid, Bids};
use rustc_hash::FxHashMap;
use std::cmp::Reverse;

/// Who wins when simultaneous influences claim the same thing. Losers get
/// `World::refused`'s outcome.
///
/// Under every rule but `First` the pass is shuffled. So no agent is ahead in what no claim covers
/// either: whose influence applies first, whose child gets the last place, whose mail arrives first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Conflict {
    /// The first in the pass.
    First,
    /// One at random.
    Random,
    /// The one with the highest [priority](rolecall_engine::Claims::priority), and among equals one at random.
    Priority,
    /// None of them.
    Nobody,
    /// Whichever `World::combine` says.
    Combine,
}

impl Conflict {
    /// Every rule.
    #[doc(hidden)]
    pub const ALL: &[Self] =
        &[Self::First, Self::Random, Self::Priority, Self::Nobody, Self::Combine];

    /// The rule's name in scenarios and on the command line.
    pub fn name(self) -> &'static str {
        match self {
            Self::First => "first",
            Self::Random => "random",
            Self::Priority => "priority",
            Self::Nobody => "nobody",
            Self::Combine => "combine",
        }
    }

    /// Whether each influence gets what it claims. The earlier in the pass wins among equals.
    pub(crate) fn judge(
        self,
        Bids { allowed: mut granted, mut bids, things, .. }: Bids,
    ) -> Vec<bool> {
        let (things, count) = numbered(&things);
        // A bid that has won each thing. An agent is never in conflict with itself.
        let mut owners = vec![FREE; count];
        if self == Self::Priority {
            bids.sort_by_key(|bid| Reverse(bid.priority));
        }
        let is_open = |owner: u32, to: &Bid| {
            owner == FREE || bids.get(owner as usize).is_some_and(|it| it.by == to.by)
        };
        for (bid, at) in bids.iter().zip(0..).filter(|_| self == Self::Nobody) {
            for &thing in &things[bid.things.clone()] {
                let owner = &mut owners[thing as usize];
                *owner = if is_open(*owner, bid) { at } else { NOBODYS };
            }
        }
        for (bid, at) in bids.iter().zip(0..) {
            let things = &things[bid.things.clone()];
            granted[bid.number] = things.iter().all(|thing| is_open(owners[*thing as usize], bid));
            if granted[bid.number] {
                things.iter().for_each(|thing| owners[*thing as usize] = at);
            }
        }
        granted
    }
}

const FREE: u32 = u32::MAX;
const NOBODYS: u32 = u32::MAX - 1;

/// A small number for each thing, and a bound on those. Cells and nodes need no hashing for that.
fn numbered(things: &[(usize, u64)]) -> (Vec<u32>, usize) {
    let (kinds, most) =
        things.iter().fold((0, 0), |(kinds, most), it| (it.0.max(kinds), it.1.max(most)));
    let count = (kinds as u64 + 1).saturating_mul(most.saturating_add(1));
    if count <= (64 * things.len() as u64).min(NOBODYS.into()) {
        let number = |&(kind, thing): &(usize, u64)| (kind as u64 * (most + 1) + thing) as u32;
        return (things.iter().map(number).collect(), count as usize);
    }
    let mut numbers = FxHashMap::with_capacity_and_hasher(things.len(), Default::default());
    let numbered = things.iter().zip(0..).map(|(thing, at)| *numbers.entry(thing).or_insert(at));
    (numbered.collect(), things.len())
}
