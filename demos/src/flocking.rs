//! Flocking, after Reynolds (1987).

use rolecall::{
    prelude::*,
    space::{Continuous, DVec2},
};
use serde::{Deserialize, Serialize};

const BIRD: Role = Role::new("sky/bird");

/// Each bird shows its velocity.
type Sky = Continuous<DVec2, DVec2>;

#[derive(Serialize, Deserialize)]
struct Bird {
    sight: f64,
}

impl Agent<Sky> for Bird {
    type Mail = ();

    fn start(&mut self, cx: &mut Context<(), Sky>) -> Result {
        let velocity = DVec2::new(cx.rng().uniform(-1.0..1.0), cx.rng().uniform(-1.0..1.0));
        cx.influence(Act::Show(velocity));
        Ok(())
    }

    fn step(&mut self, cx: &mut Context<(), Sky>) -> Result {
        let sky = cx.world();
        let Some(me) = sky.find(cx.id()) else { return Ok(()) };
        let [mut cohere, mut separate, mut align] = [DVec2::ZERO; 3];
        let mut seen = 0u32;
        sky.neighbours(cx.id(), self.sight).for_each(|other| {
            let heading = sky.offset(me.place, other.place);
            cohere += heading;
            separate += heading * f64::from(heading.length_squared() < 1.0);
            align += *other.mark;
            seen += 1;
        });
        let steer = (0.03 * cohere - 0.015 * separate + 0.05 * align) / f64::from(seen.max(1));
        let velocity = (*me.mark + steer).normalize_or_zero();
        cx.influence(Act::MoveAndShow(me.place + velocity, velocity));
        Ok(())
    }
}

/// Birds steer by their neighbours, on a torus
#[derive(Params)]
pub struct Flocking {
    /// The sky's width and height
    #[param(100.0, 1.0..=1e6)]
    side: f64,
    /// The number of birds
    #[param(200, 0..=crate::MOST)]
    birds: usize,
    /// How far a bird sees
    #[param(5.0, 0.0..=1e6)]
    sight: f64,
}

impl Model for Flocking {
    type World = Sky;

    fn declare(&self, plan: &mut Plan<Sky>) {
        let sight = self.sight;
        plan.agents("bird", BIRD, self.birds, move |_, _| Bird { sight });
        plan.schedule(Activator::new(BIRD, Policy::shuffled()));
        plan.live("sight", move |run| run.change_agents(|bird: &mut Bird| bird.sight = sight));
        let alignment = |sky: &Sky| {
            sky.all().map(|bird| *bird.mark).sum::<DVec2>().length() / sky.all().count() as f64
        };
        plan.metric("alignment", "The length of the mean velocity", Probe::world(alignment));
    }

    fn world(&self, _: &mut Rng) -> Result<Sky> {
        // More buckets than birds would only cost memory.
        let reach = self.sight.max(self.side / (4.0 * self.birds as f64).sqrt());
        Ok(Continuous::wrapped(DVec2::splat(self.side), reach)?)
    }
}
