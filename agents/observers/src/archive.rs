//! The latest mail of a kernel, kept so that it can be searched after the event.

use crate::{Filter, TraceLine, tracer::to_roles};
use parking_lot::Mutex;
use rolecall_kernel::{Envelope, Event, Hook, Kernel, MailId, RoleId, Topic};
use serde::Serialize;
use std::{
    collections::{HashMap, VecDeque},
    sync::Arc,
};

/// About how many bytes of JSON are kept, and how many of one message's body.
const MAX_BYTES: usize = 16 << 20;
const MAX_BODY: usize = 4 << 10;
const BYTES_PER_LINE: usize = 300;

/// The mail from one role to another.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Traffic {
    /// The senders' role.
    pub from: Option<String>,
    /// The receivers' role.
    pub to: Option<String>,
    /// The number of messages.
    pub messages: u64,
    /// How many of those are dead letters.
    pub dead: u64,
}

struct Kept {
    envelope: Envelope,
    /// As they were when it arrived.
    to_roles: Box<[RoleId]>,
    line: TraceLine,
    bytes: usize,
}

#[derive(Default)]
struct Pages {
    lines: VecDeque<Kept>,
    bytes: usize,
    traffic: HashMap<[Option<RoleId>; 2], Traffic>,
}

impl Pages {
    fn put(&mut self, envelope: Envelope, plays: &[RoleId], mut line: TraceLine) {
        let to_roles: Box<[_]> = to_roles(&envelope, plays).into();
        let traffic = self.traffic.entry([envelope.from_role, to_roles.first().copied()]);
        let (from, to) = (&line.from_role, &line.to_role);
        let traffic = traffic.or_insert_with(|| Traffic {
            from: from.clone(),
            to: to.clone(),
            messages: 0,
            dead: 0,
        });
        traffic.messages += 1;
        traffic.dead += u64::from(line.reason.is_some());

        let body = line.body.as_ref().map(ToString::to_string).unwrap_or_default();
        if body.len() > MAX_BODY {
            line.body = Some(format!("{body:.200}… ({} bytes)", body.len()).into());
        }
        let bytes = BYTES_PER_LINE + body.len().min(MAX_BODY);
        self.lines.push_back(Kept { envelope, to_roles, line, bytes });
        self.bytes += bytes;
        while self.bytes > MAX_BYTES {
            self.bytes -= self.lines.pop_front().map_or(0, |kept| kept.bytes);
        }
    }
}

/// About the latest 50,000 messages since it was opened, and the count of all between each two roles.
pub struct Archive {
    kernel: Kernel,
    pages: Arc<Mutex<Pages>>,
    _hook: Hook,
}

impl Archive {
    /// Keeps mail from now until it is dropped.
    pub fn open(kernel: &Kernel) -> Self {
        let pages = Arc::<Mutex<Pages>>::default();
        let same = pages.clone();
        let hook = kernel.hook(Topic::Mail, move |kernel, time, event| {
            if let (Event::Mail { envelope, plays, .. }, Some(line)) =
                (event, TraceLine::of(kernel, time, event, &Filter::all()))
            {
                same.lock().put(**envelope, plays, line);
            }
        });
        let archive = Self { kernel: kernel.clone(), pages, _hook: hook };
        archive.recall_dead_letters();
        archive
    }

    /// The kernel keeps those whether or not anybody looks, though not their bodies.
    fn recall_dead_letters(&self) {
        for letter in self.kernel.dead_letters() {
            let line =
                TraceLine::of(&self.kernel, letter.time, &Event::of(&letter), &Filter::all());
            line.into_iter().for_each(|line| self.pages.lock().put(letter.envelope, &[], line));
        }
    }

    /// The last lines that pass a filter and a test, oldest first.
    pub fn last(
        &self,
        most: usize,
        filter: &Filter,
        test: impl Fn(&TraceLine) -> bool,
    ) -> Vec<TraceLine> {
        let pages = self.pages.lock();
        let passing =
            pages.lines.iter().rev().filter(|Kept { envelope, to_roles, line, .. }| {
                filter.passes(&self.kernel, envelope, to_roles, line.reason.is_some()) && test(line)
            });
        let line = |Kept { to_roles, line, .. }: &Kept| {
            let to_role =
                filter.role_to_name(to_roles).map(|it| self.kernel.role_name(it).to_string());
            let mut line = line.clone();
            line.to_role = to_role;
            line
        };
        let mut lines: Vec<_> = passing.take(most).map(line).collect();
        lines.reverse();
        lines
    }

    /// A message, after the chain of those that caused it, as far back as they are kept.
    pub fn causes(&self, message: MailId) -> Vec<TraceLine> {
        let (mut wanted, mut chain) = (Some(message), Vec::new());
        for Kept { line, .. } in self.pages.lock().lines.iter().rev() {
            if wanted == Some(line.id) {
                wanted = line.cause;
                chain.push(line.clone());
            }
        }
        chain.reverse();
        chain
    }

    /// The traffic between roles, the heaviest first.
    pub fn traffic(&self) -> Vec<Traffic> {
        let mut all = Vec::from_iter(self.pages.lock().traffic.values().cloned());
        all.sort_by(|a, b| (b.messages, &a.from, &a.to).cmp(&(a.messages, &b.from, &b.to)));
        all
    }
}
