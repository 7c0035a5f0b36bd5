//! The agent of a composite. It knows its own components, and its children by their missions.

use super::{
    Cx, MODELLER, MONITOR, Mail, Tier, World,
    decision::{News, Outcome, Situation},
    head_of,
    mail::{Body, Newcomer, Report},
    recast,
};
use crate::{
    formation::Miss,
    organisation::{Composite, Organisation, Unit},
    system::{OPEN, Spec, TOP, is_within, parent},
};
use rolecall_engine::Agent;
use rolecall_kernel::{Address, Result, Role, Time};
use rolecall_levels::InLevels;
use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};
use std::mem::take;

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Head {
    level: Role<Mail>,
    /// The number of its parent's level.
    above: usize,
    own: Organisation,
    /// In its parent's group.
    roles: Vec<Role<Mail>>,
    news: News,
    survey: Option<Survey>,
    /// When its goal must be met. The monitor judges that.
    deadline: Option<Time>,
    origin: Origin,
    /// Within one instant: what its timer has said of a better organisation.
    #[serde(skip)]
    prepared: Option<Option<Vec<Newcomer>>>,
}

#[derive(Clone, Serialize, Deserialize)]
struct Survey {
    descriptions: Vec<Organisation>,
    /// Whether it is for the parent, whose decision then comes before this head's own.
    is_asked: bool,
}

#[derive(Clone, Serialize, Deserialize)]
enum Origin {
    /// It has all below it in `own`, and must still launch its children. The top tells the modeller of a miss.
    Formed(Option<Miss>),
    Running,
    Disbanded,
}

impl Head {
    pub fn top(level: Role<Mail>, own: Organisation, miss: Option<Miss>) -> Self {
        let (roles, news, origin) = (Vec::new(), News::default(), Origin::Formed(miss));
        Self {
            level,
            above: 0,
            own,
            roles,
            news,
            survey: None,
            deadline: None,
            origin,
            prepared: None,
        }
    }

    pub fn composite(&self) -> &Composite {
        &self.own.root
    }

    pub fn report(&self) -> Report {
        Report { composite: self.own.root.clone(), deadline: self.deadline }
    }

    fn tell_monitor(&self, cx: &mut Cx) {
        let in_order = self.own.units.iter().filter(|it| it.health > 0.0).map(|it| it.number);
        cx.send(MONITOR, Mail(Body::Composite(Box::new(self.report()), in_order.collect())));
    }

    pub fn is_at_rest(&self) -> bool {
        self.news == News::default()
    }

    fn number(&self, spec: &Spec) -> usize {
        spec.level(&self.own.root.path, self.own.root.goal)
    }

    /// When it next has something to decide.
    fn due(&self, spec: &Spec) -> Option<Time> {
        let root = &self.own.root;
        // One that repairs is told when its step is met again. Any other must keep looking.
        let may_be_met = root.children.iter().all(|it| it.is_met) || !spec.hears_losses(&root.path);
        let step =
            root.step_ends.filter(|_| root.has_later_steps(spec) && may_be_met && !root.dissolved);
        (!self.is_at_rest()).then_some(Time::ZERO).or(step)
    }

    /// Asks for a turn at the first beat of its level, from `earliest` on, at which it is due.
    fn wake(&self, earliest: Time, tier: &Tier, cx: &mut Cx) -> Result {
        let beat = |due: Time| cx.world().next_reaction(self.level, due.max(earliest) - Time::TICK);
        match self.due(&tier.spec).map(beat).transpose()? {
            Some(beat) if beat <= Time::MAX => cx.wake_at(beat, 0),
            _ => cx.sleep(),
        }
        Ok(())
    }

    /// Begins a decision, if one is due.
    fn act(&mut self, tier: &Tier, cx: &mut Cx) -> Result {
        self.wake(cx.now() + Time::TICK, tier, cx)?;
        match self.due(&tier.spec) {
            Some(due) if due <= cx.now() => self.gather(false, None, tier, cx),
            _ => Ok(()),
        }
    }

    /// Goes on with the survey, which ends when every child has described itself.
    fn gather(
        &mut self,
        is_asked: bool,
        description: Option<Organisation>,
        tier: &Tier,
        cx: &mut Cx,
    ) -> Result {
        for child in self.own.root.children.iter().filter(|_| self.survey.is_none()) {
            cx.send(head_of(cx, &child.path)?, Mail(Body::Survey));
        }
        let survey = self.survey.get_or_insert(Survey { descriptions: Vec::new(), is_asked });
        survey.is_asked |= is_asked;
        survey.descriptions.extend(description);
        let Some(survey) =
            self.survey.take_if(|it| it.descriptions.len() == self.own.root.children.len())
        else {
            return Ok(());
        };
        let whole = self.own.clone().join(survey.descriptions.clone());
        match parent(&self.own.root.path).filter(|_| survey.is_asked) {
            Some(parent) => {
                self.prepared = None;
                cx.send(head_of(cx, parent)?, Mail(Body::Description(Box::new(whole))))
            }
            None => self.decide(whole, &survey.descriptions, tier, cx)?,
        }
        Ok(())
    }

