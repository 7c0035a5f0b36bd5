use super::random::rounds;
use rolecall::{
    prelude::*,
    space::{DVec2, Drive, Least, Road, RoadMap, Roads, Spot},
};
use std::collections::BTreeSet;

fn random_map(rng: &mut Rng) -> RoadMap {
    let points = Vec::from_iter((0..7).map(|_| [rng.uniform(0.0..1e3), rng.uniform(0.0..1e3)]));
    let pairs = (0..7).flat_map(|a| (0..a).map(move |b| [a, b]));
    let road = |mut ends: [usize; 2]| {
        rng.shuffle(&mut ends);
        let mut road = Road::new(ends.map(|it| points[it]), rng.uniform(3.0..30.0));
        road.is_one_way = rng.chance(0.4);
        (ends.contains(&0) && ends.contains(&1) || rng.chance(0.35)).then_some(road)
    };
    RoadMap::new(Vec::from_iter(pairs.filter_map(road))).unwrap()
}

/// By Floyd and Warshall, from either side of the first road to either side of the last.
fn least_cost(map: &RoadMap, [from, to]: [Spot; 2], least: Least, closed: &BTreeSet<u32>) -> f64 {
    let (edges, count) = (map.edges(), map.junctions().len());
    let cost = |edge: usize, metres: f64| {
        metres / if least == Least::Time { edges[edge].speed } else { 1.0 }
    };
    let mut costs = vec![vec![f64::INFINITY; count]; count];
    (0..count).for_each(|it| costs[it][it] = 0.0);
    for (number, edge) in edges.iter().enumerate().filter(|it| !closed.contains(&(it.0 as u32))) {
        costs[edge.from as usize][edge.to as usize] = cost(number, edge.length);
    }
    for (via, a, b) in
        (0..count.pow(3)).map(|it| (it / count / count, it / count % count, it % count))
    {
        costs[a][b] = costs[a][b].min(costs[a][via] + costs[via][b]);
    }
    let sides = |spot: Spot| {
        let own = &edges[spot.edge as usize];
        let back = edges.iter().position(|it| (it.from, it.to) == (own.to, own.from));
        [Some((spot.edge as usize, spot.along)), back.map(|it| (it, own.length - spot.along))]
            .into_iter()
            .flatten()
    };
    let way = |((first, begins), (last, ends)): ((usize, f64), (usize, f64))| match first == last
        && begins <= ends
    {
        true => cost(first, ends - begins),
        false if closed.contains(&(last as u32)) => f64::INFINITY,
        false => {
            cost(first, edges[first].length - begins)
                + costs[edges[first].to as usize][edges[last].from as usize]
                + cost(last, ends)
        }
    };
    sides(from).flat_map(|a| sides(to).map(move |b| (a, b))).map(way).fold(f64::INFINITY, f64::min)
}

#[test]
fn a_route_is_the_best_of_all_ways() {
    let mut unreachable = 0;
    for seed in 0..rounds(1500) {
        let rng = &mut Rng::new(seed);
        let (map, least) = (random_map(rng), [Least::Time, Least::Length][seed as usize % 2]);
        let closed =
            BTreeSet::from_iter((0..map.edges().len() as u32).filter(|_| rng.chance(0.15)));
        let [from, to] = [0; 2].map(|_| {
            let edge = rng.below(map.edges().len());
            Spot { edge: edge as u32, along: map.edges()[edge].length * rng.uniform(0.1..0.9) }
        });
        let best = least_cost(&map, [from, to], least, &closed);
        let Some(route) = map.route_around(from, to, least, &closed) else {
            assert_eq!(best, f64::INFINITY, "seed {seed}");
            unreachable += 1;
            continue;
        };
        let cost = if least == Least::Time { route.time() } else { route.length() };
        assert!((cost - best).abs() < 1e-6, "seed {seed}: {cost} for {best}");
        let at = |share: f64| map.point(route.spot_at(share * route.time()));
        assert!(
            at(0.0).distance(map.point(from)) + at(1.0).distance(map.point(to)) < 1e-6,
            "seed {seed}"
        );
        let is_near = |step: u32| {
            at(f64::from(step) / 50.0).distance(at(f64::from(step + 1) / 50.0))
                <= 30.0 * route.time() / 50.0
        };
        assert!((0..50).all(is_near), "seed {seed} jumps");
    }
    assert!(unreachable > 50);
}

#[test]
fn the_nearest_spot_is_nearer_than_any_other() {
    for seed in 0..rounds(200) {
        let rng = &mut Rng::new(seed);
        let (map, point) =
            (random_map(rng), DVec2::new(rng.uniform(-200.0..1200.0), rng.uniform(-200.0..1200.0)));
        let found = map.point(map.nearest(point).unwrap()).distance(point);
        let along = |edge: &rolecall::space::Edge| {
            (0..=1000)
                .map(|it| edge.points[0].lerp(edge.points[1], f64::from(it) / 1e3).distance(point))
                .fold(f64::MAX, f64::min)
        };
        let sampled = map.edges().iter().map(along).fold(f64::MAX, f64::min);
        assert!(found <= sampled + 1e-9 && sampled - found < 1.0, "{found} and {sampled}");
    }
}

