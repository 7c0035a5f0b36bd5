//! Writing and reading a run's state, whose values are of types known only by their registered names.

use anyhow::{Context, bail, ensure};
use rolecall_kernel::{
    Kernel, Result,
    custody::{DataType, Payload},
    decode, encode,
};
use serde::{Serialize, de::DeserializeOwned};
use std::{
    any::{Any, TypeId},
    sync::Arc,
};

/// Marks what a checkpoint cannot hold, because the model's set-up does not show its code.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Undeclared(pub(crate) String);

/// How a type is read that is more than its data, or that was stored in another form.
#[derive(Clone)]
pub struct Custom {
    id: TypeId,
    load: Arc<LoadAny>,
}

type LoadAny = dyn Fn(&mut Loader) -> Result<Payload> + Send + Sync;

impl Custom {
    /// For a registered type.
    pub fn new<T: Send + 'static>(
        load: impl Fn(&mut Loader) -> Result<T> + Send + Sync + 'static,
    ) -> Self {
        Self { id: TypeId::of::<T>(), load: Arc::new(move |from| load(from).map(Payload::new)) }
    }
}

/// Gathers the state of a run. A type's first value comes with its name and a fingerprint.
pub struct Saver {
    pub(crate) kernel: Kernel,
    types: Vec<(TypeId, DataType)>,
    bytes: Vec<u8>,
    /// Whether to refuse types of mail that could wait at a later save, even if none waits now.
    pub looks_ahead: bool,
}

impl Saver {
    /// With nothing written.
    pub fn new(kernel: &Kernel) -> Self {
        let (kernel, types, bytes) = (kernel.clone(), Vec::new(), Vec::new());
        Self { kernel, types, bytes, looks_ahead: false }
    }

    /// Writes a value whose type the reader knows.
    pub fn put(&mut self, value: &(impl Serialize + ?Sized)) -> Result {
        encode(value, &mut self.bytes)
    }

    pub(crate) fn registered(&self, id: TypeId, name: &'static str) -> Result<DataType> {
        self.kernel.data_type(id).with_context(|| {
            let name = self.kernel.type_name(id, name);
            Undeclared(format!(
                "the type `{name}` cannot be saved; derive Serialize and Deserialize for it, \
                 and declare it with `plan.register`"
            ))
        })
    }

    pub(crate) fn any(&mut self, value: &dyn Any, name: &'static str) -> Result {
        let id = value.type_id();
        let number = self.types.iter().position(|(other, _)| *other == id);
        self.put(&number)?;
        let data = match number {
            Some(number) => self.types[number].1,
            None => {
                let data = self.registered(id, name)?;
                self.put(&(data.name, (data.fingerprint)(value)))?;
                self.types.push_mut((id, data)).1
            }
        };
        let saved = (data.encode)(value, &mut self.bytes);
        saved.with_context(|| format!("a `{}` cannot be saved", data.name))
    }

    /// All that was written.
    pub fn finish(self) -> Vec<u8> {
        self.bytes
    }
}

/// Reads what a [`Saver`] wrote, in the same order.
pub struct Loader<'a> {
    pub(crate) kernel: Kernel,
    customs: &'a [Custom],
    types: Vec<(TypeId, DataType)>,
    bytes: &'a [u8],
}

impl<'a> Loader<'a> {
    /// At the start of `bytes`.
    pub fn new(kernel: &Kernel, customs: &'a [Custom], bytes: &'a [u8]) -> Self {
        Self { kernel: kernel.clone(), customs, types: Vec::new(), bytes }
    }

    /// Reads a value of a known type.
    pub fn get<T: DeserializeOwned>(&mut self) -> Result<T> {
        decode(&mut self.bytes)
    }

    pub(crate) fn any(&mut self) -> Result<Payload> {
        self.any_of(None)
    }

    /// A value whose type is `known` may have been written under another name.
    pub(crate) fn any_of(&mut self, known: Option<TypeId>) -> Result<Payload> {
        let ((id, data), fingerprint) = match self.get::<Option<usize>>()? {
            Some(number) => (*self.types.get(number).context("a type is unknown")?, None),
            None => {
                let (name, fingerprint): (String, u64) = self.get()?;
                let known = known.and_then(|id| Some((id, self.kernel.data_type(id)?)));
                let Some(found) = known.or_else(|| self.kernel.data_type_named(&name)) else {
                    bail!(Undeclared(format!("the model declares no type `{name:.80}`")));
                };
                (*self.types.push_mut(found), Some(fingerprint))
            }
        };
        let custom = self.customs.iter().find(|custom| custom.id == id);
        let value = match custom {
            Some(custom) => (custom.load)(self),
            None => (data.decode)(&mut self.bytes, rolecall_kernel::EMPTY_ITEMS),
        };
        let value = value.with_context(|| format!("a `{}` cannot be read", data.name))?;
        ensure!(
            custom.is_some()
                || fingerprint.is_none_or(|it| it == (data.fingerprint)(value.as_any())),
            "a `{}` does not read back as it was written: its fields differ, or it holds a hash map",
            data.name
        );
        Ok(value)
    }

    pub(crate) fn is_finished(&self) -> bool {
        self.bytes.is_empty()
    }

    /// Fails unless all was read.
    pub fn finish(self) -> Result {
        ensure!(self.bytes.is_empty(), "{} bytes are left over", self.bytes.len());
        Ok(())
    }
}
