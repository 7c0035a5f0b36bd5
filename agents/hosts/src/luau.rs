//! Luau guests. A type has one virtual machine, and its agents' states are tables in that.

mod boundary;
mod direct;
mod math;
pub(crate) mod source;
mod swap;
mod values;

use crate::{
    Program,
    engine::{Engine, Field, Handler, Host, MAX_STATE, MAX_VALUE, Nobody, Verb, copy_as_data},
    program::module_path,
};
use anyhow::{Context, Result, anyhow, bail};
use boundary::{PATIENCE, Spent, WORK};
use mlua::{
    Function, Lua, LuaOptions, MultiValue, StdLib, Table,
    chunk::{ChunkMode, Compiler},
};
use rolecall_engine::{Overrun, with_query_work};
use rolecall_input::{is_typo, unknown};
use serde_json::Value;
use std::{any::Any, sync::Arc};
use values::{Reader, to_lua};

/// What all agents of a type may hold together, and what each adds to that.
const MEMORY: usize = 256 << 20;
const MEMORY_PER_AGENT: usize = 4 << 10;
/// Luau counts garbage as memory, and collects none at its limit. So the limit has this much slack,
/// which one call cannot use up, and there is a look at the garbage after each so many bytes.
const SLACK: usize = 128 << 20;
const SWEEP_AFTER: usize = 16 << 20;
/// After allocating this much, an agent has its state measured.
const AUDIT_AFTER: usize = 4 << 20;

/// The steps that a verb counts as.
const VERB_WORK: usize = 100;

pub(crate) struct Luau {
    lua: Lua,
    file: Arc<str>,
    /// Each takes a seat and the handler's argument.
    handlers: Vec<Option<Function>>,
    /// Of `step`, or else of `run`.
    entry: Option<(Handler, direct::Entry)>,
    /// By seat, the coroutine of each agent's `run`.
    threads: Table,
    /// The line on which each begins.
    lines: Vec<usize>,
    states: Table,
    /// What the script returned.
    module: Table,
    context: Table,
    params_metatable: Table,
    /// By seat, the bytes allocated since the last audit.
    debts: Vec<usize>,
    /// The bytes allocated since the last look at the garbage.
    unswept: usize,
}

/// The function behind a verb. As a method it skips its first argument, which is the context.
fn verb_function(
    lua: &Lua,
    file: &Arc<str>,
    verb: Verb,
    is_method: bool,
) -> mlua::Result<Function> {
    let (file, cost) = (file.clone(), if verb == Verb::Log { 5000 } else { VERB_WORK });
    let perform = move |lua: &Lua, given: &[&mlua::Value]| {
        let (mut reader, mut arguments) =
            (Reader::for_others(MAX_VALUE), [const { Value::Null }; 3]);
        let given = &given[..given.iter().rposition(|it| !it.is_nil()).map_or(0, |last| last + 1)];
        for (argument, given) in arguments.iter_mut().zip(given) {
            *argument =
                reader.read(given).map_err(|error| anyhow!("`{}`: {error}", verb.word()))?;
        }
        boundary::charge(cost + reader.bytes() / 4);
        let place =
            || caller(lua).map_or(file.clone(), |(file, line)| format!("{file}:{line}").into());
        let (answer, work) = with_query_work(|| {
            boundary::with_host(|host| host.perform(verb, &arguments[..given.len()], &place))
        });
        boundary::charge(work);
        anyhow::Ok(to_lua(lua, &answer?)?)
    };
    type Arguments = (mlua::Value, mlua::Value, mlua::Value, mlua::Value);
    let general = lua.create_function(move |lua, (a, b, c, d): Arguments| {
        let answer = match is_method {
            true if a.is_table() => perform(lua, &[&b, &c, &d]),
            true => Err(anyhow!("write `cx:{0}(…)`, not `cx.{0}(…)`", verb.word())),
            false => perform(lua, &[&a, &b, &c]),
        };
        answer.map_err(|error| mlua::Error::runtime(format!("{error:#}")))
    })?;
    if direct::VERBS.contains(&verb) {
        direct::wrap(lua, general, verb, is_method)
    } else {
        Ok(general)
    }
}

fn compile(lua: &Lua, file: &str, source: &str) -> mlua::Result<Function> {
    let compile = |source: &str| {
        // At this level the names of captured variables are kept, which a swap needs.
        let compiler = Compiler::new().set_debug_level(2);
        lua.load(source)
            .set_name(format!("={file}"))
            .set_mode(ChunkMode::Text)
            .set_compiler(compiler)
            .into_function()
    };
    // A syntax error must speak of the text as it was written.
    compile(source).and_then(|_| compile(&source::make_repeatable(source)))
}

