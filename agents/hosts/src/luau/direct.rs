//! Calling a script, and serving its common verbs, on Luau's own stack.
//!
//! A Luau error is a jump past our frames, so nothing that needs dropping is alive during any call
//! that can raise one.
#![allow(unsafe_code)]

use super::boundary;
use crate::engine::{Field, Verb};
use mlua::{Function, IntoLuaMulti, Lua, Table, Value, Variadic, ffi};
use rolecall_engine::{Plain, PlainNeighbour, with_query_work};
use std::{
    cell::RefCell,
    ffi::{CStr, c_int},
    panic::{AssertUnwindSafe, catch_unwind},
};

type State = *mut ffi::lua_State;

/// The verbs that may be plain.
pub(super) const VERBS: [Verb; 11] = {
    use Verb::*;
    [Id, Now, Random, Position, Mark, Vacancy, Count, Neighbours, Move, Show, Sleep]
};

/// A verb's upvalues: its function for data, its number, empty tables to copy, and their keys.
const GENERAL: c_int = ffi::lua_upvalueindex(1);
const VERB: c_int = ffi::lua_upvalueindex(2);
const PLACE: c_int = ffi::lua_upvalueindex(3);
const NEIGHBOUR: c_int = ffi::lua_upvalueindex(4);
const WITH_OFFSET: c_int = ffi::lua_upvalueindex(5);
const WITH_WEIGHT: c_int = ffi::lua_upvalueindex(6);
const KEYS: [&str; 7] = ["x", "y", "agent", "place", "mark", "offset", "weight"];
const FIRST_KEY: c_int = 7;

const FAILURE: &CStr = c"failure";

unsafe extern "C-unwind" {
    fn lua_clonetable(state: State, index: c_int);
}

thread_local! {
    static NEIGHBOURS: RefCell<Vec<PlainNeighbour>> = const { RefCell::new(Vec::new()) };
}

#[inline(always)]
unsafe fn read(state: State, index: c_int) -> Option<Plain> {
    // SAFETY: The index is an argument's, and a C function has room for one more value.
    unsafe {
        let number = |at| Some(ffi::lua_tonumber(state, at)).filter(|it| it.is_finite());
        let field = |name: &CStr| {
            let is_number = ffi::lua_rawgetfield(state, index, name.as_ptr()) == ffi::LUA_TNUMBER;
            let value = is_number.then(|| number(-1)).flatten();
            ffi::lua_pop(state, 1);
            value
        };
        match ffi::lua_type(state, index) {
            ffi::LUA_TNUMBER => number(index).map(Plain::Number),
            ffi::LUA_TBOOLEAN => Some(Plain::Flag(ffi::lua_toboolean(state, index) != 0)),
            ffi::LUA_TTABLE => Some(Plain::Place([field(c"x")?, field(c"y")?])),
            _ => None,
        }
    }
}

#[inline]
unsafe fn push(state: State, value: Plain) {
    // SAFETY: It is called within a verb, which has these upvalues and room for six more values.
    unsafe {
        let set = |key: usize, value| {
            ffi::lua_pushvalue(state, ffi::lua_upvalueindex(FIRST_KEY + key as c_int));
            push(state, value);
            ffi::lua_rawset(state, -3);
        };
        let [x_key, y_key, agent, place, mark, offset, weight] = std::array::from_fn(|key| key);
        match value {
            Plain::Nil => ffi::lua_pushnil(state),
            Plain::Flag(flag) => ffi::lua_pushboolean(state, flag.into()),
            Plain::Number(number) => ffi::lua_pushnumber(state, number),
            Plain::Place([x, y]) => {
                lua_clonetable(state, PLACE);
                set(x_key, Plain::Number(x));
                set(y_key, Plain::Number(y));
            }
            Plain::Neighbours => {
                let count = NEIGHBOURS.with_borrow(Vec::len);
                ffi::lua_createtable(state, count as c_int, 0);
                for at in 0..count {
                    let it = NEIGHBOURS.with_borrow(|all| all[at]);
                    let template =
                        it.offset.map(|_| WITH_OFFSET).or(it.weight.map(|_| WITH_WEIGHT));
                    lua_clonetable(state, template.unwrap_or(NEIGHBOUR));
                    set(agent, Plain::Number(u64::from(it.agent) as f64));
                    set(place, it.place);
                    set(mark, it.mark);
                    it.offset.into_iter().for_each(|to| set(offset, Plain::Place(to)));
                    it.weight.into_iter().for_each(|it| set(weight, Plain::Number(it)));
                    ffi::lua_rawseti_(state, -2, at as c_int + 1);
                }
            }
        }
    }
}

