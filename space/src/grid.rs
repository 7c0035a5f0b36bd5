//! Agents on the cells of a lattice.

use crate::{Cell, Lattice, Neighbour, Space, SpaceError, sites::Sites, space::space_as_world};
use either::{Left, Right};
use rolecall_kernel::{AgentId, Claims, Reaction, Result, Rng, World};
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// A square or hexagonal grid, on which each agent shows a mark of type `T`.
///
/// ```
/// # use rolecall_space::*;
/// # use rolecall_kernel::AgentId;
/// # let (ann, bob) = (AgentId::HOST, AgentId::WORLD);
/// let mut grid = Grid::new(Lattice::wrapped(10, 10)?);
/// grid.put(ann, Cell::new(0, 0), "red")?;
/// grid.put(bob, Cell::new(9, 9), "blue")?;
/// assert_eq!(grid.count(ann, 1, |colour| *colour == "blue"), 1);
/// # Ok::<(), SpaceError>(())
/// ```
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Grid<T = ()> {
    lattice: Lattice,
    sites: Sites<Cell, T>,
}

impl<T> Grid<T> {
    /// A grid with room for one agent on each cell.
    pub fn new(lattice: Lattice) -> Self {
        Self { lattice, sites: Sites::new(lattice.size(), false) }
    }

    /// A grid with room for any number on each cell.
    pub fn shared(lattice: Lattice) -> Self {
        Self { lattice, sites: Sites::new(lattice.size(), true) }
    }

    /// Its geometry.
    #[inline]
    pub fn lattice(&self) -> &Lattice {
        &self.lattice
    }

    /// The agents on a cell, in order of arrival.
    #[inline]
    pub fn on(&self, cell: Cell) -> impl Iterator<Item = Neighbour<'_, Cell, T>> + Clone {
        let Some(place) = self.lattice.fit(cell) else { return Left(std::iter::empty()) };
        let occupants = self.sites.on(self.lattice.number(place));
        Right(occupants.map(move |(agent, mark)| Neighbour { agent, place, mark }))
    }

    /// Whether a cell is on the grid, and nobody is on it.
    #[inline]
    pub fn is_vacant(&self, cell: Cell) -> bool {
        self.lattice.index(cell).is_some_and(|site| self.sites.is_vacant(site))
    }
}

impl<T> Space for Grid<T> {
    type Place = Cell;
    type Mark = T;
    type Distance = u32;

    #[inline]
    fn find(&self, agent: AgentId) -> Option<Neighbour<'_, Cell, T>> {
        self.sites.find(agent).map(|(place, mark)| Neighbour { agent, place, mark })
    }

    #[inline]
    fn position(&self, agent: AgentId) -> Option<Cell> {
        self.sites.place(agent)
    }

    #[inline]
    fn mark_mut(&mut self, agent: AgentId) -> Option<&mut T> {
        self.sites.mark_mut(agent)
    }

    #[inline]
    fn put(&mut self, agent: AgentId, cell: Cell, mark: T) -> Result<(), SpaceError> {
        let cell = self.lattice.fit(cell).ok_or(SpaceError::Outside)?;
        self.sites.put(agent, cell, self.lattice.number(cell), mark)
    }

    #[inline]
    fn move_to(&mut self, agent: AgentId, cell: Cell) -> Result<(), SpaceError> {
        let Some(cell) = self.lattice.fit(cell) else { return Err(SpaceError::Outside) };
        self.sites.shift(agent, cell, self.lattice.number(cell))
    }

    #[inline]
    fn take(&mut self, agent: AgentId) -> Option<T> {
        self.sites.take(agent)
    }

    fn all(&self) -> impl Iterator<Item = Neighbour<'_, Cell, T>> {
        self.sites.all().map(|(agent, place, mark)| Neighbour { agent, place, mark })
    }

    #[inline]
    fn around(
        &self,
        cell: Cell,
        radius: u32,
    ) -> impl Iterator<Item = Neighbour<'_, Cell, T>> + Clone {
        let Some((agents, marks)) = self.sites.dense() else {
            return Left(self.lattice.within(cell, radius).flat_map(|cell| self.on(cell)));
        };
        Right(self.lattice.runs(cell, radius).flat_map(move |run| {
            let cells =
                agents[run.indexes.clone()].iter().zip(&marks[run.indexes]).zip(run.first.x..);
            cells.filter_map(move |((&agent, mark), x)| {
                Some(Neighbour { agent, place: Cell::new(x, run.first.y), mark: mark.as_ref()? })
            })
        }))
    }

    #[inline]
    fn count(&self, agent: AgentId, radius: u32, counts: impl Fn(&T) -> bool) -> usize {
        let (Some((_, marks)), Some(cell)) = (self.sites.dense(), self.sites.place(agent)) else {
            return self.neighbours(agent, radius).filter(|other| counts(other.mark)).count();
        };
        let one = |mark: &Option<T>| usize::from(mark.as_ref().is_some_and(&counts));
        let row = |cells: &[Option<T>]| cells.iter().map(one).sum::<usize>();
        let all: usize = match self.lattice.block(cell, radius) {
            Some([columns, rows]) => {
                let width = self.lattice.width() as usize;
                rows.map(|y| row(&marks[y * width + columns.start..][..columns.len()])).sum()
            }
            None => self.lattice.runs(cell, radius).map(|run| row(&marks[run.indexes])).sum(),
        };
        all.saturating_sub(one(&marks[self.lattice.number(cell)]))
    }

    #[inline]
    fn random_place(&self, rng: &mut Rng) -> Cell {
        self.lattice.random_cell(rng)
    }

    #[inline]
    fn random_vacancy(&self, rng: &mut Rng) -> Option<Cell> {
        self.sites.random_vacancy(rng).map(|site| self.lattice.cell(site))
    }

    #[inline]
    fn claim_place(&self, agent: AgentId, cell: Cell, claims: &mut Claims) {
        self.sites.claim(agent, self.lattice.index(cell), claims);
    }

    #[inline]
    fn is_shared(&self) -> bool {
        self.sites.is_shared()
    }
}

impl<T: Default + Serialize + Send + Sync + 'static> World for Grid<T> {
    space_as_world!(Cell);
}
