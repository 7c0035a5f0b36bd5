//! What guests most often ask of a space, in a form that needs no memory; and the meter on queries.

use rolecall_kernel::AgentId;
use std::cell::Cell;

/// A value that is numbers alone.
#[derive(Clone, Copy, Debug, PartialEq)]
#[allow(missing_docs)]
pub enum Plain {
    Nil,
    Flag(bool),
    Number(f64),
    Place([f64; 2]),
    /// The neighbours that the query has listed.
    Neighbours,
}

/// One of the queries of a space. A number is a radius.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs)]
pub enum PlainQuery {
    Position,
    Mark,
    Vacancy,
    Count(f64, Option<Plain>),
    Neighbours(f64),
}

/// One of the influences of a space.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs)]
pub enum PlainAct {
    Move([f64; 2]),
    Show(Plain),
}

/// A neighbour. It has an offset in continuous space, and in a network the weight of any edge to it.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs)]
pub struct PlainNeighbour {
    pub agent: AgentId,
    pub place: Plain,
    pub mark: Plain,
    pub offset: Option<[f64; 2]>,
    pub weight: Option<f64>,
}

thread_local! {
    static QUERY_WORK: Cell<usize> = const { Cell::new(0) };
}

/// Notes the places or agents that a query has looked at. It reaches the guest that asks through any
/// world that delegates to a space.
#[inline]
pub fn add_query_work(steps: usize) {
    QUERY_WORK.set(QUERY_WORK.get().saturating_add(steps));
}

/// Runs a query, and returns its work too.
#[inline]
pub fn with_query_work<T>(query: impl FnOnce() -> T) -> (T, usize) {
    QUERY_WORK.set(0);
    (query(), QUERY_WORK.get())
}
