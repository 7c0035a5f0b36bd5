//! The commit: reactions, then outcomes, then life-cycle and role requests, then mail, until all is quiet.

use super::{
    Stage,
    pass::{PARALLEL_TURNS, within},
    runaway::{SHALLOW, WorkCount},
};
use crate::{
    AnyReaction, Bids,
    any_agent::Call,
    any_world::ReactionSite,
    context::Occasion,
    outbox::{Outbox, Request},
    reaction::{Actors, Census, WorldRng},
    slots::{Life, Slot, Slots},
    state::StageState,
};
use anyhow::anyhow;
use rayon::ThreadPool;
use rolecall_kernel::{
    AgentId, Exit, Failure, LifeError, Refusal, Result, Ticket,
    custody::{Office, Origin, ServiceRequest, Signal},
    shield,
};
use std::{
    any::Any,
    mem::{replace, swap, take},
};

/// Decides for each of some simultaneous influences whether it is carried out or refused.
/// `None` leaves them all to [`World::combine`](crate::World::combine).
pub type Judge<'a> = &'a mut dyn FnMut(Bids) -> Option<Vec<bool>>;

/// With the threads that may gather the claims, and carry out independent influences.
type Together<'a> = (Judge<'a>, Option<&'a ThreadPool>);

impl Stage {
    /// Lets something other than an agent change the world, and commits.
    pub fn change_world(
        &mut self,
        change: &mut dyn FnMut(&mut dyn Any, AnyReaction) -> Result,
    ) -> Result<(), Failure> {
        self.health()?;
        let (origin, (world, _, rng)) =
            (Origin::new(AgentId::WORLD, None), self.world.get().get_mut());
        let StageState { kernel, now, slots, out, .. } = &mut self.state;
        let rx = AnyReaction::new(
            *now,
            &origin,
            rng,
            Census { kernel, actors: Actors::Held(slots) },
            out,
        );
        if let Err(error) = shield(|| change(world, rx)) {
            self.world_failed(origin, error);
        }
        self.commit()
    }

    /// Runs the world's own dynamics for one period, and commits.
    pub fn evolve(&mut self) -> Result<(), Failure> {
        let evolve = self.world.get().evolve();
        self.change_world(&mut |world, rx| {
            evolve(world, rx);
            Ok(())
        })
    }

    /// Whether the world has an `evolve` of its own. Rust can tell only by calling it, so the run must
    /// not go on if it has.
    pub fn has_dynamics(&mut self) -> bool {
        let (origin, rng) = (&Origin::new(AgentId::WORLD, None), &mut WorldRng::unused());
        let (kernel, mut out) = (&self.state.kernel, Outbox::default());
        let census = Census { kernel, actors: Actors::Held(&mut Slots::default()) };
        let rx = AnyReaction::new(self.state.now, origin, rng, census, &mut out);
        let world = self.world.get();
        _ = shield(|| {
            world.evolve()(world.get_mut().0, rx);
            Ok(())
        });
        !out.stands_still
    }

    /// Carries out all that is pending.
    #[inline]
    pub(super) fn commit(&mut self) -> Result<(), Failure> {
        if !self.is_quiet() {
            self.commit_pending();
        }
        self.health()
    }

    #[inline(always)]
    pub(super) fn is_quiet(&self) -> bool {
        self.state.out.is_empty()
            && self.state.slots.doomed.is_empty()
            && self.ending.is_empty()
            && !self.post.has_mail()
    }

    #[inline]
    pub(super) fn commit_pending(&mut self) {
        self.settle(None);
        if self.post.has_mail() && !self.post.is_held && self.exploration.is_none() {
            self.deliver_all();
        }
    }

