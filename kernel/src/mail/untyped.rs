//! Mail without a Rust type, and how it is turned into typed mail and back on delivery.

use super::{Letter, MailKind, Office, Payload, Signal};
use crate::{AgentId, Answer, Answers, Exit, Kernel, Ticket, Undelivered};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de::Error};
use serde_json::{Value, json};
use std::{
    any::TypeId,
    fmt::{Debug, Display},
    sync::Arc,
};

/// Mail as a JSON value. An agent that takes it can play any role, and gets the mail of every
/// [registered](Kernel::register) type. Sent to another agent, it becomes the type that is wanted.
#[derive(Clone, Debug, Default)]
pub struct Data {
    /// The copies of a broadcast share it.
    value: Arc<Value>,
    type_name: Option<&'static str>,
    written_at: Option<Arc<dyn Source>>,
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

impl Letter {
    /// Makes the content readable for an agent that wants `mail`, if either of the two is data.
    #[inline]
    pub fn translate(
        &mut self,
        mail: &MailKind,
        office: &mut (impl Office + ?Sized),
    ) -> Result<(), Undelivered> {
        match (self.payload.as_any().is::<Data>(), mail.is_data()) {
            (false, true) => self.untype(office.kernel()),
            (true, false) => self.retype(mail, office),
            _ => Ok(()),
        }
    }

    fn untype(&mut self, kernel: &Kernel) -> Result<(), Undelivered> {
        let data = kernel.to_data(self.payload.as_any());
        let (kind, value) =
            data.ok_or_else(|| Undelivered::NotData(self.payload.type_name().into()))?;
        self.payload = Payload::new(Data { type_name: Some(kind), ..Data::new(value) });
        Ok(())
    }

    fn retype(
        &mut self,
        mail: &MailKind,
        office: &mut (impl Office + ?Sized),
    ) -> Result<(), Undelivered> {
        let (kernel, data) = (office.kernel(), self.payload.as_any().downcast_ref::<Data>());
        let data = data.expect("the caller has looked");
        let role = self.envelope.to_role.filter(|_| self.answers.is_none());
        let of_role = role.and_then(|role| Some(*kernel.core.role_mail.get(&(role, mail.id))?));
        let mut why = None;
        for wanted in of_role.into_iter().chain([mail.id]).filter_map(|id| kernel.data_type(id)) {
            match (wanted.from_value)(&data.value) {
                Ok(payload) => {
                    self.payload = payload;
                    return Ok(());
                }
                Err(error) => {
                    _ = why.get_or_insert(Undelivered::Malformed(
                        wanted.name.into(),
                        format!("{:.300}", error.to_string()).into(),
                    ))
                }
            }
        }
        let why = why.unwrap_or(Undelivered::NotData((mail.name)().into()));
        if let Some(place) = &data.written_at {
            let end =
                Signal::End(Exit::Failed(format!("{place}: {why}")), Ticket::of(AgentId::NOBODY));
            office.post(end.for_agent(self.envelope.from));
        }
        Err(why)
    }
}
