//! A message's content with its type erased. Local mail is never serialised.

use smallbox::{SmallBox, smallbox};
use std::any::{Any, TypeId, type_name};

/// An option, so that the value can be taken out where it lies.
trait Content: Any + Send {
    fn value(&self) -> &dyn Any;
    fn type_name(&self) -> &'static str;
}

impl<T: Any + Send> Content for Option<T> {
    fn value(&self) -> &dyn Any {
        self.as_ref().map_or(&(), |value| value)
    }

    fn type_name(&self) -> &'static str {
        type_name::<T>()
    }
}

/// Up to three words need no allocation.
pub struct Payload(SmallBox<dyn Content, [u64; 3]>);

impl Payload {
    #[inline(always)]
    pub fn new<T: Send + 'static>(content: T) -> Self {
        Self(smallbox!(Some(content)))
    }

    #[inline]
    pub fn as_any(&self) -> &dyn Any {
        self.0.value()
    }

    pub fn type_name(&self) -> &'static str {
        (*self.0).type_name()
    }

    #[inline]
    pub fn open<T: 'static>(mut self) -> Option<T> {
        self.take_as()
    }

    /// Takes the content out, and leaves `()`.
    #[inline(always)]
    pub fn take(&mut self) -> Self {
        std::mem::replace(self, Self::new(()))
    }

    /// The same, if it is of this type.
    #[inline(always)]
    pub fn take_as<T: 'static>(&mut self) -> Option<T> {
        (&mut *self.0 as &mut dyn Any).downcast_mut::<Option<T>>()?.take()
    }

    pub fn copy<T: Clone + Send + 'static>(&self) -> Self {
        Self::new(self.as_any().downcast_ref::<T>().expect("made with its payload").clone())
    }
}

/// A message type, and how it turns into the mail type of an agent that takes it.
pub struct MailKind {
    pub id: TypeId,
    pub name: fn() -> &'static str,
    pub into: TypeId,
    pub into_name: fn() -> &'static str,
    pub convert: fn(Payload) -> Payload,
}

impl MailKind {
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