    fn decide(
        &mut self,
        known: Organisation,
        children: &[Organisation],
        tier: &Tier,
        cx: &mut Cx,
    ) -> Result {
        let (spec, now, news, path) =
            (&*tier.spec, cx.now(), take(&mut self.news), known.root.path.clone());
        let situation =
            Situation { spec, known: &known, news: &news, prepared: self.prepared.take(), now };
        let (Outcome { after, decision, is_gain, improvement }, from) =
            (situation.decide(), head_of(cx, &path)?);
        if let Some(goal) = news.goal {
            self.deadline = spec.goals[goal].deadline.map(|deadline| now + deadline);
            cx.send(MONITOR, Mail(Body::NewGoal));
        }
        if let Some((ready, newcomers)) = improvement {
            cx.after((ready - now).min(Time::MAX), Mail(Body::Improve(newcomers)));
        }
        for (unit, old) in after.units.iter().zip(&known.units).filter(|(unit, old)| unit != old) {
            old.address.map(Address::cast).into_iter().for_each(|to| {
                cx.send(to, Mail(Body::Assignment(Box::new(unit.clone()), path.clone())))
            });
        }
        self.hand_out(after, children, tier, cx)?;

        let up = match decision.as_ref().and_then(|it| it.result.miss()) {
            Some(miss) if news.is_worse || !news.is_better => {
                Some(Body::CapacityLoss(miss.clone()))
            }
            _ => (news.is_better || is_gain || (self.own.root.is_met && !known.root.is_met))
                .then_some(Body::CapacityGain),
        };
        // A parent that only fills its own roles must still learn when one of their players is back.
        let is_player = self.own.root.roles & !(1 << OPEN) != 0;
        if let Some((parent, mail)) = parent(&path).zip(up)
            && (spec.hears_losses(parent)
                || (is_player && spec.hears_losses(&path) && matches!(mail, Body::CapacityGain)))
        {
            tier.post(cx, from, (parent, self.above), mail)?;
        }
        decision.into_iter().for_each(|it| cx.send(MODELLER, Mail(Body::Decision(Box::new(it)))));
        self.wake(now + Time::TICK, tier, cx)
    }

    /// Keeps its own part of an organisation, and gives each child its part, unless it is `known` to have it.
    fn hand_out(
        &mut self,
        whole: Organisation,
        known: &[Organisation],
        tier: &Tier,
        cx: &mut Cx,
    ) -> Result {
        let (own, parts) = whole.split();
        let old = std::mem::replace(&mut self.own, own).root.children;
        let (kept, known) = (
            self.own.root.children_by_path(),
            FxHashMap::from_iter(known.iter().map(|it| (&it.root.path, it))),
        );
        for child in old.iter().filter(|child| !kept.contains_key(&*child.path)) {
            cx.send(head_of(cx, &child.path)?, Mail(Body::Disband));
        }
        let old = FxHashSet::from_iter(old.iter().map(|child| &child.path));
        for part in parts {
            let head = head_of(cx, &part.root.path)?;
            if !old.contains(&part.root.path) {
                let level = tier.levels[tier.spec.goals[part.root.goal].level];
                cx.launch(
                    (head, level),
                    Self { above: self.number(&tier.spec), ..Self::top(level, part, None) },
                );
            } else if known.get(&part.root.path) != Some(&&part) {
                cx.send(head, Mail(Body::Order(Box::new(part))));
            }
        }
        let roles =
            parent(&self.own.root.path).map(|parent| tier.roles(cx, parent, self.own.root.roles));
        recast(cx, &mut self.roles, roles.transpose()?.unwrap_or_default());
        self.tell_monitor(cx);
        Ok(())
    }

    /// Passes a component towards its home, unless that is here or there may be a use for it.
    fn welcome(&mut self, mut unit: Unit, tier: &Tier, cx: &mut Cx) -> Result {
        let root = &self.own.root;
        let needs_it = !root.is_met && root.may_repair(&tier.spec);
        if let Some(child) =
            root.children.iter().find(|child| is_within(&unit.home, &child.path) && !needs_it)
        {
            cx.send(head_of(cx, &child.path)?, Mail(Body::Arrival(Box::new(unit))));
            return Ok(());
        }
        unit.keeper = Some((root.path.clone(), self.number(&tier.spec)));
        unit.address.map(Address::cast).into_iter().for_each(|to| {
            cx.send(to, Mail(Body::Assignment(Box::new(unit.clone()), root.path.clone())))
        });
        let spec = &tier.spec;
        let may_be_of_use = !root.is_met || spec.returns || spec.has_standby() || spec.has_delays();
        self.news.is_better |= may_be_of_use && root.may_use_spares(spec);
        let place = self.own.units.partition_point(|other| other.number < unit.number);
        self.own.units.insert(place, unit);
        self.tell_monitor(cx);
        Ok(())
    }
}

