//! The meter on a script's work, and the way from its verbs back to the agent's context.
//!
//! mlua has safe forms of both, a scope for each call and an interrupt closure, but they cost
//! several times a simple turn, and neither sees allocations.
#![allow(unsafe_code)]

use crate::engine::Host;
use mlua::{Function, Lua, Value, ffi};
use std::{
    cell::Cell,
    ffi::{c_int, c_void},
    ptr::NonNull,
    time::{Duration, Instant},
};

/// The steps of one call. A loop's round, a function call and 16 new bytes each take one.
pub(super) const WORK: usize = 5_000_000;
/// A step can be long, as in comparing two huge strings. So the wall clock is the last resort, which
/// is read after each so many interrupts.
pub(super) const PATIENCE: Duration = Duration::from_secs(10);
const LOOK_EVERY: u32 = 128;
/// No more than this counts between two looks, as the process may have been suspended.
const LONGEST_GAP: Duration = Duration::from_secs(1);

thread_local! {
    static INTERRUPTS: Cell<u32> = const { Cell::new(0) };
    /// The latest look at the clock, and the time that the call has taken up to that.
    static LOOKED: Cell<Option<(Instant, Duration)>> = const { Cell::new(None) };
    static STEPS: Cell<usize> = const { Cell::new(0) };
    static BYTES: Cell<usize> = const { Cell::new(0) };
    /// Points at a `&mut dyn Host` while `run` is on the stack, and no verb is using it.
    static HOST: Cell<Option<NonNull<()>>> = const { Cell::new(None) };
}

#[derive(Clone, Copy)]
pub(super) struct Spent {
    pub bytes: usize,
    pub is_exhausted: bool,
    pub is_overdue: bool,
}

/// False if the call has done all the work that it may.
#[inline]
pub(super) fn charge(steps: usize) -> bool {
    STEPS.set(STEPS.get().saturating_add(steps));
    STEPS.get().saturating_add(BYTES.get() / 16) <= WORK
}

/// Spends all the work of a call that has taken too long.
#[cold]
fn look_at_the_clock() {
    let (now, earlier) = (Instant::now(), LOOKED.get().filter(|_| INTERRUPTS.get() > LOOK_EVERY));
    let taken = earlier.map(|(then, taken)| taken + (now - then).min(LONGEST_GAP));
    LOOKED.set(Some((now, taken.unwrap_or_default())));
    if is_overdue() {
        STEPS.set(usize::MAX);
    }
}

fn is_overdue() -> bool {
    INTERRUPTS.get() > LOOK_EVERY && LOOKED.get().is_some_and(|(_, taken)| taken > PATIENCE)
}

/// Once the work is spent this fails every time, so `pcall` cannot get past it.
unsafe extern "C-unwind" fn interrupt(state: *mut ffi::lua_State, collector: c_int) {
    if collector >= 0 {
        return;
    }
    INTERRUPTS.set(INTERRUPTS.get().wrapping_add(1));
    if INTERRUPTS.get().is_multiple_of(LOOK_EVERY) {
        look_at_the_clock();
    }
    if !charge(1) {
        // SAFETY: Luau allows an error at any interrupt but the collector's, and the jump that it
        // makes passes no value of ours that needs dropping.
        unsafe {
            ffi::lua_rawcheckstack(state, 1);
            ffi::lua_pushboolean(state, 0);
            ffi::lua_error(state);
        }
    }
}

unsafe extern "C-unwind" fn allocated(
    _: *mut ffi::lua_State,
    _: *mut c_void,
    old: usize,
    new: usize,
    _: u8,
    _: c_int,
    _: c_int,
) {
    BYTES.set(BYTES.get().saturating_add(new.saturating_sub(old)));
}

pub(super) fn install_meter(lua: &Lua) -> mlua::Result<()> {
    // SAFETY: The callbacks live as long as the state, and mlua uses these two only when asked to.
    unsafe {
        lua.exec_raw((), |state| {
            let callbacks = ffi::lua_callbacks(state);
            (*callbacks).interrupt = Some(interrupt);
            (*callbacks).onallocate = Some(allocated);
        })
    }
}

/// Takes a table and a number, and says whether a table or a function is among so many of its keys.
unsafe extern "C-unwind" fn has_object_key(state: *mut ffi::lua_State) -> c_int {
    // SAFETY: The table is checked for, and a C function has room for the two values of each round.
    unsafe {
        ffi::luaL_checktype(state, 1, ffi::LUA_TTABLE);
        let (mut left, mut at, mut is_found) = (ffi::luaL_checknumber(state, 2), 0, false);
        while left > 0.0 && !is_found {
            at = ffi::lua_rawiter(state, 1, at);
            if at < 0 {
                break;
            }
            is_found = ffi::lua_type(state, -2) >= ffi::LUA_TTABLE;
            ffi::lua_pop(state, 2);
            left -= 1.0;
        }
        ffi::lua_pushboolean(state, is_found.into());
    }
    1
}

/// In Luau this would double the work of every loop.
pub(super) fn object_key_finder(lua: &Lua) -> mlua::Result<Function> {
    // SAFETY: It is a sound C function for Luau.
    unsafe { lua.create_c_function(has_object_key) }
}

/// The variables that a function has captured, with their names if those were kept.
pub(super) fn upvalues(lua: &Lua, function: &Function) -> mlua::Result<Vec<(String, Value)>> {
    let upvalue = |number: u8| {
        // SAFETY: The function is the one argument, and has this upvalue, which the call pushes.
        let found: mlua::Result<(Value, Value, Option<String>)> = unsafe {
            lua.exec_raw(function, |state| {
                let name = ffi::lua_getupvalue(state, 1, number.into());
                ffi::lua_pushstring(state, name);
            })
        };
        found.map(|(_, value, name)| (name.unwrap_or_default(), value))
    };
    (1..=function.info().num_upvalues).map(upvalue).collect()
}

/// Puts `HOST` back, also after a panic.
struct Restore(Option<NonNull<()>>);

impl Drop for Restore {
    #[inline]
    fn drop(&mut self) {
        HOST.set(self.0);
    }
}

/// Runs Luau code on a fresh meter, with `host` behind its verbs.
#[inline]
pub(super) fn run<T>(mut host: &mut dyn Host, code: impl FnOnce() -> T) -> (T, Spent) {
    let _restore = Restore(HOST.replace(Some(NonNull::from(&mut host).cast())));
    STEPS.set(0);
    BYTES.set(0);
    INTERRUPTS.set(0);
    let (result, is_exhausted) = (code(), !charge(0));
    (result, Spent { bytes: BYTES.get(), is_exhausted, is_overdue: is_exhausted && is_overdue() })
}

#[inline]
pub(super) fn with_host<T>(
    act: impl FnOnce(&mut dyn Host) -> anyhow::Result<T>,
) -> anyhow::Result<T> {
    let taken = Restore(HOST.take());
    let Some(host) = taken.0 else { anyhow::bail!("no agent is being called") };
    // SAFETY: The pointer is set only while `run` holds the reference that it points at, on this
    // thread. It was taken out, so there is no second borrow, and `act` cannot keep this one.
    act(unsafe { *host.cast::<&mut dyn Host>().as_mut() })
}
