//! A message's content with its type erased. Local mail is never serialised.

use std::any::{Any, TypeId, type_name};

trait Content: Any + Send {
    fn type_name(&self) -> &'static str;
}

impl<T: Any + Send> Content for T {
    fn type_name(&self) -> &'static str {
        type_name::<T>()
    }
}

pub(crate) struct Payload(Box<dyn Content>);

impl Payload {
    #[inline]
    pub fn new<T: Send + 'static>(content: T) -> Self {
        Self(Box::new(content))
    }

    #[inline]
    pub fn as_any(&self) -> &dyn Any {
        &*self.0
    }

    pub fn type_name(&self) -> &'static str {
        (*self.0).type_name()
    }

    #[inline]
    pub fn open<T: 'static>(self) -> Option<T> {
        (self.0 as Box<dyn Any>).downcast().ok().map(|content| *content)
    }

    pub fn copy<T: Clone + Send + 'static>(&self) -> Self {
        Self::new(self.as_any().downcast_ref::<T>().expect("made with its payload").clone())
    }
}

/// A message type, and how it turns into the mail type of an agent that takes it.
pub(crate) struct MailKind {
    pub id: TypeId,
    pub name: fn() -> &'static str,
    pub into: TypeId,
    into_name: fn() -> &'static str,
    pub convert: fn(Payload) -> Payload,
}

impl MailKind {
    /// What a checkpoint calls the two types.
    pub fn names(&self, kernel: &crate::Kernel) -> [&'static str; 2] {
        [kernel.type_name(self.id, (self.name)()), kernel.type_name(self.into, (self.into_name)())]
    }

    #[inline]
    pub fn of<T: Send + 'static, M: From<T> + Send + 'static>() -> &'static Self {
        &const {
            Self {
                id: TypeId::of::<T>(),
                name: type_name::<T>,
                into: TypeId::of::<M>(),
                into_name: type_name::<M>,
                convert: |payload| Payload::new(M::from(payload.open().expect("found by type"))),
            }
        }
    }
}
