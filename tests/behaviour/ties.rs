//! Each choice among equals in a space is made at random.

use crate::{Rng, space::ids};
use rolecall::{
    prelude::*,
    space::{DVec2, Field},
};
use std::collections::BTreeMap;

/// Asserts that `choose` gives so many different things, each about as often as the others.
fn assert_even<T: Ord + std::fmt::Debug>(options: usize, mut choose: impl FnMut(&mut Rng) -> T) {
    let (rng, mut counts) = (&mut Rng::new(5), BTreeMap::new());
    (0..1000 * options).for_each(|_| *counts.entry(choose(rng)).or_insert(0) += 1);
    let is_even = counts.values().all(|count| (880..1120).contains(count));
    assert!(counts.len() == options && is_even, "{counts:?}");
}

#[test]
fn the_greatest_is_that_of_a_plain_search_and_each_of_its_equals_is_as_likely() {
    let rng = &mut Rng::new(1);
    for _ in 0..20 {
        let items = Vec::from_iter((0..1 + rng.below(9)).map(|at| (rng.below(3), at)));
        let most = items.iter().map(|it| it.0).max();
        assert_even(items.iter().filter(|it| Some(it.0) == most).count(), |rng| {
            let chosen = rng.max_by(&items, |a, b| a.0.cmp(&b.0)).unwrap();
            assert_eq!(Some(chosen.0), most);
            chosen
        });
    }
}

#[test]
fn every_way_out_of_a_pit_is_uphill_as_often() {
    let (square, pit) = (Lattice::wrapped(6, 6).unwrap(), Cell::new(0, 3));
    for (lattice, ways) in
        [(square, 8), (square.von_neumann(), 4), (square.hexagonal().unwrap(), 6)]
    {
        let field = Field::new(lattice, |cell| f64::from(cell != pit));
        assert_even(ways, |rng| field.uphill(pit, rng).unwrap());
    }
}

#[test]
fn either_way_round_a_ring_is_the_shortest_as_often() {
    let ring = Topology::ring(8, 1).unwrap();
    assert_even(2, |rng| ring.shortest_path(0, 4, rng).unwrap().1);
}

#[tokio::test]
async fn agents_on_one_point_are_the_nearest_as_often() {
    let (mut plane, ids) = (Continuous::bounded(DVec2::splat(9.0), 1.0).unwrap(), ids(4));
    ids.iter().for_each(|id| plane.put(*id, DVec2::ONE, ()).unwrap());
    assert_even(3, |rng| plane.nearest(ids[0], 1, rng)[0].agent);
}
