//! Where answers and notices go when their receiver is awaiting them rather than reading mail.

use super::office::Office;
use crate::{
    AgentId, Exit, Kernel, Ticket, Undelivered,
    mail::{Item, Signal},
};
use dashmap::DashMap;
use parking_lot::Mutex;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};
use tokio::sync::mpsc;

#[derive(Default)]
pub struct Waiters {
    pub serial: AtomicU64,
    letters: AtomicUsize,
    open: DashMap<u64, (AgentId, mpsc::UnboundedSender<Item>), FxBuildHasher>,
    /// For each async agent, whom it awaits and under which ticket.
    waits: Mutex<FxHashMap<AgentId, Vec<(u64, AgentId)>>>,
}

impl Waiters {
    #[allow(clippy::result_large_err)]
    pub fn post(&self, serial: u64, item: Item) -> Result<(), (Item, Undelivered)> {
        let Some(waiter) = self.open.get(&serial) else { return Err((item, Undelivered::Late)) };
        // The wait ends now and not when the asker wakes, as the other may ask back at once.
        match &item {
            Item::Letter(letter) => {
                self.stop_waiting(waiter.0, |wait| *wait == (serial, letter.envelope.from))
            }
            Item::Signal(_, signal) if let Signal::Unanswered(by, _) = **signal => {
                self.stop_waiting(waiter.0, |wait| *wait == (serial, by));
            }
            _ => {}
        }
        self.letters.fetch_add(usize::from(item.is_letter()), Relaxed);
        waiter.1.send(item).map_err(|refused| (refused.0, Undelivered::Late))
    }

    pub fn waiting(&self) -> usize {
        self.letters.load(Relaxed)
    }

    fn stop_waiting(&self, asker: AgentId, over: impl Fn(&(u64, AgentId)) -> bool) {
        if asker == AgentId::HOST {
            return;
        }
        let mut waits = self.waits.lock();
        if waits.get_mut(&asker).is_some_and(|list| {
            list.retain(|wait| !over(wait));
            list.is_empty()
        }) {
            waits.remove(&asker);
        }
    }

    /// Notes that `asker` awaits `asked`, unless that would close a cycle, which is returned.
    pub fn start_waiting(
        &self,
        asker: AgentId,
        ticket: Ticket,
        asked: AgentId,
    ) -> Result<(), Vec<AgentId>> {
        if asker == AgentId::HOST {
            return Ok(());
        }
        let mut waits = self.waits.lock();
        let (mut paths, mut seen) = (vec![vec![asker, asked]], FxHashSet::default());
        while let Some(path) = paths.pop() {
            let last = path[path.len() - 1];
            if last == asker {
                return Err(path);
            }
            let next =
                waits.get(&last).into_iter().flatten().filter(|(_, next)| seen.insert(*next));
            paths.extend(next.map(|(_, next)| [&path[..], &[*next]].concat()));
        }
        waits.entry(asker).or_default().push((ticket.number(), asked));
        Ok(())
    }
}

/// An open ticket. Dropping it closes the ticket.
pub struct Waiter {
    pub kernel: Kernel,
    pub ticket: Ticket,
    /// Agents that should be told if the wait is given up.
    pub awaited: FxHashSet<AgentId>,
    /// The async agent that it holds up, or else the host.
    pub owner: AgentId,
    items: mpsc::UnboundedReceiver<Item>,
}

impl Waiter {
    pub fn new(kernel: &Kernel) -> Self {
        let owner = if kernel.identity.is_some() { kernel.id() } else { AgentId::HOST };
        let waiters = &kernel.core.waiters;
        let serial = waiters.serial.fetch_add(1, Relaxed) + 1;
        let (sender, items) = mpsc::unbounded_channel();
        waiters.open.insert(serial, (owner, sender));
        let ticket = Ticket::new(AgentId::HOST, serial);
        Self { kernel: kernel.clone(), ticket, awaited: FxHashSet::default(), owner, items }
    }

    pub async fn next(&mut self) -> Item {
        let item = self.items.recv().await.expect("the sender lasts as long as the waiter");
        self.kernel.core.waiters.letters.fetch_sub(usize::from(item.is_letter()), Relaxed);
        item
    }
}

impl Drop for Waiter {
    fn drop(&mut self) {
        let (waiters, ticket) = (&self.kernel.core.waiters, self.ticket);
        waiters.open.remove(&ticket.number());
        waiters.stop_waiting(self.owner, |(serial, _)| *serial == ticket.number());
        self.kernel.office(|office| {
            self.awaited
                .iter()
                .for_each(|agent| office.post(Signal::Forget(ticket).for_agent(*agent)));
            while let Ok(item) = self.items.try_recv() {
                waiters.letters.fetch_sub(usize::from(item.is_letter()), Relaxed);
                office.bounce(item, Undelivered::Late, &Exit::Unknown);
            }
        });
    }
}
