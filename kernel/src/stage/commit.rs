//! The commit: reactions, then outcomes, then life-cycle and role requests, then mail, until all is quiet.

use super::{Everybody, Floor, LENT, Life, Stage};
use crate::{
    AgentId, Exit, Failure, LifeError, Reaction, Refusal, Result, Ticket, World,
    agent::Call,
    context::{Occasion, Scene},
    error::shield,
    mail::{Office, Signal},
    outbox::{Origin, Request},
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
    #[inline]
    fn reaction<T>(
        &mut self,
        origin: Origin,
        react: impl FnOnce(&mut W, &mut Reaction<W>) -> T,
    ) -> Result<T> {
        let (land, census) =
            (&mut **self.land.as_mut().expect(LENT), &mut Everybody(&mut self.slots, &self.kernel));
        let mut rx = Reaction {
            now: self.now,
            origin,
            chance: &mut land.chance,
            census,
            out: &mut self.out,
        };
        shield(|| Ok(react(&mut land.world, &mut rx)))
    }
}

impl<W: World> Stage<W> {
    /// Lets something other than an agent, such as [`World::evolve`], change the world, and commits.
    pub fn change_world(
        &mut self,
        change: impl FnOnce(&mut W, &mut Reaction<W>),
    ) -> Result<(), Failure> {
        self.health()?;
        let origin = Origin::new(AgentId::WORLD, None);
        if let Err(error) = self.floor.reaction(origin, change) {
            self.world_failed(origin, error);
        }
        self.commit()
    }

    /// Carries out all that is pending.
    pub(super) fn commit(&mut self) -> Result<(), Failure> {
        self.quieten();
        self.health()
    }

    #[inline]
    pub(super) fn quieten(&mut self) {
        self.settle(None);
        if self.post.has_mail() {
            self.deliver_all();
        }
    }

    /// Carries out all that is pending, up to putting mail in the queue.
    pub(super) fn settle(&mut self, mut judge: Option<Judge<W>>) {
        let mut rounds = 0;
        while self.failure.is_none() {
            let Floor { out, slots, .. } = &self.floor;
            if rounds > self.limits.depth
                || out.requests.len() + out.influences.len() > self.queue_limit()
            {
                self.runaway();
            } else if !out.influences.is_empty() {
                self.react(judge.as_mut().map(|judge| &mut **judge as _));
            } else if !out.requests.is_empty() {
                let mut requests = take(&mut self.spare_requests);
                swap(&mut requests, &mut self.floor.out.requests);
                for (origin, request) in requests.drain(..) {
                    if let Err(refusal) = self.serve(origin, request) {
                        self.refuse(origin, refusal);
                    }
                }
                self.spare_requests = requests;
            } else if !self.ending.is_empty() {
                self.remove_ended();
            } else if !slots.doomed.is_empty() {
                self.end_doomed();
            } else {
                if !out.drafts.is_empty() {
                    self.dispatch_all();
                }
                return;
            }
            rounds += 1;
        }
    }

    #[cold]
    fn runaway(&mut self) {
        let out = &self.floor.out;
        let culprit = out.origins.last().or(out.requests.last().map(|(origin, _)| origin));
        let cause = anyhow!(
            "influences, launches or other requests lead to ever more of them within one instant"
        );
        self.halt(culprit.map(|origin| (origin.by, origin.role)), &cause);
    }

    fn react(&mut self, judge: Option<Judge<W>>) {
        let (mut origins, mut influences) =
            (take(&mut self.floor.out.origins), take(&mut self.floor.out.influences));
        let mut culprit = Origin::new(AgentId::WORLD, None);
        match self.outcomes(&origins, &mut influences, judge, &mut culprit) {
            Err(error) => return self.world_failed(culprit, error),
            Ok(outcomes) => {
                for (origin, outcome) in origins.iter().zip(outcomes) {
                    if let Some(outcome) = outcome {
                        self.call(*origin, Occasion::Other, Call::Outcome(outcome));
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
            Some(judge) => shield(|| Ok(judge(self.world(), Influences { origins, influences })))?,
            None => Some(Vec::new()),
        };
        let Some(granted) = verdict else {
            let all = origins.iter().map(|origin| origin.by).zip(influences.drain(..)).collect();
            let outcomes = self.floor.reaction(*culprit, |world, rx| world.combine(all, rx))?;
            ensure!(
                outcomes.len() == origins.len(),
                "combined {} influences into {} outcomes",
                origins.len(),
                outcomes.len()
            );
            return Ok(outcomes.into_iter().map(Some).collect());
        };
        let mut outcomes = Vec::with_capacity(origins.len());
        for (number, (origin, influence)) in origins.iter().zip(influences.drain(..)).enumerate() {
            *culprit = *origin;
            let acts =
                self.floor.slots.of.get(origin.by).is_some_and(|slot| slot.life != Life::Doomed);
            let react = |world: &mut W, rx: &mut Reaction<W>| match granted.get(number) {
                Some(false) => world.refused(origin.by, influence, rx),
                _ => world.react(origin.by, influence, rx),
            };
            outcomes.push(if acts { Some(self.floor.reaction(*origin, react)?) } else { None });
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
        let scene =
            Scene { world: &land.as_ref().expect(LENT).world, kernel, now: *now, origin, occasion };
        self.kinds[usize::from(slot.pool)].pool.call(slot.index, call, &scene, out)
    }

    #[cold]
    pub(super) fn refuse(&mut self, origin: Origin, refusal: Box<Refusal>) {
        if origin.by == AgentId::WORLD {
            self.world_failed(origin, anyhow!("was refused a launch: {refusal}"));
        }
        self.call(origin, Occasion::Other, Call::Refused(refusal));
    }

    #[inline]
    fn serve(&mut self, origin: Origin, request: Request<W>) -> Result<(), Box<Refusal>> {
        match request {
            Request::Launch(seed) => {
                let parent = Some(origin.by).filter(|by| *by != AgentId::WORLD);
                self.give_birth(seed, parent, W::place)
                    .map_err(|error| Box::new(Refusal::Life(*error)))?;
            }
            Request::Stop => _ = self.floor.slots.doom(origin.by, Exit::Stopped),
            Request::Kill(agent) if self.floor.slots.doom(agent, Exit::Killed) => {}
            Request::Kill(agent) if self.floor.slots.of.get(agent).is_some() => {
                return Err(Box::new(LifeError::AlreadyEnding(agent).into()));
            }
            Request::Kill(agent) => {
                self.send(Signal::End(Exit::Killed, Ticket::of(origin.by)).to_agent(agent))
            }
            Request::Organise(change) => {
                self.organise(origin.by, &change).map_err(Refusal::Role)?
            }
            Request::Wake(wake, for_its_role) => self.wish(origin, wake, for_its_role),
            Request::Errand(errand) => self.run_errand(origin, errand)?,
        }
        Ok(())
    }
}