/// The file and the line of the nearest call that is not the prelude's.
fn caller(lua: &Lua) -> Option<(String, usize)> {
    let place = |frame: &mlua::debug::Debug| {
        let source = frame.source().source?;
        Some((
            source.strip_prefix('=').filter(|it| *it != "prelude")?.into(),
            frame.current_line()?,
        ))
    };
    (1..4).find_map(|level| lua.inspect_stack(level, place)?)
}

/// Is given what `require` was, and whether it is loaded. Returns the module's path, and else its code.
fn module_loader(lua: &Lua, program: &Program) -> mlua::Result<Function> {
    let program = program.clone();
    lua.create_function(move |lua, (name, loaded): (String, Table)| {
        let path = module_path(&caller(lua).unwrap_or_default().0, &name);
        let Some((path, text)) = path.and_then(|path| program.modules().get_key_value(&path)) else {
            return Err(mlua::Error::runtime(format!(
                "`require`: {} is not there; name a file in the script's folder or below it in so many words, as in require(\"./rules\")",
                rolecall_input::quote(&name)
            )));
        };
        let is_new = !loaded.contains_key(&**path)?;
        Ok((path.clone(), is_new.then(|| compile(lua, path, text)).transpose()?))
    })
}

/// A machine that has no files, clock or randomness of its own.
fn sandbox(program: &Program, file: &Arc<str>) -> mlua::Result<(Lua, Function)> {
    let libraries = StdLib::TABLE
        | StdLib::STRING
        | StdLib::MATH
        | StdLib::BIT
        | StdLib::UTF8
        | StdLib::COROUTINE;
    let lua = Lua::new_with(libraries, LuaOptions::new())?;
    let charge = lua.create_function(|_, work: f64| match boundary::charge(work as usize) {
        true => Ok(()),
        false => Err(mlua::Error::runtime("spent")),
    })?;
    let [random, log] =
        [Verb::Random, Verb::Log].map(|verb| verb_function(&lua, file, verb, false));
    let prelude = lua.load(include_str!("luau/prelude.luau")).set_name("=prelude");
    let finder = boundary::object_key_finder(&lua)?;
    let bind = prelude.call((
        charge,
        random?,
        log?,
        mlua::Value::NULL,
        finder,
        module_loader(&lua, program)?,
    ))?;
    lua.sandbox(true)?;
    lua.set_memory_limit(MEMORY + SLACK)?;
    boundary::install_meter(&lua)?;
    Ok((lua, bind))
}

/// Makes reading a name that is no parameter an error.
fn params_metatable(lua: &Lua) -> mlua::Result<Table> {
    let refuse = lua.create_function(|_, (params, name): (Table, String)| {
        let names = params.pairs::<String, mlua::Value>().flatten().map(|(name, _)| name);
        let mut names = Vec::from_iter(names);
        names.sort();
        Err::<(), _>(mlua::Error::runtime(unknown("parameter", &name, &names)))
    })?;
    lua.create_table_from([("__index", refuse)]).inspect(|it| it.set_readonly(true))
}

/// What to say of a call to a missing method whose name is close to a verb's.
fn misspelt_verb(cause: &str) -> Option<String> {
    let (name, _) = cause.strip_prefix("attempt to call missing method '")?.split_once('\'')?;
    let verbs = Vec::from_iter(Verb::ALL.iter().map(|verb| verb.word()));
    (!verbs.contains(&name) && is_typo(name, &verbs)).then(|| unknown("verb", name, &verbs))
}

impl Luau {
    pub fn load(program: &Program) -> Result<Self> {
        let file: Arc<str> = program.file().into();
        let source =
            str::from_utf8(program.bytes()).with_context(|| format!("{file} is not UTF-8 text"))?;
        let (lua, bind) = sandbox(program, &file)?;
        let verbs = Verb::ALL
            .iter()
            .map(|verb| Ok((verb.word(), verb_function(&lua, &file, *verb, true)?)));
        let context = lua.create_table_from(verbs.collect::<mlua::Result<Vec<_>>>()?)?;
        let (states, threads) = (lua.create_table()?, lua.create_table()?);
        let mut it = Self {
            module: lua.create_table()?,
            params_metatable: params_metatable(&lua)?,
            lua,
            file,
            handlers: Vec::new(),
            entry: None,
            threads,
            lines: Vec::new(),
            states,
            context,
            debts: Vec::new(),
            unswept: 0,
        };

        let load = || compile(&it.lua, &it.file, source)?.call::<MultiValue>(());
        let (returned, spent) = boundary::run(&mut Nobody, load);
        let returned = returned.map_err(|error| it.explain(&error, spent))?;
        let Some(mlua::Value::Table(module)) = returned.front() else {
            bail!("{}: it must return a table of handlers, such as `step`", it.file);
        };
        for (handler, word) in Handler::ALL.iter().zip(Handler::WORDS) {
            let function = match handler {
                Handler::Run => it.run(module, source)?,
                _ => it.handler(module, word)?,
            };
            it.lines.push(function.as_ref().and_then(|it| it.info().line_defined).unwrap_or(1));
            let takes_argument = matches!(
                handler,
                Handler::Outcome | Handler::Receive | Handler::Answer | Handler::Refused
            );
            let bind = |function| {
                bind.call((*word, function, takes_argument, &it.states, &it.context, &it.threads))
            };
            let bound = boundary::run(&mut Nobody, || function.map(bind).transpose()).0?;
            it.handlers.push(bound);
        }
        let entry = |handler: Handler| Some((handler, it.handlers[handler as usize].as_ref()?));
        let entry = entry(Handler::Step).or(entry(Handler::Run));
        it.entry = entry
            .map(|(handler, bound)| direct::Entry::new(&it.lua, bound).map(|it| (handler, it)))
            .transpose()?;
        it.module = module.clone();
        Ok(it)
    }

