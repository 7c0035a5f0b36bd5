//! The commit: reactions, then outcomes, then life-cycle and role requests, then mail, until all is quiet.

use super::{
    Everybody, Floor, LENT, Life, Stage,
    pool::{BATCH, prefetch},
    runaway::{Effort, SHALLOW},
};
use crate::{
    AgentId, Context, Exit, Failure, LifeError, Reaction, Refusal, Result, Ticket, World,
    agent::{Call, invoke},
    context::{Clock, Occasion, Scene},
    error::shield,
    mail::{Office, Signal},
    outbox::{Origin, Request, Seed},
    rng::Dice,
    world::{Chance, Trial},
};
use anyhow::{anyhow, ensure};
use std::mem::{swap, take};

/// Influences that were emitted at the same time, in the order of the pass.
pub struct Influences<'a, W: World> {
    origins: &'a [Origin],
    influences: &'a [W::Influence],
}

impl<'a, W: World> Influences<'a, W> {
    /// Each influence, with the agent that emitted it.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (AgentId, &'a W::Influence)> + use<'a, W> {
        self.origins.iter().map(|origin| origin.by).zip(self.influences)
    }
}

/// Decides for each of some simultaneous influences whether it is carried out or refused.
/// `None` leaves them all to [`World::combine`].
pub type Judge<'a, W> = &'a mut dyn FnMut(&W, Influences<W>) -> Option<Vec<bool>>;

impl<W: World> Floor<W> {
    #[inline(always)]
    pub(super) fn invoke<M: Send + 'static>(
        &mut self,
        dice: &mut Dice,
        origin: Origin,
        occasion: Occasion,
        handler: impl FnOnce(&mut Context<M, W>) -> Result,
    ) -> Result {
        let scene = Scene { kernel: &self.kernel, now: Clock::At(self.now), origin, occasion };
        invoke(dice, (&self.land.as_ref().expect(LENT).world, &scene), &mut self.out, handler)
    }

    /// The caller guards against a panic.
    #[inline(always)]
    fn reaction<T>(
        &mut self,
        origin: Origin,
        react: impl FnOnce(&mut W, &mut Reaction<W>) -> T,
    ) -> T {
        let (land, census) =
            (&mut **self.land.as_mut().expect(LENT), &mut Everybody(&mut self.slots, &self.kernel));
        let mut rx = Reaction {
            now: self.now,
            origin: &origin,
            chance: &mut land.chance,
            census,
            out: &mut self.out,
        };
        react(&mut land.world, &mut rx)
    }

    /// `None` if the agent was killed first.
    #[inline(always)]
    fn outcome(
        &mut self,
        origin: Origin,
        influence: W::Influence,
        granted: bool,
    ) -> Option<W::Outcome> {
        let acts = self.slots.of.get(origin.by).is_some_and(|slot| slot.life() != Life::Doomed);
        let react = |world: &mut W, rx: &mut Reaction<W>| match granted {
            true => world.react(origin.by, influence, rx),
            false => world.refused(origin.by, influence, rx),
        };
        acts.then(|| self.reaction(origin, react))
    }
}

impl<W: World> Stage<W> {
    /// Lets something other than an agent, such as [`World::evolve`], change the world, and commits.
    pub fn change_world(
        &mut self,
        change: impl FnOnce(&mut W, &mut Reaction<W>) -> Result,
    ) -> Result<(), Failure> {
        self.health()?;
        let origin = Origin::new(AgentId::WORLD, None);
        if let Err(error) = shield(|| self.floor.reaction(origin, change)) {
            self.world_failed(origin, error);
        }
        self.commit()
    }

    /// Whether the world has an [`evolve`](World::evolve) of its own. Rust can tell only by calling
    /// it, so the run must not go on if it has.
    pub fn has_dynamics(&mut self) -> bool {
        let (origin, mut census) = (&Origin::new(AgentId::WORLD, None), Trial::default());
        let (now, chance, out) = (self.now(), &mut Chance::unused(), &mut Default::default());
        let rx = &mut Reaction { now, origin, chance, census: &mut census, out };
        _ = shield(|| {
            self.world_mut().evolve(rx);
            Ok(())
        });
        !census.stands_still
    }

    /// Carries out all that is pending.
    pub(super) fn commit(&mut self) -> Result<(), Failure> {
        self.quieten();
        self.health()
    }

