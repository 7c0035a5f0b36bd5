use rolecall::prelude::*;

const RESIDENT: Role = Role::new("town/resident");
type Town = Grid<u8>;

/// Residents move until enough of their neighbours are like them
#[derive(Params)]
pub struct Schelling {
    #[param(40, 1..=10_000, unit = "cells", help = "The town's width and height")]
    side: u32,
    #[param(1000, 0..=crate::MOST, at_most = side * side, help = "Residents, in two equal groups")]
    agents: usize,
    #[param(1, 0..=10_000, live, unit = "cells", help = "How far a resident looks")]
    radius: u32,
    #[param(3, 0..=100_000_000, live, help = "Neighbours of its group that it needs")]
    wants: usize,
}

#[derive(serde::Serialize, serde::Deserialize)]
pub struct Resident {
    pub group: u8,
}

impl Agent<Town> for Resident {
    type Mail = ();
    fn mark(&self) -> impl Mark {
        self.group
    }
    fn step(&mut self, cx: &mut Context<(), Town>) -> Result {
        let Schelling { radius, wants, .. } = *cx.params();
        let moves = cx.world().count(cx.id(), radius, |group| *group == self.group) < wants;
        if moves && let Some(cell) = cx.world().random_vacancy(cx.rng()) {
            cx.influence(Act::Move(cell));
        }
        Ok(())
    }
}

impl Model for Schelling {
    type World = Town;
    fn world(&self, _: &mut Rng) -> Result<Town> {
        Ok(Grid::new(Lattice::bounded(self.side, self.side)?))
    }
    fn declare(&self, plan: &mut Plan<Town>) {
        let Self { agents, radius, wants, .. } = *self;
        plan.agents("resident", RESIDENT, agents, |n, _| Resident { group: n as u8 % 2 });
        plan.schedule(Activator::new(RESIDENT, Policy::shuffled()));
        plan.until(20);
        let happy = move |town: &Town| town.mean(|it| (town.alike(it, radius) >= wants).into());
        plan.metric("happy", "The share with enough like neighbours", Probe::world(happy));
        let alike = move |town: &Town| town.mean(|it| town.alike(it, radius) as f64);
        plan.metric("alike", "The mean number of neighbours of one's group", Probe::world(alike));
    }
}
