//! Choosing the engine for a program.

use crate::{
    Program,
    engine::{Engine, Handler},
};
use anyhow::{Result, bail};
use rolecall_input::InputError;

impl Program {
    pub(crate) fn load(&self) -> Result<Box<dyn Engine>> {
        self.check()?;
        match self.is("luau") {
            _ if let Some(load) = crate::PYTHON.get().filter(|_| self.is("py")) => load(self),
            #[cfg(feature = "luau")]
            true => Ok(Box::new(crate::luau::Luau::load(self)?)),
            #[cfg(feature = "wasm")]
            false => Ok(Box::new(crate::wasm::Wasm::load(self)?)),
            #[allow(unreachable_patterns)]
            is_luau => {
                let feature = if is_luau { "luau" } else { "wasm" };
                bail!("{} needs a program that is built with the feature `{feature}`", self.file())
            }
        }
    }

    /// The fields that a script's text assigns to, whether or not it ever comes to that.
    #[doc(hidden)]
    pub fn assigned_fields(&self) -> Vec<&str> {
        match str::from_utf8(self.bytes()) {
            #[cfg(feature = "luau")]
            Ok(source) if self.is("luau") => {
                let sources = self.modules().values().map(String::as_str).chain([source]);
                sources.flat_map(crate::luau::source::assigned_fields).collect()
            }
            _ => Vec::new(),
        }
    }

    /// The paths of what a module requires, or else the script itself.
    pub(crate) fn required(&self, module: &str, text: Option<&str>) -> Vec<String> {
        match text.or(str::from_utf8(self.bytes()).ok().filter(|_| self.is("luau"))) {
            #[cfg(feature = "luau")]
            Some(source) => {
                let names = crate::luau::source::required(source).into_iter();
                names.filter_map(|name| crate::program::module_path(module, name)).collect()
            }
            _ => Vec::new(),
        }
    }

    /// Fails if it does not compile, or is no agent type. True if it is a process.
    #[doc(hidden)]
    pub fn verify(&self) -> Result<bool, InputError> {
        self.load()
            .map(|engine| engine.has(Handler::Run))
            .map_err(|error| InputError::new(format!("{error:#}")))
    }
}