    fn handler(&self, module: &Table, word: &str) -> Result<Option<Function>> {
        match module.raw_get(word)? {
            mlua::Value::Function(function) => return Ok(Some(function)),
            mlua::Value::Nil => {}
            other => {
                bail!("{}: `{word}` must be a function, not a {}", self.file, other.type_name())
            }
        }
        for (key, _) in module.pairs::<String, Function>().flatten() {
            let is_typo = key.len() < 20 && strsim::osa_distance(&key.to_lowercase(), word) <= 1;
            // `stop` is as near to `step` as a slip of the finger, but is a likely name for a helper.
            if is_typo && key != "stop" {
                bail!("{}: there is no handler `{key}`; did you mean `{word}`?", self.file);
            }
        }
        Ok(None)
    }

    /// Beside the handlers whose place it takes, `run` can only be a helper of that name.
    fn run(&self, module: &Table, source: &str) -> Result<Option<Function>> {
        let mlua::Value::Function(run) = module.raw_get("run")? else { return Ok(None) };
        let rivals = [Handler::Step, Handler::Outcome, Handler::Receive, Handler::Answer];
        let Some(rival) = rivals.into_iter().find(|it| self.has(*it)) else { return Ok(Some(run)) };
        let words = source.split(|c: char| !c.is_alphanumeric() && c != '_');
        if words.filter(|word| *word == "run").count() < 2 {
            bail!(
                "{}: it has both `run` and `{}`; `run` waits for its turns, outcomes, mail and answers itself",
                self.file,
                rival.word()
            );
        }
        Ok(None)
    }

    /// One line, which begins with the file and the line of the mistake.
    #[cold]
    fn explain(&self, error: &mlua::Error, spent: Spent) -> anyhow::Error {
        let (text, prefix) = (error.to_string(), format!("{}:", self.file));
        let lines = text.match_indices(&prefix).map(|(at, _)| &text[at + prefix.len()..]);
        let mut lines = lines.filter_map(|rest| {
            rest.split(|c: char| !c.is_ascii_digit()).next()?.parse::<u32>().ok()
        });
        let place = lines.next().map_or(self.file.to_string(), |line| format!("{prefix}{line}"));
        let first = text.lines().next().unwrap_or_default();
        let cause = ["runtime error: ", "syntax error: ", &format!("{place}: ")]
            .iter()
            .fold(first, |rest, lead| rest.strip_prefix(lead).unwrap_or(rest));
        let cause = cause
            .strip_prefix("prelude:")
            .and_then(|it| it.split_once(": "))
            .map_or(cause, |it| it.1);
        let overrun = |what| Overrun(format!("{place}: it {what} in one call")).into();
        match spent {
            Spent { is_overdue: true, .. } => {
                overrun(format!("takes more than the limit of {PATIENCE:?}"))
            }
            Spent { is_exhausted: true, bytes, .. } if bytes > MAX_STATE => overrun(format!(
                "takes more than the limit of {} MB of memory",
                WORK * 16 / 1_000_000
            )),
            Spent { is_exhausted: true, .. } => overrun(format!(
                "does more than the limit of {WORK} steps of work, or of memory to match,"
            )),
            _ if cause.ends_with("not enough memory") => {
                anyhow!(
                    "{place}: its type takes more than the limit of {} MiB of memory, and {} KiB for each agent",
                    MEMORY >> 20,
                    MEMORY_PER_AGENT >> 10
                )
            }
            _ if let Some(verb) = misspelt_verb(cause) => anyhow!("{place}: {verb}"),
            _ => anyhow!("{place}: {cause:.500}"),
        }
    }

    fn memory(&self) -> usize {
        MEMORY + MEMORY_PER_AGENT * self.debts.len()
    }

