//! A model that needs no Rust: a scenario file that declares a world, and agent types in Luau.

mod mark;
mod metric;
mod plain;
mod queues;
mod read;
mod world;

use crate::{
    Model, Params, Plan,
    model::prepared::{self, Prepared},
    store::recipe::SourceFile,
};
use read::{Cohort, Declared, Of, Values};
use rolecall_activators::{Activator, Entry, Policy};
use rolecall_hosts::{Guests, Program};
use rolecall_input::{Given, InputError, Node, Unit};
use rolecall_kernel::{Data, Result, Rng, Role};
use rolecall_resources::Resource;
use rolecall_scheduler::Scheduler;
use serde_json::Value;
use world::{AnySpace, DynamicWorld, Layer, Rates};

/// The file as it was read. Numbers in it may be the names of parameters.
#[derive(Debug)]
pub(crate) struct Script {
    name: String,
    about: String,
    source: SourceFile,
    params: Vec<(Given, Node)>,
    world: Option<Node>,
    fields: Vec<(Given, Node)>,
    unit: Unit,
    resources: Vec<(Given, Node)>,
    observed: Vec<(String, bool)>,
    /// Each with whether it is a process.
    agents: Vec<(Program, bool, Node)>,
    metrics: Vec<(Given, Node)>,
}

impl Script {
    pub fn prepare(&self, params: Params) -> Result<Prepared, InputError> {
        let new = |params: &mut Params| Ok(self.declared(Values::declare(&self.params, params)?)?);
        let mut prepared = prepared::prepare(&self.name, params, new)?;
        prepared.about = self.about.clone();
        prepared.source = Some(self.source.clone());
        Ok(prepared)
    }
}

fn launch(
    name: &str,
    role: Role<Data>,
    count: usize,
    state: &Value,
) -> crate::model::plan::Launch<DynamicWorld> {
    let (name, state) = (name.to_string(), state.clone());
    Box::new(
        move |scheduler: &mut Scheduler<DynamicWorld>,
              guests: &Guests<DynamicWorld>,
              rng: &mut Rng| {
            scheduler.launch_all(role, guests.agents(&name, &state, count)?, rng).map(drop)
        },
    )
}

impl Model for Declared {
    type World = DynamicWorld;
    const ABOUT: &str = "";

    fn declare(&self, plan: &mut Plan<DynamicWorld>) {
        plan.register::<DynamicWorld>("world");
        (plan.declarations.is_scripted, plan.declarations.unit) = (true, self.unit);
        for (number, name) in self.roles.iter().enumerate() {
            let role = plan.role_named::<Data>(name).expect("it was checked when it was read");
            if self.agents.iter().any(|it| it.is_process && it.role == role) {
                plan.note_processes(role);
            } else if number < self.stepped {
                plan.schedule(Activator::new(role, Policy::shuffled()));
            }
        }
        for Cohort { program, role, count, arrivals, state, .. } in &self.agents {
            plan.declarations.note_type(program.name());
            plan.declarations.programs.push((program.clone(), role.id(), state.clone()));
            plan.add_launch(program.name(), launch(program.name(), *role, *count, state));
            if let Some(rate) = arrivals {
                let (name, state) = (program.name().to_string(), state.clone());
                let make = move |guests: &Guests<_>| guests.agent(&name, state.clone());
                plan.launch_at_random(program.name(), *role, rate.clone(), make);
            }
        }
        for (name, kind) in &self.resources {
            let role = plan.role_named(&format!("resources/{name}"));
            plan.add_resource(
                name,
                Resource(role.expect("it was checked when it was read")),
                kind.clone(),
            );
        }
        for (name, is_gauge) in &self.observed {
            if *is_gauge { plan.gauge(name, name) } else { plan.observed(name, name) }
        }
        if !self.fields.is_empty() {
            plan.schedule(Entry::evolve());
        }
        for (name, help, measure) in &self.metrics {
            plan.metric(name, help, metric::probe(measure.clone()));
            if let Of::State(role, field) | Of::AnyState(role, field) = &measure.of {
                plan.declarations.measured_fields.push((name.clone(), role.id(), field.clone()));
            }
        }
        for param in &self.live {
            let rates = Vec::from_iter(self.fields.iter().map(|(.., rates)| *rates));
            plan.live(param, move |scheduler| {
                let layers = scheduler.world_mut().layers.iter_mut();
                layers.zip(&rates).for_each(|(layer, rates)| layer.rates = *rates);
            });
        }
    }

    fn world(&self, rng: &mut Rng) -> Result<DynamicWorld> {
        let space = AnySpace::new(&self.shape)?;
        let layer = |(name, [low, high], rates): &(String, [f64; 2], Rates)| {
            let first = |_| if low < high { rng.uniform(*low..*high) } else { *low };
            let field = rolecall_space::Field::new(space.lattice()?, first);
            Ok(Layer { name: name.clone(), field, rates: *rates })
        };
        Ok(DynamicWorld { layers: self.fields.iter().map(layer).collect::<Result<_>>()?, space })
    }
}
