//! The agent that stands for the user: it causes the disturbances, and is told what comes of them.

use super::{
    COMPONENT, Component, Cx, MODELLER, Mail, Posting, Tier, World, head_of,
    mail::{Body, Decision, Verdict},
};
use crate::{
    System,
    organisation::Unit,
    system::{Disturbance, Event, MAX_COMPONENTS, Spec, TOP, is_within},
};
use rolecall_kernel::{Agent, AgentId, Result, Role, Time};
use rolecall_levels::InLevels;
use rolecall_scheduler::{Scheduler, View};
use serde::{Deserialize, Serialize};
use std::collections::VecDeque;

const MAX_MESSAGES: usize = 100;

/// What the modeller has heard in a run.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Journal {
    /// How many capacity losses of its children have reached the top.
    pub escalations: u64,
    /// How many repairs were made at each level, from the lowest.
    pub repairs: Vec<u64>,
    /// The latest hundred things worth telling, with their times.
    pub messages: VecDeque<(Time, String)>,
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

impl Journal {
    /// The journal of a running system.
    pub fn of<'a>(view: &View<'a, World>) -> Option<&'a Self> {
        view.agents::<Modeller>(MODELLER).next().map(|modeller| &modeller.journal)
    }

    /// For how long, up to `now`, the top has known that it cannot meet its goal.
    pub fn infeasible_for(&self, now: Time) -> Time {
        self.unmet.0 + (now - self.unmet.1.unwrap_or(now))
    }

    fn say(&mut self, now: Time, message: String) {
        self.messages.push_back((now, message));
        self.messages.drain(..self.messages.len().saturating_sub(MAX_MESSAGES));
    }

    fn note(&mut self, Decision { composite, level, losses, result, ready }: Decision, now: Time) {
        let is_top = &*composite == TOP;
        self.escalations += losses * u64::from(is_top);
        let was_unmet = self.unmet.1.is_some();
        if is_top && !matches!(result, Verdict::PastDeadline) {
            self.unmet =
                (self.infeasible_for(now), matches!(result, Verdict::Unmet(_)).then_some(now));
            self.is_undecided =
                matches!(result, Verdict::Unmet(crate::formation::Miss::OutOfBudget));
        }
        if matches!(result, Verdict::Repaired(_) | Verdict::Unmet(_)) {
            (self.highest, self.repaired) =
                (self.highest.max(Some(level)), self.repaired.max(ready).max(now));
        }
        match result {
            Verdict::Repaired(remedy) => {
                self.repairs[level] += 1;
                self.say(now, format!("{composite} {remedy}"));
            }
            Verdict::Unmet(miss) if is_top => self.say(now, format!("the goal is not met: {miss}")),
            Verdict::Unmet(miss) => self.say(now, format!("{composite} cannot cope: {miss}")),
            Verdict::PastDeadline => self.say(now, "the goal has missed its deadline".into()),
            Verdict::Met => {}
        }
        if was_unmet && self.unmet.1.is_none() {
            self.say(now, "the goal is met again".into());
        }
    }
}

impl Posting {
    /// The latest posting of each component of a running system, by number.
    pub fn all<'a>(view: &View<'a, World>) -> impl Iterator<Item = &'a Self> {
        view.agents::<Modeller>(MODELLER).flat_map(|it| &it.components).map(|(posting, _)| posting)
    }

    /// The component's agent.
    pub fn agent(&self) -> AgentId {
        self.address.id()
    }
}

impl System {
    /// Lets an agent of your own make a component fail for good.
    pub fn fail<M: Send + 'static>(cx: &mut rolecall_kernel::Context<M, World>, component: u32) {
        cx.send(MODELLER, Mail(Body::Strike(component)));
    }

    /// Makes a component of a running system fail until further notice, or else recover.
    #[doc(hidden)]
    pub fn set_failed(scheduler: &mut Scheduler<World>, component: u32, is_failed: bool) -> Result {
        let count = Posting::all(&scheduler.view()).count();
        anyhow::ensure!(
            (component as usize) < count,
            "there is no component {component}; there are {count}, and the first is 0"
        );
        let order = if is_failed { Body::Strike(component) } else { Body::Mend(component) };
        Ok(scheduler.intervene(|_, rx| rx.send(MODELLER, Mail(order)))?)
    }
}

#[derive(Serialize, Deserialize)]
pub(super) struct Modeller {
    level: Role<Mail>,
    /// By number, each with the harms that it is under: their serial numbers, and what they leave.
    components: Vec<(Posting, Vec<(u64, f64)>)>,
    harms: u64,
    journal: Journal,
}

impl Modeller {
    pub fn new(spec: &Spec, level: Role<Mail>) -> Self {
        let journal = Journal { repairs: vec![0; spec.levels.len()], ..Journal::default() };
        Self { level, components: Vec::new(), harms: 0, journal }
    }

    /// Gives a component the health that its worst harm leaves.
    fn tell(&self, number: usize, cx: &mut Cx) {
        let (posting, harms) = &self.components[number];
        let health = harms.iter().fold(1.0, |least, (_, left)| left.min(least));
        if health != posting.health {
            cx.send(posting.address, Mail(Body::Condition(health)));
        }
    }

    fn harm(&mut self, number: usize, left: f64, lasts: Option<Time>, cx: &mut Cx) {
        self.harms += 1;
        self.components[number].1.push((self.harms, left));
        lasts.map(|lasts| cx.after(lasts, Mail(Body::Over(number as u32, self.harms))));
        self.tell(number, cx);
    }

