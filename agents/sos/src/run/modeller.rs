//! The agent that stands for the user: it causes the disturbances, and is told what comes of them.

use super::{
    COMPONENT, Component, Cx, Journal, MODELLER, MONITOR, Mail, Posting, Tier, World, head_of,
    mail::Body,
    wear::{WEAR, Wear, drawn},
};
use crate::{
    Message, System, Topic,
    organisation::Unit,
    system::{Disturbance, Event, MAX_COMPONENTS, Spec, TOP, is_within},
};
use rolecall_engine::{Agent, Custom};
use rolecall_kernel::{AgentId, Result, Role, Time};
use rolecall_levels::InLevels;
use rolecall_scheduler::{Scheduler, View};
use serde::{Deserialize, Serialize};

/// In the place of the tick at which a harm ends: its repair or a recovery ends it, only a recovery
/// does, or nothing does.
const UNTIL_REPAIR: u64 = u64::MAX - 2;
const UNTIL_RECOVERY: u64 = u64::MAX - 1;
const FOR_EVER: u64 = u64::MAX;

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
pub(super) struct Modeller<M = Message> {
    level: Role<Mail>,
    /// By number, each with the harms that it is under: the ticks at which they end, and what they leave.
    components: Vec<(Posting, Vec<(u64, f64)>)>,
    /// How many there have been.
    harms: u64,
    pub journal: Journal<M>,
}

impl Posting {
    fn kind_in(&self, spec: &Spec) -> usize {
        spec.kinds.iter().position(|it| it.name == self.kind).expect("it is of the system")
    }

    fn works_in(&self, place: &str) -> bool {
        self.duties.iter().any(|duty| is_within(&duty.composite, place) && !duty.roles.is_empty())
    }

    /// One that has failed, or has only just recovered, has no job and no keeper.
    fn is_away(&self) -> bool {
        self.duties.is_empty() && self.keeper.is_none()
    }

    /// Whether it works or waits there.
    fn is_at(&self, place: &str) -> bool {
        let held = self.duties.iter().map(|duty| &duty.composite).chain(&self.keeper);
        held.chain(self.is_away().then_some(&self.home)).any(|keeper| is_within(keeper, place))
    }
}

impl Modeller {
    pub fn new(spec: &Spec, level: Role<Mail>) -> Self {
        Self { level, components: Vec::new(), harms: 0, journal: Journal::new(spec) }
    }

    pub fn of_format_1() -> Custom {
        Custom::new(|from| {
            let Modeller { level, components, harms, journal } =
                from.get::<Modeller<(Time, String)>>()?;
            Ok(Self { level, components, harms, journal: journal.into() })
        })
    }

    /// Gives some components the health that their worst harms leave, and all that depend on others theirs.
    fn tell(&self, numbers: &[usize], spec: &Spec, cx: &mut Cx) {
        let own = |harms: &[(u64, f64)]| harms.iter().fold(1.0, |least, (_, left)| left.min(least));
        let mut give = |(posting, _): &(Posting, _), health: f64| {
            if health != posting.health {
                cx.send(posting.address, Mail(Body::Condition(health)));
            }
        };
        if spec.dependents.is_empty() {
            return numbers
                .iter()
                .map(|at| &self.components[*at])
                .for_each(|it| give(it, own(&it.1)));
        }
        let all =
            self.components.iter().map(|(it, harms)| (it.kind_in(spec), &*it.home, own(harms)));
        let mut all = Vec::from_iter(all);
        spec.cut_off(&mut all);
        self.components.iter().zip(all).for_each(|(it, (.., health))| give(it, health));
    }

    fn harm(
        &mut self,
        numbers: &[usize],
        left: f64,
        lasts: Option<Time>,
        spec: &Spec,
        cx: &mut Cx,
    ) {
        let ends = end_of(lasts, cx.now());
        for &number in numbers {
            self.harms += 1;
            self.components[number].1.push((ends, left));
            lasts.map(|lasts| cx.after(lasts, Mail(Body::Over(number as u32, ends))));
        }
        self.tell(numbers, spec, cx);
    }

    /// Takes the harms away from some components whose ends fit.
    fn relieve(
        &mut self,
        numbers: &[usize],
        is_over: impl Fn(u64) -> bool,
        spec: &Spec,
        cx: &mut Cx,
    ) {
        numbers.iter().for_each(|at| self.components[*at].1.retain(|(ends, _)| !is_over(*ends)));
        self.tell(numbers, spec, cx);
    }

    /// Adds a harm that has no set end.
    fn fail_until(&mut self, number: usize, ends: u64, spec: &Spec, cx: &mut Cx) {
        if let Some((_, harms)) =
            self.components.get_mut(number).filter(|it| !it.1.contains(&(ends, 0.0)))
        {
            harms.push((ends, 0.0));
            self.tell(&[number], spec, cx);
        }
    }

