//! Each space against a plain list of agents, under random changes.

use crate::toy::*;
use rolecall::{
    prelude::*,
    space::{Continuous, DVec2, DVec3, Field, Network, Point, SpaceError, Topology},
};
use std::{collections::BTreeMap, fmt::Debug};

pub fn ids(count: usize) -> Vec<AgentId> {
    let mut run = under(Policy::sequential());
    (0..count).map(|_| run.launch(A, named(0)).unwrap().id()).collect()
}

/// `is_near` is the plain statement of the space's distance.
fn check<S: Space<Mark = u8, Place: PartialEq + Debug, Distance: Debug>>(
    mut space: S,
    rng: &mut Rng,
    radius: impl Fn(&mut Rng) -> S::Distance,
    is_near: impl Fn(S::Place, S::Place, S::Distance) -> bool,
) {
    let (ids, mut plain) = (ids(1 + rng.below(80)), BTreeMap::<AgentId, (S::Place, u8)>::new());
    for _ in 0..150 {
        let (agent, place, mark) =
            (ids[rng.below(ids.len())], space.random_place(rng), rng.below(3) as u8);
        let barred =
            !space.is_shared() && plain.iter().any(|(id, it)| *id != agent && it.0 == place);
        match (rng.below(5), plain.get(&agent).copied()) {
            (0, old) => assert_eq!(space.take(agent), old.and(plain.remove(&agent)).map(|it| it.1)),
            (1 | 2, Some((_, mark))) => {
                assert_eq!(space.move_to(agent, place).is_err(), barred);
                plain.extend((!barred).then_some((agent, (place, mark))));
            }
            _ => {
                assert_eq!(space.put(agent, place, mark).is_err(), barred);
                plain.extend((!barred).then_some((agent, (place, mark))));
            }
        }
        let radius = radius(rng);
        let near = |centre| {
            plain
                .iter()
                .filter(move |_| true)
                .map(move |(id, it)| (*id, it.0, it.1, centre))
                .filter(|it| is_near(it.3, it.1, radius))
                .map(|it| (it.0, it.1, it.2))
        };
        let mut found: Vec<_> =
            space.around(place, radius).map(|it| (it.agent, it.place, *it.mark)).collect();
        let (mut one_by_one, mut folded) = (space.around(place, radius), Vec::new());
        folded.extend(one_by_one.next().map(|it| it.agent));
        one_by_one.for_each(|it| folded.push(it.agent));
        assert_eq!(folded, Vec::from_iter(found.iter().map(|it| it.0)));
        found.sort_by_key(|it| it.0);
        assert_eq!(found, Vec::from_iter(near(place)), "within {radius:?} of {place:?}");
        let others =
            || plain.get(&agent).into_iter().flat_map(|own| near(own.0)).filter(|it| it.0 != agent);
        assert_eq!(space.neighbours(agent, radius).count(), others().count());
        assert_eq!(
            space.count(agent, radius, |it| *it == mark),
            others().filter(|it| it.2 == mark).count()
        );
        let vacancy = space.random_vacancy(rng);
        assert!(!plain.values().any(|it| Some(it.0) == vacancy));
    }
}

/// The steps between all pairs of places, by Floyd and Warshall.
fn hops(size: usize, edges: &[(usize, usize)]) -> Vec<Vec<u64>> {
    let mut hops = vec![vec![1 << 40; size]; size];
    edges.iter().for_each(|&(a, b)| (hops[a][b], hops[b][a]) = (1, 1));
    (0..size).for_each(|a| hops[a][a] = 0);
    for (via, a, b) in (0..size.pow(3)).map(|n| (n / size / size, n / size % size, n % size)) {
        hops[a][b] = hops[a][b].min(hops[a][via] + hops[via][b]);
    }
    hops
}

fn whole_radius(rng: &mut Rng) -> u32 {
    if rng.chance(0.05) { u32::MAX } else { rng.below(7) as u32 }
}

