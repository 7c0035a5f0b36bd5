//! An illness spreads between neighbours.

use rolecall::prelude::*;
use serde::{Deserialize, Serialize};

const PERSON: Role = Role::new("town/person");

/// What others can see of a person. A newcomer shows the default.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
enum Health {
    #[default]
    Well,
    Ill,
    Immune,
}

type Town = Grid<Health>;

#[derive(Serialize, Deserialize)]
struct Person {
    is_first_case: bool,
    contagion: f64,
}

impl Agent<Town> for Person {
    type Mail = ();

    fn start(&mut self, cx: &mut Context<(), Town>) -> Result {
        if self.is_first_case {
            cx.influence(Act::Show(Health::Ill));
        }
        Ok(())
    }

    fn step(&mut self, cx: &mut Context<(), Town>) -> Result {
        let town = cx.world();
        let ill = town.count(cx.id(), 1, |health| *health == Health::Ill);
        match town.mark(cx.id()) {
            Some(Health::Well) if (0..ill).any(|_| cx.rng().chance(self.contagion)) => {
                cx.influence(Act::Show(Health::Ill));
            }
            Some(Health::Ill) if cx.rng().chance(0.1) => cx.influence(Act::Show(Health::Immune)),
            _ => {}
        }
        Ok(())
    }
}

struct Epidemic {
    people: usize,
    contagion: f64,
}

impl Model for Epidemic {
    type World = Town;
    const NAME: &str = "epidemic";
    const ABOUT: &str = "An illness spreads between neighbours";

    fn new(p: &mut Params) -> Result<Self> {
        Ok(Self {
            people: p.number("people", 2000, 1..=2500, "", "The town's population"),
            contagion: p.number("contagion", 0.3, 0.0..=1.0, "", "The risk from one neighbour"),
        })
    }

    fn declare(&self, plan: &mut Plan<Town>) {
        let contagion = self.contagion;
        plan.register::<Town>("town");
        plan.agents("person", PERSON, self.people, move |number, _| Person {
            is_first_case: number == 0,
            contagion,
        });
        plan.schedule(Activator::new(PERSON, Policy::shuffled()));
        plan.live("contagion", move |run| {
            run.change_agents(|it: &mut Person| it.contagion = contagion)
        });
        plan.until(25);
        let cases = |town: &Town| town.all().filter(|it| *it.mark != Health::Well).count() as f64;
        plan.metric("cases", "People who have been ill", Probe::world(cases));
    }

    fn world(&self, _: &mut Rng) -> Result<Town> {
        Ok(Grid::new(Lattice::wrapped(50, 50)?))
    }
}

fn main() -> std::process::ExitCode {
    rolecall::main(Catalogue::new().model::<Epidemic>())
}
