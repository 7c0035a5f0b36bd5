use crate::toy::*;
use rolecall::{
    prelude::*,
    space::{DVec2, Deed, Patches, Turtles},
};

type Cx<'a> = Context<'a, (), Turtles>;

fn ground(lattice: Lattice, policy: Policy) -> Scheduler<Turtles> {
    scheduler(Turtles::new(Patches::new(lattice, |_| ())).unwrap(), [Activator::new(A, policy)])
}

fn walker(run: &mut Scheduler<Turtles>, at: DVec2, heading: f64, speed: f64) -> AgentId {
    let walk = toy(move |cx: &mut Cx| cx.influence(Deed::Forward(speed)));
    run.launch_at(A, walk, |ground, it| Ok(ground.put(it.id(), at, heading)?)).unwrap().id()
}

#[tokio::test]
async fn a_swept_path_sees_the_meeting_that_sharing_a_patch_misses() {
    let mut run = ground(Lattice::bounded(20, 20).unwrap(), Policy::sequential());
    let east = walker(&mut run, DVec2::new(2.5, 5.5), 0.0, 6.0);
    let north = walker(&mut run, DVec2::new(5.5, 2.5), 90.0, 6.0);
    // It crosses the first one's track too, but when that one has gone by.
    walker(&mut run, DVec2::new(3.5, 0.5), 90.0, 6.0);
    run.step().unwrap();
    let ground = run.view().world();
    assert_eq!(
        [east, north].map(|it| ground.cell(it)),
        [Cell::new(8, 5), Cell::new(5, 8)].map(Some)
    );
    assert_eq!([east, north].map(|it| ground.met(it, 0.5)), [[north], [east]]);
}

#[tokio::test]
async fn swept_paths_on_a_torus_equal_a_finely_sampled_walk() {
    let (rng, mut meetings) = (&mut Rng::new(1), 0);
    for _ in 0..100 {
        let (mut run, mut walks) =
            (ground(Lattice::wrapped(12, 9).unwrap(), Policy::buffered()), Vec::new());
        for _ in 0..6 {
            let (at, heading, speed) = (
                DVec2::new(12.0 * rng.unit(), 9.0 * rng.unit()),
                360.0 * rng.unit(),
                15.0 * rng.unit(),
            );
            walks.push((
                walker(&mut run, at, heading, speed),
                at,
                speed * DVec2::from_angle(heading.to_radians()),
            ));
        }
        run.step().unwrap();
        let (ground, (me, start, stride)) = (run.view().world(), walks[0]);
        for &(other, at, by) in &walks[1..] {
            let fit = |point| ground.space().fit(point).unwrap();
            let gap = |t: f64| ground.space().distance(fit(start + t * stride), fit(at + t * by));
            let least = (0..=2000).map(|t| gap(f64::from(t) / 2000.0)).fold(f64::MAX, f64::min);
            meetings += usize::from(least < 1.0);
            assert!(
                (least - 1.0).abs() < 0.01 || ground.met(me, 1.0).contains(&other) == (least < 1.0)
            );
        }
    }
    assert!(meetings > 50);
}

#[tokio::test]
async fn a_turtle_follows_a_gradient_to_its_top_and_marks_it() {
    let mut run = ground(Lattice::bounded(20, 20).unwrap(), Policy::sequential());
    let (top, field) = (Cell::new(15, 4), run.world_mut().add_field("height", 0.0, 0.0));
    field
        .lattice()
        .cells()
        .for_each(|it| field[it] = -f64::from((it.x - top.x).pow(2) + (it.y - top.y).pow(2)));
    let climb = toy(|cx: &mut Cx| match cx.world().uphill(cx.id(), "height", cx.rng()) {
        Some(heading) => {
            [Deed::Face(heading), Deed::Forward(1.0)].into_iter().for_each(|it| cx.influence(it))
        }
        None => (cx.influence(Deed::Drop("flag".into())), cx.stop()).0,
    });
    run.launch(A, climb).unwrap();
    run.run_until(40).unwrap();
    let ground = run.view().world();
    assert_eq!((ground.tokens("flag").unwrap()[top], ground.space().all().count()), (1, 0));
}
