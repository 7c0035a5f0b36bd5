//! What a gateway knows of one other node, and the frames between the two.
//!
//! Each frame says how many frames and letters came before it, so the next one shows a gap. An empty
//! frame goes out at each beat, so there always is a next one.

use crate::frame;
use rolecall_kernel::{AgentId, RoleId, encode};
use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize};
use std::mem::take;
use tokio::time::Instant;

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Head {
    pub node: u16,
    /// The sender's life and the receiver's, which tell a restarted node from the earlier one.
    /// The latter is 0 in a greeting to all.
    pub lives: [u64; 2],
    pub frames: u64,
    pub letters: u64,
    /// The receiver's letters that the sender has counted as received or lost.
    pub confirmed: u64,
}

#[derive(Serialize, Deserialize)]
pub(super) enum Entry {
    /// A letter or a signal follows.
    Mail,
    /// A role's name, before its first use.
    Role(String),
    Seat(AgentId, RoleId, bool),
    /// The seats between these two are all that the sender has.
    Census,
    CensusEnd,
    /// Asks for a census.
    Recount,
    Ping(u64),
    Pong(u64),
    Farewell,
}

pub(super) type Seats = FxHashSet<(AgentId, RoleId)>;

pub(super) struct Peer {
    /// Of the next frame to it.
    pub next: Head,
    pub body: Vec<u8>,
    pub letters_in_body: u64,
    pub sealed: Vec<Vec<u8>>,
    pub named: FxHashSet<RoleId>,
    /// When it was last heard, unless it is out of reach.
    pub heard: Option<Instant>,
    pub frames_heard: u64,
    pub confirmed: u64,
    pub ponged: u64,
    pub seats: Seats,
    /// Its seats that a census under way has not yet named.
    pub doubted: Seats,
}

impl Peer {
    pub fn new(node: u16, lives: [u64; 2]) -> Self {
        let (body, sealed, named, seats, doubted) = Default::default();
        let (next, [letters_in_body, frames_heard, confirmed, ponged]) =
            (Head { node, lives, ..Head::default() }, [0; 4]);
        Self {
            next,
            body,
            letters_in_body,
            sealed,
            named,
            heard: None,
            frames_heard,
            confirmed,
            ponged,
            seats,
            doubted,
        }
    }

    /// Adds an entry, and `mail` after it, to a frame of up to `room` bytes.
    pub fn add(&mut self, entry: &Entry, mail: &[u8], room: usize) {
        let name = if let Entry::Role(name) = entry { name.len() } else { 0 };
        if !self.body.is_empty() && self.body.len() + mail.len() + name > room.min(64 << 10) {
            self.seal();
        }
        encode(entry, &mut self.body).expect("an entry is plain data");
        self.body.extend(mail);
    }

    pub fn seal(&mut self) {
        self.sealed.push(frame::seal(&self.next, &self.body));
        self.body.clear();
        self.next.frames += 1;
        self.next.letters += take(&mut self.letters_in_body);
    }

    pub fn unconfirmed(&self) -> u64 {
        (self.next.letters + self.letters_in_body).saturating_sub(self.confirmed)
    }
}
