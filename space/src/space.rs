//! The verbs that all spaces share. A space supplies a few, and inherits the rest.

use crate::bulk::{PerAgent, per_agent};
use anyhow::{Context, bail};
use rolecall_engine::{Agents, Claims, Newcomer, add_query_work};
use rolecall_kernel::{AgentId, Result, Rng};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::{Value, json};

/// Why a space refused something.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum SpaceError {
    /// The place is beyond the edge, or is not a finite point.
    #[error("the place is not in the space")]
    Outside,
    /// The place has room for one, and another agent is there.
    #[error("the place is taken")]
    Taken,
    /// No place is vacant.
    #[error("the space is full")]
    Full,
    /// The agent has no place in the space.
    #[error("the agent is not in the space")]
    Absent,
    /// The space cannot be built, for this reason.
    #[error("{0}")]
    Shape(String),
}

/// An agent that a query has found.
#[derive(Debug)]
#[non_exhaustive]
pub struct Neighbour<'a, P, T> {
    /// Who it is.
    pub agent: AgentId,
    /// Where it is.
    pub place: P,
    /// What others can see of it.
    pub mark: &'a T,
}

impl<P: Copy, T> Copy for Neighbour<'_, P, T> {}
impl<P: Copy, T> Clone for Neighbour<'_, P, T> {
    fn clone(&self) -> Self {
        *self
    }
}

/// An influence on a space. Its outcome is whether it was carried out.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Act<P, T> {
    /// Moves to a place.
    Move(P),
    /// Shows another mark.
    Show(T),
    /// Does both, or neither.
    MoveAndShow(P, T),
}

/// Where agents are, and what they show to others.
///
/// Queries are exact, list nobody twice, and have an order that depends on the run alone.
pub trait Space {
    /// A cell, a point or a node.
    type Place: Copy;
    /// What others can see of an agent, such as a colour or a velocity.
    type Mark;
    /// A radius: whole steps on grids and networks, and a real number in continuous space.
    type Distance: Copy;

    /// An agent's place and mark.
    fn find(&self, agent: AgentId) -> Option<Neighbour<'_, Self::Place, Self::Mark>>;

    /// An agent's mark, to change.
    fn mark_mut(&mut self, agent: AgentId) -> Option<&mut Self::Mark>;

    /// Puts an agent at a place with a mark, wherever it was before.
    fn put(
        &mut self,
        agent: AgentId,
        place: Self::Place,
        mark: Self::Mark,
    ) -> Result<(), SpaceError>;

    /// Moves an agent. A wrapped space brings the place within its extent.
    fn move_to(&mut self, agent: AgentId, place: Self::Place) -> Result<(), SpaceError>;

    /// Takes an agent out, and returns its mark.
    fn take(&mut self, agent: AgentId) -> Option<Self::Mark>;

    /// Every agent in the space.
    fn all(&self) -> impl Iterator<Item = Neighbour<'_, Self::Place, Self::Mark>>;

    /// The agents within `radius` of a place, those on it included.
    fn around(
        &self,
        place: Self::Place,
        radius: Self::Distance,
    ) -> impl Iterator<Item = Neighbour<'_, Self::Place, Self::Mark>> + Clone;

    /// A uniformly random place.
    fn random_place(&self, rng: &mut Rng) -> Self::Place;

    /// A uniformly random place that nobody is on, in constant time.
    fn random_vacancy(&self, rng: &mut Rng) -> Option<Self::Place>;

    /// Claims a place for an agent, if it has room for one only. A place that another agent is on
    /// is denied, even if that agent is leaving it.
    fn claim_place(&self, agent: AgentId, place: Self::Place, claims: &mut Claims);

    /// Whether a place has room for any number of agents.
    fn is_shared(&self) -> bool;

    /// An agent's place.
    #[inline]
    fn position(&self, agent: AgentId) -> Option<Self::Place> {
        self.find(agent).map(|found| found.place)
    }

    /// An agent's mark.
    #[inline]
    fn mark(&self, agent: AgentId) -> Option<&Self::Mark> {
        self.find(agent).map(|found| found.mark)
    }