#[tokio::test]
async fn grids_of_every_shape_equal_brute_force() {
    let rng = &mut Rng::new(1);
    for round in 0..360 {
        let (shape, wrapped, shared) = (round % 3, round / 3 % 2 == 0, round / 6 % 2 == 0);
        let (width, height) = (1 + rng.below(10) as i32, 1 + rng.below(9) as i32);
        let height = height + height % 2 * i32::from(shape == 2 && wrapped);
        let lattice =
            if wrapped { Lattice::wrapped } else { Lattice::bounded }(width as u32, height as u32)
                .unwrap();
        let lattice =
            [Ok(lattice), Ok(lattice.von_neumann()), lattice.hexagonal()][shape].clone().unwrap();
        let (index, mut edges) = (|cell: Cell| (cell.y * width + cell.x) as usize, Vec::new());
        for (cell, (dx, dy)) in
            lattice.cells().flat_map(|cell| [(1, 0), (-1, 1), (0, 1), (1, 1)].map(|it| (cell, it)))
        {
            let is_step =
                dx == 0 || dy == 0 || shape == 0 || (shape == 2 && dx == 2 * (cell.y % 2) - 1);
            let (x, y) = (cell.x + dx, cell.y + dy);
            if is_step && (wrapped || ((0..width).contains(&x) && y < height)) {
                edges.push((index(cell), index(Cell::new(x.rem_euclid(width), y % height))));
            }
        }
        let hops = hops(lattice.size(), &edges);
        for _ in 0..20 {
            let (a, b) = (lattice.random_cell(rng), lattice.random_cell(rng));
            assert_eq!(u64::from(lattice.distance(a, b)), hops[index(a)][index(b)], "{lattice:?}");
            let step = lattice.random_step(a, rng).map(|b| hops[index(a)][index(b)]);
            assert_eq!(step, (lattice.size() > 1).then_some(1));
        }
        let grid = if shared { Grid::shared(lattice) } else { Grid::new(lattice) };
        check(grid, rng, whole_radius, |a, b, radius| hops[index(a)][index(b)] <= radius.into());
    }
}

#[tokio::test]
async fn networks_equal_brute_force() {
    let rng = &mut Rng::new(2);
    for round in 0..100 {
        let size = 1 + rng.below(25);
        let edges: Vec<_> =
            (0..rng.below(2 * size)).map(|_| (rng.below(size), rng.below(size))).collect();
        let (topology, hops) =
            (Topology::from_edges(size, edges.clone()).unwrap(), hops(size, &edges));
        let path = topology
            .shortest_path(0, size - 1, rng)
            .map(|(length, nodes)| (length as u64, nodes.len() as u64 - 1));
        assert_eq!(path, Some(hops[0][size - 1]).filter(|it| *it < 1 << 40).map(|it| (it, it)));
        let network =
            if round % 2 == 0 { Network::shared(topology) } else { Network::new(topology) };
        check(network, rng, whole_radius, |a, b, radius| hops[a][b] <= radius.into());
    }
}

fn check_continuous<P: Point + PartialEq + Debug>(
    axes: usize,
    extent: P,
    wrapped: bool,
    rng: &mut Rng,
) {
    let build = if wrapped { Continuous::wrapped } else { Continuous::bounded };
    let mut space: Continuous<P, u8> = build(extent, rng.uniform(0.3..12.0)).unwrap();
    let distance = |a: P, b: P| {
        let along = |axis: usize| {
            Some((a[axis] - b[axis]).abs())
                .map(|d| if wrapped { d.min(extent[axis] - d) } else { d })
        };
        (0..axes).flat_map(along).map(|d| d * d).sum::<f64>().sqrt()
    };
    let radius =
        |rng: &mut Rng| if rng.chance(0.05) { f64::INFINITY } else { rng.exponential(0.2) };
    check(space.clone(), rng, radius, |a, b, radius| distance(a, b) <= radius);

    let mut all: Vec<_> = ids(20).into_iter().map(|id| (id, space.random_place(rng))).collect();
    all.iter().for_each(|(id, place)| space.put(*id, *place, 0).unwrap());
    let ((me, here), count) = (all.remove(0), rng.below(25));
    all.sort_by(|a, b| distance(here, a.1).total_cmp(&distance(here, b.1)));
    all.truncate(count);
    assert_eq!(
        Vec::from_iter(space.nearest(me, count, rng).iter().map(|it| (it.agent, it.place))),
        all
    );
}