/// A panic is left to the general way, which meets it again and can report it.
#[inline(always)]
fn perform(verb: Verb, arguments: &[Plain]) -> Option<Plain> {
    let perform = || {
        NEIGHBOURS.with_borrow_mut(|neighbours| {
            boundary::with_host(|host| Ok(host.perform_plainly(verb, arguments, neighbours)))
                .ok()?
        })
    };
    let (answer, work) = catch_unwind(AssertUnwindSafe(|| with_query_work(perform))).ok()?;
    answer.inspect(|_| _ = boundary::charge(super::VERB_WORK + work))
}

/// `SKIPPED` is 1 for a method, whose first argument is the context.
unsafe extern "C-unwind" fn verb<const SKIPPED: c_int>(state: State) -> c_int {
    // SAFETY: `wrap` has given it its upvalues, and a C function has room for twenty more values.
    unsafe {
        let (given, mut arguments) = (ffi::lua_gettop(state), [Plain::Nil; 2]);
        if let count @ 0..=2 = given - SKIPPED
            && (SKIPPED == 0 || ffi::lua_type(state, 1) == ffi::LUA_TTABLE)
            && (0..count).all(|at| {
                read(state, SKIPPED + at + 1).map(|it| arguments[at as usize] = it).is_some()
            })
            && let verb = Verb::ALL[ffi::lua_tonumber(state, VERB) as usize]
            && let Some(answer) = perform(verb, &arguments[..count as usize])
        {
            push(state, answer);
        } else {
            ffi::lua_pushvalue(state, GENERAL);
            ffi::lua_insert(state, 1);
            ffi::lua_call(state, given, 1);
        }
    }
    1
}

/// A verb that leaves to `general` only what is not plain.
pub(super) fn wrap(
    lua: &Lua,
    general: Function,
    which: Verb,
    is_method: bool,
) -> mlua::Result<Function> {
    // They are made as data's tables are, so that their keys have the same order.
    let table = |keys: &[&str]| {
        let table = lua.create_table_with_capacity(0, keys.len())?;
        keys.iter().try_for_each(|key| table.raw_set(*key, 0)).map(|()| table)
    };
    let tables = [
        table(&KEYS[..2])?,
        table(&KEYS[2..5])?,
        table(&KEYS[2..6])?,
        table(&[&KEYS[2..5], &KEYS[6..]].concat())?,
    ];
    let mut upvalues = (general, which as u8, Variadic::from_iter(tables)).into_lua_multi(lua)?;
    upvalues.extend(Variadic::from_iter(KEYS).into_lua_multi(lua)?);
    let count = upvalues.len() as c_int;
    let function = if is_method { verb::<1> } else { verb::<0> };
    // SAFETY: The upvalues are the arguments.
    unsafe { lua.exec_raw(upvalues, |state| ffi::lua_pushcclosure(state, function, count)) }
}

/// Adds the lines of the calls to an error. mlua's own have those, and a lack of memory has no room.
unsafe extern "C-unwind" fn add_traceback(state: State) -> c_int {
    // SAFETY: The error is the one argument, and its text stays on the stack while it is used.
    unsafe {
        if ffi::lua_type(state, 1) != ffi::LUA_TUSERDATA {
            let text = ffi::luaL_tolstring(state, 1, std::ptr::null_mut());
            if CStr::from_ptr(text) != c"not enough memory" {
                ffi::luaL_traceback(state, state, text, 0);
            }
        }
    }
    1
}

/// A function of one number, which is called at a fraction of mlua's cost.
pub(super) struct Entry {
    state: State,
    function: c_int,
    on_error: c_int,
}

// SAFETY: It is used only together with its `Lua`, which can move between threads.
unsafe impl Send for Entry {}

