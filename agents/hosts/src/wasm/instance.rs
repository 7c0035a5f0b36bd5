//! One instance of a module, within its limits.

use super::boundary::{Boundary, Request};
use crate::engine::MAX_STATE;
use anyhow::{Context, Result, anyhow, bail, ensure};
use rolecall_engine::{Overrun, with_query_work};
use std::fmt;
use wasmi::{
    Caller, Linker, Memory, Module, Store, StoreLimits, StoreLimitsBuilder, TrapCode, TypedFunc,
    TypedResumableCall, Val, errors::HostError,
};

/// About the number of instructions in one call, and what a verb counts as.
const FUEL: u64 = 100_000_000;
const VERB_FUEL: u64 = 2000;
const MEMORY: usize = 128 << 20;
/// What a step of a query's work counts as.
const QUERY_FUEL: u64 = 20;

/// Suspends a guest that calls a verb, with the arguments of that call.
#[derive(Debug)]
struct Suspension([u32; 7]);

impl fmt::Display for Suspension {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("it calls the host outside a handler")
    }
}

impl HostError for Suspension {}

struct StoreState {
    limits: StoreLimits,
    memory: Option<Memory>,
    /// What the guest gets when it next reads.
    unread: Vec<u8>,
}

pub(super) struct Instance {
    store: Store<StoreState>,
    entry: TypedFunc<u32, ()>,
    memory: Memory,
    boundary: Boundary,
}

impl Instance {
    pub fn new(module: &Module, boundary: Boundary) -> Result<Self> {
        let limits = StoreLimitsBuilder::new().memory_size(MEMORY).memories(1).tables(4);
        let limits = limits.table_elements(1 << 20).trap_on_grow_failure(true).build();
        let mut store =
            Store::new(module.engine(), StoreState { limits, memory: None, unread: Vec::new() });
        store.limiter(|state| &mut state.limits);
        store.set_fuel(FUEL)?;
        let (mut linker, name) = (Linker::new(module.engine()), boundary.name());
        let suspend = |numbers| Err::<u32, _>(wasmi::Error::host(Suspension(numbers)));
        match boundary {
            Boundary::First => {
                linker.func_wrap(name, "call", move |a, b| suspend([a, b, 0, 0, 0, 0, 0]))
            }
            Boundary::Second => linker
                .func_wrap(name, "call", move |a, b, c, d, e, f, g| suspend([a, b, c, d, e, f, g])),
        }?;
        linker.func_wrap(name, "read", |mut caller: Caller<StoreState>, at: u32| {
            let Some(memory) = caller.data().memory else { return Ok(()) };
            let (memory, StoreState { unread, .. }) = memory.data_and_store_mut(&mut caller);
            let into = memory.get_mut(at as usize..).and_then(|it| it.get_mut(..unread.len()));
            into.ok_or(TrapCode::MemoryOutOfBounds)?.copy_from_slice(unread);
            unread.clear();
            Ok(())
        })?;
        let instance = linker.instantiate_and_start(&mut store, module)?;
        let memory = instance.get_memory(&store, "memory").context("it exports no `memory`")?;
        store.data_mut().memory = Some(memory);
        Ok(Self { entry: instance.get_typed_func(&store, name)?, store, memory, boundary })
    }

    /// Empty, for the input of the next [`run`](Self::run).
    pub fn input(&mut self) -> &mut Vec<u8> {
        let unread = &mut self.store.data_mut().unread;
        unread.clear();
        unread
    }

    /// `serve` writes the answer to each request.
    pub fn run(
        &mut self,
        mut serve: impl FnMut(Request, &mut Vec<u8>) -> Result<()>,
    ) -> Result<()> {
        let too_long =
            || Overrun(format!("it does more than the limit of {FUEL} steps of work in one call"));
        let explain = |error: wasmi::Error| match error.as_trap_code() {
            Some(TrapCode::GrowthOperationLimited) => {
                anyhow!("it takes more than the limit of {} MiB of memory", MEMORY >> 20)
            }
            _ => anyhow!("it traps: {error}"),
        };
        self.store.set_fuel(FUEL)?;
        let length = self.store.data().unread.len() as u32;
        let mut call = self.entry.call_resumable(&mut self.store, length);
        loop {
            let suspended = match call.map_err(explain)? {
                TypedResumableCall::Finished(()) => return Ok(()),
                TypedResumableCall::OutOfFuel(_) => return Err(too_long().into()),
                TypedResumableCall::HostTrap(suspended) => suspended,
            };
            let Some(&Suspension(numbers)) = suspended.host_error().downcast_ref() else {
                bail!("it traps: {}", suspended.host_error());
            };
            let (memory, StoreState { unread, .. }) =
                self.memory.data_and_store_mut(&mut self.store);
            ensure!(
                numbers[1] as usize <= MAX_STATE,
                "its state is more than the limit of {} MiB of memory",
                MAX_STATE >> 20
            );
            let request = self.boundary.request(memory, numbers)?;
            unread.clear();
            let (served, work) = with_query_work(|| serve(request, unread));
            let answered = served.map(|()| unread.len() as u64)?;
            let cost =
                VERB_FUEL + 4 * (u64::from(numbers[1]) + answered) + QUERY_FUEL * work as u64;
            self.store.set_fuel(self.store.get_fuel()?.checked_sub(cost).ok_or_else(too_long)?)?;
            call = suspended.resume(&mut self.store, &[Val::I32(answered as i32)]);
        }
    }
}
