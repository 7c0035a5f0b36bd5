//! A model's name with a user's settings, from a file, from flags or from a program.

use rolecall_input::{Given, Node, Result, read_text};
use rolecall_sos::System;
use std::{fmt::Display, path::Path};

const VERSION: u32 = 1;

/// What to run. Nothing in it is checked against the model until it is made into a
/// [`Run`](crate::Run). A later setting overrides an earlier one.
#[derive(Clone, Debug)]
pub struct Scenario {
    pub(crate) model: Given,
    pub(crate) seed: Option<Given>,
    pub(crate) until: Option<Given>,
    pub(crate) every: Option<Given>,
    pub(crate) params: Vec<(Given, Given)>,
    pub(crate) schedule: Vec<Node>,
    /// Roles, if not all, and their policy.
    pub(crate) activators: Vec<(Option<Given>, Given)>,
    /// The system that takes the place of a model, with its file's text.
    pub(crate) system: Option<(System, String)>,
}

impl Scenario {
    /// A model with its defaults.
    pub fn new(model: &str) -> Self {
        let (seed, until, every, params, schedule, activators) = Default::default();
        Self {
            model: Given::new("", model),
            seed,
            until,
            every,
            params,
            schedule,
            activators,
            system: None,
        }
    }

    /// Reads a scenario file, or a system file. That has levels or goals, and names no model.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let (path, text) = (path.as_ref(), read_text(path.as_ref())?);
        let file = Node::parse(path, &text)?;
        if file.get("model").is_some()
            || ["levels", "goals", "components"].iter().all(|key| file.get(key).is_none())
        {
            return Self::read(&file);
        }
        let (system, value) = (System::parse(path, &text)?, |key| {
            file.get(key).map(|it| it.value().cloned()).transpose()
        });
        Ok(Self {
            seed: value("seed")?,
            until: value("until")?,
            system: Some((system, text)),
            ..Self::new("")
        })
    }

    fn read(file: &Node) -> Result<Self> {
        file.check_version(VERSION)?;
        let keys =
            ["version", "model", "seed", "until", "every", "params", "activators", "schedule"];
        let fields = file.fields(&keys)?;
        let pairs = |key| {
            let pair = |(name, node): &(Given, Node)| Ok((name.clone(), node.value()?.clone()));
            fields.entries(key)?.iter().map(pair).collect::<Result<Vec<_>>>()
        };
        let activators = pairs("activators")?.into_iter();
        Ok(Self {
            model: fields.need("model")?.value()?.clone(),
            seed: fields.value("seed")?.cloned(),
            until: fields.value("until")?.cloned(),
            every: fields.value("every")?.cloned(),
            params: pairs("params")?,
            schedule: fields.list("schedule").to_vec(),
            activators: activators.map(|(roles, policy)| (Some(roles), policy)).collect(),
            system: None,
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