    fn take_posting(&mut self, posting: Posting, spec: &Spec, cx: &mut Cx) -> Result {
        let known = self.components.get_mut(posting.component as usize);
        self.journal.note_posting(known.as_ref().map(|it| &it.0), &posting, cx.now());
        if let Some((known, _)) = known {
            *known = posting;
            return Ok(());
        }
        if let Some(reliability) = &spec.kinds[posting.kind_in(spec)].reliability {
            cx.launch(WEAR, Wear::new(spec, posting.component, reliability)?);
        }
        // A newcomer may supply others, or lack a supplier. Those of the set-up know already.
        let is_newcomer = posting.is_away() && posting.health > 0.0;
        self.components.push((posting, Vec::new()));
        if is_newcomer {
            self.tell(&[], spec, cx);
        }
        Ok(())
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
            let text = format!(
                "a disturbance is meant for {count} of {kind} in {place}, and finds {}",
                found.len()
            );
            self.journal.say(Message::new(cx.now(), Topic::Note, text).about(place));
        }
        found.truncate(*count);
        found
    }

    fn disturb(&mut self, which: usize, tier: &Tier, cx: &mut Cx) -> Result {
        let disturbance = &tier.spec.disturbances[which];
        let (place, name) = (&disturbance.place, |kind: usize| &tier.spec.kinds[kind].name);
        let (spec, works_here) = (&*tier.spec, |it: &Posting| it.works_in(place));
        match disturbance.event {
            Event::Harm { kind, left, lasts } => {
                let is_kept = |it: &Posting| !disturbance.working_only && it.is_at(place);
                let is_target = |it: &Posting| it.health > left && (works_here(it) || is_kept(it));
                let mut found = self.find(name(kind), is_target);
                // An outage at a set time is not lost because an earlier one still lasts, or just has.
                if disturbance.every.is_none() {
                    let mut down = self.find(name(kind), |it| {
                        let belongs = is_within(&it.home, place) || is_within(place, &it.home);
                        !is_target(it)
                            && (works_here(it) || is_kept(it) || (it.is_away() && belongs))
                    });
                    down.retain(|it| self.down_until(*it, left) < end_of(lasts, cx.now()));
                    down.sort_by_key(|it| self.down_until(*it, left));
                    found.extend(down);
                }
                let chosen = self.choose(found, name(kind), (which, disturbance), cx);
                self.harm(&chosen, left, lasts, spec, cx);
            }
            Event::Cause { name: ref cause, ref kinds, ref lasts } => {
                let is_there = |it: &Posting, kind: usize| match spec.kinds[kind].is_fixed {
                    true => is_within(&it.home, place) || it.is_at(place),
                    false => it.is_at(place),
                };
                let found =
                    kinds.iter().flat_map(|kind| self.find(name(*kind), |it| is_there(it, *kind)));
                let (found, lasts) =
                    (Vec::from_iter(found), lasts.as_ref().map(|it| drawn(it.draw(cx.rng()))));
                let message =
                    Message::new(cx.now(), Topic::Cause, format!("{cause} struck {place}"));
                self.journal.say(message.about(place).named(cause));
                self.harm(&found, 0.0, lasts, spec, cx);
            }
            Event::Strike(ref numbers) => self.harm(
                &Vec::from_iter(numbers.iter().map(|it| *it as usize)),
                0.0,
                None,
                spec,
                cx,
            ),
            Event::Recover(kind) => {
                let found = self.find(name(kind), |it| {
                    it.health < 1.0 && (works_here(it) || is_within(&it.home, place))
                });
                let chosen = self.choose(found, name(kind), (which, disturbance), cx);
                self.relieve(&chosen, |ends| ends != FOR_EVER, spec, cx);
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
        let spec = &*tier.spec;
        match body {
            Body::Due(number) => {
                let disturbance = &tier.spec.disturbances[number];
                disturbance.every.iter().for_each(|_| plan(number, disturbance, Time::ZERO, cx));
                self.disturb(number, tier, cx)?;
            }
            Body::Over(number, harm) => {
                self.relieve(&[number as usize], |ends| ends == harm, spec, cx)
            }
            Body::Worn(number) => self.fail_until(number as usize, UNTIL_REPAIR, spec, cx),
            Body::Repaired(number) => {
                self.relieve(&[number as usize], |ends| ends == UNTIL_REPAIR, spec, cx)
            }
            Body::Strike(number) => {
                anyhow::ensure!(
                    (number as usize) < self.components.len(),
                    "there is no component {number}"
                );
                self.harm(&[number as usize], 0.0, None, spec, cx)
            }
            Body::Mend(number) => {
                self.relieve(&[number as usize], |ends| ends != FOR_EVER, spec, cx)
            }
            Body::Lost(number) => self.fail_until(number as usize, FOR_EVER, spec, cx),
            Body::Posting(posting) => self.take_posting(*posting, spec, cx)?,
            Body::Decision(decision) => self.journal.note_decision(*decision, cx.now()),
            other => anyhow::bail!("the modeller cannot take {other:?}"),
        }
        Ok(())
    }
}
