//! The lines of a schedule, as users write them.

use crate::Policy;
use rolecall_engine::{AnyReaction, Reaction, World};
use rolecall_kernel::{AnyRole, IntoTime, Result, Time, TimeError};
use std::{any::Any, marker::PhantomData, sync::Arc};

/// Steps whoever plays some roles, under a policy. The roles need not exist yet.
#[derive(Clone, Debug)]
#[must_use]
pub struct Activator {
    roles: Vec<AnyRole>,
    policy: Policy,
}

impl Activator {
    /// An activator on one role.
    pub fn new(role: impl Into<AnyRole>, policy: Policy) -> Self {
        Self { roles: vec![role.into()], policy }
    }

    /// Fuses another role into it, so that the policy treats the players of both as one population.
    pub fn and(mut self, role: impl Into<AnyRole>) -> Self {
        self.roles.push(role.into());
        self
    }

    /// An entry that runs it with this period.
    pub fn every<W: World>(self, period: impl IntoTime) -> Entry<W> {
        Entry::from(self).every(period)
    }
}

type Condition = Arc<dyn Fn(&dyn Any) -> bool + Send + Sync>;
type Change = Arc<dyn Fn(&mut dyn Any, AnyReaction) -> Result + Send + Sync>;

/// When a rule changes the world.
#[derive(Clone)]
pub enum Trigger {
    /// At each of its beats.
    Beat,
    /// At those beats at which this has held since an earlier instant. The others cost nothing.
    BeatWhile(Condition),
    /// When this turns true.
    Edge(Condition),
}

/// What an entry does. `R` stands for a role.
#[derive(Clone)]
pub enum Work<R = AnyRole> {
    /// Steps the players of some roles.
    Activate(Vec<R>, Policy),
    /// Runs the world's own dynamics.
    Evolve,
    /// Takes so many steps of an inner schedule.
    Nest(u32, Vec<AnyEntry<R>>),
    /// Changes the world in each period, or when a condition turns true. As it is code, a stored
    /// schedule knows it by its number among the model's entries.
    Rule(usize, Trigger, Change),
}

/// An [`Entry`] of any world. It is the one form in which schedules are run, edited and stored.
#[derive(Clone)]
#[allow(missing_docs, reason = "the methods of `Entry` describe them")]
pub struct AnyEntry<R = AnyRole> {
    pub name: Option<String>,
    pub period: Time,
    pub phase: Time,
    pub at_start: bool,
    pub work: Work<R>,
}

impl<R> AnyEntry<R> {
    /// Due at each whole time.
    pub fn new(work: Work<R>) -> Self {
        Self { name: None, period: Time::units(1), phase: Time::ZERO, at_start: false, work }
    }

    /// The entries of a nested schedule.
    pub fn inner(&self) -> &[Self] {
        if let Work::Nest(_, inner) = &self.work { inner } else { &[] }
    }

    /// It, and all entries within it.
    pub fn flatten(&self) -> Vec<&Self> {
        std::iter::once(self).chain(self.inner().iter().flat_map(Self::flatten)).collect()
    }

    /// The roles of an activator.
    pub fn roles(&self) -> &[R] {
        if let Work::Activate(roles, _) = &self.work { roles } else { &[] }
    }

    /// The policy of an activator.
    pub fn policy(&self) -> Option<&Policy> {
        if let Work::Activate(_, policy) = &self.work { Some(policy) } else { None }
    }

    /// With something else to stand for each role.
    pub fn map_roles<T>(&self, map: &dyn Fn(&R) -> Result<T>) -> Result<AnyEntry<T>> {
        let work = match &self.work {
            Work::Activate(roles, policy) => {
                Work::Activate(roles.iter().map(map).collect::<Result<_>>()?, policy.clone())
            }
            Work::Evolve => Work::Evolve,
            Work::Nest(steps, inner) => {
                Work::Nest(*steps, inner.iter().map(|it| it.map_roles(map)).collect::<Result<_>>()?)
            }
            Work::Rule(number, when, change) => Work::Rule(*number, when.clone(), change.clone()),
        };
        let Self { period, phase, at_start, .. } = *self;
        Ok(AnyEntry { name: self.name.clone(), period, phase, at_start, work })
    }
}

/// One line of a schedule: an [`Activator`], the world's own dynamics, a nested schedule or a
/// condition rule. It is due at `phase + period`, and every period after that.
#[must_use]
pub struct Entry<W: World = ()>(Result<AnyEntry, TimeError>, PhantomData<fn(W)>);

