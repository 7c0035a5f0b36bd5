//! The guest types of one world, and the swapping of their code.

use crate::{
    Guest, GuestState, OpenWorld, Program,
    engine::{Engine, Handler, Nobody},
    mail_budget::{MailBudget, weight},
};
use anyhow::{Context as _, anyhow, bail, ensure};
use parking_lot::{Mutex, RwLock};
use rolecall_engine::{Context, GuestCode};
use rolecall_input::unknown;
use rolecall_kernel::{Data, Kernel, Result, Role, RoleId};
use rolecall_resources::{Request, Resource};
use serde_json::{Value, json};
use std::{
    any::Any,
    collections::VecDeque,
    marker::PhantomData,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
};

const MAX_TYPES: usize = 1000;
const MAX_POPULATION: usize = 2_000_000;
const MAX_PRINTED: usize = 100;
const MAX_COHORT_BYTES: usize = 2 << 30;

/// Launches an agent of a Rust type for a guest: into a role, and with a state.
pub type Spawn<W> = Arc<dyn Fn(&mut Context<Data, W>, &str, &Value) -> Result + Send + Sync>;

pub(crate) struct Kind {
    pub name: String,
    pub code: Mutex<Code>,
    pub takes_place: bool,
    /// With those that are yet to start.
    pub population: AtomicUsize,
}

pub(crate) struct Code {
    pub program: Program,
    pub engine: Box<dyn Engine>,
    pub traits: GuestCode,
    /// The fields that are sought, and that no agent of the type has yet had.
    unseen: Vec<(RoleId, String)>,
    taken: Vec<bool>,
    vacant: Vec<usize>,
}

impl Code {
    pub fn seat(&mut self, state: &Value) -> Result<usize> {
        let seat = self.vacant.last().copied().unwrap_or(self.taken.len());
        self.engine.put(seat, state)?;
        match self.vacant.pop() {
            Some(_) => self.taken[seat] = true,
            None => self.taken.push(true),
        }
        Ok(seat)
    }

    pub fn vacate(&mut self, seat: usize) {
        self.engine.clear(seat);
        self.taken[seat] = false;
        self.vacant.push(seat);
    }

    /// Gives `new` a migrated copy of each state.
    fn copy_into(&self, new: &mut dyn Engine) -> Result {
        let seats = Vec::from_iter((0..self.taken.len()).filter(|seat| self.taken[*seat]));
        new.inherit(&*self.engine, &seats)?;
        let migrate = |seat| new.call(seat, Handler::Migrate, &Value::Null, &mut Nobody).map(drop);
        seats.into_iter().try_for_each(migrate)
    }

    #[inline]
    pub fn look_for_fields(&mut self, seat: usize, acting: Option<RoleId>) {
        self.unseen.retain(|(role, field)| {
            acting.is_some_and(|it| it != *role) || self.engine.field(seat, field).is_null()
        });
    }
}

#[derive(Default)]
struct Types {
    kinds: Vec<Arc<Kind>>,
    /// Each with its `Spawn`.
    natives: Vec<(String, Box<dyn Any + Send + Sync>)>,
    params: Value,
    /// The names of the types that take no place.
    placeless: Vec<String>,
    resources: Vec<(String, Role<Request>)>,
    sought: Vec<(RoleId, String)>,
    /// The latest lines that agents have printed.
    printed: Mutex<VecDeque<String>>,
    /// How many programs it has loaded.
    loaded: u64,
}

/// All of [`Guests`] that does not depend on the world's type.
#[derive(Clone)]
pub struct GuestTypes(Arc<RwLock<Types>>, pub(crate) MailBudget);

/// The guest types of a world. Clones share them.
pub struct Guests<W: OpenWorld = ()>(GuestTypes, PhantomData<fn(W)>);

impl<W: OpenWorld> Clone for Guests<W> {
    fn clone(&self) -> Self {
        Self(self.0.clone(), PhantomData)
    }
}

impl<W: OpenWorld> Guests<W> {
    /// No types yet.
    pub fn new(kernel: &Kernel) -> Result<Self> {
        // Another world of the same kernel may have the short name.
        let register = |name| kernel.register::<Guest<W>>(name);
        register("guest").or_else(|_| register(std::any::type_name::<Guest<W>>()))?;
        Ok(Self(GuestTypes::new(), PhantomData))
    }