    /// The other agents within `radius` of an agent.
    #[inline(always)]
    fn neighbours(
        &self,
        agent: AgentId,
        radius: Self::Distance,
    ) -> impl Iterator<Item = Neighbour<'_, Self::Place, Self::Mark>> + Clone {
        match self.position(agent) {
            Some(place) => {
                either::Left(self.around(place, radius).filter(move |n| n.agent != agent))
            }
            None => either::Right(std::iter::empty()),
        }
    }

    /// How many of an agent's neighbours show a mark that `counts`. On a grid of one to a cell, this
    /// is several times as fast as filtering [`neighbours`](Self::neighbours), because it has no
    /// branches: `counts` may also be shown other marks and the default one, to no effect.
    #[inline]
    fn count(
        &self,
        agent: AgentId,
        radius: Self::Distance,
        counts: impl Fn(&Self::Mark) -> bool,
    ) -> usize {
        self.neighbours(agent, radius).filter(|other| counts(other.mark)).count()
    }

    /// The number of an agent's neighbours that show its own mark.
    #[inline]
    fn alike(&self, agent: AgentId, radius: Self::Distance) -> usize
    where
        Self::Mark: PartialEq,
    {
        self.mark(agent).map_or(0, |own| self.count(agent, radius, |other| other == own))
    }

    /// For each of some agents, how many of its neighbours count. `counts` is given its own mark and
    /// a neighbour's, and like [`count`](Self::count)'s may be shown others to no effect.
    #[inline]
    fn counts(
        &self,
        agents: Agents,
        radius: Self::Distance,
        counts: impl Fn(&Self::Mark, &Self::Mark) -> bool + Sync,
    ) -> PerAgent<u32>
    where
        Self: Sync,
        Self::Mark: Sync,
        Self::Distance: Sync,
    {
        per_agent(agents, |agent| count_for(self, agent, radius, &counts))
    }

    /// For each of some agents, the sum over its neighbours of a value of its own mark and theirs.
    #[inline]
    fn sums(
        &self,
        agents: Agents,
        radius: Self::Distance,
        value: impl Fn(&Self::Mark, &Self::Mark) -> f64 + Sync,
    ) -> PerAgent<f64>
    where
        Self: Sync,
        Self::Mark: Sync,
        Self::Distance: Sync,
    {
        per_agent(agents, |agent| sum_for(self, agent, radius, &value))
    }

    /// The mean of a value over all agents, unless there are none.
    fn mean(&self, value: impl Fn(AgentId) -> f64) -> Option<f64> {
        let add = |(sum, count), agent| (sum + value(agent), count + 1.0);
        let (sum, count) = self.all().map(|it| it.agent).fold((0.0, 0.0), add);
        (count > 0.0).then(|| sum / count)
    }

    /// The steps of work that a query with this radius takes, beside one for each agent that it finds.
    #[doc(hidden)]
    fn work(&self, _: Self::Distance) -> usize {
        0
    }

    /// Places a newcomer, for `World::place`: with its parent if there is room, or else at random.
    #[inline(always)]
    fn welcome(&mut self, newcomer: &mut Newcomer, mark: Self::Mark) -> Result {
        let place = match newcomer.parent().and_then(|parent| self.position(parent)) {
            _ if !self.is_shared() => {
                self.random_vacancy(newcomer.rng()).ok_or(SpaceError::Full)?
            }
            Some(place) => place,
            None => self.random_place(newcomer.rng()),
        };
        Ok(self.put(newcomer.id(), place, mark)?)
    }

    /// Carries out an influence, for `World::react`.
    #[inline]
    fn act(&mut self, by: AgentId, act: Act<Self::Place, Self::Mark>) -> bool {
        let (place, mark) = match act {
            Act::Move(place) => return self.move_to(by, place).is_ok(),
            Act::Show(mark) => (None, mark),
            Act::MoveAndShow(place, mark) => (Some(place), mark),
        };
        place.is_none_or(|place| self.move_to(by, place).is_ok())
            && self.mark_mut(by).map(|shown| *shown = mark).is_some()
    }

    /// Answers `World::query`: `position`, `mark`, `random_place`, `vacancy` and `all`; with a radius,
    /// `neighbours` and `count`; with `[radius, mark]`, `count`; and with `[place, radius]`, `around`.
    fn answer(&self, by: AgentId, name: &str, argument: &Value, rng: &mut Rng) -> Result<Value>
    where
        Self::Place: Serialize + DeserializeOwned,
        Self::Mark: Serialize,
        Self::Distance: DeserializeOwned,
    {
        let radius = |given| {
            let radius =
                Self::Distance::deserialize(given).inspect(|it| add_query_work(self.work(*it)));
            radius.with_context(|| format!("`{name}` takes a radius"))
        };
        let seen = |it: Neighbour<Self::Place, Self::Mark>| json!({"agent": it.agent, "place": it.place, "mark": it.mark});
        Ok(match (name, argument.as_array().map(Vec::as_slice)) {
            ("position", _) => json!(self.position(by)),
            ("mark", _) => json!(self.mark(by)),
            ("random_place", _) => json!(self.random_place(rng)),
            ("vacancy", _) => json!(self.random_vacancy(rng)),
            ("all", _) => self.all().inspect(|_| add_query_work(1)).map(seen).collect(),
            ("count", Some([within, mark])) => {
                let is_it = |other: &Self::Mark| {
                    add_query_work(1);
                    let other = json!(other);
                    other == *mark || mark.as_f64().is_some_and(|it| other.as_f64() == Some(it))
                };
                json!(self.count(by, radius(within)?, is_it))
            }
            ("count", _) => {
                json!(self.neighbours(by, radius(argument)?).inspect(|_| add_query_work(1)).count())
            }
            ("neighbours", _) => self.neighbours(by, radius(argument)?).map(seen).collect(),
            ("around", _) => {
                let (place, radius) = Deserialize::deserialize(argument)
                    .context("`around` takes a place and a radius")?;
                add_query_work(self.work(radius));
                self.around(place, radius).map(seen).collect()
            }
            _ => {
                let names = [
                    "position",
                    "mark",
                    "random_place",
                    "vacancy",
                    "count",
                    "neighbours",
                    "around",
                    "all",
                ];
                bail!(rolecall_input::unknown("query", name, &names))
            }
        })
    }
}

