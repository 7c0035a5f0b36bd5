//! The agent that stands for the user: it causes the disturbances, and is told what comes of them.

use super::{
    COMPONENT, Component, Cx, MODELLER, MONITOR, Mail, Posting, Tier, World, head_of,
    mail::{Body, Decision, Verdict},
};
use crate::{
    System,
    organisation::Unit,
    system::{Disturbance, Event, MAX_COMPONENTS, Spec, TOP, is_within},
};
use rolecall_engine::Agent;
use rolecall_kernel::{AgentId, Result, Role, Time};
use rolecall_levels::InLevels;
use rolecall_scheduler::{Scheduler, View};
use serde::{Deserialize, Serialize};
use std::collections::VecDeque;

pub(super) const MAX_MESSAGES: usize = 100;
/// In the place of the tick at which a harm ends: only a recovery ends it, or nothing does.
const UNTIL_RECOVERY: u64 = u64::MAX - 1;
const FOR_EVER: u64 = u64::MAX;

/// What the modeller has heard in a run.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Journal {
    /// How many capacity losses of its children have reached the top.
    pub escalations: u64,
    /// How many repairs were made at each level, from the lowest.
    pub repairs: Vec<u64>,
    /// The latest hundred things that it has heard, with their times. [`System::messages`] has all
    /// that is worth telling.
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
        if is_top {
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
            Verdict::Met => {}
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
    pub fn fail<M: Send + 'static>(cx: &mut rolecall_engine::Context<M, World>, component: u32) {
        cx.send(MODELLER, Mail(Body::Strike(component)));
    }

    /// For the `end` of an agent of your own that does a component's work: the component fails, and
    /// nothing makes it recover. Nothing happens if no component has the number.
    pub fn lose<M: Send + 'static>(cx: &mut rolecall_engine::Context<M, World>, component: u32) {
        cx.send(MODELLER, Mail(Body::Lost(component)));
    }

    /// Makes a component of a running system fail until further notice, or else recover.
    #[doc(hidden)]
    pub fn set_failed(scheduler: &mut Scheduler<World>, component: u32, is_failed: bool) -> Result {
        let count = Posting::all(&scheduler.view()).count();
        anyhow::ensure!(
            (component as usize) < count,
            "there is no component {component}; there are {count}, and the first is 0"
        );
        let modeller = scheduler.view().agents::<Modeller>(MODELLER).next();
        anyhow::ensure!(
            is_failed
                || modeller.is_none_or(|it| it.down_until(component as usize, 0.0) < FOR_EVER),
            "component {component} cannot recover, since its agent has ended"
        );
        let order = if is_failed { Body::Strike(component) } else { Body::Mend(component) };
        Ok(scheduler.intervene(|_, rx| rx.send(MODELLER, Mail(order)))?)
    }
}

#[derive(Serialize, Deserialize)]
pub(super) struct Modeller {
    level: Role<Mail>,
    /// By number, each with the harms that it is under: the ticks at which they end, and what they leave.
    components: Vec<(Posting, Vec<(u64, f64)>)>,
    /// How many there have been.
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
        let ends = end_of(lasts, cx.now());
        self.harms += 1;
        self.components[number].1.push((ends, left));
        lasts.map(|lasts| cx.after(lasts, Mail(Body::Over(number as u32, ends))));
        self.tell(number, cx);
    }

    fn mend(&mut self, number: usize, cx: &mut Cx) {
        self.components[number].1.retain(|(ends, _)| *ends == FOR_EVER);
        self.tell(number, cx);
    }

    /// The tick until which a component has no more than some health, or 0.
    fn down_until(&self, number: usize, health: f64) -> u64 {
        let harms = self.components[number].1.iter().filter(|(_, left)| *left <= health);
        harms.map(|(ends, _)| *ends).max().unwrap_or(0)
    }

    /// The numbers of the components of a kind that fit, and still have their agents.
    fn find(&self, kind: &str, fits: impl Fn(&Posting) -> bool) -> Vec<usize> {
        let postings = self.components.iter().map(|(posting, _)| posting);
        let found = postings.filter(|it| it.kind == kind && fits(it));
        found
            .map(|it| it.component as usize)
            .filter(|it| self.down_until(*it, 0.0) < FOR_EVER)
            .collect()
    }

    /// At a set time the first are chosen, and at random times any.
    fn choose(
        &mut self,
        mut found: Vec<usize>,
        kind: &str,
        (number, disturbance): (usize, &Disturbance),
        cx: &mut Cx,
    ) -> Vec<usize> {
        let Disturbance { every, count, place, .. } = disturbance;
        if every.is_some() {
            cx.rng().shuffle(&mut found);
            cx.send(MONITOR, Mail(Body::Tried(number, !found.is_empty())));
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

    fn disturb(&mut self, which: usize, tier: &Tier, cx: &mut Cx) -> Result {
        let disturbance = &tier.spec.disturbances[which];
        let (place, name) = (&disturbance.place, |kind: usize| &tier.spec.kinds[kind].name);
        let works_here = |it: &Posting| {
            it.duties.iter().any(|duty| is_within(&duty.composite, place) && !duty.roles.is_empty())
        };
        match disturbance.event {
            Event::Harm { kind, left, lasts } => {
                // One that has failed, or has only just recovered, has no job and no keeper.
                let is_away = |it: &Posting| it.duties.is_empty() && it.keeper.is_none();
                let is_kept = |it: &Posting| {
                    let held = it.duties.iter().map(|duty| &duty.composite).chain(&it.keeper);
                    let mut keepers = held.chain(is_away(it).then_some(&it.home));
                    !disturbance.working_only && keepers.any(|keeper| is_within(keeper, place))
                };
                let is_target = |it: &Posting| it.health > left && (works_here(it) || is_kept(it));
                let mut found = self.find(name(kind), is_target);
                // An outage at a set time is not lost because an earlier one still lasts, or just has.
                if disturbance.every.is_none() {
                    let mut down = self.find(name(kind), |it| {
                        let belongs = is_within(&it.home, place) || is_within(place, &it.home);
                        !is_target(it)
                            && (works_here(it) || is_kept(it) || (is_away(it) && belongs))
                    });
                    down.retain(|it| self.down_until(*it, left) < end_of(lasts, cx.now()));
                    down.sort_by_key(|it| self.down_until(*it, left));
                    found.extend(down);
                }
                let chosen = self.choose(found, name(kind), (which, disturbance), cx);
                chosen.into_iter().for_each(|number| self.harm(number, left, lasts, cx));
            }
            Event::Strike(ref numbers) => {
                numbers.iter().for_each(|number| self.harm(*number as usize, 0.0, None, cx))
            }
            Event::Recover(kind) => {
                let found = self.find(name(kind), |it| {
                    it.health < 1.0 && (works_here(it) || is_within(&it.home, place))
                });
                let chosen = self.choose(found, name(kind), (which, disturbance), cx);
                chosen.into_iter().for_each(|number| self.mend(number, cx));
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

fn end_of(lasts: Option<Time>, now: Time) -> u64 {
    lasts.map_or(UNTIL_RECOVERY, |lasts| (now + lasts).ticks())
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
                self.disturb(number, tier, cx)?;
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
            Body::Mend(number) => self.mend(number as usize, cx),
            Body::Lost(number) => {
                if let Some((_, harms)) = self.components.get_mut(number as usize) {
                    harms.push((FOR_EVER, 0.0));
                    self.tell(number as usize, cx);
                }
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
