//! The models and policies that a program knows by name.

use crate::{
    Model, Scenario,
    model::{
        policies::Policies,
        prepared::{Prepare, prepare},
        scenario::Source,
    },
};
use crate::{Params, model::prepared::Prepared};
use rolecall_activators::Policy;
use rolecall_engine::Custom;
use rolecall_input::{InputError, Result, find};
use serde::de::DeserializeOwned;
use std::{path::Path, sync::Arc};

struct Listing {
    name: &'static str,
    about: &'static str,
    prepare: Prepare,
}

type Host = Box<dyn Fn(&str) -> Option<Prepare> + Send + Sync>;
type Make = Box<dyn Fn() -> Vec<u8> + Send + Sync>;

/// The models and policies that a program knows by name.
#[must_use]
pub struct Catalogue {
    models: Vec<Listing>,
    examples: Vec<(&'static str, Make)>,
    /// Finds a model in another language by its name.
    host: Option<Host>,
    pub(crate) policies: Policies,
    pub(crate) former_types: Vec<Custom>,
}

impl Default for Catalogue {
    fn default() -> Self {
        Self::new()
    }
}

impl Catalogue {
    /// No models, and the built-in policies.
    pub fn new() -> Self {
        Self {
            models: Vec::new(),
            examples: Vec::new(),
            host: None,
            former_types: Vec::new(),
            policies: Policies(Policy::built_in()),
        }
    }

    /// Adds a model, in the place of any of that name.
    pub fn model<M: Model>(mut self) -> Self {
        let name = super::name::<M>();
        self.models.retain(|model| model.name != name);
        let prepare: Prepare = Arc::new(move |params| prepare(name, params, M::new));
        self.models.push(Listing { name, about: super::about::<M>(), prepare });
        self
    }

    /// Lets `find` take names before all others. It gives a model's description, and what makes it.
    #[doc(hidden)]
    pub fn hosting<M: Model, New: Fn(&mut Params) -> anyhow::Result<M> + Send + Sync + 'static>(
        self,
        find: impl Fn(&str) -> Option<(String, New)> + Send + Sync + 'static,
    ) -> Self {
        let host = move |name: &str| {
            let ((about, new), name) = (find(name)?, name.to_string());
            let make: Prepare = Arc::new(move |params| {
                Ok(Prepared { about: about.clone(), ..prepare(&name, params, &new)? })
            });
            Some(make)
        };
        Self { host: Some(Box::new(host)), ..self }
    }

    /// Says that checkpoints of format 1 hold an `Old` where a model now has a `New`.
    pub fn formerly<Old: DeserializeOwned + 'static, New: Send + 'static>(
        mut self,
        renew: fn(Old) -> New,
    ) -> Self {
        self.former_types.push(Custom::new(move |from| from.get().map(renew)));
        self
    }

    /// Adds a policy, in the place of any of that name.
    pub fn policy(mut self, policy: Policy) -> Self {
        self.policies.0.retain(|other| other.name() != policy.name());
        self.policies.0.push(policy);
        self
    }

    /// Adds a file that the command `examples` writes out, at this path within the user's folder.
    pub fn example(self, path: &'static str, content: &'static [u8]) -> Self {
        self.made_example(path, || content.into())
    }

    /// The same for a file that is made when it is wanted.
    pub fn made_example(
        mut self,
        path: &'static str,
        make: impl Fn() -> Vec<u8> + Send + Sync + 'static,
    ) -> Self {
        self.examples.push((path, Box::new(make)));
        self
    }

    /// Each example's path and content.
    #[doc(hidden)]
    pub fn examples(&self) -> Vec<(&'static str, Vec<u8>)> {
        self.examples.iter().map(|(path, make)| (*path, make())).collect()
    }

    /// Each model's name, and what it is about.
    pub fn models(&self) -> impl Iterator<Item = (&str, &str)> {
        self.models.iter().map(|model| (model.name, model.about))
    }

    /// The policies.
    pub fn policies(&self) -> &[Policy] {
        &self.policies.0
    }

    /// The scenario that a user means by a model's name or a file's path.
    pub fn scenario(&self, target: impl AsRef<Path>) -> Result<Scenario> {
        let (path, name) = (target.as_ref(), target.as_ref().to_string_lossy());
        let is_model = find(&name, &self.names()).is_some()
            || self.host.as_ref().is_some_and(|it| it(&name).is_some());
        if !is_model && name.ends_with(".py") {
            return Err(InputError::new(format!(
                "{name} needs the `rolecall` program that the Python package installs"
            )));
        } else if !is_model && path.is_dir() {
            return Err(InputError::new(format!("{name} is a folder; name a scenario file in it")));
        }
        match is_model || !(path.exists() || name.contains(['.', '/', '\\'])) {
            true => Ok(Scenario::new(&name)),
            false => Scenario::open(path),
        }
    }

    fn names(&self) -> Vec<&str> {
        self.models.iter().map(|model| model.name).collect()
    }

    pub(crate) fn maker(&self, scenario: &Scenario) -> Result<Prepare> {
        Ok(match scenario.source.clone() {
            Source::Named(name)
                if let Some(found) =
                    self.host.as_ref().and_then(|it| it(&name.path().to_string_lossy())) =>
            {
                found
            }
            Source::Named(name) => {
                self.models[name.one_of("model", &self.names())?].prepare.clone()
            }
            Source::System(system, file) => {
                Arc::new(move |params| crate::model::system::prepare(&system, &file, params))
            }
            Source::Script(script) => Arc::new(move |params| script.prepare(params)),
            Source::Checkpoint(_) => {
                return Err(InputError::new("a checkpoint can only be resumed, one run at a time"));
            }
        })
    }
}
