//! The mail of a live run: the latest, and what is yet to come.
//!
//! Keeping mail takes several times as long as delivering it. So a run at full speed keeps only its
//! first messages, unless somebody is looking.

use super::{Live, SCHEDULER, State, session::Session};
use futures::executor::block_on;
use rolecall_kernel::{Kernel, MailId, Result};
use rolecall_observers::{Archive, Filter, TraceLine, TraceReader, Tracer};
use std::{
    collections::VecDeque,
    sync::Arc,
    time::{Duration, Instant},
};
use tokio::sync::oneshot;

/// How many messages a run at full speed keeps unasked, and for how long after a look it keeps all.
const UNASKED: u64 = 20_000;
const LEASE: Duration = Duration::from_secs(3);
/// How far a follower may fall behind before it misses lines.
const BACKLOG: usize = 100_000;

pub(super) struct MailArchive {
    archive: Option<Arc<Archive>>,
    looked: Option<Instant>,
    /// Each is dropped when the run has finished.
    followers: Vec<oneshot::Sender<()>>,
}

impl MailArchive {
    pub fn open(kernel: &Kernel) -> Self {
        Self { archive: Some(Arc::new(Archive::open(kernel))), looked: None, followers: Vec::new() }
    }

    pub fn forget_unwatched(&mut self) {
        self.archive.take_if(|_| self.looked.is_none());
    }

    pub fn end_traces(&mut self) {
        self.followers.clear();
    }
}

impl Session {
    fn archive(&mut self) -> Arc<Archive> {
        self.mail.archive.get_or_insert_with(|| Arc::new(Archive::open(&self.kernel))).clone()
    }

    pub fn tend_archive(&mut self) {
        let is_watched = || self.mail.looked.is_some_and(|looked| looked.elapsed() < LEASE);
        if !self.is_racing() {
            self.archive();
        } else if self.mail.archive.is_some() && !is_watched() && self.kernel.tally().sent > UNASKED
        {
            self.mail.archive = None;
        }
    }
}

/// Mail as it is handled. See [`Live::trace`]. The trace ends when this is dropped.
pub struct Trace {
    earlier: VecDeque<TraceLine>,
    tracer: Option<(Tracer, oneshot::Receiver<()>)>,
    reader: TraceReader,
}

impl Trace {
    /// The next line, or `None` after the last of a run that has finished.
    pub async fn next(&mut self) -> Option<TraceLine> {
        if let Some(line) = self.earlier.pop_front() {
            return Some(line);
        }
        if let Some((_, finished)) = &mut self.tracer {
            tokio::select! {
                biased;
                line = self.reader.next() => return line,
                _ = finished => self.tracer = None,
            }
        }
        self.reader.next().await
    }

    /// How many lines it has missed by being slow.
    pub fn dropped(&self) -> u64 {
        self.reader.dropped()
    }
}

impl Live {
    /// Follows the mail that passes a filter, after up to `earlier` lines of what is kept.
    pub fn trace(&self, filter: Filter, earlier: usize) -> Result<Trace> {
        self.ask(move |session| {
            let earlier = session.archive().last(earlier, &filter, |_| true).into();
            let (tracer, reader) = block_on(Tracer::follow(&session.kernel, filter, BACKLOG))?;
            let (follower, finished) = oneshot::channel();
            session.mail.followers.retain(|follower| !follower.is_closed());
            session.mail.followers.extend((session.state() != State::Finished).then_some(follower));
            Ok(Trace { earlier, tracer: Some((tracer, finished)), reader })
        })
    }

    /// The last lines that pass a filter, of those that are kept. A run keeps about its latest 50,000
    /// while it is paused, stepped or paced, and for three seconds after this is called.
    pub fn mail(&self, filter: &Filter, most: usize) -> Result<Vec<TraceLine>> {
        Ok(self.archive()?.last(most, filter, |_| true))
    }

    /// A message after the chain of those that caused it, as far as they are [kept](Self::mail).
    pub fn causes(&self, message: MailId) -> Result<Vec<TraceLine>> {
        Ok(self.archive()?.causes(message))
    }

    #[doc(hidden)]
    pub fn archive(&self) -> Result<Arc<Archive>> {
        self.ask(|session| {
            session.mail.looked = Some(Instant::now());
            Ok(session.archive())
        })
    }

    /// The roles that are declared, played or followed, and the Scheduler's.
    #[doc(hidden)]
    pub fn known_roles(&self) -> Result<Vec<String>> {
        self.ask(|session| {
            let scheduler = session.kernel.role_name(SCHEDULER).to_string();
            Ok([session.active.known_roles(), vec![scheduler]].concat())
        })
    }
}