#[test]
fn roads_meet_where_they_share_a_point_and_an_island_has_no_route() {
    let roads = [
        vec![[0.0, 0.0], [50.0, 0.0], [100.0, 0.0]],
        vec![[50.0, -50.0], [50.0, 0.0]],
        vec![[20.0, -9.0], [20.0, 9.0]],
    ];
    let map = RoadMap::new(roads.map(|it| Road::new(it, 10.0))).unwrap();
    let route =
        |x, y| map.route(map.nearest(DVec2::ZERO)?, map.nearest(DVec2::new(x, y))?, Least::Time);
    assert_eq!(route(50.0, -50.0).map(|it| (it.length(), it.time())), Some((100.0, 10.0)));
    assert_eq!(route(20.0, 9.0), None);
    assert_eq!((map.edges().len(), map.connected().edges().len()), (8, 6));
    assert!(RoadMap::new([]).unwrap_err().to_string().contains("no roads"));
}

const DRIVER: Role = Role::new("town/driver");
const WARDEN: Role = Role::new("town/warden");

/// It sets out for the far end, and notes when it is woken and whether it has arrived.
#[derive(Default)]
struct Driver(Turns);

impl Agent<Roads<()>> for Driver {
    type Mail = ();

    fn start(&mut self, cx: &mut Context<(), Roads<()>>) -> Result {
        let spot = |x| cx.world().map().nearest(DVec2::new(x, 0.0)).unwrap();
        let (from, to) = (spot(0.0), spot(2000.0));
        cx.influence(Drive::Act(Act::Move(from)));
        cx.influence(Drive::Travel(to, Least::Time));
        Ok(())
    }

    fn step(&mut self, cx: &mut Context<(), Roads<()>>) -> Result {
        let (left, trip) = (cx.world().time_left(cx.id()), cx.world().trip(cx.id()).unwrap());
        self.0.push((cx.now().as_f64(), left == Time::ZERO && !trip.is_cut_short));
        if left > Time::ZERO {
            cx.wake_in(left)
        } else {
            cx.sleep()
        }
        Ok(())
    }
}

/// It closes the roads at some points, at time 50.
struct Warden(Vec<[f64; 2]>);

impl Agent<Roads<()>> for Warden {
    type Mail = ();

    fn start(&mut self, cx: &mut Context<(), Roads<()>>) -> Result {
        cx.wake_in(50);
        Ok(())
    }

    fn step(&mut self, cx: &mut Context<(), Roads<()>>) -> Result {
        let map = cx.world().map();
        let edges = Vec::from_iter(
            self.0.iter().flat_map(|it| map.alongside(map.nearest((*it).into()).unwrap().edge)),
        );
        edges.into_iter().for_each(|edge| cx.influence(Drive::Close(edge)));
        cx.sleep();
        Ok(())
    }
}

type Turns = Vec<(f64, bool)>;

/// The driver's turns, and its x at time 75 and at the end.
fn drive(closed: &[[f64; 2]]) -> Result<(Turns, [f64; 2])> {
    let detour = vec![[1000.0, 0.0], [1000.0, 500.0], [2000.0, 500.0], [2000.0, 0.0]];
    let roads =
        [vec![[0.0, 0.0], [1000.0, 0.0], [2000.0, 0.0]], detour].map(|it| Road::new(it, 10.0));
    let mut run = Scheduler::new(&Kernel::new(), Roads::<()>::new(RoadMap::new(roads)?), 0)?;
    [DRIVER, WARDEN]
        .into_iter()
        .try_for_each(|it| run.add(Activator::new(it, Policy::events())).map(drop))?;
    let driver = run.launch(DRIVER, Driver::default())?;
    run.launch(WARDEN, Warden(closed.into()))?;
    let places = [75, 1000].map(|time| {
        run.run_until(time).unwrap();
        let roads = run.view().world();
        roads.map().point(roads.position(driver.into()).unwrap()).x
    });
    Ok((run.view().agents::<Driver>(DRIVER).next().unwrap().0.clone(), places))
}

#[tokio::test]
async fn a_trip_takes_one_turn_and_goes_round_a_closure_or_stops() -> Result {
    assert_eq!(drive(&[])?, (vec![(1.0, false), (200.0, true)], [750.0, 2000.0]));
    assert_eq!(drive(&[[200.0, 0.0]])?, drive(&[])?, "it may leave the road that it is on");
    assert_eq!(
        drive(&[[1500.0, 0.0]])?,
        (vec![(1.0, false), (50.0, false), (300.0, true)], [750.0, 2000.0])
    );
    assert_eq!(
        drive(&[[1500.0, 0.0], [1500.0, 500.0]])?,
        (vec![(1.0, false), (50.0, false)], [500.0, 500.0])
    );
    Ok(())
}
