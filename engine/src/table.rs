//! Agents whose state is kept in columns, and who take their turns many at a time.

use crate::{Context, Mark, World, columns::Columns, population::Population};
use rolecall_kernel::{AgentId, Notice, Refusal, Result, Rng, Time};
use std::{any::Any, ops::Range};

/// A struct whose fields can be kept as columns. Write `#[derive(Row)]`.
pub trait Row: Sized + Send + 'static {
    /// A struct with the same fields, each a mutable slice.
    type Rows<'a>;
    #[doc(hidden)]
    type Columns: Default + Send;
    #[doc(hidden)]
    fn push(self, columns: &mut Self::Columns);
    #[doc(hidden)]
    fn get(columns: &Self::Columns, row: usize) -> Self;
    #[doc(hidden)]
    fn set(self, columns: &mut Self::Columns, row: usize);
    #[doc(hidden)]
    fn rows(columns: &mut Self::Columns, rows: Range<usize>) -> Self::Rows<'_>;
    #[doc(hidden)]
    fn as_rows(&mut self) -> Self::Rows<'_>;
}

/// The state of a batch of agents: for each field of `R`, a slice with a value for each agent.
pub type Rows<'a, R> = <R as Row>::Rows<'a>;

/// An [`Agent`](crate::Agent) whose `step` takes many turns at once. It is launched like any other,
/// and has no `start` or `end`.
#[allow(unused_variables)]
pub trait Table<W: World = ()>: Row {
    /// What each agent receives.
    type Mail: Send + 'static;

    /// Under `buffered` the batch is all who are due in a role. Under other policies it is one agent.
    fn step(rows: Rows<Self>, cx: &mut Batch<Self::Mail, W>) -> Result;

    /// See [`Agent::mark`](crate::Agent::mark).
    fn mark(&self) -> impl Mark {}

    /// See [`Agent::outcome`](crate::Agent::outcome).
    fn outcome(&mut self, outcome: W::Outcome, cx: &mut Context<Self::Mail, W>) -> Result {
        Ok(())
    }

    /// See [`Agent::receive`](crate::Agent::receive).
    fn receive(&mut self, mail: Self::Mail, cx: &mut Context<Self::Mail, W>) -> Result {
        cx.leave_unread(mail);
        Ok(())
    }

    /// See [`Agent::notice`](crate::Agent::notice).
    fn notice(&mut self, notice: Notice, cx: &mut Context<Self::Mail, W>) -> Result {
        Ok(())
    }

    /// See [`Agent::refused`](crate::Agent::refused).
    fn refused(&mut self, refusal: Refusal, cx: &mut Context<Self::Mail, W>) -> Result {
        Err(refusal.into())
    }
}

/// Makes the population of a table.
#[derive(Clone, Copy)]
pub struct TableKind(pub(crate) fn() -> Box<dyn Population>);

impl TableKind {
    /// That of a type.
    pub const fn of<A: Table<W> + crate::Agent<W, Mail = <A as Table<W>>::Mail>, W: World>() -> Self
    {
        Self(|| Box::new(Columns::<A, W>::default()))
    }
}

/// The identities of a batch, by row.
#[derive(Clone, Copy, Debug)]
pub struct Agents<'a> {
    pub(crate) first: AgentId,
    pub(crate) len: usize,
    /// Empty if they are consecutive.
    pub(crate) listed: &'a [AgentId],
}

impl<'a> Agents<'a> {
    /// How many there are.
    #[inline(always)]
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether there is none.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The agent of a row.
    ///
    /// # Panics
    /// If there is no such row.
    #[inline(always)]
    pub fn get(&self, row: usize) -> AgentId {
        assert!(row < self.len, "there is no such row in the batch");
        self.listed.get(row).copied().unwrap_or(self.first.plus(row))
    }

    /// Each in the order of the rows.
    #[inline(always)]
    pub fn iter(&self) -> impl ExactSizeIterator<Item = AgentId> + use<'a> {
        let agents = *self;
        (0..self.len).map(move |row| agents.get(row))
    }
}

impl<'a> From<&'a [AgentId]> for Agents<'a> {
    fn from(listed: &'a [AgentId]) -> Self {
        Self { first: AgentId::NOBODY, len: listed.len(), listed }
    }
}

/// What the `step` of a [`Table`] can see and ask for. Rows are numbered from 0.
pub struct Batch<'b, 'a, M = (), W: World = ()> {
    pub(crate) cx: &'b mut Context<'a, M, W>,
    pub(crate) agents: Agents<'b>,
    /// Whether the context is the one agent's own.
    pub(crate) is_turn: bool,
}

impl<'b, 'a, M: Send + 'static, W: World> Batch<'b, 'a, M, W> {
    /// One agent's turn.
    #[doc(hidden)]
    #[inline(always)]
    pub fn of_one(cx: &'b mut Context<'a, M, W>) -> Self {
        Self { agents: Agents { first: cx.id(), len: 1, listed: &[] }, cx, is_turn: true }
    }

    /// The numbers of the rows.
    #[inline(always)]
    pub fn rows(&self) -> Range<usize> {
        0..self.agents.len
    }

    /// Their agents, as a space's `counts` and `sums` take them.
    #[inline(always)]
    pub fn agents(&self) -> Agents<'b> {
        self.agents
    }

    /// The clock.
    #[inline(always)]
    pub fn now(&self) -> Time {
        self.cx.now()
    }

    /// The world.
    #[inline(always)]
    pub fn world(&self) -> &'a W {
        self.cx.world()
    }

    /// See [`Context::params`].
    #[inline(always)]
    pub fn params<P: Any>(&self) -> &'a P {
        self.cx.params()
    }

    /// The random stream of this batch.
    #[inline(always)]
    pub fn rng(&mut self) -> &mut Rng {
        self.cx.rng()
    }

    /// Lets the agent of a row try to change the world.
    #[inline(always)]
    pub fn influence(&mut self, row: usize, influence: W::Influence) {
        match (self.agents.get(row), self.is_turn) {
            (_, true) => self.cx.influence(influence),
            (agent, false) => self.cx.influence_as(agent, influence),
        }
    }

    /// An influence of the whole batch, which no row's end cancels. It has no outcome.
    #[doc(hidden)]
    pub fn influence_together(&mut self, influence: W::Influence) {
        if self.is_turn {
            self.cx.influence(influence)
        } else {
            self.cx.influence_as(AgentId::WORLD, influence)
        }
    }

    /// Lets the agent of a row do anything else, such as send mail, join a role, launch or stop.
    #[inline(always)]
    pub fn act<T>(&mut self, row: usize, act: impl FnOnce(&mut Context<M, W>) -> T) -> T {
        match (self.agents.get(row), self.is_turn) {
            (_, true) => act(self.cx.as_row()),
            (agent, false) => self.cx.act_as(agent, act),
        }
    }
}