    /// Adds a type, or swaps its code. Its agents keep their state, roles and mail, and each state
    /// goes through the new code's `migrate`. If anything fails, the old code stays.
    pub fn inject(&self, program: &Program) -> Result {
        self.0.inject_and(program, || Ok(()))
    }

    /// A new agent of a type, to be launched. Its state is an object, or null for an empty one.
    pub fn agent(&self, name: &str, state: Value) -> Result<Guest<W>> {
        Ok(Guest::new(self.clone(), self.0.unborn(name, state)?))
    }

    /// New agents with one state, unless they would take too much memory.
    #[doc(hidden)]
    pub fn agents(
        &self,
        name: &str,
        state: &Value,
        count: usize,
    ) -> Result<impl Iterator<Item = Result<Guest<W>>>> {
        ensure!(
            weight(state).saturating_mul(count) <= MAX_COHORT_BYTES,
            "{count} agents with that state take more than the limit of {} GiB of memory",
            MAX_COHORT_BYTES >> 30
        );
        Ok((0..count).map(move |_| self.agent(name, state.clone())))
    }

    /// Sets what guests read as `params`.
    pub fn set_params(&self, params: Value) -> Result {
        self.0.set_params(params)
    }

    #[doc(hidden)]
    pub fn types(&self) -> &GuestTypes {
        &self.0
    }

    /// Lets guests launch a Rust type by name.
    #[doc(hidden)]
    pub fn offer(&self, name: &str, spawn: Spawn<W>) {
        self.0.offer(name, Box::new(spawn));
    }

    pub(crate) fn native(&self, name: &str) -> Option<Spawn<W>> {
        self.0.0.read().natives.iter().find(|it| it.0 == name)?.1.downcast_ref().cloned()
    }
}

impl GuestTypes {
    fn new() -> Self {
        let types = Types { params: json!({}), ..Types::default() };
        Self(Arc::new(RwLock::new(types)), MailBudget::default())
    }

    pub(crate) fn note_printed(&self, line: String) {
        let types = self.0.read_recursive();
        let mut printed = types.printed.lock();
        printed.push_back(line);
        if printed.len() > MAX_PRINTED {
            printed.pop_front();
        }
    }

    /// The latest lines that agents have printed.
    pub fn printed(&self) -> Vec<String> {
        self.0.read().printed.lock().iter().cloned().collect()
    }

    /// Like [`Guests::inject`], and undone if `then` fails. No guest may run in between.
    pub fn inject_and<T>(&self, program: &Program, then: impl FnOnce() -> Result<T>) -> Result<T> {
        self.load(program, true, then)
    }

    /// Adds one of a model's own types, whose failure is the model's.
    pub fn declare(&self, program: &Program) -> Result {
        self.load(program, false, || Ok(()))
    }

    fn load<T>(
        &self,
        program: &Program,
        is_injected: bool,
        then: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        let (name, mut engine) = (program.name(), program.load()?);
        let is_native = self.0.read().natives.iter().any(|(native, _)| native == name);
        ensure!(
            !is_native,
            "`{name}` is a type in Rust, which cannot be replaced; rename the file"
        );
        engine.set_params(&self.0.read().params)?;
        self.0.write().loaded += 1;
        let is_process = engine.has(Handler::Run);
        let [has_step, has_receive] =
            [Handler::Step, Handler::Receive].map(|it| is_process || engine.has(it));
        let mut traits = GuestCode {
            number: self.0.read().loaded,
            is_injected,
            has_step,
            has_receive,
            is_process,
        };
        let mut program = program.clone();
        let Ok(kind) = self.kind(name) else {
            ensure!(
                self.0.read().kinds.len() < MAX_TYPES,
                "the limit of {MAX_TYPES} guest types is reached"
            );
            let (unseen, taken, vacant) = (self.0.read().sought.clone(), Vec::new(), Vec::new());
            let code = Mutex::new(Code { program, engine, traits, unseen, taken, vacant });
            let takes_place = !self.0.read().placeless.iter().any(|it| it == name);
            let kind =
                Kind { name: name.into(), code, takes_place, population: AtomicUsize::new(0) };
            self.0.write().kinds.push(Arc::new(kind));
            return then().inspect_err(|_| self.0.write().kinds.retain(|kind| kind.name != name));
        };
        let mut code = kind.code.lock();
        ensure!(
            !(is_process || code.traits.is_process) || !code.taken.contains(&true),
            "the code of `{name}` cannot be swapped while it has agents, as a `run` cannot move into \
             other code; give the new file another name"
        );
        code.copy_into(&mut *engine).context("the migration failed, so the old code stays")?;
        let mut swap = |code: &mut Code| {
            std::mem::swap(&mut code.program, &mut program);
            std::mem::swap(&mut code.engine, &mut engine);
            std::mem::swap(&mut code.traits, &mut traits);
        };
        swap(&mut code);
        drop(code);
        then().inspect_err(|_| swap(&mut kind.code.lock()))
    }

