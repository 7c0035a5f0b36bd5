//! A system of systems as a model, or as the part of one that does the repairs.

use crate::{
    Metric, Model, Params, Plan,
    model::{
        plan::SYSTEM_TYPES,
        prepared::{self, Prepared},
    },
    store::recipe::SourceFile,
};
use rolecall_input::{InputError, Unit};
use rolecall_kernel::{Result, Rng, Time};
use rolecall_observers::Probe;
use rolecall_resources::{Resource, Statistics};
use rolecall_scheduler::View;
use rolecall_sos::{Journal, Mail, Parameter, Performance, Posting, System, Usage, VIRTUAL, World};
use serde_json::{Value, json};

type CrewFigure = (&'static str, &'static str, fn(Statistics) -> Option<f64>);
type Read = Box<dyn Fn(&Performance) -> Option<f64> + Send + Sync>;

const CREW_FIGURES: [CrewFigure; 2] = [
    ("wait_s", "The mean wait of a repair for", |it| it.waits().mean()),
    ("utilisation", "The busy share of the time of", |it| it.utilisation()),
];

fn figure(
    name: &str,
    help: &str,
    read: impl Fn(&Performance) -> Option<f64> + Send + Sync + 'static,
) -> (Metric, Read) {
    (Metric::new(name, help, if name.ends_with("_s") { "s" } else { "" }), Box::new(read))
}

/// The mean over the composites that have a goal.
fn availability_of(goal: &str, it: &Performance) -> Option<f64> {
    let has_goal =
        |name: &str| name.rsplit('.').next().and_then(|it| it.split('#').next()) == Some(goal);
    let all = Vec::from_iter(
        it.composites.iter().filter(|it| has_goal(&it.0)).filter_map(|it| it.1.availability),
    );
    (!all.is_empty()).then(|| all.iter().sum::<f64>() / all.len() as f64)
}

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

        self.figures(vec![
            figure(
                "availability",
                "The share of the time in which the goal was met, since it first was",
                |it| it.whole.availability,
            ),
            figure("downtime_s", "The time in which the goal was not met", |it| {
                it.whole.downtime.map(Time::as_f64)
            }),
            figure("outages", "How often the goal ceased to be met", |it| {
                it.whole.outages.map(|count| count as f64)
            }),
            figure("longest_outage_s", "The longest outage", |it| {
                it.whole.longest_outage.map(Time::as_f64)
            }),
            figure("met", "1 while the goal is met, and otherwise 0", |it| {
                Some(it.whole.is_met.into())
            }),
        ]);
        for (name, unit) in system.needs() {
            let (system, capacity) = (system.clone(), name.to_string());
            self.metric(
                &format!("shortfall_{name}"),
                &format!("How much {name} the composites lack"),
                Probe::new(move |view| system.outline(view).map(|it| it.shortfall(&capacity))),
            );
            self.unit_of(&[&format!("shortfall_{name}")], unit);
        }
        let journal = |read: fn(&Journal, usize) -> f64, level| {
            Probe::new(move |view| Journal::of(view).map(|it| read(it, level)))
        };
        let help = "The time in which the goal was not met, and no repair was to come";
        self.figures(vec![figure("infeasible_s", help, |it| Some(it.infeasible.as_f64()))]);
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
        let mut more = vec![
            figure("mean_failed", "The mean number of components out of order", |it| {
                it.mean_failed
            }),
            figure("cost", "What all components and crews cost", |it| Some(it.whole.cost)),
            figure("cost_at_work", "What the components at work cost, as a mean over time", |it| {
                it.whole.cost_at_work
            }),
        ];
        for goal in system.subgoals().map(String::from) {
            let (name, help) = (
                format!("availability_{goal}"),
                format!("The mean availability of the composites with the goal {goal}"),
            );
            more.push(figure(&name, &help, move |it| availability_of(&goal, it)));
        }
        self.figures(more);
        for (name, role) in system.crews() {
            let crew = Resource(self.role_named(&role).expect("a crew's name has no slash"));
            for (figure, help, read) in CREW_FIGURES {
                self.metric(
                    &format!("{name}_{figure}"),
                    &format!("{help} the {name}"),
                    Self::figure(crew, read),
                );
            }
            self.unit_of(&[&format!("{name}_wait_s")], "s");
        }
    }

    fn figures(&mut self, figures: Vec<(Metric, Read)>) {
        let (metrics, reads): (_, Vec<_>) = figures.into_iter().unzip();
        let reading = move |view: &View<World>, values: &mut Vec<_>| {
            let performance = Performance::of(view);
            values.extend(reads.iter().map(|read| read(performance.as_ref()?)));
            Ok(())
        };
        self.add_metrics(metrics, Box::new(reading));
    }
}

struct SystemFile {
    system: System,
    until: Time,
}

impl Model for SystemFile {
    type World = World;
    const ABOUT: &str = "A system of systems";

    fn declare(&self, plan: &mut Plan<World>) {
        plan.system(&self.system);
        plan.main_metrics(&["availability", "met", "failed"]);
        plan.until(self.until);
        plan.every(60.0 * (self.until.as_f64() / 86_400.0).ceil());
    }

    fn world(&self, _: &mut Rng) -> Result<World> {
        Ok(self.system.world())
    }
}

/// Declares one of a file's parameters, and returns its value.
fn declare(it: &Parameter, params: &mut Params) -> Result<String, InputError> {
    let Parameter { name, value, range, help, .. } = it;
    let counts = *range.start() as u32..=*range.end() as u32;
    Ok(match &it.usage {
        Usage::Count => {
            params.number(name, value.number(counts.clone())?, counts, "", help).to_string()
        }
        Usage::Quantity(unit) => {
            params.number(name, value.number(range.clone())?, range.clone(), unit, help).to_string()
        }
        Usage::Time => params.seconds(name, value.time(Unit::Second)?, help).to_string(),
        Usage::Distribution => params.text(name, &value.text, help),
    })
}

pub(crate) fn prepare(
    system: &System,
    file: &SourceFile,
    params: Params,
) -> Result<Prepared, InputError> {
    let mut prepared = prepared::prepare(system.name(), params, |params| {
        let own = system.params().iter().map(|it| Ok((&*it.name, declare(it, params)?)));
        let mut values = own.collect::<Result<Vec<_>>>()?;
        let mut choose = |name, default, words: &[&'static str], help| {
            let word = params.choice(name, default, words, help);
            values.push((name, word.into()));
            word
        };
        let objective = choose(
            "objective",
            system.objective(),
            &System::OBJECTIVES,
            "What formation strives for",
        );
        choose("repair", system.repair(), &System::REPAIRS, "How far a loss may climb");
        let usual = match objective == system.objective() {
            true => system.after_recovery(),
            false => system.with([("objective", objective)])?.after_recovery(),
        };
        choose(
            "after_recovery",
            usual,
            &System::AFTER_RECOVERY,
            "Whether heads go back to a better organisation",
        );
        let set = system.with(values)?;
        set.check_disturbances()?;
        // All settings of a study run equally long, unless one has something happen later.
        let until = system.horizon().max(set.last_set_time()).max(Time::units(3600));
        Ok(SystemFile { system: set, until })
    })?;
    prepared.source = Some(file.clone());
    Ok(prepared)
}
