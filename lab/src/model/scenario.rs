//! A model's name with a user's settings, from a file, from flags or from a program.

use crate::{
    model::script::Script,
    store::{
        checkpoint::Checkpoint,
        recipe::{Files, SourceFile},
    },
};
use rolecall_input::{Given, Node, Result, read_text};
use rolecall_sos::System;
use std::{fmt::Display, path::Path, sync::Arc};

const VERSION: u32 = 1;
/// The longest chain of scenarios that build on each other.
const MAX_BASES: usize = 8;

/// Where the model comes from.
#[derive(Clone, Debug)]
pub(crate) enum Source {
    Named(Given),
    System(System, SourceFile),
    Script(Arc<Script>),
    Checkpoint(Arc<Checkpoint>),
}

/// What a user has asked of a sweep, unchecked.
#[derive(Clone, Debug, Default)]
pub(crate) struct ExperimentKeys {
    pub axes: Vec<(Given, Vec<Given>)>,
    pub seeds: Option<Given>,
    pub samples: Option<Given>,
    pub design: Option<Given>,
    pub series: bool,
    pub agents: bool,
}

/// A single value or a list, as a flag would give it.
fn as_flag(node: &Node) -> Result<Given> {
    let data = node.to_json();
    if data.is_array() { Ok(node.at.with(&data.to_string())) } else { node.value().cloned() }
}

impl ExperimentKeys {
    /// Reads a scenario's `[sweep]`.
    pub fn read(table: &Node) -> Result<Self> {
        let table = table.fields(&["vary", "seeds", "lhs", "design", "series", "agents"])?;
        let axes = table.entries("vary")?.iter().map(|(key, it)| {
            Ok((key.clone(), it.list().iter().map(as_flag).collect::<Result<_>>()?))
        });
        let flag = |key| table.value(key)?.map_or(Ok(false), Given::flag);
        Ok(Self {
            axes: axes.collect::<Result<_>>()?,
            seeds: table.value("seeds")?.cloned(),
            samples: table.value("lhs")?.cloned(),
            design: table.value("design")?.cloned(),
            series: flag("series")?,
            agents: flag("agents")?,
        })
    }
}

/// What to run. Nothing in it is checked against the model until it is made into a
/// [`Run`](crate::Run). A later setting overrides an earlier one.
#[derive(Clone, Debug)]
#[must_use]
pub struct Scenario {
    pub(crate) source: Source,
    pub(crate) seed: Option<Given>,
    pub(crate) until: Option<Given>,
    pub(crate) every: Option<Given>,
    pub(crate) warm_up: Option<Given>,
    pub(crate) stop_when: Option<Given>,
    pub(crate) main_metrics: Vec<Given>,
    pub(crate) params: Vec<(Given, Given)>,
    pub(crate) schedule: Vec<Node>,
    /// A record's schedule in the place of the model's, with whether roles of one policy are one population.
    pub(crate) recorded_schedule: Option<(serde_json::Value, bool)>,
    /// Roles, if not all, and their policy.
    pub(crate) activators: Vec<(Option<Given>, Given)>,
    pub(crate) sweep: ExperimentKeys,
    /// The texts of parameters' files that are not to be read again.
    pub(crate) files: Files,
    /// The words that say all this on the command line.
    words: Vec<String>,
}

impl Scenario {
    /// A model with its defaults.
    pub fn new(model: &str) -> Self {
        let (seed, until, every, warm_up, params, schedule, activators, sweep, files) =
            Default::default();
        let (source, words) = (Source::Named(Given::new("", model)), vec![model.into()]);
        Self {
            source,
            seed,
            until,
            every,
            warm_up,
            stop_when: None,
            main_metrics: Vec::new(),
            params,
            schedule,
            recorded_schedule: None,
            activators,
            sweep,
            files,
            words,
        }
    }

