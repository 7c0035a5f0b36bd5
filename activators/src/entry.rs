//! The lines of a schedule, as users write them.

use crate::Policy;
use rolecall_kernel::{AnyRole, IntoTime, Reaction, Result, Time, TimeError, World};
use std::sync::Arc;

/// Steps whoever plays some roles, under a policy. The roles need not exist yet.
#[derive(Clone, Debug)]
#[must_use]
pub struct Activator {
    pub(crate) roles: Vec<AnyRole>,
    pub(crate) policy: Policy,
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

    /// Its roles.
    pub fn roles(&self) -> &[AnyRole] {
        &self.roles
    }

    /// Its policy.
    pub fn policy(&self) -> &Policy {
        &self.policy
    }

    /// An entry that runs it with this period.
    pub fn every<W: World>(self, period: impl IntoTime) -> Entry<W> {
        Entry::from(self).every(period)
    }
}

type Condition<W> = Arc<dyn Fn(&W) -> bool + Send + Sync>;
pub(crate) type Change<W> = Arc<dyn Fn(&mut W, &mut Reaction<W>) -> Result + Send + Sync>;

pub(crate) enum Work<W: World> {
    Activate(Activator),
    Evolve,
    Change(Change<W>),
    Nest(u32, Vec<Entry<W>>),
    Rule(Condition<W>, Change<W>),
}

/// One line of a schedule: an [`Activator`], the world's own dynamics, a nested schedule or a
/// condition rule. It is due at `phase + period`, and every period after that.
#[must_use]
pub struct Entry<W: World = ()> {
    pub(crate) name: Option<String>,
    pub(crate) period: Result<Time, TimeError>,
    pub(crate) phase: Result<Time, TimeError>,
    pub(crate) at_start: bool,
    pub(crate) work: Work<W>,
}

impl<W: World> From<Activator> for Entry<W> {
    fn from(activator: Activator) -> Self {
        Self::new(Work::Activate(activator))
    }
}

impl<W: World> Entry<W> {
    fn new(work: Work<W>) -> Self {
        Self {
            name: None,
            period: Ok(Time::units(1)),
            phase: Ok(Time::ZERO),
            at_start: false,
            work,
        }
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
        Self::new(Work::Change(Arc::new(change))).named(name)
    }

    /// Steps an inner schedule on the same world, `steps` inner steps to each of its own periods.
    ///
    /// The inner periods and phases count inner steps, while agents see the outer time. So there is
    /// no clock inside for `events`, `poisson` or condition rules, and they are refused.
    pub fn nested(steps: u32, inner: impl IntoIterator<Item = impl Into<Self>>) -> Self {
        Self::new(Work::Nest(steps, inner.into_iter().map(Into::into).collect()))
    }

    /// A condition rule. Each time that `condition` turns true, `event` is scheduled for `delay`
    /// later. The condition is looked at whenever all that is due at an instant has run.
    pub fn when(
        name: &str,
        condition: impl Fn(&W) -> bool + Send + Sync + 'static,
        delay: impl IntoTime,
        event: impl Fn(&mut W, &mut Reaction<W>) -> Result + Send + Sync + 'static,
    ) -> Self {
        Self::new(Work::Rule(Arc::new(condition), Arc::new(event))).named(name).phase(delay)
    }

    /// Sets the period, which is 1 otherwise.
    pub fn every(self, period: impl IntoTime) -> Self {
        Self { period: period.into_time(), ..self }
    }

    /// Delays every beat by this much.
    pub fn phase(self, phase: impl IntoTime) -> Self {
        Self { phase: phase.into_time(), ..self }
    }

    /// Makes it due at the start of each period, from time 0. `events` and `poisson` take no notice.
    pub fn at_start(self) -> Self {
        Self { at_start: true, ..self }
    }

    /// Whether it is due at the start of each period.
    #[doc(hidden)]
    pub fn is_at_start(&self) -> bool {
        self.at_start
    }

    /// Names it. Otherwise it is called `evolve`, `nested`, or after its roles, as in `a/b+a/c`.
    pub fn named(self, name: &str) -> Self {
        Self { name: Some(name.into()), ..self }
    }

    /// Its period and phase, unless one of them is no time.
    #[doc(hidden)]
    pub fn beat(&self) -> Result<(Time, Time), TimeError> {
        Ok((self.period?, self.phase?))
    }

    /// The activator, if that is what it is.
    pub fn activator(&self) -> Option<&Activator> {
        if let Work::Activate(activator) = &self.work { Some(activator) } else { None }
    }

    /// The number of inner steps and the inner entries, if it is a nested schedule.
    #[doc(hidden)]
    pub fn inner(&self) -> Option<(u32, &[Self])> {
        if let Work::Nest(steps, inner) = &self.work { Some((*steps, inner)) } else { None }
    }

    /// Whether it runs [`World::evolve`].
    #[doc(hidden)]
    pub fn is_evolve(&self) -> bool {
        matches!(self.work, Work::Evolve)
    }

    /// The name that it was given.
    pub fn name(&self) -> Option<&str> {
        self.name.as_deref()
    }
}

impl<W: World> Clone for Entry<W> {
    fn clone(&self) -> Self {
        let work = match &self.work {
            Work::Activate(activator) => Work::Activate(activator.clone()),
            Work::Evolve => Work::Evolve,
            Work::Change(change) => Work::Change(change.clone()),
            Work::Nest(steps, inner) => Work::Nest(*steps, inner.clone()),
            Work::Rule(condition, event) => Work::Rule(condition.clone(), event.clone()),
        };
        Self { name: self.name.clone(), work, ..*self }
    }
}
