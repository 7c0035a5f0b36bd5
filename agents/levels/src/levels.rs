//! The levels and their three graphs.

use crate::{Emitted, LevelState, reaction::Pending};
use rolecall_activators::{Activator, Entry, Policy};
use rolecall_engine::Reaction;
use rolecall_kernel::{AgentId, AgentMap, IntoTime, Role, Time};
use rolecall_scheduler::View;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use std::collections::VecDeque;

/// A set of levels, by their numbers.
pub(crate) type Set = u64;

/// A breach of the levels' rules. Levels are given by their names.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum LevelError {
    /// The perception graph has no such link.
    #[error("the level `{0}` may not perceive the level `{1}`")]
    Perception(String, String),
    /// A reaction tried to perceive.
    #[error("the level `{0}` may not perceive while it reacts")]
    Reacting(String),
    /// The influence graph has no such link.
    #[error("the level `{0}` may not influence the level `{1}`")]
    Influence(String, String),
    /// The hierarchy has no such link.
    #[error("the level `{0}` is not included in the level `{1}`")]
    NotIncluded(String, String),
    /// The link would put a level above itself.
    #[error("the levels `{0}` and `{1}` would make a cycle of inclusions")]
    Cycle(String, String),
    /// The role is that of no level, or the agent does not act in one.
    #[error("the role is not that of a level")]
    NoLevel,
    /// The level cannot be added, for this reason.
    #[error("the level `{0}` cannot be added: {1}")]
    Invalid(String, &'static str),
}

#[derive(Serialize, Deserialize)]
#[serde(bound(serialize = "S: Serialize, S::Influence: Serialize, S::Mail: Serialize"))]
#[serde(bound(
    deserialize = "S: DeserializeOwned, S::Influence: DeserializeOwned, S::Mail: DeserializeOwned"
))]
pub(crate) struct Level<S: LevelState> {
    pub name: String,
    pub role: Role<S::Mail>,
    period: Time,
    /// `None` only while it reacts.
    pub state: Option<S>,
    pub queue: VecDeque<Emitted<Pending<S>>>,
    perceives: Set,
    influences: Set,
    /// The levels that include it, however indirectly, and those at its scale.
    above: Set,
    beside: Set,
}

/// Where an agent lives.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Residence {
    pub levels: Set,
    /// How many levels it is about to enter.
    pub entries: u32,
    /// Whether it is, or is about to be, part of an aggregate.
    pub is_part: bool,
    /// An aggregate's parts, and the level that they came from.
    pub parts: (Vec<AgentId>, usize),
}

