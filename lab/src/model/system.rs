//! A system of systems as a model, or as the part of one that does the repairs.

use crate::{
    Model, Params, Plan,
    model::{
        plan::SYSTEM_TYPES,
        prepared::{self, Prepared},
    },
    store::recipe::SourceFile,
};
use rolecall_input::InputError;
use rolecall_kernel::{Result, Rng, Time};
use rolecall_observers::Probe;
use rolecall_scheduler::View;
use rolecall_sos::{Journal, Mail, Posting, System, Uptime, VIRTUAL, World};
use serde_json::{Value, json};

pub(super) fn describe(system: &System, view: &View<World>) -> Value {
    let component = |it: &Posting| {
        let awaited = it.duties.iter().filter(|duty| duty.from > view.now());
        let joins = Value::from_iter(awaited.map(|duty| &*duty.composite));
        json!({"kind": it.kind, "agent": it.agent(), "health": it.health, "home": it.home, "joins": joins})
    };
    json!({"top": system.outline(view), "components": Value::from_iter(Posting::all(view).map(component))})
}

impl Plan<World> {
    /// Declares a system with its agents, schedule and metrics. The model's world must be
    /// [`System::world`]. Declare [observers](rolecall_sos::OBSERVER) first, so that they hear all.
    pub fn system(&mut self, system: &System) {
        for role in system.level_roles() {
            self.role_named::<Mail>(&role).expect("a level's name has no slash");
        }
        system.entries().into_iter().for_each(|entry| self.schedule(entry));
        SYSTEM_TYPES.iter().for_each(|name| self.declarations.note_type(name));
        let launched = self.declarations.system.insert(system.clone()).clone();
        self.launch("system", move |scheduler| launched.launch(scheduler));
        self.in_seconds();
        self.refuse("free", "a head's decision must be over before another's begins");
        if system.shares_components() {
            self.refuse("buffered", "two heads that share a component must not decide at once");
        }

        let uptime = |read: fn(Uptime) -> Option<f64>| Probe::new(move |it| read(Uptime::of(it)?));
        self.metric(
            "availability",
            "The share of the time in which the goal was met, since it first was",
            uptime(|it| it.availability),
        );
        self.metric(
            "downtime_s",
            "The seconds in which it was not",
            uptime(|it| it.downtime.map(Time::as_f64)),
        );
        self.metric(
            "outages",
            "How often it ceased to be met",
            uptime(|it| it.outages.map(|count| count as f64)),
        );
        self.metric(
            "longest_outage_s",
            "The seconds of the longest outage",
            uptime(|it| it.longest_outage.map(Time::as_f64)),
        );
        self.metric(
            "met",
            "1 while the goal is met, and otherwise 0",
            uptime(|it| Some(it.is_met.into())),
        );
        for (name, unit) in system.needs() {
            let (system, capacity) = (system.clone(), name.to_string());
            self.metric(
                &format!("shortfall_{name}"),
                &format!("The shortfall of {name}, in {unit}"),
                Probe::new(move |view| system.outline(view).map(|it| it.shortfall(&capacity))),
            );
        }
        let journal = |read: fn(&Journal, usize) -> f64, level| {
            Probe::new(move |view| Journal::of(view).map(|it| read(it, level)))
        };
        self.metric(
            "infeasible_s",
            "The seconds in which the goal was not met, and no repair was to come",
            uptime(|it| Some(it.infeasible.as_f64())),
        );
        self.metric(
            "escalations",
            "Capacity losses that have reached the top",
            journal(|it, _| it.escalations as f64, 0),
        );
        for (level, name) in system.levels().enumerate().skip(1) {
            let help = format!("Repairs made at the level {name}");
            self.metric(
                &format!("repairs_{name}"),
                &help,
                journal(|it, level| it.repairs[level] as f64, level),
            );
        }
        self.metric(
            "failed",
            "Components that are out of order",
            journal(|it, _| it.failed as f64, 0),
        );
        self.metric("virtual", "Components that are coupled to others", Probe::count(VIRTUAL));
    }
}

struct SystemFile(System);

impl Model for SystemFile {
    type World = World;
    const ABOUT: &str = "A system of systems";

    fn declare(&self, plan: &mut Plan<World>) {
        plan.system(&self.0);
        let until = self.0.horizon().max(Time::units(3600));
        plan.until(until);
        plan.every(60.0 * (until.as_f64() / 86_400.0).ceil());
    }

    fn world(&self, _: &mut Rng) -> Result<World> {
        Ok(self.0.world())
    }
}

pub(crate) fn prepare(
    system: &System,
    file: &SourceFile,
    params: Params,
) -> Result<Prepared, InputError> {
    let mut prepared = prepared::prepare(system.name(), params, |params| {
        let objective = params.choice(
            "objective",
            system.objective(),
            &System::OBJECTIVES,
            "What formation strives for",
        );
        let repair =
            params.choice("repair", system.repair(), &System::REPAIRS, "How far a loss may climb");
        let system = system.clone().with(objective, repair)?;
        system.check_disturbances()?;
        Ok(SystemFile(system))
    })?;
    prepared.source = Some(file.clone());
    Ok(prepared)
}
