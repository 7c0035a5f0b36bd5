//! A model, and its command line.

use rolecall::prelude::*;
use serde::{Deserialize, Serialize};

const PERSON: Role = Role::new("town/person");
type Town = Grid<Health>;

/// An illness spreads between neighbours
#[derive(Params)]
struct Epidemic {
    /// The town's population
    #[param(2000, 1..=2500)]
    people: usize,
    /// The risk from one neighbour
    #[param(0.3, 0.0..=1.0, live)]
    contagion: f64,
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
enum Health {
    #[default]
    Well,
    Ill,
    Immune,
}

#[derive(Serialize, Deserialize)]
struct Person {
    is_first_case: bool,
}

impl Agent<Town> for Person {
    type Mail = ();

    fn mark(&self) -> impl Mark {
        if self.is_first_case { Health::Ill } else { Health::Well }
    }

    fn step(&mut self, cx: &mut Context<(), Town>) -> Result {
        let (town, Epidemic { contagion, .. }) = (cx.world(), cx.params());
        let ill = town.count(cx.id(), 1, |health| *health == Health::Ill);
        match town.mark(cx.id()) {
            Some(Health::Well) if (0..ill).any(|_| cx.rng().chance(*contagion)) => {
                cx.influence(Act::Show(Health::Ill));
            }
            Some(Health::Ill) if cx.rng().chance(0.1) => cx.influence(Act::Show(Health::Immune)),
            _ => {}
        }
        Ok(())
    }
}

impl Model for Epidemic {
    type World = Town;

    fn world(&self, _: &mut Rng) -> Result<Town> {
        Ok(Grid::new(Lattice::wrapped(50, 50)?))
    }

    fn declare(&self, plan: &mut Plan<Town>) {
        plan.agents("person", PERSON, self.people, |n, _| Person { is_first_case: n == 0 });
        plan.schedule(Activator::new(PERSON, Policy::shuffled()));
        plan.until(25);
        let cases = |town: &Town| town.all().filter(|it| *it.mark != Health::Well).count() as f64;
        plan.metric("cases", "People who have been ill", Probe::world(cases));
    }
}

fn main() -> std::process::ExitCode {
    rolecall::main(Catalogue::new().model::<Epidemic>())
}