impl Entry {
    pub fn new(lua: &Lua, function: &Function) -> mlua::Result<Self> {
        let mut entry = Self { state: std::ptr::null_mut(), function: 0, on_error: 0 };
        // With the key there, storing an error takes no memory.
        lua.set_named_registry_value("failure", false)?;
        // SAFETY: The function is the one argument. The references last as long as the machine.
        unsafe {
            lua.exec_raw::<()>(function, |state| {
                ffi::lua_pushcfunction(state, add_traceback);
                entry = Self {
                    state,
                    function: ffi::lua_ref(state, 1),
                    on_error: ffi::lua_ref(state, 2),
                };
            })?;
        }
        Ok(entry)
    }

    /// # Safety
    /// `lua` must be the machine that it was made with, and nothing else may be using that.
    #[inline]
    pub unsafe fn call(&self, lua: &Lua, number: usize) -> mlua::Result<()> {
        let Self { state, function, on_error } = *self;
        // SAFETY: The machine's main thread is idle, with room for three values.
        unsafe {
            ffi::lua_rawgeti_(state, ffi::LUA_REGISTRYINDEX, on_error);
            ffi::lua_rawgeti_(state, ffi::LUA_REGISTRYINDEX, function);
            ffi::lua_pushnumber(state, number as f64);
            let has_failed = ffi::lua_pcall(state, 1, 0, -3) != ffi::LUA_OK;
            if has_failed {
                ffi::lua_rawsetfield(state, ffi::LUA_REGISTRYINDEX, FAILURE.as_ptr());
            }
            ffi::lua_pop(state, 1);
            if has_failed { Err(failure(lua)) } else { Ok(()) }
        }
    }
}

#[cold]
fn failure(lua: &Lua) -> mlua::Error {
    match lua.named_registry_value("failure") {
        Ok(Value::Error(error)) => *error,
        Ok(Value::String(text)) => mlua::Error::runtime(text.to_string_lossy()),
        Ok(other) => mlua::Error::runtime(other.type_name()),
        Err(error) => error,
    }
}

/// Reads each of some states, and the first of its fields.
pub(super) fn prefetch(lua: &Lua, states: &Table, seats: &[usize]) {
    // SAFETY: The table is the one argument, there is room for three more values, and nothing raises an error.
    _ = unsafe {
        lua.exec_raw::<()>(states, |state| {
            // The first round fetches the tables, and the second their fields.
            for (round, seat) in
                [0, 1].into_iter().flat_map(|it| seats.iter().map(move |seat| (it, seat)))
            {
                match (ffi::lua_rawgeti_(state, 1, *seat as c_int + 1), round) {
                    (ffi::LUA_TTABLE, 0) => _ = ffi::lua_getreadonly(state, 2),
                    (ffi::LUA_TTABLE, _) => _ = ffi::lua_rawiter(state, 2, 0),
                    _ => {}
                }
                ffi::lua_settop(state, 1);
            }
        })
    };
}

/// Shows a field of each of some states.
pub(super) fn fields(
    lua: &Lua,
    states: &Table,
    seats: &[usize],
    name: &str,
    look: &mut dyn FnMut(Field),
) -> mlua::Result<()> {
    // SAFETY: The table and the name are the arguments, there is room for two more values, a text stays on
    // the stack while it is shown, and nothing raises an error.
    unsafe {
        lua.exec_raw::<()>((states, name), |state| {
            for seat in seats {
                let is_there = ffi::lua_rawgeti_(state, 1, *seat as c_int + 1) == ffi::LUA_TTABLE;
                ffi::lua_pushvalue(state, 2);
                look(match if is_there { ffi::lua_rawget(state, 3) } else { ffi::LUA_TNIL } {
                    ffi::LUA_TNIL => Field::Unset,
                    ffi::LUA_TBOOLEAN => Field::Flag(ffi::lua_toboolean(state, 4) != 0),
                    ffi::LUA_TNUMBER => Field::Number(ffi::lua_tonumber(state, 4)),
                    ffi::LUA_TSTRING => {
                        let mut length = 0;
                        let start = ffi::lua_tolstring(state, 4, &mut length).cast();
                        str::from_utf8(std::slice::from_raw_parts(start, length))
                            .map_or(Field::Other, Field::Text)
                    }
                    _ => Field::Other,
                });
                ffi::lua_settop(state, 2);
            }
        })
    }
}
