//! What the code of `#[derive(Params)]` calls.
//!
//! That code knows the model's type, so it can see whether the world is data. It leaves what it knows
//! in a list that the linker gathers, from which `Model`'s defaults take it.
#![allow(missing_docs)]

use super::plan::Register;
use crate::{Model, Params, TextFile};
pub use inventory::submit;
use rolecall_input::Number;
use rolecall_kernel::{IntoTime, Kernel, Time};
use serde::{Serialize, de::DeserializeOwned};
use std::{
    any::{Any, TypeId},
    marker::PhantomData,
    ops::RangeInclusive,
};

pub struct Derived {
    pub model: fn() -> TypeId,
    pub name: &'static str,
    pub about: &'static str,
    pub read: fn(&mut Params) -> Box<dyn Any>,
    pub world: fn() -> Option<Register>,
}

inventory::collect!(Derived);

impl Derived {
    pub(crate) fn of<M: 'static>() -> Option<&'static Self> {
        inventory::iter::<Self>().find(|derived| (derived.model)() == TypeId::of::<M>())
    }
}

/// Its own method is chosen where it applies, and that of [`WithoutWorld`] otherwise.
pub struct WorldOf<M>(pub PhantomData<M>);

impl<M: Model<World: Serialize + DeserializeOwned>> WorldOf<M> {
    pub fn register(&self) -> Option<Register> {
        Some(Kernel::register::<M::World>)
    }
}

pub trait WithoutWorld {
    fn register(&self) -> Option<Register> {
        None
    }
}

impl<M> WithoutWorld for WorldOf<M> {}

/// A field's name, unit and help.
pub type Labels<'a> = [&'a str; 3];

pub fn number<T: Number + Serialize>(
    params: &mut Params,
    [name, unit, help]: Labels,
    default: T,
    range: RangeInclusive<T>,
) -> T {
    params.number(name, default, range, unit, help)
}

pub fn choice(
    params: &mut Params,
    [name, _, help]: Labels,
    default: &str,
    words: &[&str],
) -> String {
    params.choice(name, default, words, help).into()
}

pub fn file(params: &mut Params, [name, _, help]: Labels) -> Option<TextFile> {
    params.file(name, help)
}

pub fn live(params: &mut Params) {
    params.make_latest_live();
}

#[diagnostic::on_unimplemented(
    message = "a parameter of the type `{Self}` cannot have just this default",
    note = "a number needs its range too, as in `#[param(40, 1..=100)]`"
)]
pub trait Unbounded<D> {
    fn read(params: &mut Params, labels: Labels, default: D) -> Self;
}

impl Unbounded<bool> for bool {
    fn read(params: &mut Params, [name, _, help]: Labels, default: bool) -> Self {
        params.flag(name, default, help)
    }
}

impl Unbounded<&str> for String {
    fn read(params: &mut Params, [name, _, help]: Labels, default: &str) -> Self {
        params.text(name, default, help)
    }
}

impl Unbounded<&str> for rolecall_resources::Distribution {
    fn read(params: &mut Params, [name, unit, help]: Labels, default: &str) -> Self {
        params.distribution(name, default, unit, help)
    }
}

impl<D: IntoTime> Unbounded<D> for Time {
    fn read(params: &mut Params, [name, _, help]: Labels, default: D) -> Self {
        params.seconds(name, default.into_time().expect("a default must be a time"), help)
    }
}