    #[inline(always)]
    pub(super) fn is_quiet(&self) -> bool {
        self.floor.out.is_empty()
            && self.floor.slots.doomed.is_empty()
            && self.ending.is_empty()
            && !self.post.has_mail()
    }

    #[inline]
    pub(super) fn quieten(&mut self) {
        self.settle(None);
        if self.post.has_mail() && !self.post.is_held {
            self.deliver_all();
        }
    }

    /// Carries out all that is pending, up to putting mail in the queue.
    #[inline]
    pub(super) fn settle(&mut self, mut judge: Option<Judge<W>>) {
        let (mut rounds, mut effort) = (0, Effort::default());
        while self.failure.is_none() {
            let Floor { out, slots, .. } = &mut self.floor;
            if !out.influences.is_empty() {
                self.react(judge.as_mut().map(|judge| &mut **judge as _));
            } else if out.requests.len() > 1 {
                self.serve_all();
            } else if let Some((origin, request)) = out.requests.pop() {
                self.serve_or_refuse(origin, request);
            } else if !self.ending.is_empty() {
                self.remove_ended();
            } else if !slots.doomed.is_empty() {
                self.end_doomed();
            } else if !out.drafts.is_empty() && !self.post.is_held {
                self.dispatch_all();
            } else {
                return;
            }
            rounds += 1;
            let pending = self.floor.out.requests.len() + self.floor.out.influences.len();
            if pending > 0
                && (rounds > self.limits.depth.min(4 * SHALLOW) || pending > self.queue_limit())
                && self.ends_runaway(rounds, pending, &mut effort)
            {
                rounds = 0;
            }
        }
    }

    #[inline(never)]
    fn serve_all(&mut self) {
        let mut requests = take(&mut self.spare_requests);
        swap(&mut requests, &mut self.floor.out.requests);
        requests.drain(..).for_each(|(origin, request)| self.serve_or_refuse(origin, request));
        self.spare_requests = requests;
    }

    #[inline(always)]
    fn serve_or_refuse(&mut self, origin: Origin, request: Request<W>) {
        if let Err(refusal) = self.serve(origin, request) {
            self.refuse(origin, refusal);
        }
    }

    /// True if the commit has passed a limit, and so its culprits or the run have failed.
    #[cold]
    fn ends_runaway(&mut self, rounds: u32, pending: usize, effort: &mut Effort) -> bool {
        let out = &self.floor.out;
        let culprit = out.origins.last().or(out.requests.last().map(|(origin, _)| origin)).copied();
        let is_spent = culprit.is_some_and(|it| self.exceeds(effort, it.by, pending));
        if !is_spent && rounds <= self.limits.depth && pending <= self.queue_limit() {
            return false;
        }
        let cause =
            "influences, launches or other requests lead to ever more of them within one instant";
        if !self.expel_pending(cause) {
            self.halt(culprit.map(|origin| (origin.by, origin.role)), &anyhow!(cause));
        }
        *effort = Effort::default();
        true
    }

    #[inline(never)]
    fn react(&mut self, judge: Option<Judge<W>>) {
        let out = &mut self.floor.out;
        if let (None, 1) = (&judge, out.influences.len())
            && let Some((origin, influence)) = out.origins.pop().zip(out.influences.pop())
        {
            match shield(|| Ok(self.floor.outcome(origin, influence, true))) {
                Ok(Some(outcome)) => self.call(origin, Occasion::Turn, Call::Outcome(outcome)),
                Ok(None) => {}
                Err(error) => self.world_failed(origin, error),
            }
            return;
        }
        let (mut origins, mut influences) =
            (take(&mut self.floor.out.origins), take(&mut self.floor.out.influences));
        let mut culprit = Origin::new(AgentId::WORLD, None);
        // With a guard for each reaction, each would wait for the last one's write to memory.
        match shield(|| self.outcomes(&origins, &mut influences, judge, &mut culprit)) {
            Err(error) => return self.world_failed(culprit, error),
            Ok(outcomes) => {
                for (origin, outcome) in origins.iter().zip(outcomes) {
                    if let Some(outcome) = outcome {
                        self.call(*origin, Occasion::Turn, Call::Outcome(outcome));
                    }
                }
            }
        }
        // The buffers are used again, unless an outcome has filled new ones.
        if self.floor.out.influences.is_empty() {
            origins.clear();
            (self.floor.out.origins, self.floor.out.influences) = (origins, influences);
        }
    }

