//! WebAssembly guests. `docs/guests.md` describes the boundary.
//!
//! A type has one instance, and the host keeps each agent's state as JSON. So a trap, which may leave
//! the instance's memory in any condition, costs the other agents nothing: they get a fresh instance.

use crate::{
    Program,
    engine::{Engine, Handler, Host, MAX_STATE, MAX_VALUE, Verb, copy_as_data},
};
use anyhow::{Context, Result, anyhow, bail, ensure};
use rolecall_engine::Overrun;
use rolecall_input::unknown;
use serde_json::{Value, json};
use std::{fmt, sync::Arc};
use wasmi::{
    Caller, CompilationMode, Config, Linker, Memory, Module, Store, StoreLimits,
    StoreLimitsBuilder, TrapCode, TypedFunc, TypedResumableCall, Val, errors::HostError,
};

/// The name of the export and of the imports' module, which holds the boundary's version.
const BOUNDARY: &str = "rolecall_1";
/// About the number of instructions in one call, and what a verb counts as.
const FUEL: u64 = 100_000_000;
const VERB_FUEL: u64 = 2000;
const MEMORY: usize = 128 << 20;
/// What the states of all agents of a type may take together, and what each adds to that.
const STATES: usize = 256 << 20;
const STATES_PER_AGENT: usize = 4 << 10;

/// Suspends a guest that calls a verb, with where its request is.
#[derive(Debug)]
struct Request(usize, usize);

impl fmt::Display for Request {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("it calls the host outside a handler")
    }
}

impl HostError for Request {}

struct StoreState {
    limits: StoreLimits,
    memory: Option<Memory>,
    /// What the guest gets when it next reads.
    unread: Vec<u8>,
}

struct Instance {
    store: Store<StoreState>,
    entry: TypedFunc<u32, ()>,
    memory: Memory,
}

impl Instance {
    fn new(module: &Module) -> Result<Self> {
        let limits = StoreLimitsBuilder::new().memory_size(MEMORY).memories(1).tables(4);
        let limits = limits.table_elements(1 << 20).trap_on_grow_failure(true).build();
        let mut store =
            Store::new(module.engine(), StoreState { limits, memory: None, unread: Vec::new() });
        store.limiter(|state| &mut state.limits);
        store.set_fuel(FUEL)?;
        let mut linker = Linker::new(module.engine());
        linker.func_wrap(BOUNDARY, "call", |at: u32, length: u32| -> Result<u32, _> {
            Err(wasmi::Error::host(Request(at as usize, length as usize)))
        })?;
        linker.func_wrap(BOUNDARY, "read", |mut caller: Caller<StoreState>, at: u32| {
            let (unread, memory) =
                (std::mem::take(&mut caller.data_mut().unread), caller.data().memory);
            Ok(memory.map_or(Ok(()), |memory| memory.write(caller, at as usize, &unread))?)
        })?;
        let instance = linker.instantiate_and_start(&mut store, module)?;
        let memory = instance.get_memory(&store, "memory").context("it exports no `memory`")?;
        store.data_mut().memory = Some(memory);
        Ok(Self { entry: instance.get_typed_func(&store, BOUNDARY)?, store, memory })
    }

    fn offer(&mut self, bytes: Vec<u8>) -> u32 {
        self.store.data_mut().unread = bytes;
        self.store.data().unread.len() as u32
    }

    fn run(&mut self, input: Vec<u8>, mut serve: impl FnMut(&[u8]) -> Result<Value>) -> Result<()> {
        let too_long =
            || Overrun(format!("it does more than the limit of {FUEL} steps of work in one call"));
        let explain = |error: wasmi::Error| match error.as_trap_code() {
            Some(TrapCode::GrowthOperationLimited) => {
                anyhow!("it takes more than the limit of {} MiB of memory", MEMORY >> 20)
            }
            _ => anyhow!("it traps: {error}"),
        };
        self.store.set_fuel(FUEL)?;
        let length = self.offer(input);
        let mut call = self.entry.call_resumable(&mut self.store, length);
        loop {
            let suspended = match call.map_err(explain)? {
                TypedResumableCall::Finished(()) => return Ok(()),
                TypedResumableCall::OutOfFuel(_) => return Err(too_long().into()),
                TypedResumableCall::HostTrap(suspended) => suspended,
            };
            let Some(&Request(at, length)) = suspended.host_error().downcast_ref() else {
                bail!("it traps: {}", suspended.host_error());
            };
            let request = self.memory.data(&self.store).get(at..at + length);
            let answer = serve(request.context("its request lies outside its memory")?)?;
            let answered = self.offer(answer.to_string().into_bytes());
            let cost = VERB_FUEL + 4 * (length as u64 + u64::from(answered));
            self.store.set_fuel(self.store.get_fuel()?.checked_sub(cost).ok_or_else(too_long)?)?;
            call = suspended.resume(&mut self.store, &[Val::I32(answered as i32)]);
        }
    }
}