#[tokio::test]
async fn continuous_space_equals_brute_force_in_two_and_three_dimensions() {
    let rng = &mut Rng::new(3);
    for round in 0..120 {
        let [x, y, z] = [(); 3].map(|()| rng.uniform(0.5..25.0));
        check_continuous(2, DVec2::new(x, y), round % 2 == 0, rng);
        check_continuous(3, DVec3::new(x, y, z), round % 2 == 0, rng);
    }
}

#[tokio::test]
async fn the_last_vacancy_is_found_and_a_full_grid_has_none() {
    let (lattice, rng) = (Lattice::bounded(30, 30).unwrap(), &mut Rng::new(1));
    for mut grid in [Grid::new(lattice), Grid::shared(lattice)] {
        let ids = ids(900);
        ids.iter().for_each(|id| grid.put(*id, grid.random_vacancy(rng).unwrap(), ()).unwrap());
        assert_eq!(grid.random_vacancy(rng), None);
        let left = grid.position(ids[7]);
        grid.take(ids[7]);
        assert_eq!(grid.random_vacancy(rng), left);
    }
}

#[test]
fn a_place_that_is_not_finite_is_refused_and_a_wrapped_one_lies_within_the_extent() {
    let (mut torus, me) = (Continuous::wrapped(DVec2::splat(10.0), 1.0).unwrap(), AgentId::HOST);
    torus.put(me, DVec2::ONE, ()).unwrap();
    for x in [f64::NAN, f64::INFINITY, f64::NEG_INFINITY] {
        assert_eq!(torus.move_to(me, DVec2::new(x, 2.0)), Err(SpaceError::Outside));
        assert_eq!(torus.position(me), Some(DVec2::ONE));
    }
    for x in [-1e-17, -0.0, 10.0, -10.0, 1e300, -f64::MAX, -f64::MIN_POSITIVE] {
        torus.move_to(me, DVec2::splat(x)).unwrap();
        assert!((0.0..10.0).contains(&torus.position(me).unwrap().x), "{x}");
    }
}

#[test]
fn a_field_diffuses_and_evaporates_by_the_book() {
    let (lattice, centre) = (Lattice::bounded(5, 5).unwrap(), Cell::new(2, 2));
    let mut field = Field::new(lattice, |cell| if cell == centre { 80.0 } else { 0.0 });
    field.diffuse(0.5);
    field.evaporate(0.1);
    assert_eq!(
        field,
        Field::new(lattice, |cell| [36.0, 4.5, 0.0][lattice.distance(centre, cell) as usize])
    );
}

#[test]
fn diffusion_conserves_the_total_at_edges_and_seams() {
    let rng = &mut Rng::new(1);
    for round in 0..120 {
        let build = if round % 2 == 0 { Lattice::wrapped } else { Lattice::bounded };
        let lattice = build(1 + rng.below(6) as u32, 2 + 2 * rng.below(3) as u32).unwrap();
        let lattice = [lattice, lattice.von_neumann(), lattice.hexagonal().unwrap()][round % 3];
        let mut field = Field::new(lattice, |_| rng.unit());
        let before: f64 = field.values().iter().sum();
        (0..5).for_each(|_| field.diffuse(rng.unit()));
        assert!((field.values().iter().sum::<f64>() - before).abs() < 1e-12, "{lattice:?}");
    }
}
