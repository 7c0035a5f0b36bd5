//! A policy is an order and a commit rule.

use crate::Conflict;
use rolecall_engine::Turn;
use rolecall_kernel::{AgentId, Rng, RoleId, Time};
use std::{any::Any, fmt, sync::Arc};

/// When the influences of a pass apply.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Commit {
    /// After each agent, so that the next one sees the change.
    AfterEach,
    /// When all agents have perceived the same state, under a conflict rule.
    Together(Conflict),
}

type Order = Arc<dyn Fn(&mut Pass) + Send + Sync>;

#[derive(Clone)]
pub(crate) enum Kind {
    /// Without an order, the turns stay as they are lined up.
    Pass(Option<Order>, Commit),
    Poisson(f64),
    Events,
    Free,
}

/// How an activator steps the players of its roles.
#[derive(Clone)]
#[must_use]
pub struct Policy {
    name: Arc<str>,
    pub(crate) kind: Kind,
    /// Whether its conflict rule was chosen, and so is spelt with its name.
    names_rule: bool,
}

impl Policy {
    /// A policy of one's own. In each period, `order` arranges the turns.
    ///
    /// ```
    /// # use rolecall_activators::{Commit, Policy};
    /// let half = Policy::new("half", Commit::AfterEach, |pass| {
    ///     pass.shuffle();
    ///     let half = pass.turns().len() / 2;
    ///     pass.turns().truncate(half);
    /// });
    /// ```
    pub fn new(
        name: &str,
        commit: Commit,
        order: impl Fn(&mut Pass) + Send + Sync + 'static,
    ) -> Self {
        Self::of(name, Kind::Pass(Some(Arc::new(order)), commit))
    }

    fn of(name: &str, kind: Kind) -> Self {
        Self { name: name.into(), kind, names_rule: false }
    }

    /// Each agent in joining order.
    pub fn sequential() -> Self {
        Self::of("sequential", Kind::Pass(None, Commit::AfterEach))
    }

    /// Each agent, the latest to join first.
    pub fn reversed() -> Self {
        Self::new("reversed", Commit::AfterEach, |pass| pass.turns.reverse())
    }

    /// Each agent, in a fresh random order.
    pub fn shuffled() -> Self {
        Self::new("shuffled", Commit::AfterEach, |pass| pass.shuffle())
    }

    /// As many turns as there are agents, each for one drawn at random.
    pub fn sampled() -> Self {
        Self::new("sampled", Commit::AfterEach, |Pass { turns, rng, .. }| {
            **turns = (0..turns.len()).map(|_| turns[rng.below(turns.len())]).collect();
        })
    }

    /// All agents perceive one state, and then the world reacts. A random claim wins a conflict.
    pub fn buffered() -> Self {
        Self::of("buffered", Kind::Pass(None, Commit::Together(Conflict::Random)))
    }

    /// Each agent at random times, on average `rate` times a period.
    pub fn poisson(rate: f64) -> Self {
        Self::of("poisson", Kind::Poisson(rate))
    }

    /// Each agent when it asks to be woken. One that neither asks nor sleeps wakes a period later.
    pub fn events() -> Self {
        Self::of("events", Kind::Events)
    }

    /// No order: each agent takes its turn and its mail on a task of its own. A period does not wait
    /// for a slow one, which misses turns instead. This is the one policy whose runs cannot be repeated.
    pub fn free() -> Self {
        Self::of("free", Kind::Free)
    }

    /// The policies above.
    pub fn built_in() -> Vec<Self> {
        let passes = [
            Self::sequential(),
            Self::reversed(),
            Self::shuffled(),
            Self::sampled(),
            Self::buffered(),
        ];
        passes.into_iter().chain([Self::poisson(1.0), Self::events(), Self::free()]).collect()
    }

    /// This policy with another conflict rule, if its influences apply together.
    pub fn with_conflict(self, rule: Conflict) -> Option<Self> {
        let Kind::Pass(order, Commit::Together(_)) = self.kind else { return None };
        let kind = Kind::Pass(order, Commit::Together(rule));
        Some(Self { name: self.name, kind, names_rule: true })
    }

    /// The name, without any conflict rule or rate.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Whether one seed gives one result.
    pub fn is_repeatable(&self) -> bool {
        !matches!(self.kind, Kind::Free)
    }

    /// The commit rule, for a policy that steps its agents in passes.
    #[doc(hidden)]
    pub fn commit(&self) -> Option<Commit> {
        if let Kind::Pass(_, commit) = self.kind { Some(commit) } else { None }
    }
}

/// As the command line spells it, such as `shuffled`, `buffered:first` or `poisson:2`.
impl fmt::Display for Policy {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.kind {
            Kind::Pass(_, Commit::Together(rule)) if self.names_rule => {
                write!(f, "{}:{}", self.name, rule.name())
            }
            Kind::Poisson(rate) if rate != 1.0 => write!(f, "{}:{rate}", self.name),
            _ => f.write_str(&self.name),
        }
    }
}

impl fmt::Debug for Policy {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// The turns of one period, for an order to arrange. They begin in joining order, role by role.
pub struct Pass<'a> {
    pub(crate) turns: &'a mut Vec<Turn>,
    pub(crate) rng: &'a mut Rng,
    pub(crate) now: Time,
    pub(crate) world: &'a dyn Any,
    pub(crate) whose: &'a dyn Fn(Turn) -> (AgentId, RoleId),
}

impl<'a> Pass<'a> {
    /// The turns. They can be reordered, dropped or repeated, but are good for this pass alone.
    pub fn turns(&mut self) -> &mut Vec<Turn> {
        self.turns
    }

    /// The activator's own random stream.
    pub fn rng(&mut self) -> &mut Rng {
        self.rng
    }

    /// The time.
    pub fn now(&self) -> Time {
        self.now
    }

    /// The world, if it is of this type.
    pub fn world<W: 'static>(&self) -> Option<&'a W> {
        self.world.downcast_ref()
    }

    /// Puts the turns in a random order.
    pub fn shuffle(&mut self) {
        self.rng.shuffle(self.turns);
    }

    /// Sorts the turns by their agents and roles. Ties keep their order.
    pub fn sort_by_key<K: Ord>(&mut self, mut key: impl FnMut(AgentId, RoleId) -> K) {
        self.turns.sort_by_cached_key(|turn| {
            let (agent, role) = (self.whose)(*turn);
            key(agent, role)
        });
    }

    /// Keeps the turns of the agents that `keep` picks.
    pub fn retain(&mut self, mut keep: impl FnMut(AgentId) -> bool) {
        self.turns.retain(|turn| keep((self.whose)(*turn).0));
    }
}
