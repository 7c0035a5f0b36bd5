//! The policy `free`: a task for each agent, and no order but the one that tokio happens to give.
//!
//! An agent's state stays in its pool, behind the same lock as the world, which each of its turns
//! would need anyway. So probes, digests and other activators work unchanged between periods. The
//! tasks have a runtime of their own, because the scheduler blocks while it waits for them.

use parking_lot::Mutex;
use rolecall_kernel::{AgentId, Failure, Parcel, Rng, RoleId, Stage, World};
use rustc_hash::FxHashMap;
use std::{
    collections::VecDeque,
    sync::{Arc, mpsc},
};
use tokio::runtime::{Builder, Handle, Runtime};

pub(crate) struct Tasks(Option<Runtime>);

impl Drop for Tasks {
    fn drop(&mut self) {
        // A plain drop would panic inside another runtime.
        self.0.take().into_iter().for_each(Runtime::shutdown_background);
    }
}

#[derive(Default)]
struct Desk {
    roles: VecDeque<RoleId>,
    mail: VecDeque<Parcel>,
    has_task: bool,
}

struct Period<W: World> {
    stage: Stage<W>,
    turns_left: usize,
    /// How many agents may yet take a turn.
    awake: usize,
    desks: FxHashMap<AgentId, Desk>,
}

struct Shared<W: World> {
    period: Arc<Mutex<Option<Period<W>>>>,
    runtime: Handle,
    /// The period is over when all of these are dropped.
    running: mpsc::Sender<()>,
}

impl<W: World> Shared<W> {
    fn spawn(&self, agent: AgentId) {
        let shared = Self {
            period: self.period.clone(),
            runtime: self.runtime.clone(),
            running: self.running.clone(),
        };
        self.runtime.spawn(async move {
            while shared.act(agent).is_some() {
                tokio::task::yield_now().await;
            }
        });
    }

    /// Handles the agent's mail and takes one turn. `None` when its task has no more to do.
    fn act(&self, agent: AgentId) -> Option<()> {
        let mut period = self.period.lock();
        let Period { stage, turns_left, awake, desks } =
            period.as_mut().filter(|period| period.turns_left > 0 && period.awake > 0)?;
        let desk = desks.get_mut(&agent)?;
        while let Some(parcel) = desk.mail.pop_front() {
            stage.hand(parcel).ok()?;
        }
        let was_awake = !desk.roles.is_empty();
        desk.roles.retain(|role| stage.is_due(agent, *role));
        desk.has_task = !desk.roles.is_empty();
        *awake -= usize::from(was_awake && !desk.has_task);
        if let Some(turn) = desk.roles.front().and_then(|role| stage.turn_of(agent, *role)) {
            desk.roles.rotate_left(1);
            *turns_left -= 1;
            stage.step_each(&[turn]).ok()?;
        }
        let goes_on = desk.has_task;
        for parcel in stage.parcels() {
            let (to, desk) = (parcel.to(), desks.entry(parcel.to()).or_default());
            desk.mail.push_back(parcel);
            if !std::mem::replace(&mut desk.has_task, true) {
                self.spawn(to);
            }
        }
        goes_on.then_some(())
    }
}

impl Tasks {
    pub fn new(threads: usize) -> std::io::Result<Self> {
        Builder::new_multi_thread()
            .worker_threads(threads.max(2))
            .build()
            .map(|runtime| Self(Some(runtime)))
    }

    /// Lets the players of `roles` run for one period, and returns the number of turns taken.
    pub fn run<W: World>(
        &self,
        stage: &mut Stage<W>,
        roles: &[RoleId],
        rng: &mut Rng,
    ) -> Result<usize, Failure> {
        let mut players: Vec<_> = roles
            .iter()
            .flat_map(|role| stage.players(*role).map(|agent| (agent, *role)))
            .collect();
        players.retain(|(agent, role)| stage.is_due(*agent, *role));
        // Whoever is spawned first is ahead, and that should not always be the same agent.
        rng.shuffle(&mut players);
        stage.set_mail_aside();
        let (turns_left, desks) = replace_with::replace_with_or_abort_and_return(stage, |stage| {
            let (running, all_done) = mpsc::channel();
            let runtime = self.0.as_ref().expect("taken only on drop").handle().clone();
            let (period, mut desks) = (Arc::new(Mutex::new(None)), FxHashMap::<_, Desk>::default());
            let (shared, mut held_back) =
                (Shared { period: period.clone(), runtime, running }, period.lock());
            for &(agent, role) in &players {
                let desk = desks.entry(agent).or_default();
                desk.roles.push_back(role);
                if !std::mem::replace(&mut desk.has_task, true) {
                    shared.spawn(agent);
                }
            }
            let (turns_left, awake) = (players.len(), desks.len());
            *held_back = Some(Period { stage, turns_left, awake, desks });
            drop((held_back, shared));
            _ = all_done.recv();
            let Period { stage, turns_left, desks, .. } =
                period.lock().take().expect("put there above");
            ((turns_left, desks), stage)
        });
        stage.resume_mail(desks.into_values().flat_map(|desk| desk.mail))?;
        Ok(players.len() - turns_left)
    }
}
