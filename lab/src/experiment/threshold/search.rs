//! Which values a threshold search tries. They are known by rank, from 0 for the one that is wanted most.

use std::collections::BTreeMap;

/// A range of up to so many values is tried one by one. Of a larger one, so many are, evenly spread.
pub(super) const SCANNED: usize = 64;

/// The rank to try next in the search for the first of `count` that `passes`, if any.
///
/// The response may have any shape, so the scan goes in order until something passes. Only the gap
/// before that is bisected.
pub(super) fn next<T>(
    count: usize,
    tried: &BTreeMap<usize, T>,
    passes: impl Fn(&T) -> bool,
) -> Option<usize> {
    let found = tried.iter().find(|(_, it)| passes(it)).map_or(count, |(rank, _)| *rank);
    let stops = count.min(SCANNED);
    let scan = (0..stops).map(|stop| stop * (count - 1) / (stops - 1).max(1));
    let gap = tried.range(..found).next_back().map_or(0, |(rank, _)| rank + 1)..found;
    let unseen = scan.take_while(|rank| *rank < found).find(|rank| !tried.contains_key(rank));
    unseen.or((!gap.is_empty()).then(|| gap.start.midpoint(gap.end)))
}

#[cfg(test)]
mod tests {
    use super::*;
    use rolecall_kernel::Rng;

    fn search(response: &[bool]) -> (Option<usize>, usize) {
        let mut tried = BTreeMap::new();
        while let Some(rank) = next(response.len(), &tried, |it| *it) {
            assert!(tried.insert(rank, response[rank]).is_none());
        }
        (tried.iter().find(|it| *it.1).map(|it| *it.0), tried.len())
    }

    #[test]
    fn it_finds_the_first_of_any_short_response_and_of_a_long_one_that_rises() {
        let rng = &mut Rng::new(1);
        for case in 0..640 {
            let short = Vec::from_iter((0..=case % SCANNED).map(|_| rng.chance(0.05)));
            assert_eq!(search(&short).0, short.iter().position(|it| *it));
            let (count, first) = (SCANNED + 1 + rng.below(2000), rng.below(2000));
            let (found, tries) = search(&Vec::from_iter((0..count).map(|rank| rank >= first)));
            assert!(found == (first < count).then_some(first) && tries <= SCANNED + 6);
        }
    }
}
