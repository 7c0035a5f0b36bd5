//! A model that needs no Rust: a scenario file that declares a world, and agent types in Luau.

mod action;
mod cohort;
mod data;
mod groups;
pub mod hosted;
mod mark;
mod metric;
mod network;
mod place;
mod plain;
mod queues;
mod read;
mod roads;
mod space;
mod terrain;
mod values;
mod world;

use crate::{
    Model, Params, Plan,
    model::prepared::{self, Prepared},
    store::recipe::SourceFile,
};
use cohort::Cohort;
use read::Declared;
use rolecall_activators::{Activator, Entry, Policy};
use rolecall_hosts::{Guests, Program};
use rolecall_input::{Given, InputError, Node, Unit};
use rolecall_kernel::{Data, Result, Rng};
use rolecall_resources::Resource;
use rolecall_scheduler::Scheduler;
use serde_json::Value;
use space::AnySpace;
use terrain::{DeclaredField, Initial};
use values::Values;
use world::{DynamicWorld, Layer};

/// The file as it was read. Numbers in it may be the names of parameters.
#[derive(Debug)]
pub(crate) struct Script {
    name: String,
    about: String,
    source: SourceFile,
    cache: data::Cache,
    every: Option<Given>,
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
        let new = |params: &mut Params| {
            Ok(self.declared(Values::new(&self.params, params, &self.cache)?, Vec::new())?)
        };
        let mut prepared = prepared::prepare(&self.name, params, new)?;
        prepared.about = self.about.clone();
        prepared.source = Some(self.source.clone());
        Ok(prepared)
    }
}

fn declare_agents(cohort: &Cohort, plan: &mut Plan<DynamicWorld>) {
    let Cohort { role, count, takes_place, .. } = *cohort;
    let (name, rows, defaults) =
        (cohort.program.name().to_string(), cohort.rows.clone(), cohort.state.clone());
    let state = Value::from(defaults.clone());
    let usual =
        rows.as_ref().filter(|_| count > 0).map_or(state.clone(), |rows| rows.state(0, &defaults));
    plan.declarations.note_type(&name);
    plan.declarations.placeless_types.extend((!takes_place).then(|| name.clone()));
    plan.declarations.programs.push((cohort.program.clone(), role.id(), usual));
    let launch = {
        let (name, state) = (name.clone(), state.clone());
        move |scheduler: &mut Scheduler<DynamicWorld>,
              guests: &Guests<DynamicWorld>,
              rng: &mut Rng| match &rows {
            Some(rows) => scheduler
                .launch_all(
                    role,
                    (0..count).map(|row| guests.agent(&name, rows.state(row, &defaults))),
                    rng,
                )
                .map(drop),
            None => scheduler.launch_all(role, guests.agents(&name, &state, count)?, rng).map(drop),
        }
    };
    plan.add_launch(&name, Box::new(launch));
    if let Some(rate) = &cohort.arrivals {
        let make = move |guests: &Guests<_>| guests.agent(&name, state.clone());
        plan.launch_at_random(cohort.program.name(), role, rate.clone(), make);
    }
}

impl Model for Declared {
    type World = DynamicWorld;
    const ABOUT: &str = "";

    fn declare(&self, plan: &mut Plan<DynamicWorld>) {
        plan.register::<DynamicWorld>("world");
        (plan.declarations.is_scripted, plan.declarations.unit) = (true, self.unit);
        for (number, name) in self.roles.iter().enumerate() {
            let role = plan.role_named::<Data>(name).expect("it was checked when it was read");
            if let Some((_, policy)) = self.policies.iter().find(|it| it.0 == *name) {
                plan.schedule(Activator::new(role, policy.clone()));
            } else if self.agents.iter().any(|it| it.is_process && it.role == role) {
                plan.note_processes(role);
            } else if number < self.stepped {
                plan.schedule(Activator::new(role, Policy::shuffled()));
            }
        }
        self.every.into_iter().for_each(|period| plan.every(period));
        plan.declarations.script_params = self.tables.clone();
        self.agents.iter().for_each(|cohort| declare_agents(cohort, plan));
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
        for measure in self.metrics.iter().cloned() {
            let fields = measure
                .fields()
                .filter_map(|it| Some((measure.name.clone(), measure.of.role()?.id(), it.clone())));
            plan.declarations.measured_fields.extend(fields);
            plan.add_metrics(
                measure.metrics(),
                Box::new(move |view, values| measure.read(view, values)),
            );
        }
        for param in &self.live {
            let rates = Vec::from_iter(self.fields.iter().map(|it| it.rates));
            plan.live(param, move |scheduler| {
                let layers = scheduler.world_mut().layers.iter_mut();
                layers.zip(&rates).for_each(|(layer, rates)| layer.rates = *rates);
            });
        }
    }

    fn world(&self, rng: &mut Rng) -> Result<DynamicWorld> {
        let space = AnySpace::new(&self.shape, self.unit, rng)?;
        let layer = |DeclaredField { name, initial, rates }: &DeclaredField| {
            let first = |cell: rolecall_space::Cell| match *initial {
                Initial::Range([low, high]) if low < high => rng.uniform(low..high),
                Initial::Range([all, _]) => all,
                Initial::Grid(ref grid, missing) => {
                    Some(grid.values[cell.y as usize * grid.width + cell.x as usize])
                        .filter(|it| !it.is_nan())
                        .unwrap_or(missing)
                }
            };
            let field = rolecall_space::Field::new(space.lattice()?, first);
            Ok(Layer { name: name.text.clone(), field, rates: *rates })
        };
        let planned = self
            .agents
            .iter()
            .flat_map(|it| {
                it.places.iter().flat_map(|it| it.iter().map(|it| (Some(*it), Default::default())))
            })
            .collect();
        Ok(DynamicWorld {
            layers: self.fields.iter().map(layer).collect::<Result<_>>()?,
            space,
            planned,
            host: None,
        })
    }
}
