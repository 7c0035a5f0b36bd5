//! How many of one kind a system can lose. The top can reorganise everything, so the goal stands as long
//! as it can be formed from what is left.

use crate::{
    formation::{Attempt, Miss, repair::Repair},
    organisation::Organisation,
    system::Spec,
};
use rolecall_kernel::Time;
use serde::Serialize;

/// The most ways to spread one number of losses over homes that are tried.
const MAX_SPREADS: usize = 1000;

/// How many components of one kind a system can lose, whichever they are.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Tolerance {
    /// The kind.
    pub kind: String,
    /// How many there are.
    pub count: usize,
    /// How many can be lost.
    pub can_lose: usize,
    /// False if the search ran out for one more.
    pub is_exact: bool,
}

impl Tolerance {
    pub(super) fn of(spec: &Spec, kind: usize) -> Self {
        let whole = Organisation::unformed(spec);
        let mut all =
            Vec::from_iter((0..whole.units.len()).filter(|at| whole.units[*at].kind == kind));
        // Where one is matters only if it cannot move.
        all.sort_by_key(|at| whole.units[*at].site(spec));
        let pools = Vec::from_iter(
            all.chunk_by(|a, b| whole.units[*a].site(spec) == whole.units[*b].site(spec)),
        );
        let without = |count: usize| {
            let mut tries = 0;
            for_each_spread(&pools, count, &mut Vec::new(), &mut |lost| {
                let mut before = whole.clone();
                lost.iter().for_each(|at| before.units[*at].health = 0.0);
                before.cut_off(spec);
                let (mut after, repair) =
                    (before.clone(), Repair { spec, before: &before, now: Time::ZERO });
                tries += 1;
                (tries <= MAX_SPREADS).then_some(()).ok_or(Miss::OutOfBudget)?;
                Attempt::FREE.make(&repair, &mut after.root, &mut after.units).map(drop)
            })
        };
        let can_lose =
            Vec::from_iter(1..=all.len()).partition_point(|count| without(*count).is_ok());
        let is_exact = can_lose == all.len() || without(can_lose + 1) != Err(Miss::OutOfBudget);
        Self { kind: spec.kinds[kind].name.clone(), count: all.len(), can_lose, is_exact }
    }
}

/// Visits each way to take so many more from the pools, those with the most in one place first.
fn for_each_spread(
    pools: &[&[usize]],
    count: usize,
    taken: &mut Vec<usize>,
    visit: &mut dyn FnMut(&[usize]) -> Result<(), Miss>,
) -> Result<(), Miss> {
    if count == 0 {
        return visit(taken);
    }
    let (before, mut left) = (taken.len(), pools.iter().map(|it| it.len()).sum::<usize>());
    for (at, pool) in pools.iter().enumerate() {
        left -= pool.len();
        for here in (count.saturating_sub(left).max(1)..=count.min(pool.len())).rev() {
            taken.extend(&pool[..here]);
            stacker::maybe_grow(64 << 10, 1 << 20, || {
                for_each_spread(&pools[at + 1..], count - here, taken, visit)
            })?;
            taken.truncate(before);
        }
    }
    Ok(())
}
