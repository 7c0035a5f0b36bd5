//! Serving held processes.

use super::Stage;
use crate::{
    any_agent::Call,
    context::Occasion,
    errand::{Errand, send},
};
use rolecall_kernel::{
    AgentId, Ticket, Undelivered,
    custody::{Draft, Office, Origin, Payload, Purpose, Waiting},
};
use rustc_hash::FxHashSet;

impl Stage {
    #[inline(never)]
    pub(super) fn run_errand(&mut self, origin: Origin, ticket: Option<u64>, errand: Errand) {
        let result = match errand {
            Errand::Mail(draft) if ticket.is_none() => return self.dispatch(draft),
            Errand::Mail(draft) => Payload::new(send(self, draft, Self::refusal)),
            Errand::Launch(unborn) => {
                Payload::new(self.launch_unborn(unborn, true, Some(origin.by)).map_err(|it| *it))
            }
            Errand::Organise(change) => Payload::new(self.organise(origin.by, &change)),
            Errand::Signal(item) => return self.post(item),
            Errand::Fail(error) => return self.fail(origin, error),
        };
        match (ticket, &mut self.exploration) {
            (Some(ticket), Some(exploration)) => exploration.results.push((origin, ticket, result)),
            (Some(ticket), None) => {
                self.call(origin, Occasion::Answer(ticket), Call::Answer(result))
            }
            (None, _) => {}
        }
    }

    fn refusal(&self, draft: &Draft, to: AgentId) -> Option<Undelivered> {
        let is_held = self.state.slots.of.get(to).is_some();
        if let (Purpose::Answer(ticket), true) = (&draft.purpose, is_held)
            && ticket.waiting() < Waiting::ForEver
            && !self.state.links.get(&to).is_some_and(|it| it.questions.contains_key(ticket))
        {
            return Some(Undelivered::Late);
        }
        (!self.state.slots.is_alive(to) && !self.is_elsewhere(to)).then_some(Undelivered::Ended)
    }

    /// Only an agent that awaits its answer is held up by a question.
    pub(super) fn cycle_of_questions(&self, asker: Ticket, asked: AgentId) -> Option<Vec<AgentId>> {
        if asker.waiting() == Waiting::ForMail {
            return (asker.agent == asked).then(|| vec![asked; 2]);
        }
        let (mut paths, mut seen) = (vec![vec![asker.agent, asked]], FxHashSet::default());
        while let Some(path) = paths.pop() {
            let last = path[path.len() - 1];
            if last == asker.agent {
                return Some(path);
            }
            let questions = self.state.links.get(&last).into_iter().flat_map(|it| &it.questions);
            let awaited = questions.filter(|(ticket, _)| ticket.waiting() != Waiting::ForMail);
            let next = awaited.flat_map(|(_, (it, _))| &it.awaited).filter(|it| seen.insert(**it));
            paths.extend(next.map(|next| [&path[..], &[*next]].concat()));
        }
        None
    }

    /// What a process waits for, in words.
    pub fn waits_for(&self, agent: AgentId) -> Vec<String> {
        let Some(slot) = self.state.slots.at_home(agent) else { return Vec::new() };
        let questions =
            self.state.links.get(&agent).into_iter().flat_map(|it| it.questions.values());
        let answers =
            questions.flat_map(|it| &it.0.awaited).map(|it| format!("agent {it}'s answer"));
        let own = self.types[slot.population()].population.waits_for(slot.index());
        own.into_iter().chain(answers).collect()
    }

    /// Whether an agent is an async one, or a guest that waits as one does.
    pub fn is_process(&self, agent: AgentId) -> bool {
        let slot = self.state.slots.of.get(agent);
        slot.is_some_and(|slot| self.types[slot.population()].is_process)
            || self.guest_code(agent).is_some_and(|code| code.is_process)
    }
}
