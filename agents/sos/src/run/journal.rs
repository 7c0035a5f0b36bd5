//! What the modeller has heard.

use super::{
    MODELLER, Modeller, Posting, World,
    mail::{Decision, Verdict},
};
use crate::{
    Change, Mention, Message, Topic,
    formation::Miss,
    message::log,
    system::{Spec, TOP},
};
use rolecall_kernel::Time;
use rolecall_scheduler::View;
use serde::{Deserialize, Serialize};
use std::collections::VecDeque;

/// What the modeller has heard in a run. `M` is text in a checkpoint of format 1.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Journal<M = Message> {
    /// How many capacity losses of its children have reached the top.
    pub escalations: u64,
    /// How many repairs were made at each level, from the lowest.
    pub repairs: Vec<u64>,
    pub(crate) messages: VecDeque<M>,
    /// How many components have failed, and not recovered.
    pub failed: usize,
    /// The highest level that has had to act, and when the latest repair takes effect.
    pub(crate) highest: Option<usize>,
    pub(crate) repaired: Time,
    /// For how long the top has not met its goal before, and since when it has not now.
    unmet: (Time, Option<Time>),
    /// Whether the top's latest search gave up.
    pub(crate) is_undecided: bool,
}

impl From<Journal<(Time, String)>> for Journal {
    fn from(it: Journal<(Time, String)>) -> Self {
        let Journal {
            escalations, repairs, failed, highest, repaired, unmet, is_undecided, ..
        } = it;
        let messages =
            it.messages.into_iter().map(|it| Message::new(it.0, Topic::Note, it.1)).collect();
        Self { escalations, repairs, messages, failed, highest, repaired, unmet, is_undecided }
    }
}

impl Journal {
    pub(super) fn new(spec: &Spec) -> Self {
        let (escalations, messages, failed, highest, repaired, unmet, is_undecided) =
            Default::default();
        let repairs = vec![0; spec.levels.len()];
        Self { escalations, repairs, messages, failed, highest, repaired, unmet, is_undecided }
    }

    /// The journal of a running system.
    pub fn of<'a>(view: &View<'a, World>) -> Option<&'a Self> {
        view.agents::<Modeller>(MODELLER).next().map(|modeller| &modeller.journal)
    }

    /// For how long, up to `now`, the top has known that it cannot meet its goal.
    pub fn infeasible_for(&self, now: Time) -> Time {
        self.unmet.0 + (now - self.unmet.1.unwrap_or(now))
    }

    pub(super) fn say(&mut self, message: Message) {
        log(&mut self.messages, message);
    }

    pub(super) fn note_decision(&mut self, decision: Decision, now: Time) {
        let Decision { composite, level, losses, result, ready, messages } = decision;
        if &*composite == TOP {
            self.escalations += losses;
            self.unmet =
                (self.infeasible_for(now), matches!(result, Verdict::Unmet(_)).then_some(now));
            self.is_undecided = matches!(result, Verdict::Unmet(Miss::OutOfBudget));
        }
        if !matches!(result, Verdict::Met) {
            self.highest = self.highest.max(Some(level));
            self.repaired = self.repaired.max(ready).max(now);
        }
        self.repairs[level] += u64::from(matches!(result, Verdict::Repaired));
        messages.into_iter().for_each(|it| self.say(it));
    }

    /// What happens to several components at one instant is one message.
    pub(super) fn note_posting(&mut self, before: Option<&Posting>, it: &Posting, now: Time) {
        self.failed += usize::from(it.health == 0.0);
        self.failed -= usize::from(before.is_some_and(|it| it.health == 0.0));
        let change = match before.map(|it| it.health) {
            None if now > Time::ZERO => Change::Arrived,
            Some(health) if it.health > health => Change::Recovered,
            Some(health) if it.health < health && it.health > 0.0 => Change::Degraded,
            Some(health) if it.health < health => Change::Failed,
            _ => return,
        };
        let post = before.unwrap_or(it);
        let place = post.duties.first().map(|duty| &duty.composite).or(post.keeper.as_ref());
        let composite = place.unwrap_or(&it.home).clone();
        let mention = Mention { component: it.component, kind: it.kind.clone(), change, composite };
        match self.messages.back_mut() {
            Some(last)
                if last.time == now && matches!(last.topic, Topic::Health | Topic::Cause) =>
            {
                last.components.push(mention)
            }
            _ => self
                .say(Message { components: vec![mention], ..Message::new(now, Topic::Health, "") }),
        }
    }
}
