//! WebAssembly guests. `docs/formats.md` describes the boundary.
//!
//! A type has one instance, and the host keeps the bytes of each agent's state. So a trap, which may leave
//! the instance's memory in any condition, costs the other agents nothing: they get a fresh instance.

mod boundary;
mod instance;

use crate::{
    Program,
    engine::{Engine, Handler, Host, MAX_VALUE, Verb, copy_as_data},
};
use anyhow::{Context, Result, anyhow, bail, ensure};
use boundary::Boundary;
use instance::Instance;
use rolecall_input::unknown;
use serde_json::Value;
use std::sync::Arc;
use wasmi::{CompilationMode, Config, Module};

/// What the states of all agents of a type may take together, and what each adds to that.
const STATES: usize = 256 << 20;
const STATES_PER_AGENT: usize = 4 << 10;

pub(crate) struct Wasm {
    file: Arc<str>,
    module: Module,
    boundary: Boundary,
    instance: Option<Instance>,
    /// False once the guest has said so.
    has_outcome: bool,
    params: Value,
    states: States,
}

/// Each agent's state, by its seat.
#[derive(Default)]
struct States {
    each: Vec<Vec<u8>>,
    bytes: usize,
}

impl States {
    fn set(&mut self, seat: usize, state: &[u8]) -> Result<()> {
        self.each.resize(self.each.len().max(seat + 1), Vec::new());
        let bytes = self.bytes - self.each[seat].len() + state.len();
        ensure!(
            bytes <= STATES + STATES_PER_AGENT * self.each.len(),
            "the states of its type take more than the limit of {} MiB of memory",
            STATES >> 20
        );
        self.bytes = bytes;
        state.clone_into(&mut self.each[seat]);
        self.each[seat].shrink_to(2 * state.len());
        Ok(())
    }
}

impl Wasm {
    pub fn load(program: &Program) -> Result<Self> {
        let (file, mut config) = (Arc::<str>::from(program.file()), Config::default());
        // Compiling on first use would take fuel from whichever agent comes first.
        config.consume_fuel(true).compilation_mode(CompilationMode::Eager);
        // In a debug build, the translator panics on some code that validation would refuse.
        let (engine, bytes) = (wasmi::Engine::new(&config), program.bytes());
        let module = Module::validate(&engine, bytes).and_then(|()| Module::new(&engine, bytes));
        let module = module.map_err(|error| {
            let cause = error.to_string();
            anyhow!(
                "{file} is not valid WebAssembly: {}",
                cause.lines().next().unwrap_or_default().trim_end_matches(" - expected=[")
            )
        })?;
        let mut boundaries = [Boundary::Second, Boundary::First].into_iter();
        let Some(boundary) = boundaries.find(|it| module.get_export(it.name()).is_some()) else {
            bail!(
                "{file} does not export `rolecall_2` or `rolecall_1`, so it is no guest, or one for a later version of the boundary"
            );
        };
        let name = boundary.name();
        if let Some(import) = module.imports().find(|import| import.module() != name) {
            bail!(
                "{file} imports `{:.80}` from `{:.80}`, and a guest has only `{name}`; build it for wasm32-unknown-unknown",
                import.name(),
                import.module()
            );
        }
        let instance = Some(Instance::new(&module, boundary).with_context(|| file.clone())?);
        Ok(Self {
            file,
            module,
            boundary,
            instance,
            has_outcome: true,
            params: Value::Null,
            states: States::default(),
        })
    }
}

impl Engine for Wasm {
    fn has(&self, handler: Handler) -> bool {
        handler != Handler::Run && (self.has_outcome || handler != Handler::Outcome)
    }

    fn call(
        &mut self,
        seat: usize,
        handler: Handler,
        with: &Value,
        host: &mut dyn Host,
    ) -> Result<bool> {
        let boundary = self.boundary;
        let mut instance =
            self.instance.take().map_or_else(|| Instance::new(&self.module, boundary), Ok)?;
        boundary.input(handler.word(), &self.states.each[seat], with, instance.input())?;
        // The guest says where it is with each request. Between two, that is all that is known.
        let (mut latest, mut is_there, mut is_handled) = ((String::new(), None), false, true);
        let place = |(file, line): &(String, Option<u32>)| {
            line.map_or(file.clone(), |it| format!("{file}:{it}"))
        };
        let ran = instance.run(|request, answer| {
            (*request.file).clone_into(&mut latest.0);
            (latest.1, is_there) = (request.line, true);
            let (word, bytes) = (&*request.verb, &*request.arguments);
            let arguments = || {
                ensure!(
                    bytes.len() <= MAX_VALUE,
                    "`{word}`: there is more than the limit of {} MiB",
                    MAX_VALUE >> 20
                );
                match boundary.read(bytes).context("its request is malformed")? {
                    Value::Array(arguments) => Ok(arguments),
                    _ => bail!("its request is malformed"),
                }
            };
            let mut value = Value::Null;
            match word {
                "keep" => self.states.set(seat, bytes)?,
                "fail" => {
                    bail!("{:.500}", Value::from(arguments()?)[0].as_str().unwrap_or_default())
                }
                "params" => value = self.params.clone(),
                "unread" => {
                    (is_handled, self.has_outcome) =
                        (false, self.has_outcome && handler != Handler::Outcome)
                }
                _ => {
                    let verb = Verb::WORDS.iter().position(|verb| *verb == word);
                    let verb = verb.with_context(|| unknown("verb", word, Verb::WORDS))?;
                    let place = || format!("{}, {}", self.file, place(&latest)).into();
                    value = host.perform(Verb::ALL[verb], &arguments()?, &place)?;
                }
            }
            is_there = false;
            boundary.write(&value, answer)
        });
        self.instance = ran.is_ok().then_some(instance);
        ran.map(|()| is_handled).with_context(|| match (is_there, &*place(&latest)) {
            (_, "") => format!("{}, in `{}`", self.file, handler.word()),
            (true, place) => format!("{}, {place}", self.file),
            (false, place) => format!("{}, in `{}` after {place}", self.file, handler.word()),
        })
    }

    fn set_params(&mut self, params: &Value) -> Result<()> {
        self.params = params.clone();
        Ok(())
    }

    fn put(&mut self, seat: usize, state: &Value) -> Result<()> {
        let mut bytes = Vec::new();
        self.boundary.write(state, &mut bytes).and_then(|()| self.states.set(seat, &bytes))
    }

    fn clear(&mut self, seat: usize) {
        _ = self.states.set(seat, &[]);
    }

    fn inherit(&mut self, old: &dyn Engine, seats: &[usize]) -> Result<()> {
        copy_as_data(old, self, seats)
    }

    fn state(&self, seat: usize) -> Result<Value> {
        self.boundary.read(&self.states.each[seat])
    }
}
