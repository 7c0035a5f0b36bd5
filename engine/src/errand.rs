//! What a process asks of a commit. Unlike a handler it hears the result, and its mail is a request
//! too, so that all it does keeps its order.

use crate::outbox::Unborn;
use rolecall_kernel::{
    AgentId, Error, Undelivered,
    custody::{Change, Draft, Item, Office, Payload},
};

pub(crate) enum Errand {
    /// Its result is a [`Sent`].
    Mail(Draft),
    /// Its result is a `Result<AgentId, LifeError>`.
    Launch(Unborn),
    /// Its result is a `Result<(), RoleError>`.
    Organise(Change),
    Signal(Item),
    /// A handler's error undoes what it has asked for, while a process's comes after that.
    Fail(Error),
}

/// How many were written to, or else the message and why it has come back.
pub(crate) type Sent = Result<usize, (Payload, Undelivered)>;

/// Sends a message, or hands it back if it is known not to arrive. `refusal` may know that of a receiver.
pub(crate) fn send<O: Office>(
    office: &mut O,
    draft: Draft,
    refusal: impl FnOnce(&O, &Draft, AgentId) -> Option<Undelivered>,
) -> Sent {
    let route = office.route(&draft);
    let is_single = draft.copy.is_none();
    let of_receiver = || is_single.then(|| refusal(office, &draft, route.receivers[0]))?;
    if let Some(why) = route.refusal.clone().or_else(of_receiver) {
        return Err((draft.payload, why));
    }
    let count = route.receivers.len();
    office.dispatch_along(draft, route);
    Ok(count)
}