    fn make_room(&mut self, seat: usize) -> Result<()> {
        if seat >= self.debts.len() {
            self.debts.resize(seat + 256, 0);
            self.lua.set_memory_limit(self.memory() + SLACK)?;
        }
        Ok(())
    }

    fn read(&self, seat: usize, mut reader: Reader, place: &str) -> Result<Value> {
        let state = reader.read(&self.states.raw_get(seat + 1)?);
        let state = state.map_err(|error| anyhow!("{place}: in an agent's state, {error}"))?;
        Ok(if state == Value::Array(Vec::new()) {
            Value::Object(Default::default())
        } else {
            state
        })
    }
}

impl Engine for Luau {
    #[inline]
    fn has(&self, handler: Handler) -> bool {
        self.handlers[handler as usize].is_some()
    }

    fn call(
        &mut self,
        seat: usize,
        handler: Handler,
        with: &Value,
        host: &mut dyn Host,
    ) -> Result<bool> {
        let Some(function) = &self.handlers[handler as usize] else { return Ok(false) };
        let (result, spent) = boundary::run(host, || match &self.entry {
            // SAFETY: It was made with this machine, and `self` is borrowed.
            #[allow(unsafe_code)]
            Some((its, entry)) if handler == *its && with.is_null() => unsafe {
                entry.call(&self.lua, seat + 1)
            },
            _ => function.call::<()>((seat + 1, to_lua(&self.lua, with)?)),
        });
        let mut result = result.map_err(|error| self.explain(&error, spent));
        self.debts[seat] += spent.bytes;
        if self.debts[seat] > AUDIT_AFTER {
            self.debts[seat] = 0;
            let place = format!("{}:{}", self.file, self.lines[handler as usize]);
            let audit = || self.read(seat, Reader::for_viewers(MAX_STATE), &place).map(drop);
            result = result.and_then(|()| audit());
            // What it held must not count against the others.
            if result.is_err() {
                self.clear(seat);
                self.lua.gc_collect()?;
            }
        }
        self.unswept += if result.is_ok() { spent.bytes } else { SWEEP_AFTER / 16 };
        if self.unswept > SWEEP_AFTER {
            self.unswept = 0;
            (self.lua.used_memory() > self.memory()).then(|| self.lua.gc_collect()).transpose()?;
        }
        result.map(|()| true)
    }

    fn prefetch(&mut self, seats: &[usize]) {
        direct::prefetch(&self.lua, &self.states, seats);
    }

    fn set_params(&mut self, params: &Value) -> Result<()> {
        let params = to_lua(&self.lua, params)?;
        if let Some(params) = params.as_table() {
            params.set_metatable(Some(self.params_metatable.clone()))?;
            params.set_readonly(true);
        }
        self.context.set_readonly(false);
        let set = self.context.raw_set("params", params);
        self.context.set_readonly(true);
        Ok(set?)
    }

    fn put(&mut self, seat: usize, state: &Value) -> Result<()> {
        self.make_room(seat)?;
        self.debts[seat] = 0;
        let put = to_lua(&self.lua, state).and_then(|state| self.states.raw_set(seat + 1, state));
        put.with_context(|| self.file.clone())
    }

    fn clear(&mut self, seat: usize) {
        // The seat is there, so this needs no memory and cannot fail.
        _ = self.states.raw_set(seat + 1, false);
        if self.has(Handler::Run) {
            _ = self.threads.raw_set(seat + 1, false);
        }
    }

    fn state(&self, seat: usize) -> Result<Value> {
        self.read(seat, Reader::for_others(2 * MAX_STATE), &self.file)
    }

    fn inherit(&mut self, old: &dyn Engine, seats: &[usize]) -> Result<()> {
        let Some(old) = (old as &dyn Any).downcast_ref() else {
            return copy_as_data(old, self, seats);
        };
        seats.iter().try_for_each(|seat| self.make_room(*seat))?;
        swap::copy_states(old, self, seats).with_context(|| self.file.clone())
    }

    fn glance(&self, seat: usize) -> Value {
        self.read(seat, Reader::for_viewers(2 * MAX_STATE), &self.file)
            .unwrap_or_else(|error| format!("<{error}>").into())
    }

    fn fields(&self, seats: &[usize], name: &str, look: &mut dyn FnMut(Field)) -> Result<()> {
        Ok(direct::fields(&self.lua, &self.states, seats, name, look)?)
    }

    fn field(&self, seat: usize, name: &str) -> Value {
        let value = self.states.raw_get::<Table>(seat + 1).and_then(|state| state.raw_get(name));
        value.map_or(Value::Null, |it| Reader::for_viewers(MAX_STATE).read(&it).unwrap_or_default())
    }
}