/// Levels, after the IRM4MLS meta-model: a world in parts, each with its own state, period and
/// queue of influences.
///
/// There can be 64, whose states are of type `S`. For unlike levels, `S` is an enum.
///
/// A level's agents are the players of a role. They decide at the start of the level's period, from
/// time 0, and the level reacts at its end. At each instant all levels that are due react first, and
/// then their agents and environments decide. Deciding changes no level, so probes and agents alike
/// see each level as it last reacted.
///
/// ```
/// # use rolecall_activators::Policy;
/// # use rolecall_engine::*;
/// # use rolecall_kernel::*;
/// # use rolecall_levels::*;
/// # use rolecall_scheduler::Scheduler;
/// const HOUSE: Role = Role::new("levels/house");
/// const GRID: Role = Role::new("levels/grid");
///
/// struct Demand(u32);
///
/// impl LevelState for Demand {
///     type Influence = u32;
///     type Mail = ();
///
///     fn react(&mut self, draws: Vec<Emitted<u32>>, _: &mut Surroundings<Self>) -> Result {
///         self.0 = draws.iter().map(|draw| draw.influence).sum();
///         Ok(())
///     }
/// }
///
/// struct Kettle;
///
/// impl Agent<Levels<Demand>> for Kettle {
///     type Mail = ();
///
///     fn step(&mut self, cx: &mut Context<(), Levels<Demand>>) -> Result {
///         let draw = if cx.perceive(GRID)?.0 > 100 { 0 } else { 2 };
///         Ok(cx.emit(GRID, draw)?)
///     }
/// }
///
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() -> Result {
/// let mut levels = Levels::new();
/// levels.add("house", HOUSE, 1, Demand(0))?;
/// levels.add("grid", GRID, 15, Demand(0))?;
/// levels.perceives(HOUSE, GRID)?.influences(HOUSE, GRID)?;
/// let entries = levels.entries(Policy::buffered());
/// let mut scheduler = Scheduler::new(&Kernel::new(), levels, 0)?;
/// for entry in entries {
///     scheduler.add(entry)?;
/// }
/// scheduler.launch(HOUSE, Kettle)?;
/// scheduler.run_until(15)?;
/// assert_eq!(Levels::state(&scheduler.view(), GRID)?.0, 30);
/// # Ok(()) }
/// ```
#[derive(Serialize, Deserialize)]
#[serde(bound(serialize = "Level<S>: Serialize", deserialize = "Level<S>: DeserializeOwned"))]
pub struct Levels<S: LevelState> {
    pub(crate) levels: Vec<Level<S>>,
    pub(crate) residents: AgentMap<Residence>,
    /// The parts of each agent that a reaction has just launched.
    pub(crate) unborn: VecDeque<(Vec<AgentId>, usize)>,
    /// When the latest influence or reaction came, for `remove`, which has no clock.
    pub(crate) latest: Time,
}

impl<S: LevelState> Default for Levels<S> {
    fn default() -> Self {
        Self::new()
    }
}

impl<S: LevelState> Levels<S> {
    /// No levels.
    pub fn new() -> Self {
        Self {
            levels: Vec::new(),
            residents: AgentMap::default(),
            unborn: VecDeque::new(),
            latest: Time::ZERO,
        }
    }

    /// Adds a level, whose agents are the players of `role`. It perceives and influences itself.
    pub fn add(
        &mut self,
        name: &str,
        role: Role<S::Mail>,
        period: impl IntoTime,
        state: S,
    ) -> Result<(), LevelError> {
        let invalid = |reason| LevelError::Invalid(name.into(), reason);
        let period = period.into_time().ok().filter(|period| *period > Time::ZERO);
        let period = period.ok_or_else(|| invalid("its period must be above 0"))?;
        let own = 1u64
            .checked_shl(self.levels.len() as u32)
            .ok_or_else(|| invalid("the limit is 64 levels"))?;
        if self.levels.iter().any(|level| level.name == name || level.role == role) {
            return Err(invalid("its name or its role is taken"));
        }
        let (name, state, queue) = (name.into(), Some(state), VecDeque::new());
        self.levels.push(Level {
            name,
            role,
            period,
            state,
            queue,
            perceives: own,
            influences: own,
            above: 0,
            beside: own,
        });
        Ok(())
    }

    pub(crate) fn number(&self, role: Role<S::Mail>) -> Result<usize, LevelError> {
        self.levels.iter().position(|level| level.role == role).ok_or(LevelError::NoLevel)
    }

    /// Lets the agents and the environment of one level perceive another.
    pub fn perceives(
        &mut self,
        level: Role<S::Mail>,
        other: Role<S::Mail>,
    ) -> Result<&mut Self, LevelError> {
        let (level, other) = (self.number(level)?, self.number(other)?);
        self.levels[level].perceives |= 1 << other;
        Ok(self)
    }

    /// Lets the agents, the environment and the reaction of one level influence another.
    pub fn influences(
        &mut self,
        level: Role<S::Mail>,
        other: Role<S::Mail>,
    ) -> Result<&mut Self, LevelError> {
        let (level, other) = (self.number(level)?, self.number(other)?);
        self.levels[level].influences |= 1 << other;
        Ok(self)
    }

    /// Puts one level above another, whose agents can then be aggregated into it.
    pub fn includes(
        &mut self,
        higher: Role<S::Mail>,
        lower: Role<S::Mail>,
    ) -> Result<&mut Self, LevelError> {
        let (higher, lower) = (self.number(higher)?, self.number(lower)?);
        if (self.levels[higher].above | self.levels[higher].beside) >> lower & 1 == 1 {
            return Err(self.error(LevelError::Cycle, higher, lower));
        }
        self.raise(
            self.levels[lower].beside,
            self.levels[higher].above | self.levels[higher].beside,
        );
        Ok(self)
    }

    /// Makes two levels aspects of one scale. Whatever is above or below one is so to the other.
    pub fn complements(
        &mut self,
        one: Role<S::Mail>,
        other: Role<S::Mail>,
    ) -> Result<&mut Self, LevelError> {
        let (one, other) = (self.number(one)?, self.number(other)?);
        let scale = self.levels[one].beside | self.levels[other].beside;
        let above = self.levels[one].above | self.levels[other].above;
        if scale & above != 0 {
            return Err(self.error(LevelError::Cycle, one, other));
        }
        for level in &mut self.levels {
            level.beside |= if level.beside & scale != 0 { scale } else { 0 };
            level.above |= if level.above & scale != 0 { scale } else { 0 };
        }
        self.raise(scale, above);
        Ok(self)
    }

    fn raise(&mut self, lower: Set, above: Set) {
        let below =
            self.levels.iter_mut().filter(|level| (level.beside | level.above) & lower != 0);
        below.for_each(|level| level.above |= above);
    }

    fn error(
        &self,
        error: fn(String, String) -> LevelError,
        one: usize,
        other: usize,
    ) -> LevelError {
        error(self.levels[one].name.clone(), self.levels[other].name.clone())
    }

    pub(crate) fn perceive(&self, from: usize, level: Role<S::Mail>) -> Result<&S, LevelError> {
        let to = self.number(level)?;
        let state =
            self.levels[to].state.as_ref().filter(|_| self.levels[from].perceives >> to & 1 == 1);
        state.ok_or_else(|| self.error(LevelError::Perception, from, to))
    }

    /// The number of a level that `from` may influence.
    pub(crate) fn target(&self, from: usize, level: Role<S::Mail>) -> Result<usize, LevelError> {
        let to = self.number(level)?;
        (self.levels[from].influences >> to & 1 == 1)
            .then_some(to)
            .ok_or_else(|| self.error(LevelError::Influence, from, to))
    }

    pub(crate) fn check_included(&self, lower: usize, higher: usize) -> Result<(), LevelError> {
        (self.levels[lower].above >> higher & 1 == 1)
            .then_some(())
            .ok_or_else(|| self.error(LevelError::NotIncluded, lower, higher))
    }

    /// When a level next reacts, after `now`.
    #[doc(hidden)]
    pub fn next_reaction(&self, level: Role<S::Mail>, now: Time) -> Result<Time, LevelError> {
        Ok(now.next_beat(self.levels[self.number(level)?].period, Time::ZERO))
    }

    /// Whether nothing waits for a reaction.
    #[doc(hidden)]
    pub fn is_quiet(&self) -> bool {
        self.levels.iter().all(|level| level.queue.is_empty())
    }

    /// Each level's state, to change between steps.
    #[doc(hidden)]
    pub fn states_mut(&mut self) -> impl Iterator<Item = &mut S> {
        self.levels.iter_mut().filter_map(|level| level.state.as_mut())
    }

    /// The agents that an aggregate is made of.
    pub fn parts(&self, aggregate: AgentId) -> &[AgentId] {
        self.residents.get(aggregate).map_or(&[], |it| &it.parts.0)
    }

    /// A level's state, for a probe. Agents have no [`View`], and must keep to the perception graph.
    pub fn state<'a>(view: &View<'a, Self>, level: Role<S::Mail>) -> Result<&'a S, LevelError> {
        view.world().perceive(view.world().number(level)?, level)
    }

    /// The schedule that runs the levels: all reactions, then all agents, then all environments.
    /// What agents emit is queued, so `policy` only orders it.
    pub fn entries(&self, policy: Policy) -> Vec<Entry<Self>> {
        let levels = || self.levels.iter().enumerate();
        let reactions = levels().map(|(number, level)| {
            let name = format!("{} reacts", level.name);
            let has_work = move |it: &Self| !it.levels[number].queue.is_empty();
            let react = move |it: &mut Self, rx: &mut Reaction<Self>| it.react_at(number, rx);
            match S::IS_PASSIVE {
                true => Entry::change_while(&name, has_work, react),
                false => Entry::change(&name, react),
            }
            .every(level.period)
        });
        let agents = levels().map(|(_, level)| {
            Activator::new(level.role, policy.clone()).every(level.period).at_start()
        });
        let environments = levels().filter(|_| S::ENVIRONMENT.is_some()).map(|(number, level)| {
            let decide = move |it: &mut Self, rx: &mut Reaction<Self>| it.decide_at(number, rx);
            Entry::change(&format!("{} decides", level.name), decide).every(level.period).at_start()
        });
        reactions.chain(agents).chain(environments).collect()
    }
}