    pub(crate) fn kind(&self, name: &str) -> Result<Arc<Kind>> {
        let types = self.0.read();
        let names = || {
            let natives = types.natives.iter().map(|(name, _)| name);
            Vec::from_iter(types.kinds.iter().map(|kind| &kind.name).chain(natives))
        };
        let kind = types.kinds.iter().find(|kind| kind.name == name);
        kind.cloned().ok_or_else(|| anyhow!(unknown("agent type", name, &names())))
    }

    fn kinds(&self) -> Vec<Arc<Kind>> {
        self.0.read().kinds.clone()
    }

    fn unborn(&self, name: &str, state: Value) -> Result<GuestState> {
        let (kind, state) = (self.kind(name)?, if state.is_null() { json!({}) } else { state });
        ensure!(state.is_object() || state == json!([]), "a state must have named fields");
        if kind.population.load(Relaxed) >= MAX_POPULATION {
            bail!("the limit of {MAX_POPULATION} agents of the type `{name}` is reached");
        }
        Ok(GuestState::new(kind, state))
    }

    /// Each type's program, and its number of agents.
    pub fn programs(&self) -> Vec<(Program, usize)> {
        let kinds = self.kinds().into_iter();
        kinds
            .map(|kind| (kind.code.lock().program.clone(), kind.population.load(Relaxed)))
            .collect()
    }

    /// Whether there is such a type, and its code has a `step`.
    pub fn has_step(&self, name: &str) -> bool {
        self.kind(name).is_ok_and(|kind| kind.code.lock().traits.has_step)
    }

    /// Looks for a field in the players of a role after each of their handlers, in the types that are
    /// added from now on.
    pub fn seek(&self, role: RoleId, field: &str) {
        self.0.write().sought.push((role, field.into()));
    }

    /// Whether a field that is [sought](Self::seek) was ever there.
    pub fn has_seen(&self, role: RoleId, field: &str) -> bool {
        let sought = (role, field.into());
        self.kinds().iter().any(|kind| !kind.code.lock().unseen.contains(&sought))
    }

    /// Keeps a type that is yet to be added out of the world's space.
    pub fn give_no_place(&self, name: &str) {
        self.0.write().placeless.push(name.into());
    }

    /// Lets guests call a resource by a name without its group.
    pub fn name_resource(&self, name: &str, resource: Resource) {
        self.0.write().resources.push((name.into(), resource.0));
    }

    pub(crate) fn resource(&self, name: &str) -> Result<Role<Request>> {
        let all = &self.0.read().resources;
        let names = || Vec::from_iter(all.iter().map(|it| &it.0));
        all.iter()
            .find(|it| it.0 == name)
            .map(|it| it.1)
            .with_context(|| unknown("resource", name, &names()))
    }

    /// Forgets every type, so that a checkpoint's can take their place.
    pub fn clear(&self) {
        self.0.write().kinds.clear();
    }

    /// Sets what guests read as `params`.
    pub fn set_params(&self, params: Value) -> Result {
        self.0.write().params = params.clone();
        self.kinds().iter().try_for_each(|kind| kind.code.lock().engine.set_params(&params))
    }

    fn offer(&self, name: &str, spawn: Box<dyn Any + Send + Sync>) {
        let natives = &mut self.0.write().natives;
        natives.retain(|(other, _)| other != name);
        natives.push((name.into(), spawn));
    }
}