impl<W: World> From<Activator> for Entry<W> {
    fn from(activator: Activator) -> Self {
        Self::new(Work::Activate(activator.roles, activator.policy))
    }
}

fn erase<W: World>(
    change: impl Fn(&mut W, &mut Reaction<W>) -> Result + Send + Sync + 'static,
) -> Change {
    Arc::new(move |world, rx| change(world.downcast_mut().expect(ITS_WORLD), &mut rx.typed()))
}

fn erase_condition<W: World>(holds: impl Fn(&W) -> bool + Send + Sync + 'static) -> Condition {
    Arc::new(move |world| holds(world.downcast_ref().expect(ITS_WORLD)))
}

const ITS_WORLD: &str = "an entry is added to a scheduler of its world";

impl<W: World> Entry<W> {
    fn new(work: Work) -> Self {
        Self(Ok(AnyEntry::new(work)), PhantomData)
    }

    fn with(self, change: impl FnOnce(AnyEntry) -> Result<AnyEntry, TimeError>) -> Self {
        Self(self.0.and_then(change), PhantomData)
    }

    /// Runs [`World::evolve`].
    pub fn evolve() -> Self {
        Self::new(Work::Evolve)
    }

    /// Changes the world in each period, in another way than [`World::evolve`]. An error stops the run.
    pub fn change(
        name: &str,
        change: impl Fn(&mut W, &mut Reaction<W>) -> Result + Send + Sync + 'static,
    ) -> Self {
        Self::new(Work::Rule(0, Trigger::Beat, erase(change))).named(name)
    }

    /// Like [`change`](Self::change), for one that does nothing unless the world `has_work` for it.
    #[doc(hidden)]
    pub fn change_while(
        name: &str,
        has_work: impl Fn(&W) -> bool + Send + Sync + 'static,
        change: impl Fn(&mut W, &mut Reaction<W>) -> Result + Send + Sync + 'static,
    ) -> Self {
        Self::new(Work::Rule(0, Trigger::BeatWhile(erase_condition(has_work)), erase(change)))
            .named(name)
    }

    /// Steps an inner schedule on the same world, `steps` inner steps to each of its own periods.
    ///
    /// The inner periods and phases count inner steps, while agents see the outer time. So there is
    /// no clock inside for `events`, `poisson` or condition rules, and they are refused.
    pub fn nested(steps: u32, inner: impl IntoIterator<Item = impl Into<Self>>) -> Self {
        let inner = inner.into_iter().map(|entry| entry.into().0).collect::<Result<_, _>>();
        Self(inner.map(|inner| AnyEntry::new(Work::Nest(steps, inner))), PhantomData)
    }

    /// A condition rule. Each time that `condition` turns true, `event` is scheduled for `delay`
    /// later. The condition is looked at whenever all that is due at an instant has run.
    pub fn when(
        name: &str,
        condition: impl Fn(&W) -> bool + Send + Sync + 'static,
        delay: impl IntoTime,
        event: impl Fn(&mut W, &mut Reaction<W>) -> Result + Send + Sync + 'static,
    ) -> Self {
        Self::new(Work::Rule(0, Trigger::Edge(erase_condition(condition)), erase(event)))
            .named(name)
            .phase(delay)
    }

    /// Sets the period, which is 1 otherwise.
    pub fn every(self, period: impl IntoTime) -> Self {
        self.with(|entry| Ok(AnyEntry { period: period.into_time()?, ..entry }))
    }

    /// Delays every beat by this much.
    pub fn phase(self, phase: impl IntoTime) -> Self {
        self.with(|entry| Ok(AnyEntry { phase: phase.into_time()?, ..entry }))
    }

    /// Makes it due at the start of each period, from time 0. `events` and `poisson` take no notice.
    pub fn at_start(self) -> Self {
        self.with(|entry| Ok(AnyEntry { at_start: true, ..entry }))
    }

    /// Names it. Otherwise it is called `evolve`, `nested`, or after its roles, as in `a/b+a/c`.
    pub fn named(self, name: &str) -> Self {
        self.with(|entry| Ok(AnyEntry { name: Some(name.into()), ..entry }))
    }

    /// It, unless a period or a phase is no time.
    #[doc(hidden)]
    pub fn into_any(self) -> Result<AnyEntry, TimeError> {
        self.0
    }
}

impl<W: World> Clone for Entry<W> {
    fn clone(&self) -> Self {
        Self(self.0.clone(), PhantomData)
    }
}
