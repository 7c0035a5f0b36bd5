//! What the host keeps for a guest that waits: in its `run`, or to answer a question later.

use rolecall_kernel::{Data, Envelope, MailId, Ticket, Time};
use serde_json::Value;
use std::collections::{BTreeMap, VecDeque};

/// The most questions that are kept for one guest. The oldest make way.
const MAX_KEPT: usize = 100_000;

/// What a guest's `run` has yielded for.
#[derive(Default)]
pub(crate) enum Awaited {
    /// It is running, or has returned.
    #[default]
    Nothing,
    /// Its turn at a time or later, and what it is then given.
    Turn(Time, Value),
    /// With any time-out.
    Mail(Option<Time>),
    Answer(Ticket),
    Outcome,
    /// The outcome of setting out, and then the end of its trip, as it was last foreseen.
    Departure,
    Arrival(Time),
    End,
}

#[derive(Default)]
pub(crate) struct Waiting {
    pub awaited: Awaited,
    pub unread: VecDeque<(Envelope, Data)>,
    /// Of the message that `recv` gave last.
    pub latest: Option<Envelope>,
    pub questions: BTreeMap<MailId, Envelope>,
}

impl Waiting {
    pub fn keep(&mut self, question: Envelope) {
        self.questions.insert(question.id, question);
        if self.questions.len() > MAX_KEPT {
            self.questions.pop_first();
        }
    }
}
