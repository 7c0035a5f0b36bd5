//! Running the agents as free ones might run: each takes its mail in order, and who is next is left to chance.

use super::Stage;
use crate::{Wake, any_agent::Call, context::Occasion};
use rolecall_kernel::{
    AgentId, Failure, Rng, Time,
    custody::{Origin, Payload},
};

pub(super) struct Exploration {
    rng: Rng,
    /// Under some seeds, agents differ in speed by up to two to this power.
    spread: usize,
    /// Of processes' errands, which wait here so that others can come between two of those.
    pub results: Vec<(Origin, u64, Payload)>,
}

#[derive(Clone, Copy)]
enum Work {
    Result(usize),
    Mail,
    Timer,
    Turn,
}

impl Stage {
    /// From now on, mail waits for [`step_at_random`](Self::step_at_random).
    pub fn begin_exploring(&mut self) {
        let mut rng = self.seed.named("exploration");
        let (spread, results) = (4 * rng.below(4), Vec::new());
        self.exploration = Some(Box::new(Exploration { rng, spread, results }));
    }

    /// Lets one agent do one thing. The clock moves on only if none has anything to do. False if none ever will.
    pub fn step_at_random(&mut self) -> Result<bool, Failure> {
        self.sync()?;
        let mut ready = self.ready_work();
        if ready.is_empty() {
            let turns = self.agents().filter_map(|agent| self.next_turn(agent));
            let next = turns.chain(self.timers.next()).min().filter(|at| *at < Time::MAX);
            let Some(next) = next else { return Ok(false) };
            self.advance_to(next);
            ready = self.ready_work();
        }
        let Some(Exploration { rng, spread, results }) = self.exploration.as_deref_mut() else {
            return Ok(false);
        };
        let speeds = self.seed.named("speeds");
        let speed =
            |agent: AgentId| (1u32 << speeds.numbered(agent.into()).below(*spread + 1)) as f64;
        let waits = ready.into_iter().map(|it| (rng.exponential(speed(it.0)), it));
        let Some((_, (agent, work))) = waits.min_by(|a, b| a.0.total_cmp(&b.0)) else {
            return Ok(false);
        };
        match work {
            Work::Result(at) => {
                let (origin, ticket, result) = results.remove(at);
                self.call(origin, Occasion::Answer(ticket), Call::Answer(result));
            }
            Work::Mail => self.deliver_one(agent),
            Work::Timer => {
                let (now, mut own) = (self.now(), self.timers.extract(agent));
                let due = own.pop(now);
                self.timers.merge(own, now, now);
                due.into_iter().for_each(|timer| self.fire_one(timer));
            }
            Work::Turn => {
                let origin = Origin::new(agent, self.roles_of(agent).next());
                self.state.set_wake(&origin, Wake::At(self.now() + Time::units(1), 0), false);
                self.call(origin, Occasion::Turn, Call::Step);
            }
        }
        self.commit().map(|()| true)
    }

    fn next_turn(&self, agent: AgentId) -> Option<Time> {
        match self.state.wakes.get(agent) {
            None => Some(self.now()),
            Some(Wake::At(at, _)) => Some(*at),
            Some(Wake::Never) => None,
        }
    }

    fn ready_work(&self) -> Vec<(AgentId, Work)> {
        let results = self.exploration.iter().flat_map(|it| it.results.iter().enumerate());
        let mut ready = Vec::from_iter(results.map(|(at, it)| (it.0.by, Work::Result(at))));
        let timers = self.timers.iter().take_while(|(at, _)| *at <= self.now());
        let with_timers = Vec::from_iter(timers.map(|(_, timer)| timer.origin.by));
        for (mut agents, work) in [(self.post.receivers(), Work::Mail), (with_timers, Work::Timer)]
        {
            agents.sort_unstable();
            agents.dedup();
            ready.extend(agents.into_iter().map(|agent| (agent, work)));
        }
        let is_due = |agent: &AgentId| self.next_turn(*agent).is_some_and(|at| at <= self.now());
        ready.extend(self.agents().filter(is_due).map(|agent| (agent, Work::Turn)));
        ready
    }
}