    /// Reads a scenario file. One that names no model is a system, if it has levels or goals, or
    /// else a model of its own, if it has agents.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        Self::open_within(path.as_ref(), MAX_BASES)
    }

    /// Goes on from a checkpoint. Another seed, policy or live parameter forks the run at that time.
    pub fn resume(checkpoint: impl AsRef<Path>) -> Result<Self> {
        let path = checkpoint.as_ref();
        let source = Source::Checkpoint(Arc::new(Checkpoint::open(path)?));
        Ok(Self { source, ..Self::new(&path.to_string_lossy()) })
    }

    fn open_within(path: &Path, bases: usize) -> Result<Self> {
        let file = path.file_name().unwrap_or_default().to_string_lossy().into();
        let source = SourceFile { file, text: read_text(path)?, programs: Vec::new() };
        Ok(Self { words: vec![path.to_string_lossy().into()], ..Self::parse(path, source, bases)? })
    }

    pub(crate) fn parse(path: &Path, source: SourceFile, bases: usize) -> Result<Self> {
        let file = Node::parse(path, &source.text)?;
        let declares = |keys: &[&str]| {
            file.get("model").is_none() && keys.iter().any(|key| file.get(key).is_some())
        };
        if declares(&["levels", "goals", "components"]) {
            let source = Source::System(System::parse(path, &source.text)?, source);
            let value = |key| file.get(key).map(|it| it.value().cloned()).transpose();
            let (seed, until) = (value("seed")?, value("until")?);
            return Ok(Self { seed, until, source, ..Self::new("") });
        }
        file.check_version(VERSION)?;
        let is_script = declares(&["agents", "world"]);
        let own: &[&str] = if is_script { &Script::KEYS } else { &["model"] };
        let keys = [
            "version",
            "seed",
            "until",
            "every",
            "warm_up",
            "stop_when",
            "main_metrics",
            "params",
            "activators",
            "schedule",
            "sweep",
        ];
        let fields = file.fields(&[own, &keys].concat())?;
        let pairs = |key| {
            let pair = |(name, node): &(Given, Node)| Ok((name.clone(), as_flag(node)?));
            fields.entries(key)?.iter().map(pair).collect::<Result<Vec<_>>>()
        };
        let mut it = Self::new("");
        if is_script {
            it.source = Source::Script(Arc::new(Script::read(path, source, &fields)?));
        } else {
            match fields.need("model")?.value()? {
                model if !model.text.to_lowercase().ends_with(".toml") => {
                    it.source = Source::Named(model.clone())
                }
                base if bases == 0 => {
                    return Err(base
                        .error(format!("scenarios build on each other at most {MAX_BASES} deep")));
                }
                base => it = Self::open_within(&base.path(), bases - 1)?,
            }
            it.params.extend(pairs("params")?);
        }
        for (key, setting) in [
            ("seed", &mut it.seed),
            ("until", &mut it.until),
            ("every", &mut it.every),
            ("warm_up", &mut it.warm_up),
            ("stop_when", &mut it.stop_when),
        ] {
            *setting = fields.value(key)?.cloned().or(setting.take());
        }
        it.main_metrics = fields.get("main_metrics").map_or(Ok(it.main_metrics), Node::values)?;
        if fields.get("schedule").is_some() {
            it.schedule = fields.list("schedule").to_vec();
        }
        it.activators.extend(pairs("activators")?.into_iter().map(|(roles, it)| (Some(roles), it)));
        it.sweep = fields.get("sweep").map_or(Ok(it.sweep), ExperimentKeys::read)?;
        Ok(it)
    }

    fn flag(&mut self, flag: &str, value: impl Display) -> Given {
        self.words.extend([flag.into(), value.to_string()]);
        Given::new(flag, value)
    }

    /// Takes out of its command each use of a flag whose value begins in some way.
    pub(crate) fn without(mut self, flag: &str, beginning: &str) -> Self {
        let flags = self.words.split_off(1);
        let others = flags.chunks(2).filter(|it| it[0] != flag || !it[1].starts_with(beginning));
        self.words.extend(others.flatten().cloned());
        self
    }

    /// The command line that carries it out, with `more` at its end.
    pub(crate) fn command(&self, verb: &str, more: &[&str]) -> String {
        let words = ["rolecall"]
            .into_iter()
            .chain(verb.split(' '))
            .chain(self.words.iter().map(|it| &**it));
        crate::values::shell(words.chain(more.iter().copied()))
    }

    /// The words of a single run, without the flags of a sweep.
    pub(crate) fn run_words(&self) -> Vec<String> {
        let is_own = |flag: &&[String]| {
            !["--vary", "--seeds", "--lhs", "--design", "--seed"].contains(&&*flag[0])
        };
        self.words[..1]
            .iter()
            .chain(self.words[1..].chunks(2).filter(is_own).flatten())
            .cloned()
            .collect()
    }

    /// Sets a parameter.
    pub fn set(mut self, name: &str, value: impl Display) -> Self {
        self.flag("--set", format!("{name}={value}"));
        let value = Given::new(&format!("--set {name:.80}"), value);
        self.params.push((Given::new("--set", name), value));
        self
    }

    /// Sets the seed, or the first of several. It is 0 otherwise.
    pub fn seed(mut self, seed: impl Display) -> Self {
        Self { seed: Some(self.flag("--seed", seed)), ..self }
    }

    /// Sets the time at which the run ends.
    pub fn until(mut self, time: impl Display) -> Self {
        Self { until: Some(self.flag("--until", time)), ..self }
    }

    /// Sets how often metrics are sampled.
    pub fn every(mut self, period: impl Display) -> Self {
        Self { every: Some(self.flag("--every", period)), ..self }
    }

    /// Sets the time before which observations and resources count nothing.
    pub fn warm_up(mut self, time: impl Display) -> Self {
        Self { warm_up: Some(self.flag("--warm-up", time)), ..self }
    }

    /// Ends the run early, once a condition on its metrics holds, such as `wolves == 0 or sheep == 0`.
    pub fn stop_when(mut self, condition: &str) -> Self {
        Self { stop_when: Some(self.flag("--stop-when", condition)), ..self }
    }

    /// Names one of the metrics that experiments test and show, in the place of all. It may be a summary of a
    /// metric's course, which each run then reports: `NAME.peak`, `NAME.peak_time` or `NAME.mean`.
    pub fn metric(mut self, name: &str) -> Self {
        let name = self.flag("--metric", name);
        self.main_metrics.retain(|it| !it.is_in_file());
        self.main_metrics.push(name);
        self
    }

    /// Sets a policy: `POLICY` for every activator, `group/role=POLICY` for one role, or
    /// `group/a+group/b=POLICY` to fuse roles.
    pub fn activator(mut self, setting: &str) -> Self {
        let setting = self.flag("--activator", setting);
        self.activator_given(setting)
    }

    pub(crate) fn activator_given(mut self, setting: Given) -> Self {
        let split = setting.split('=').map(|(roles, policy)| (Some(roles), policy));
        self.activators.push(split.unwrap_or((None, setting)));
        self
    }

    /// Gives a [`Sweep`](crate::Sweep) an axis: a parameter, `activator`, or a `group/role` for that
    /// role's policy. The values are a list such as `2,3,5`, whose items may be ranges: `1..10`, `0..1:0.1`.
    pub fn vary(mut self, key: &str, values: &str) -> Self {
        let place = self.flag("--vary", format!("{key}={values}"));
        self.sweep
            .axes
            .push((place.with(key), vec![Given::new(&format!("--vary {key:.80}"), values)]));
        self
    }

    /// Sets how many seeds a sweep or a threshold search gives each setting.
    pub fn seeds(mut self, count: impl Display) -> Self {
        self.sweep.seeds = Some(self.flag("--seeds", count));
        self
    }

    /// Makes a sweep run the rows of a CSV file in their order. Its columns are keys as for
    /// [`vary`](Self::vary), and may include `seed`.
    pub fn design(mut self, file: impl AsRef<Path>) -> Self {
        self.sweep.design = Some(self.flag("--design", file.as_ref().display()));
        self
    }

    /// Makes a sweep take this many settings from a Latin hypercube, and not the full grid.
    pub fn latin_hypercube(mut self, settings: impl Display) -> Self {
        self.sweep.samples = Some(self.flag("--lhs", settings));
        self
    }
}