#[inline(always)]
pub(crate) fn count_for<S: Space + ?Sized>(
    space: &S,
    agent: AgentId,
    radius: S::Distance,
    counts: impl Fn(&S::Mark, &S::Mark) -> bool,
) -> u32 {
    space.mark(agent).map_or(0, |own| space.count(agent, radius, |other| counts(own, other)) as u32)
}

#[inline]
pub(crate) fn sum_for<S: Space + ?Sized>(
    space: &S,
    agent: AgentId,
    radius: S::Distance,
    value: impl Fn(&S::Mark, &S::Mark) -> f64,
) -> f64 {
    let sum =
        |own| space.neighbours(agent, radius).fold(0.0, |sum, other| sum + value(own, other.mark));
    space.mark(agent).map_or(0.0, sum)
}

/// The body of `impl World` for a space with the mark `T`. A newcomer without a mark shows the default.
macro_rules! space_as_world {
    ($place:ty) => {
        type Influence = $crate::Act<$place, T>;
        type Outcome = bool;

        #[inline]
        fn react(&mut self, by: AgentId, act: Self::Influence, _: &mut Reaction<Self>) -> bool {
            self.act(by, act)
        }

        #[inline]
        fn claims(&self, by: AgentId, act: &Self::Influence, claims: &mut Claims) {
            if let $crate::Act::Move(place) | $crate::Act::MoveAndShow(place, _) = act {
                self.claim_place(by, *place, claims);
            }
        }

        fn place(&mut self, newcomer: &mut rolecall_engine::Newcomer) -> Result {
            let mark = newcomer.mark()?.unwrap_or_default();
            self.welcome(newcomer, mark)
        }

        fn remove(&mut self, agent: AgentId) {
            self.take(agent);
        }

        #[inline(always)]
        fn prefetch(&self, agent: AgentId) {
            std::hint::black_box(self.position(agent));
        }

        fn query(&self, by: AgentId, name: &str, with: &Value, rng: &mut Rng) -> Result<Value> {
            self.answer(by, name, with, rng)
        }

        fn draw(&self, picture: &mut rolecall_engine::Picture) {
            self.draw_marks(picture, |mark| rolecall_engine::Look::of(&serde_json::json!(mark)));
        }
    };
}
pub(crate) use space_as_world;
