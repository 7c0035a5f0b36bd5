//! Deciding between simultaneous influences that claim the same thing.

use rolecall_engine::Bids;
use rolecall_kernel::AgentId;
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
    pub(crate) fn judge(self, Bids { allowed: mut granted, mut bids, things }: Bids) -> Vec<bool> {
        // An agent is never in conflict with itself. `None` marks a thing that nobody gets.
        let mut owners = FxHashMap::<_, Option<AgentId>>::with_capacity_and_hasher(
            things.len(),
            Default::default(),
        );
        match self {
            Self::First | Self::Random | Self::Combine => {}
            Self::Priority => bids.sort_by_key(|bid| Reverse(bid.priority)),
            Self::Nobody => {
                for (bid, thing) in bids
                    .iter()
                    .flat_map(|bid| things[bid.things.clone()].iter().map(move |t| (bid, t)))
                {
                    owners.entry(*thing).or_insert(Some(bid.by)).take_if(|owner| *owner != bid.by);
                }
            }
        }
        for bid in bids {
            let things = &things[bid.things];
            granted[bid.number] = things
                .iter()
                .all(|thing| owners.get(thing).is_none_or(|owner| *owner == Some(bid.by)));
            if granted[bid.number] {
                owners.extend(things.iter().map(|thing| (*thing, Some(bid.by))));
            }
        }
        granted
    }
}
