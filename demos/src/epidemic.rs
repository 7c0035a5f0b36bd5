use rolecall::{
    prelude::*,
    table::{Batch, Row, Rows, Table},
};
use serde::{Deserialize, Serialize};

const PERSON: Role = Role::new("town/person");
type Town = Network<Health>;

/// An illness spreads on a random network of contacts. Its people are a table, so millions fit
#[derive(Params)]
pub struct Epidemic {
    /// The size of the population
    #[param(10_000, 2..=crate::MOST)]
    people: usize,
    /// The mean number of a person's contacts
    #[param(8.0, 0.0..=1000.0, at_most = people - 1)]
    contacts: f64,
    /// People who are ill at the start
    #[param(10, 0..=crate::MOST, at_most = people)]
    first_cases: usize,
    /// The daily chance that an ill contact infects a person
    #[param(0.05, 0.0..=1.0, live)]
    infection: f64,
    /// The daily chance that an ill person recovers
    #[param(0.2, 0.0..=1.0, live)]
    recovery: f64,
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Health {
    #[default]
    Susceptible,
    Ill,
    Recovered,
}

#[derive(Row, Serialize, Deserialize)]
struct Person {
    health: Health,
}

impl Table<Town> for Person {
    type Mail = ();

    fn step(people: Rows<Self>, cx: &mut Batch<(), Town>) -> Result {
        let Epidemic { infection, recovery, .. } = *cx.params();
        let exposes =
            |own: &Health, other: &Health| *own == Health::Susceptible && *other == Health::Ill;
        let exposures = cx.world().counts(cx.agents(), 1, exposes);
        for (row, (health, exposures)) in people.health.iter_mut().zip(exposures).enumerate() {
            *health = match health {
                Health::Ill if cx.rng().chance(recovery) => Health::Recovered,
                _ if (0..exposures).any(|_| cx.rng().chance(infection)) => Health::Ill,
                _ => continue,
            };
            cx.influence(row, Act::Show(*health));
        }
        Ok(())
    }
}

impl Model for Epidemic {
    type World = Town;

    fn world(&self, rng: &mut Rng) -> Result<Town> {
        let chance = self.contacts / (self.people - 1) as f64;
        Ok(Network::new(Topology::random(self.people, chance, rng)?))
    }

    /// With the rows in the order of their nodes, a step reads memory in one direction.
    fn populate(&self, run: &mut Scheduler<Town>, _: &mut Rng) -> Result {
        for node in 0..self.people {
            let health = if node < self.first_cases { Health::Ill } else { Health::Susceptible };
            run.launch_at(PERSON, Person { health }, |town, it| {
                Ok(town.put(it.id(), node, health)?)
            })?;
        }
        Ok(())
    }

    fn declare(&self, plan: &mut Plan<Town>) {
        plan.agent_type::<Person>("person");
        plan.schedule(Activator::new(PERSON, Policy::buffered()));
        let share = |health| Probe::mean(PERSON, move |it: &Person| (it.health == health).into());
        plan.metric("ill", "The share of people who are ill", share(Health::Ill));
        plan.metric("recovered", "The share who have recovered", share(Health::Recovered));
    }
}
