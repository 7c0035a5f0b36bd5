//! A model's name with a user's settings, from a file, from flags or from a program.

use crate::script::Script;
use rolecall_input::{Given, Node, Result, read_text};
use rolecall_sos::System;
use std::{fmt::Display, path::Path, sync::Arc};

const VERSION: u32 = 1;

/// Where the model comes from.
#[derive(Clone, Debug)]
pub(crate) enum Source {
    Named(Given),
    /// With its file's text.
    System(System, String),
    Script(Arc<Script>),
}

/// What to run. Nothing in it is checked against the model until it is made into a
/// [`Run`](crate::Run). A later setting overrides an earlier one.
#[derive(Clone, Debug)]
pub struct Scenario {
    pub(crate) source: Source,
    pub(crate) seed: Option<Given>,
    pub(crate) until: Option<Given>,
    pub(crate) every: Option<Given>,
    pub(crate) params: Vec<(Given, Given)>,
    pub(crate) schedule: Vec<Node>,
    /// Roles, if not all, and their policy.
    pub(crate) activators: Vec<(Option<Given>, Given)>,
}

impl Scenario {
    /// A model with its defaults.
    pub fn new(model: &str) -> Self {
        let (seed, until, every, params, schedule, activators) = Default::default();
        let source = Source::Named(Given::new("", model));
        Self { source, seed, until, every, params, schedule, activators }
    }

    /// Reads a scenario file. One that names no model is a system, if it has levels or goals, or
    /// else a model of its own, if it has agents.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let (path, text) = (path.as_ref(), read_text(path.as_ref())?);
        let file = Node::parse(path, &text)?;
        let declares = |keys: &[&str]| {
            file.get("model").is_none() && keys.iter().any(|key| file.get(key).is_some())
        };
        if declares(&["levels", "goals", "components"]) {
            let system = System::parse(path, &text)?;
            let value = |key| file.get(key).map(|it| it.value().cloned()).transpose();
            let (seed, until) = (value("seed")?, value("until")?);
            return Ok(Self { seed, until, source: Source::System(system, text), ..Self::new("") });
        }
        file.check_version(VERSION)?;
        let is_script = declares(&["agents", "world"]);
        let own: &[&str] = if is_script { &Script::KEYS } else { &["model"] };
        let keys = ["version", "seed", "until", "every", "params", "activators", "schedule"];
        let fields = file.fields(&[own, &keys].concat())?;
        let pairs = |key| {
            let pair = |(name, node): &(Given, Node)| Ok((name.clone(), node.value()?.clone()));
            fields.entries(key)?.iter().map(pair).collect::<Result<Vec<_>>>()
        };
        let (source, params) = match is_script {
            true => (Source::Script(Arc::new(Script::read(path, text, &fields)?)), Vec::new()),
            false => (Source::Named(fields.need("model")?.value()?.clone()), pairs("params")?),
        };
        let activators = pairs("activators")?.into_iter();
        Ok(Self {
            source,
            seed: fields.value("seed")?.cloned(),
            until: fields.value("until")?.cloned(),
            every: fields.value("every")?.cloned(),
            params,
            schedule: fields.list("schedule").to_vec(),
            activators: activators.map(|(roles, policy)| (Some(roles), policy)).collect(),
        })
    }

    /// Sets a parameter.
    pub fn set(mut self, name: &str, value: impl Display) -> Self {
        let value = Given::new(&format!("--set {name:.80}"), value);
        self.params.push((Given::new("--set", name), value));
        self
    }

    /// Sets the seed, which is 0 otherwise.
    pub fn seed(self, seed: impl Display) -> Self {
        Self { seed: Some(Given::new("--seed", seed)), ..self }
    }

    /// Sets the time at which the run ends.
    pub fn until(self, time: impl Display) -> Self {
        Self { until: Some(Given::new("--until", time)), ..self }
    }

    /// Sets how often metrics are sampled.
    pub fn every(self, period: impl Display) -> Self {
        Self { every: Some(Given::new("--every", period)), ..self }
    }

    /// Sets a policy: `POLICY` for every activator, `group/role=POLICY` for one role, or
    /// `group/a+group/b=POLICY` to fuse roles.
    pub fn activator(self, setting: &str) -> Self {
        self.activator_given(Given::new("--activator", setting))
    }

    pub(crate) fn activator_given(mut self, setting: Given) -> Self {
        let split = setting.split('=').map(|(roles, policy)| (Some(roles), policy));
        self.activators.push(split.unwrap_or((None, setting)));
        self
    }
}
