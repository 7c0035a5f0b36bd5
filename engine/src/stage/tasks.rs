//! The policy `free`: an agent takes its state along to a task, and handles its turn or its mail there.
//!
//! Only the commit that follows is under the stage's lock. A period does not wait for a slow agent,
//! which stays away, has its mail kept, and misses turns until it is back.

use super::{
    Stage,
    mail::QueuedItem,
    world::{Loan, SLOW},
};
use crate::{
    any_agent::{AnyAgent, Call},
    any_world::NewInfluences,
    context::{CallSite, Clock, Occasion, Params},
    outbox::Outbox,
    slots::{Life, Slot},
};
use anyhow::anyhow;
use parking_lot::{Condvar, Mutex};
use rolecall_kernel::{
    AgentId, Envelope, Failure, Kernel, Result, Rng, RoleId,
    custody::{Office, Opened, Origin, RngState},
};
use rustc_hash::FxHashMap;
use std::{any::Any, collections::VecDeque, mem::take, sync::Arc};
use tokio::runtime::{Builder, Runtime};

/// How many times [`SLOW`] a run waits for late handlers before it goes on without them, so that one
/// whose thread the system has merely paused misses no turn. Each period without one earns a tenth back.
const GRACE: f32 = 100.0;

enum Work {
    Turn(RoleId),
    Mail(QueuedItem),
}

#[derive(Default)]
pub(super) struct Tasks {
    /// Of each agent that is away, or has work waiting.
    queues: FxHashMap<AgentId, VecDeque<Work>>,
    /// Those of them that are not away.
    ready: VecDeque<AgentId>,
    letters: usize,
    grace_used: f32,
    is_open: bool,
    threads: usize,
    shared: Arc<Shared>,
    /// Apart from the kernel's, which may be gone.
    runtime: Option<Runtime>,
}

impl Drop for Tasks {
    fn drop(&mut self) {
        // A plain drop would panic inside another runtime.
        self.runtime.take().into_iter().for_each(Runtime::shutdown_background);
    }
}

#[derive(Default)]
struct Shared {
    period: Mutex<Period>,
    changed: Condvar,
}

#[derive(Default)]
struct Period {
    stage: Option<Stage>,
    /// Those that have come back between two periods.
    returned: Vec<Task>,
    /// Goes up whenever the workers are given up for slow, and others take their place.
    shift: u64,
    /// Of the present shift.
    workers: usize,
    begun: u64,
}

/// An agent that is away.
struct Task {
    agent: (Box<dyn AnyAgent>, RngState),
    origin: Origin,
    /// The length of the chain of causes.
    depth: u32,
    influences: Option<Box<dyn Any + Send>>,
    out: Outbox,
    result: Result,
}

struct Job(Task, Call, Option<Envelope>, Loan, Params);

impl Job {
    fn run(self, kernel: &Kernel, influences: Box<dyn Any + Send>) -> Task {
        let Self(mut task, call, envelope, world, params) = self;
        let occasion = match (&call, &envelope) {
            (Call::Step, _) => Occasion::Turn,
            (_, envelope) => envelope.as_ref().map_or(Occasion::Other, Occasion::Mail),
        };
        let site = CallSite::new(kernel, &*params, Clock::Of(&world), task.origin, occasion);
        let output = (&mut **task.influences.insert(influences) as _, &mut task.out);
        task.result = task.agent.0.call(&mut task.agent.1, call, (None, &site), output);
        task
    }
}

impl Shared {
    fn work(&self, shift: u64, kernel: &Kernel, influences: NewInfluences) {
        let mut period = self.period.lock();
        while period.shift == shift
            && let Some(job) = period.stage.as_mut().and_then(Stage::next_job)
        {
            period.begun += 1;
            drop(period);
            let task = job.run(kernel, influences());
            period = self.period.lock();
            match &mut period.stage {
                Some(stage) => stage.bring_back(task),
                None => period.returned.push(task),
            }
        }
        period.workers -= usize::from(period.shift == shift);
        self.changed.notify_one();
    }
}

impl Stage {
    /// Gives a turn to each player of some roles that is not away, on at least two threads. It
    /// returns their number when all but the slow ones are over.
    pub fn step_freely(
        &mut self,
        roles: &[RoleId],
        threads: usize,
        rng: &mut Rng,
    ) -> Result<usize, Failure> {
        let players = roles.iter().flat_map(|role| self.players(*role).map(|it| (it, *role)));
        let mut turns = Vec::from_iter(players.filter(|(agent, role)| self.is_due(*agent, *role)));
        // Whoever is first is ahead, and that should not always be the same agent.
        rng.shuffle(&mut turns);
        turns.iter().for_each(|(agent, role)| self.tasks.add(*agent, Work::Turn(*role)));
        (self.post.allowance, self.tasks.threads) = (16 * turns.len(), threads.max(2));
        self.run_tasks(false);
        if self.tasks.queues.is_empty() {
            self.tasks.grace_used = (self.tasks.grace_used - 0.1).max(0.0);
        }
        self.health().map(|()| turns.len())
    }

    /// Waits until no agent is away, and the world is back.
    #[inline]
    pub fn gather(&mut self) {
        self.wait_for_tasks();
        self.world.get();
    }

    #[inline]
    pub(super) fn wait_for_tasks(&mut self) {
        if !self.tasks.queues.is_empty() {
            self.run_tasks(true);
        }
    }