    /// At a set time the lowest numbers are chosen, and at random times any.
    fn choose(
        &mut self,
        kind: &str,
        disturbance: &Disturbance,
        fits: impl Fn(&Posting) -> bool,
        cx: &mut Cx,
    ) -> Vec<usize> {
        let postings = self.components.iter().map(|(posting, _)| posting);
        let mut found: Vec<_> = postings
            .filter(|it| it.kind == kind && fits(it))
            .map(|it| it.component as usize)
            .collect();
        let Disturbance { every, count, place, .. } = disturbance;
        if every.is_some() {
            cx.rng().shuffle(&mut found);
        } else if found.len() < *count {
            self.journal.say(
                cx.now(),
                format!(
                    "a disturbance is meant for {count} of {kind} in {place}, and finds {}",
                    found.len()
                ),
            );
        }
        found.truncate(*count);
        found
    }

    fn disturb(&mut self, disturbance: &Disturbance, tier: &Tier, cx: &mut Cx) -> Result {
        let (place, name) = (&disturbance.place, |kind: usize| &tier.spec.kinds[kind].name);
        let works_here = |it: &Posting| {
            it.duties.iter().any(|duty| is_within(&duty.composite, place) && !duty.roles.is_empty())
        };
        match disturbance.event {
            Event::Harm { kind, left, lasts } => {
                let is_kept = |it: &Posting| {
                    let held = it.duties.iter().map(|duty| &duty.composite);
                    !disturbance.working_only
                        && held.chain(&it.keeper).any(|keeper| is_within(keeper, place))
                };
                let chosen = self.choose(
                    name(kind),
                    disturbance,
                    |it| it.health > left && (works_here(it) || is_kept(it)),
                    cx,
                );
                chosen.into_iter().for_each(|number| self.harm(number, left, lasts, cx));
            }
            Event::Strike(ref numbers) => {
                numbers.iter().for_each(|number| self.harm(*number as usize, 0.0, None, cx))
            }
            Event::Recover(kind) => {
                for number in self.choose(
                    name(kind),
                    disturbance,
                    |it| it.health < 1.0 && (works_here(it) || is_within(&it.home, place)),
                    cx,
                ) {
                    self.components[number].1.clear();
                    self.tell(number, cx);
                }
            }
            Event::Arrive(kind) => {
                let numbers = self.components.len()..self.components.len() + disturbance.count;
                anyhow::ensure!(
                    numbers.end <= MAX_COMPONENTS,
                    "arrivals make more than the limit of {MAX_COMPONENTS} components"
                );
                for number in numbers {
                    let unit =
                        Unit { keeper: None, ..Unit::new(number as u32, kind, place.clone()) };
                    cx.launch(
                        (COMPONENT, tier.levels[0]),
                        Component::new(tier.levels[0], unit, true),
                    );
                }
            }
            Event::Dissolve(ref path) => cx.send(head_of(cx, path)?, Mail(Body::Dissolve)),
            Event::Goal(goal) => cx.send(head_of(cx, TOP)?, Mail(Body::Goal(goal))),
        }
        Ok(())
    }
}

/// Sets the timer of a disturbance for some time ahead, and for a random wait beyond that if it has one.
fn plan(number: usize, disturbance: &Disturbance, ahead: Time, cx: &mut Cx) {
    let wait = disturbance
        .every
        .map_or(Ok(Time::ZERO), |mean| Time::new(cx.rng().exponential(1.0 / mean.as_f64())));
    cx.after((ahead + wait.unwrap_or(Time::MAX)).min(Time::MAX), Mail(Body::Due(number)));
}

impl Agent<World> for Modeller {
    type Mail = Mail;

    fn start(&mut self, cx: &mut Cx) -> Result {
        cx.sleep();
        let disturbances = cx.perceive(self.level)?.spec.disturbances.iter();
        disturbances.enumerate().for_each(|(number, it)| plan(number, it, it.at, cx));
        Ok(())
    }

    fn receive(&mut self, Mail(body): Mail, cx: &mut Cx) -> Result {
        let tier = cx.perceive(self.level)?;
        match body {
            Body::Due(number) => {
                let disturbance = &tier.spec.disturbances[number];
                disturbance.every.iter().for_each(|_| plan(number, disturbance, Time::ZERO, cx));
                self.disturb(disturbance, tier, cx)?;
            }
            Body::Over(number, harm) => {
                self.components[number as usize].1.retain(|(other, _)| *other != harm);
                self.tell(number as usize, cx);
            }
            Body::Strike(number) => {
                anyhow::ensure!(
                    (number as usize) < self.components.len(),
                    "there is no component {number}"
                );
                self.harm(number as usize, 0.0, None, cx)
            }
            Body::Mend(number) => {
                self.components[number as usize].1.clear();
                self.tell(number as usize, cx);
            }
            Body::Posting(posting) => {
                self.journal.failed += usize::from(posting.health == 0.0);
                match self.components.get_mut(posting.component as usize) {
                    Some((known, _)) => {
                        self.journal.failed -=
                            usize::from(std::mem::replace(known, *posting).health == 0.0)
                    }
                    None => self.components.push((*posting, Vec::new())),
                }
            }
            Body::Decision(decision) => self.journal.note(*decision, cx.now()),
            other => anyhow::bail!("the modeller cannot take {other:?}"),
        }
        Ok(())
    }
}