    /// Carries out all that is pending, up to putting mail in the queue.
    #[inline]
    pub(super) fn settle(&mut self, mut judge: Option<Together>) {
        let (mut rounds, mut work_count) = (0, WorkCount::default());
        while self.failure.is_none() {
            let StageState { out, slots, .. } = &mut self.state;
            if !out.origins.is_empty() {
                self.react(judge.as_mut().map(|(judge, threads)| (&mut **judge as _, *threads)));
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
            let pending = self.state.out.requests.len() + self.state.out.origins.len();
            if pending > 0
                && (rounds > self.limits.depth.min(4 * SHALLOW) || pending > self.queue_limit())
                && self.ends_runaway(rounds, pending, &mut work_count)
            {
                rounds = 0;
            }
        }
    }

    #[inline(never)]
    fn serve_all(&mut self) {
        let mut requests = take(&mut self.spare_requests);
        swap(&mut requests, &mut self.state.out.requests);
        requests.drain(..).for_each(|(origin, request)| self.serve_or_refuse(origin, request));
        self.spare_requests = requests;
    }

    #[inline(always)]
    fn serve_or_refuse(&mut self, origin: Origin, request: Request) {
        if let Err(refusal) = self.serve(origin, request) {
            self.refuse(origin, refusal);
        }
    }

    /// Drops the waiting influences and requests, and keeps the mail.
    pub(super) fn drop_requests(&mut self) {
        self.state.out = Outbox { drafts: take(&mut self.state.out.drafts), ..Outbox::default() };
        self.world.guard.iter_mut().for_each(|world| world.retain(&mut || false));
    }

    /// True if the commit has passed a limit, and so its culprits or the run have failed.
    #[cold]
    fn ends_runaway(&mut self, rounds: u32, pending: usize, work_count: &mut WorkCount) -> bool {
        let out = &self.state.out;
        let culprit = out.origins.last().or(out.requests.last().map(|(origin, _)| origin)).copied();
        let is_spent = culprit.is_some_and(|it| self.exceeds(work_count, it.by, pending));
        if !is_spent && rounds <= self.limits.depth && pending <= self.queue_limit() {
            return false;
        }
        let cause =
            "influences, launches or other requests lead to ever more of them within one instant";
        if !self.expel_pending(cause) {
            self.halt(culprit.map(|origin| (origin.by, origin.role)), &anyhow!(cause));
        }
        *work_count = WorkCount::default();
        true
    }

    #[inline(never)]
    fn react(&mut self, judge: Option<Together>) {
        let (world, state) = (self.world.get(), &mut self.state);
        let mut origins = replace(&mut state.out.origins, take(&mut self.spare_origins));
        let are_all_alive = state.slots.doomed.is_empty();
        let census = Census { kernel: &state.kernel, actors: Actors::Held(&mut state.slots) };
        let origin = Origin::new(AgentId::WORLD, None);
        let mut site = ReactionSite { now: state.now, census, out: &mut state.out, origin };
        let reacted = match judge {
            None => world.react(&origins, Some(&[]), &mut site),
            Some((judge, threads)) => {
                let threads = threads.filter(|_| origins.len() >= PARALLEL_TURNS);
                let judged = shield(|| {
                    let granted = judge(within(threads, || world.bids(&origins)));
                    if let (Some(granted), Some(_), true) = (&granted, threads, are_all_alive) {
                        within(threads, || world.react_apart(&origins, granted));
                    }
                    Ok(granted)
                });
                judged.and_then(|granted| world.react(&origins, granted.as_deref(), &mut site))
            }
        };
        if let Err(error) = reacted {
            let culprit = site.origin;
            world.retain(&mut || false);
            return self.world_failed(culprit, error);
        }
        let mut next = 0;
        while let Some(origin) = origins.get(next) {
            let Some(number) = self.state.slots.alive(origin.by).map(Slot::population) else {
                next += 1;
                continue;
            };
            let (population, on) =
                (&mut self.types[number].population, (self.world.get(), &mut self.state));
            if let Some(fault) = population.take_outcomes(number, &origins, &mut next, on) {
                self.take_over(*fault, Exit::Stopped);
            }
        }
        origins.clear();
        self.spare_origins = origins;
    }

    /// Calls a handler of an agent, unless it is doomed.
    #[inline]
    pub(super) fn call(&mut self, origin: Origin, occasion: Occasion, call: Call) {
        if let Some(slot) = self.state.slots.alive(origin.by)
            && let Err(error) = self.try_call(slot, origin, occasion, call)
        {
            self.fail(origin, error);
        }
    }

    #[inline]
    pub(super) fn try_call(
        &mut self,
        slot: Slot,
        origin: Origin,
        occasion: Occasion,
        call: Call,
    ) -> Result {
        let on = (self.world.get(), &mut self.state);
        self.types[slot.population()].population.call(slot.index(), call, (origin, occasion), on)
    }

    #[cold]
    pub(super) fn refuse(&mut self, origin: Origin, refusal: Box<Refusal>) {
        if origin.by == AgentId::WORLD {
            self.world_failed(origin, anyhow!("a launch was refused: {refusal}"));
        }
        let outlives_a_stop =
            refusal.is_of_launch() && !self.state.slots.failed.contains_key(&origin.by);
        let hears = |slot: &Slot| slot.life() == Life::Alive || outlives_a_stop;
        if let Some(slot) = self.state.slots.at_home(origin.by).filter(hears)
            && let Err(error) = self.try_call(slot, origin, Occasion::Other, Call::Refused(refusal))
        {
            self.fail(origin, error);
        }
    }

    #[inline(always)]
    fn serve(&mut self, origin: Origin, request: Request) -> Result<(), Box<Refusal>> {
        match request {
            Request::Launch(unborn) => {
                let parent = Some(origin.by).filter(|by| *by != AgentId::WORLD);
                let launched = self.launch_unborn(unborn, true, parent);
                launched.map_err(|error| Box::new(Refusal::Life(*error)))?;
            }
            Request::Stop => _ = self.state.slots.doom(origin.by, Exit::Stopped),
            Request::Kill(agent) if self.state.slots.doom(agent, Exit::Killed) => {}
            Request::Kill(agent) if self.state.slots.of.get(agent).is_some() => {
                return Err(Box::new(LifeError::AlreadyEnding(agent).into()));
            }
            Request::Kill(agent) => {
                self.post(Signal::End(Exit::Killed, Ticket::of(origin.by)).for_agent(agent))
            }
            Request::Organise(change) => {
                self.organise(origin.by, &change).map_err(Refusal::Role)?;
                // In Rust, where the model writes its schedule out, leaving a stepped role is a choice.
                if self.steps_everybody && self.guest_code(origin.by).is_some() {
                    self.note_if_unstepped(origin.by);
                }
            }
            Request::Wake(wake, for_its_role) => self.state.set_wake(&origin, wake, for_its_role),
            Request::Service(ServiceRequest::Spawn(_)) if self.exploration.is_some() => self
                .fail(origin, anyhow!("it spawns a future, which has no place in a seeded order")),
            Request::Service(request) => self.serve_request(origin, request)?,
            Request::Observe(observation) => {
                let added = self.observations.add(observation, self.state.now);
                added.unwrap_or_else(|error| self.fail(origin, error));
            }
            Request::Errand(ticket, errand) => self.run_errand(origin, ticket, *errand),
        }
        Ok(())
    }
}