    fn run_tasks(&mut self, waits_for_all: bool) {
        let runtime =
            self.tasks.runtime.take().map_or_else(|| Builder::new_current_thread().build(), Ok);
        let runtime = match runtime {
            Ok(runtime) => self.tasks.runtime.insert(runtime).handle().clone(),
            Err(error) => return drop(self.halt(None, &error.into())),
        };
        let (shared, kernel, influences) =
            (self.tasks.shared.clone(), self.kernel().clone(), self.world.new_influences);
        self.tasks.is_open = true;
        replace_with::replace_with_or_abort(self, |mut stage| {
            let mut period = shared.period.lock();
            take(&mut period.returned).into_iter().for_each(|task| stage.bring_back(task));
            loop {
                let Tasks { ready, queues, threads, .. } = &stage.tasks;
                if ready.is_empty() && period.workers == 0 && (queues.is_empty() || !waits_for_all)
                {
                    return stage;
                }
                for _ in period.workers..ready.len().min(*threads) {
                    let (shared, shift, kernel) = (shared.clone(), period.shift, kernel.clone());
                    runtime.spawn_blocking(move || shared.work(shift, &kernel, influences));
                    period.workers += 1;
                }
                let (begun, was_away) = (period.begun, queues.len() > ready.len());
                period.stage = Some(stage);
                let is_late = shared.changed.wait_for(&mut period, SLOW).timed_out();
                stage = period.stage.take().expect("it was put there above");
                if is_late && was_away && period.begun == begun {
                    match stage.tasks.grace_used < GRACE {
                        true => stage.tasks.grace_used += 1.0,
                        false => (period.shift, period.workers) = (period.shift + 1, 0),
                    }
                }
            }
        });
        self.tasks.is_open = false;
    }

    /// Whether mail for an agent goes to its own queue, and is not delivered within the commit.
    #[inline]
    pub(super) fn has_own_queue(&self, agent: AgentId) -> bool {
        let is_native = |slot: Slot| !self.types[slot.population()].is_guest;
        (self.tasks.is_open && self.state.slots.alive(agent).is_some_and(is_native))
            || (!self.tasks.queues.is_empty() && self.is_away(agent))
    }

    pub(super) fn is_away(&self, agent: AgentId) -> bool {
        self.state.slots.of.get(agent).is_some_and(|slot| slot.life() == Life::Away)
    }

    #[cold]
    pub(super) fn keep_for(&mut self, agent: AgentId, item: QueuedItem) {
        self.tasks.letters += 1;
        if self.tasks.letters > self.queue_limit() || item.0 >= self.limits.depth {
            let cause =
                anyhow!("an exchange of mail explodes, or goes on without end within one instant");
            self.halt(Some((agent, None)), &cause);
        }
        self.tasks.add(agent, Work::Mail(item));
    }

    fn next_job(&mut self) -> Option<Job> {
        loop {
            let agent = self.tasks.ready.pop_front()?;
            let work = self.tasks.queues.get_mut(&agent)?.pop_front()?;
            if let Some(job) = self.begin(agent, work) {
                return Some(job);
            }
            self.tasks.release(agent);
            self.commit_pending();
        }
    }

    /// Sends the agent away, unless the work can be done here. Guests share an engine, so theirs is.
    fn begin(&mut self, agent: AgentId, work: Work) -> Option<Job> {
        let slot = self.state.slots.alive(agent).filter(|_| self.failure.is_none());
        let (origin, call, envelope, depth) = match (work, slot) {
            (Work::Turn(role), _) if slot.is_none() || !self.is_due(agent, role) => {
                self.state.skipped += 1;
                return None;
            }
            (Work::Turn(role), _) => (Origin::new(agent, Some(role)), Call::Step, None, 0),
            (Work::Mail(QueuedItem(depth, item)), slot) => {
                (self.tasks.letters, self.post.depth) = (self.tasks.letters - 1, depth + 1);
                let Some(slot) = slot else {
                    self.post(item);
                    return None;
                };
                match self.open(item, self.types[slot.population()].mail) {
                    Some(Opened::Mail(origin, envelope, mail)) => {
                        (origin, Call::Receive(mail), envelope, depth + 1)
                    }
                    opened => {
                        self.obey(agent, opened);
                        return None;
                    }
                }
            }
        };
        let (slot, held) = slot.map(|slot| (slot, &mut self.types[slot.population()]))?;
        if held.is_guest {
            self.call(origin, Occasion::Turn, call);
            return None;
        }
        self.state.slots.of.get_mut(agent)?.set_life(Life::Away);
        let (agent, out) = (held.population.take(slot.index()), Outbox::default());
        self.forget_line_ups(origin.by);
        let task = Task { agent, origin, depth, influences: None, out, result: Ok(()) };
        Some(Job(task, call, envelope, self.world.lend(self.state.now), self.state.params.clone()))
    }

    fn bring_back(&mut self, Task { agent, origin, depth, influences, mut out, result }: Task) {
        self.house(origin.by, agent.0, agent.1);
        if let Some(exit) = self.state.slots.doomed_away.remove(&origin.by) {
            self.state.slots.doom(origin.by, exit);
        }
        if let Some(mut influences) = influences.filter(|_| !out.origins.is_empty()) {
            self.world.get().append(&mut *influences);
        }
        self.state.out.append(&mut out);
        result.unwrap_or_else(|error| self.fail(origin, error));
        self.tasks.release(origin.by);
        self.post.depth = depth;
        self.commit_pending();
    }
}

impl Tasks {
    fn add(&mut self, agent: AgentId, work: Work) {
        let new = || {
            self.ready.push_back(agent);
            VecDeque::new()
        };
        self.queues.entry(agent).or_insert_with(new).push_back(work);
    }

    /// The agent has done one piece of work.
    fn release(&mut self, agent: AgentId) {
        match self.queues.get(&agent).is_some_and(|queue| !queue.is_empty()) {
            true => self.ready.push_back(agent),
            false => drop(self.queues.remove(&agent)),
        }
    }
}
