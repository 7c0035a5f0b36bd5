//! A change of custody, which moves the queue and redirects the senders in one step.

use super::{Item, Mailbox, Owner};
use std::{any::Any, sync::Arc};
use tokio::sync::oneshot::{Sender, channel};

pub enum Claim {
    Made,
    /// An async agent stays outside.
    Async,
    OtherWorld,
    Taken,
}

impl Mailbox {
    /// Whether the stage with this inbox may have the owner. With `ask`, the owner is told to go.
    pub fn claim(&self, inbox: &Arc<Mailbox>, ask: bool) -> Claim {
        self.change(|state| {
            match (self.owner, &state.claim) {
                (Owner::Async, _) => return Claim::Async,
                (_, Some(other)) if !Arc::ptr_eq(other, inbox) => return Claim::Taken,
                (Owner::Steppable(world), _) if inbox.owner == Owner::Stage(world) => {}
                _ => return Claim::OtherWorld,
            }
            if ask {
                state.claim = Some(inbox.clone());
                state.alert();
            }
            Claim::Made
        })
    }

    /// Sends `arrival` and then the waiting mail to the claiming stage, and all later mail too.
    /// Does nothing but drop the claim if the agent is ending or the stage has closed.
    pub fn hand_over(&self, arrival: impl FnOnce() -> Item) {
        self.change(|state| {
            let Some(inbox) = state.claim.take() else { return };
            inbox.change(|theirs| {
                if state.exit.is_none() && !theirs.closed {
                    theirs.put(arrival(), None);
                    state.take_all().into_iter().for_each(|item| theirs.put(item, None));
                    (state.held, state.claim) = (true, Some(inbox.clone()));
                }
            });
        });
    }

    /// Puts an order into a stage's inbox. False if the stage has closed.
    pub fn order(&self, order: impl Any + Send) -> bool {
        self.push(Item::Order(Box::new(order)), None).is_ok()
    }

    /// The same, for an order with a reply. `None` if the stage has closed, or drops the order.
    pub async fn ask<T, O: Any + Send>(&self, order: impl FnOnce(Sender<T>) -> O) -> Option<T> {
        let (reply, answer) = channel();
        self.order(order(reply));
        answer.await.ok()
    }

    /// Stops passing mail on to a stage.
    pub fn take_back(&self) {
        self.change(|state| (state.held, state.claim) = (false, None));
    }
}