    /// One for each influence, but for those of agents that were killed first.
    fn outcomes(
        &mut self,
        origins: &[Origin],
        influences: &mut Vec<W::Influence>,
        judge: Option<Judge<W>>,
        culprit: &mut Origin,
    ) -> Result<Vec<Option<W::Outcome>>> {
        let verdict = match judge {
            Some(judge) => judge(self.world(), Influences { origins, influences }),
            None => Some(Vec::new()),
        };
        let Some(granted) = verdict else {
            let all = origins.iter().map(|origin| origin.by).zip(influences.drain(..)).collect();
            let outcomes = self.floor.reaction(*culprit, |world, rx| world.combine(all, rx));
            ensure!(
                outcomes.len() == origins.len(),
                "`combine` turned {} influences into {} outcomes",
                origins.len(),
                outcomes.len()
            );
            return Ok(outcomes.into_iter().map(Some).collect());
        };
        let mut outcomes = Vec::with_capacity(origins.len());
        for (number, (origin, influence)) in origins.iter().zip(influences.drain(..)).enumerate() {
            if number % BATCH == BATCH - 1 {
                prefetch(self.world(), origins[number + 1..].iter().take(BATCH).map(|it| it.by));
            }
            *culprit = *origin;
            outcomes.push(self.floor.outcome(
                *origin,
                influence,
                granted.get(number) != Some(&false),
            ));
        }
        Ok(outcomes)
    }

    /// Calls a handler of an agent, unless it is doomed.
    #[inline]
    pub(super) fn call(&mut self, origin: Origin, occasion: Occasion, call: Call<W>) {
        if let Some(slot) = self.floor.slots.alive(origin.by)
            && let Err(error) = self.try_call(slot, origin, occasion, call)
        {
            self.fail(origin, error);
        }
    }

    #[inline]
    pub(super) fn try_call(
        &mut self,
        slot: super::Slot,
        origin: Origin,
        occasion: Occasion,
        call: Call<W>,
    ) -> Result {
        let Floor { kernel, land, now, out, .. } = &mut self.floor;
        let view = (
            &land.as_ref().expect(LENT).world,
            &Scene { kernel, now: Clock::At(*now), origin, occasion },
        );
        self.kinds[slot.pool()].pool.call(slot.index(), call, view, out)
    }

    #[cold]
    pub(super) fn refuse(&mut self, origin: Origin, refusal: Box<Refusal>) {
        if origin.by == AgentId::WORLD {
            self.world_failed(origin, anyhow!("a launch was refused: {refusal}"));
        }
        let outlives_a_stop =
            refusal.is_of_launch() && !self.floor.slots.failed.contains_key(&origin.by);
        let hears = |slot: &super::Slot| slot.life() == Life::Alive || outlives_a_stop;
        if let Some(slot) = self.floor.slots.of.get(origin.by).copied().filter(hears)
            && let Err(error) = self.try_call(slot, origin, Occasion::Other, Call::Refused(refusal))
        {
            self.fail(origin, error);
        }
    }

    #[inline(always)]
    fn serve(&mut self, origin: Origin, request: Request<W>) -> Result<(), Box<Refusal>> {
        match request {
            Request::Launch(Seed { body, ref cast, dice }) => {
                let parent = Some(origin.by).filter(|by| *by != AgentId::WORLD);
                body.be_born(self, cast, Some(dice), parent)
                    .map_err(|error| Box::new(Refusal::Life(*error)))?;
            }
            Request::Stop => _ = self.floor.slots.doom(origin.by, Exit::Stopped),
            Request::Kill(agent) if self.floor.slots.doom(agent, Exit::Killed) => {}
            Request::Kill(agent) if self.floor.slots.of.get(agent).is_some() => {
                return Err(Box::new(LifeError::AlreadyEnding(agent).into()));
            }
            Request::Kill(agent) => {
                self.send(Signal::End(Exit::Killed, Ticket::of(origin.by)).for_agent(agent))
            }
            Request::Organise(change) => {
                self.organise(origin.by, &change).map_err(Refusal::Role)?;
                // In Rust, where the model writes its schedule out, leaving a stepped role is a choice.
                if self.steps_everybody && self.guest_code(origin.by).is_some() {
                    self.note_if_unstepped(origin.by);
                }
            }
            Request::Wake(wake, for_its_role) => self.floor.wish(&origin, wake, for_its_role),
            Request::Errand(errand) => self.run_errand(origin, errand)?,
        }
        Ok(())
    }
}
