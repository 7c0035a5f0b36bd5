//! Schelling's model of segregation (1971).

use rolecall::prelude::*;
use serde::{Deserialize, Serialize};

const RESIDENT: Role = Role::new("town/resident");

/// Each resident shows its group.
type Town = Grid<u8>;

#[derive(Serialize, Deserialize)]
struct Resident {
    group: u8,
    radius: u32,
    wants: u32,
}

impl Agent<Town> for Resident {
    type Mail = ();

    fn start(&mut self, cx: &mut Context<(), Town>) -> Result {
        cx.influence(Act::Show(self.group));
        Ok(())
    }

    #[inline(always)]
    fn step(&mut self, cx: &mut Context<(), Town>) -> Result {
        let town = cx.world();
        if town.count(cx.id(), self.radius, |group| *group == self.group) < self.wants as usize
            && let Some(cell) = town.random_vacancy(cx.rng())
        {
            cx.influence(Act::Move(cell));
        }
        Ok(())
    }
}

#[derive(Clone, Copy)]
pub struct Schelling {
    side: u32,
    agents: usize,
    radius: u32,
    wants: u32,
}

impl Model for Schelling {
    type World = Town;
    const NAME: &str = "schelling";
    const ABOUT: &str = "Residents move until enough of their neighbours are like them";

    fn new(params: &mut Params) -> Result<Self> {
        let side = params.number("side", 40, 1..=10_000, "cells", "The town's width and height");
        let agents =
            params.number("agents", 1000, 0..=crate::MOST, "", "Residents, in two equal groups");
        let radius = params.number("radius", 1, 0..=10_000, "cells", "How far a resident looks");
        let wants =
            params.number("wants", 3, 0..=100_000_000, "", "Neighbours of its group that it needs");
        let cells = (side * side) as usize;
        params.require(
            "agents",
            agents <= cells,
            format!("at most the {cells} cells of a town of side {side}"),
        );
        Ok(Self { side, agents, radius, wants })
    }

    fn declare(&self, plan: &mut Plan<Town>) {
        let Self { agents, radius, wants, .. } = *self;
        plan.register::<Town>("town");
        plan.agents("resident", RESIDENT, agents, move |n, _| Resident {
            group: (n % 2) as u8,
            radius,
            wants,
        });
        plan.schedule(Activator::new(RESIDENT, Policy::shuffled()));
        plan.live("radius", move |run| run.change_agents(|it: &mut Resident| it.radius = radius));
        plan.live("wants", move |run| run.change_agents(|it: &mut Resident| it.wants = wants));
        plan.until(20);
        let happy =
            Probe::world(move |town| mean_over(town, radius, |alike| alike.ge(&wants).into()));
        plan.metric("happy", "The share with enough neighbours of their group", happy);
        let alike = Probe::world(move |town| mean_over(town, radius, f64::from));
        plan.metric("alike", "The mean number of neighbours of one's group", alike);
    }

    fn world(&self, _: &mut Rng) -> Result<Town> {
        Ok(Grid::new(Lattice::bounded(self.side, self.side)?))
    }
}

/// The mean of some value of each resident's number of like neighbours.
fn mean_over(town: &Town, radius: u32, value: impl Fn(u32) -> f64) -> f64 {
    let alike = town.all().map(|one| town.count(one.agent, radius, |other| other == one.mark));
    alike.map(|alike| value(alike as u32)).sum::<f64>() / town.all().count() as f64
}