pub(crate) struct Wasm {
    file: Arc<str>,
    module: Module,
    instance: Option<Instance>,
    params: Value,
    states: States,
}

/// Each agent's state as JSON, by its seat.
#[derive(Default)]
struct States {
    texts: Vec<String>,
    bytes: usize,
}

impl States {
    fn set(&mut self, seat: usize, text: String) -> Result<()> {
        self.texts.resize(self.texts.len().max(seat + 1), String::new());
        let bytes = self.bytes - self.texts[seat].len() + text.len();
        ensure!(
            bytes <= STATES + STATES_PER_AGENT * self.texts.len(),
            "the states of its type take more than the limit of {} MiB of memory",
            STATES >> 20
        );
        (self.bytes, self.texts[seat]) = (bytes, text);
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
        ensure!(
            module.get_export(BOUNDARY).is_some(),
            "{file} does not export `{BOUNDARY}`, so it is no guest, or one for a later version of the boundary"
        );
        if let Some(import) = module.imports().find(|import| import.module() != BOUNDARY) {
            bail!(
                "{file} imports `{:.80}` from `{:.80}`, and a guest has only `{BOUNDARY}`; build it for wasm32-unknown-unknown",
                import.name(),
                import.module()
            );
        }
        let instance = Some(Instance::new(&module).with_context(|| file.clone())?);
        Ok(Self { file, module, instance, params: Value::Null, states: States::default() })
    }
}

impl Engine for Wasm {
    fn has(&self, _: Handler) -> bool {
        true
    }

    fn call(
        &mut self,
        seat: usize,
        handler: Handler,
        with: &Value,
        host: &mut dyn Host,
    ) -> Result<bool> {
        let mut instance = self.instance.take().map_or_else(|| Instance::new(&self.module), Ok)?;
        let input = format!("[{},{},{with}]", json!(handler.word()), self.states.texts[seat]);
        // The guest says where it is with each request. Between two, that is all that is known.
        let (mut place, mut is_there, mut is_handled) = (String::new(), false, true);
        let ran = instance.run(input.into_bytes(), |request| {
            ensure!(
                request.len() <= MAX_STATE,
                "its state is more than the limit of {} MiB of memory",
                MAX_STATE >> 20
            );
            let (at, word, arguments): (String, String, Vec<Value>) =
                serde_json::from_slice(request).context("its request is malformed")?;
            (place, is_there) = (format!("{at:.200}"), true);
            let first = arguments.first().unwrap_or(&Value::Null);
            let answer = match (&*word, Verb::WORDS.iter().position(|verb| *verb == word)) {
                ("fail", _) => bail!("{:.500}", first.as_str().unwrap_or_default()),
                ("params", _) => self.params.clone(),
                ("unread", _) => {
                    is_handled = false;
                    Value::Null
                }
                ("keep", _) => {
                    self.states.set(seat, first.to_string())?;
                    Value::Null
                }
                (_, None) => bail!(unknown("verb", &word, Verb::WORDS)),
                _ if request.len() > MAX_VALUE => {
                    bail!("`{word}`: there is more than the limit of {} MiB", MAX_VALUE >> 20)
                }
                (_, Some(verb)) => host.perform(Verb::ALL[verb], &arguments, &|| {
                    format!("{}, {place}", self.file).into()
                })?,
            };
            is_there = false;
            Ok(answer)
        });
        self.instance = ran.is_ok().then_some(instance);
        ran.map(|()| is_handled).with_context(|| match (is_there, &*place) {
            (_, "") => format!("{}, in `{}`", self.file, handler.word()),
            (true, _) => format!("{}, {place}", self.file),
            (false, _) => format!("{}, in `{}` after {place}", self.file, handler.word()),
        })
    }

    fn set_params(&mut self, params: &Value) -> Result<()> {
        self.params = params.clone();
        Ok(())
    }

    fn put(&mut self, seat: usize, state: &Value) -> Result<()> {
        self.states.set(seat, state.to_string())
    }

    fn clear(&mut self, seat: usize) {
        _ = self.states.set(seat, String::new());
    }

    fn inherit(&mut self, old: &dyn Engine, seats: &[usize]) -> Result<()> {
        copy_as_data(old, self, seats)
    }

    fn state(&self, seat: usize) -> Result<Value> {
        Ok(self.states.texts[seat].parse()?)
    }
}
