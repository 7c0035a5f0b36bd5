//! State as data: the types that have opted in, by name.

use crate::{Kernel, Result, codec};
use rustc_hash::FxHashMap;
use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;
use std::{
    any::{Any, TypeId},
    io::Write,
};

#[derive(Clone, Copy)]
pub(crate) struct DataType {
    pub name: &'static str,
    pub encode: fn(&dyn Any, &mut dyn Write) -> Result,
    to_value: fn(&dyn Any) -> serde_json::Result<Value>,
}

pub(crate) type Types = FxHashMap<TypeId, DataType>;

fn typed<T: 'static>(value: &dyn Any) -> &T {
    value.downcast_ref().expect("found by type")
}

impl Kernel {
    /// Lets the kernel treat a type of agent, mail, influence or world as data, under a name.
    ///
    /// Digests then cover its values, and traces and inspection show them. An agent type's name also
    /// keys the random streams of agents launched at set-up. It fails if another type has the name.
    pub fn register<T: Serialize + DeserializeOwned + 'static>(
        &self,
        name: &'static str,
    ) -> Result {
        let mut types = self.core.types.write();
        let taken = types.iter().any(|(id, other)| other.name == name && *id != TypeId::of::<T>());
        anyhow::ensure!(!taken, "two types are registered as `{name}`");
        let encode = |value: &dyn Any, into: &mut dyn Write| codec::encode(typed::<T>(value), into);
        let to_value = |value: &dyn Any| serde_json::to_value(typed::<T>(value));
        types.insert(TypeId::of::<T>(), DataType { name, encode, to_value });
        Ok(())
    }

    /// A value as data, with the name of its type, if that is registered and has a JSON form.
    pub fn to_data(&self, value: &dyn Any) -> Option<(&'static str, Value)> {
        let data = self.data_type(value.type_id())?;
        Some((data.name, (data.to_value)(value).ok()?))
    }

    pub(crate) fn data_type(&self, id: TypeId) -> Option<DataType> {
        self.core.types.read().get(&id).copied()
    }

    /// A type's registered name, or else its own without the module path.
    pub(crate) fn type_name(&self, id: TypeId, full: &'static str) -> &'static str {
        let path_ends = full.split('<').next().and_then(|path| path.rfind("::"));
        self.data_type(id).map_or(&full[path_ends.map_or(0, |at| at + 2)..], |data| data.name)
    }
}
