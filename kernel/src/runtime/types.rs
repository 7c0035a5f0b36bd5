//! State as data: the types that have opted in, by name.

use crate::{Data, Kernel, Result, codec, payload::Payload};
use rustc_hash::FxHashMap;
use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;
use std::any::{Any, TypeId};

#[derive(Clone, Copy)]
pub struct DataType {
    pub name: &'static str,
    pub encode: fn(&dyn Any, &mut Vec<u8>) -> Result,
    /// It allows so many items of no size.
    pub decode: fn(&mut &[u8], usize) -> Result<Payload>,
    /// The binary form has no names, so this tells whether a value was read into the same fields.
    pub fingerprint: fn(&dyn Any) -> u64,
    pub to_value: fn(&dyn Any) -> serde_json::Result<Value>,
    pub from_value: fn(&Value) -> serde_json::Result<Payload>,
}

impl DataType {
    fn of<T: Serialize + DeserializeOwned + Send + 'static>(name: &'static str) -> (TypeId, Self) {
        let data = Self {
            name,
            encode: |value, into| codec::encode(typed::<T>(value), into),
            decode: |bytes, empty_items| {
                codec::decode_with::<T>(bytes, empty_items).map(Payload::new)
            },
            fingerprint: |value| fingerprint(typed::<T>(value)),
            to_value: |value| serde_json::to_value(typed::<T>(value)),
            from_value: |value| T::deserialize(value).map(Payload::new),
        };
        (TypeId::of::<T>(), data)
    }

    pub fn built_in() -> Types {
        Types::from_iter([Self::of::<()>("nothing"), Self::of::<Data>("data")])
    }
}

pub type Types = FxHashMap<TypeId, DataType>;

fn typed<T: 'static>(value: &dyn Any) -> &T {
    value.downcast_ref().expect("found by type")
}

/// A hash of the value's JSON, as far as that goes, and up to a mebibyte.
fn fingerprint(value: &impl Serialize) -> u64 {
    let mut start = std::io::Cursor::new(vec![0; 1 << 20].into_boxed_slice());
    _ = serde_json::to_writer(&mut start, value);
    xxhash_rust::xxh3::xxh3_64(&start.get_ref()[..start.position() as usize])
}

impl Kernel {
    /// Lets the kernel treat a type of agent, mail, influence or world as data, under a name.
    ///
    /// Digests then cover its values, traces and inspection show them, and guests can read and write them. An agent type's name also
    /// keys the random streams of agents launched at set-up. It fails if another type has the name.
    pub fn register<T: Serialize + DeserializeOwned + Send + 'static>(
        &self,
        name: &'static str,
    ) -> Result {
        let mut types = self.core.types.write();
        let taken = types.iter().any(|(id, other)| other.name == name && *id != TypeId::of::<T>());
        anyhow::ensure!(!taken, "two types are registered as `{name}`");
        types.extend([DataType::of::<T>(name)]);
        Ok(())
    }

    /// A value as data, with the name of its type, if that is registered and has a JSON form.
    pub fn to_data(&self, value: &dyn Any) -> Option<(&'static str, Value)> {
        let data = self.data_type(value.type_id())?;
        let name = value.downcast_ref().and_then(Data::type_name).unwrap_or(data.name);
        Some((name, (data.to_value)(value).ok()?))
    }

    #[doc(hidden)]
    pub fn data_type(&self, id: TypeId) -> Option<DataType> {
        self.core.types.read().get(&id).copied()
    }

    #[doc(hidden)]
    pub fn data_type_named(&self, name: &str) -> Option<(TypeId, DataType)> {
        self.core.types.read().iter().find(|(_, it)| it.name == name).map(|(id, it)| (*id, *it))
    }

    /// A type's registered name, or else its own without the module path.
    #[doc(hidden)]
    pub fn type_name(&self, id: TypeId, full: &'static str) -> &'static str {
        let path_ends = full.split('<').next().and_then(|path| path.rfind("::"));
        self.data_type(id).map_or(&full[path_ends.map_or(0, |at| at + 2)..], |data| data.name)
    }
}
