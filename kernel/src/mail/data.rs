//! Mail without a Rust type.

use crate::{AgentId, Answer, Answers, Recipient, Ticket, To, payload::MailKind, role::Target};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de::Error};
use serde_json::{Value, json};
use std::{
    any::TypeId,
    fmt::{Debug, Display},
    sync::Arc,
};

/// Mail as a JSON value. An agent that takes it can play any role, and gets the mail of every
/// [registered](crate::Kernel::register) type. Sent to another agent, it becomes the type that is wanted.
#[derive(Clone, Debug, Default)]
pub struct Data {
    /// The copies of a broadcast share it.
    value: Arc<Value>,
    type_name: Option<&'static str>,
    pub(crate) written_at: Option<Arc<dyn Source>>,
    ticket: Option<Ticket>,
}

/// The code that wrote some [`Data`].
pub trait Source: Debug + Display + Send + Sync {}

impl<T: Debug + Display + Send + Sync> Source for T {}

impl Data {
    /// A message.
    pub fn new(value: Value) -> Self {
        Self { value: value.into(), type_name: None, written_at: None, ticket: None }
    }

    /// The message.
    pub fn value(&self) -> &Value {
        &self.value
    }

    /// The message, to keep.
    pub fn into_value(self) -> Value {
        Arc::unwrap_or_clone(self.value)
    }

    /// Names the code that wrote it. If the receiver cannot read it, the sender fails with that name.
    #[doc(hidden)]
    pub fn written_at(self, place: impl Source + 'static) -> Self {
        Self { written_at: Some(Arc::new(place)), ..self }
    }

    pub(crate) fn sent_as(self, type_name: &'static str) -> Self {
        Self { type_name: Some(type_name), ..self }
    }

    /// The name of the type that it was sent as, if it had one.
    pub fn type_name(&self) -> Option<&'static str> {
        self.type_name
    }

    /// The question that it answers, if it was made from an [`Answer`] or from [`Answers`].
    pub fn ticket(&self) -> Option<Ticket> {
        self.ticket
    }
}

impl From<Value> for Data {
    fn from(value: Value) -> Self {
        Self::new(value)
    }
}

impl From<Answer<Data>> for Data {
    fn from(Answer { ticket, reply }: Answer<Data>) -> Self {
        let value = match reply {
            Ok(reply) => json!({"reply": reply.value}),
            Err(error) => json!({"error": error.to_string()}),
        };
        Self { ticket: Some(ticket), ..Self::new(value) }
    }
}

impl From<Answers<Data>> for Data {
    fn from(Answers { ticket, replies, missing }: Answers<Data>) -> Self {
        let replies =
            replies.into_iter().map(|(from, it)| json!({"from": from, "reply": it.value}));
        let missing =
            missing.iter().map(|(from, it)| json!({"from": from, "error": it.to_string()}));
        let value =
            json!({"replies": Value::from_iter(replies), "missing": Value::from_iter(missing)});
        Self { ticket: Some(ticket), ..Self::new(value) }
    }
}

/// The binary encoding cannot decode a value that describes itself, so there it is JSON text.
impl Serialize for Data {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        match to.is_human_readable() {
            true => self.value.serialize(to),
            false => self.value.to_string().serialize(to),
        }
    }
}

impl<'de> Deserialize<'de> for Data {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        match from.is_human_readable() {
            true => Value::deserialize(from),
            false => String::deserialize(from)?.parse().map_err(D::Error::custom),
        }
        .map(Self::new)
    }
}

impl MailKind {
    #[inline(always)]
    pub fn is_data(&self) -> bool {
        self.id == TypeId::of::<Data>()
    }
}

/// Data can go to any agent, whatever its mail type.
impl From<AgentId> for To<Data> {
    fn from(agent: AgentId) -> Self {
        Self::new(Target::Agent(agent, None))
    }
}

#[diagnostic::do_not_recommend]
impl Recipient<Data> for AgentId {}