impl Agent<World> for Head {
    type Mail = Mail;

    fn start(&mut self, cx: &mut Cx) -> Result {
        let tier = cx.perceive(self.level)?;
        if let Origin::Formed(miss) = std::mem::replace(&mut self.origin, Origin::Running) {
            let whole = self.own.clone();
            self.deadline = tier.spec.goals[whole.root.goal].deadline.map(|it| cx.now() + it);
            self.own.root.children.clear();
            self.hand_out(whole, &[], tier, cx)?;
            if &*self.own.root.path == TOP {
                let first = Situation::first(&tier.spec, &self.own.root, miss, cx.now());
                cx.send(MODELLER, Mail(Body::Decision(Box::new(first))));
            }
        } else {
            take(&mut self.roles).into_iter().for_each(|role| cx.join(*self.roles.push_mut(role)));
            self.tell_monitor(cx);
        }
        self.wake(cx.now(), tier, cx)
    }

    fn step(&mut self, cx: &mut Cx) -> Result {
        let tier = cx.perceive(self.level)?;
        let root = &self.own.root;
        // A step's time counts only while it is met, and losses that are repaired below never come here.
        if root.has_later_steps(&tier.spec) && root.step_ends.is_some_and(|at| at <= cx.now()) {
            cx.send(MONITOR, Mail(Body::AskStep(root.path.clone())));
            return self.wake(cx.now() + Time::TICK, tier, cx);
        }
        self.act(tier, cx)
    }

    fn receive(&mut self, Mail(body): Mail, cx: &mut Cx) -> Result {
        let tier = cx.perceive(self.level)?;
        let (path, units) = (&self.own.root.path, &mut self.own.units);
        match body {
            Body::Survey => return self.gather(true, None, tier, cx),
            Body::Description(child) => return self.gather(false, Some(*child), tier, cx),
            Body::StepEnds(at) => {
                self.own.root.step_ends = self.own.root.step_ends.and(Some(at));
                return self.act(tier, cx);
            }
            Body::Order(whole) => self.hand_out(*whole, &[], tier, cx)?,
            Body::Health { component, health, revision } => {
                let known = units
                    .binary_search_by_key(&component, |unit| unit.number)
                    .ok()
                    .map(|at| &mut units[at]);
                let is_better = health == 1.0
                    || known
                        .as_ref()
                        .is_some_and(|unit| health > unit.health && revision > unit.revision);
                if let Some(unit) = known.filter(|unit| revision > unit.revision) {
                    (unit.health, unit.revision) = (health, revision);
                }
                *if is_better { &mut self.news.is_better } else { &mut self.news.is_worse } = true;
            }
            Body::CapacityLoss(_) => {
                (self.news.losses, self.news.is_worse) = (self.news.losses + 1, true)
            }
            Body::CapacityGain => self.news.is_better = true,
            Body::Arrival(unit) => self.welcome(*unit, tier, cx)?,
            Body::Reassigned(unit) => {
                units
                    .iter_mut()
                    .filter(|own| own.number == unit.number)
                    .for_each(|own| own.jobs.clone_from(&unit.jobs));
                units.retain(|own| own.parents().any(|(parent, _)| parent == path));
            }
            Body::Improve(newcomers) => {
                self.prepared = Some(newcomers);
                return self.gather(false, None, tier, cx);
            }
            Body::Goal(goal) => self.news.goal = Some(goal),
            Body::Dissolve => cx.stop(),
            Body::Disband => {
                for child in &self.own.root.children {
                    cx.send(head_of(cx, &child.path)?, Mail(Body::Disband));
                }
                self.origin = Origin::Disbanded;
                cx.stop();
            }
            other => anyhow::bail!("a head cannot take {other:?}"),
        }
        self.wake(cx.now(), tier, cx)
    }

    /// A composite whose head is lost has dissolved. A caretaker lets its members go, and tells the parent.
    fn end(&mut self, cx: &mut Cx) -> Result {
        if let (Origin::Running, false) = (&self.origin, cx.is_run_over()) {
            (self.own.root.dissolved, self.news.is_worse) = (true, true);
            cx.launch((head_of(cx, &self.own.root.path)?, self.level), self.clone());
        }
        Ok(())
    }
}
