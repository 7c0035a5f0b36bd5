//! `Field2D` has single precision, and shows the places of the step before. So it only finds
//! candidates, within the sight and one move, and the exact values come from the state.

use super::{own, plain_state, shuffle, simulate};
use krabmaga::engine::{
    agent::Agent,
    fields::{
        field::Field,
        field_2d::{Field2D, Location2D},
    },
    location::Real2D,
    schedule::Schedule,
    state::State,
};
use rolecall::{Rng, space::DVec2};
use std::{
    fmt,
    time::{Duration, Instant},
};

struct Sky {
    field: Field2D<Bird>,
    /// Each bird's place and velocity.
    birds: Vec<(DVec2, DVec2)>,
    rng: Rng,
    side: f64,
    sight: f64,
}

impl Sky {
    /// The field's unit is the width of a bag.
    fn in_field(&self, place: DVec2) -> Real2D {
        let scale = f64::from(self.field.width) / self.side;
        let [x, y] =
            place.to_array().map(|at| ((at * scale) as f32).min(self.field.width.next_down()));
        Real2D { x, y }
    }
}

impl State for Sky {
    plain_state!();

    fn init(&mut self, schedule: &mut Schedule) {
        for (bird, (place, _)) in (0..).map(Bird).zip(&self.birds) {
            self.field.set_object_location(bird, self.in_field(*place));
            schedule.schedule_repeating(Box::new(bird), 0.0, 0);
        }
    }

    fn before_step(&mut self, schedule: &mut Schedule) {
        shuffle(schedule, &mut self.rng);
    }

    fn update(&mut self, _: u64) {
        self.field.lazy_update();
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Bird(u32);

impl fmt::Display for Bird {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// The relaxed query does not ask.
impl Location2D<Real2D> for Bird {
    fn get_location(self) -> Real2D {
        unreachable!()
    }

    fn set_location(&mut self, _: Real2D) {}
}

impl Agent for Bird {
    fn step(&mut self, state: &mut dyn State) {
        let sky: &mut Sky = own(state);
        let ((place, velocity), side) = (sky.birds[self.0 as usize], sky.side);
        let ([mut cohere, mut separate, mut align], mut seen) = ([DVec2::ZERO; 3], 0);
        let short = |along: f64| {
            if along.abs() > 0.5 * side { along - side.copysign(along) } else { along }
        };
        for other in sky.field.get_neighbors_within_relax_distance(sky.in_field(place), 1.0) {
            let (there, theirs) = sky.birds[other.0 as usize];
            let heading = (there - place).map(short);
            if heading.length_squared() <= sky.sight * sky.sight && other != *self {
                (cohere, align, seen) = (cohere + heading, align + theirs, seen + 1);
                if heading.length_squared() < 1.0 {
                    separate += heading;
                }
            }
        }
        let steer = (0.03 * cohere - 0.015 * separate + 0.05 * align) / f64::from(seen.max(1));
        let velocity = (velocity + steer).normalize_or_zero();
        let place = (place + velocity).map(|at| rolecall_benches::bare::wrap(at, side));
        sky.birds[self.0 as usize] = (place, velocity);
        sky.field.set_object_location(*self, sky.in_field(place));
    }
}

pub fn run(params: &[f64], seed: u64) -> (Duration, Vec<f64>) {
    let (began, mut rng, side, sight) = (Instant::now(), Rng::new(seed), params[0], params[2]);
    let mut point = || DVec2::new(rng.unit(), rng.unit());
    let birds = (0..params[1] as u32).map(|_| (side * point(), 2.0 * point() - 1.0)).collect();
    let across = (side / (sight + 1.0)).floor() as f32;
    // Its scans wrap only if it is told that it is no torus.
    let mut sky = Sky { field: Field2D::new(across, across, 1.0, false), birds, rng, side, sight };
    simulate(&mut sky, 100);
    let (elapsed, total) = (began.elapsed(), sky.birds.iter().map(|bird| bird.1).sum::<DVec2>());
    (elapsed, vec![total.length() / params[1]])
}
