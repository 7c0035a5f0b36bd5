//! Agents on the cells of a lattice.

use crate::{
    Cell, Lattice, Neighbour, Space, SpaceError,
    bulk::{PerAgent, are_many, fill, per_agent},
    sites::{Sites, WINDOW},
    space::{count_for, space_as_world},
};
use either::{Left, Right};
use rolecall_engine::{Agents, Claims, Reaction, World};
use rolecall_kernel::{AgentId, Result, Rng};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use std::ops::Range;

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

impl<T: Default> Grid<T> {
    /// A grid with room for one agent on each cell.
    pub fn new(lattice: Lattice) -> Self {
        Self { lattice, sites: Sites::new(lattice.size(), false) }
    }

    /// A grid with room for any number on each cell.
    pub fn shared(lattice: Lattice) -> Self {
        Self { lattice, sites: Sites::new(lattice.size(), true) }
    }

    /// Its geometry.
    #[inline(always)]
    pub fn lattice(&self) -> &Lattice {
        &self.lattice
    }

    /// The agents on a cell, in order of arrival.
    #[inline(always)]
    pub fn on(&self, cell: Cell) -> impl Iterator<Item = Neighbour<'_, Cell, T>> + Clone {
        let inside = self.lattice.fit(cell);
        let (occupants, place) =
            (self.sites.on(inside.map(|it| self.lattice.number(it))), inside.unwrap_or(cell));
        occupants.map(move |(agent, mark)| Neighbour { agent, place, mark })
    }

    /// Whether a cell is on the grid, and nobody is on it.
    #[inline(always)]
    pub fn is_vacant(&self, cell: Cell) -> bool {
        self.lattice.index(cell).is_some_and(|site| self.sites.is_vacant(site))
    }

    /// Counts in a neighbourhood of any shape, the cell itself included.
    #[inline(never)]
    fn count_around(&self, cell: Cell, radius: u32, counts: impl Fn(&T) -> bool) -> usize {
        if self.is_shared() {
            return self.around(cell, radius).filter(|other| counts(other.mark)).count();
        }
        let run = |sites: Range<usize>| {
            let cells = self.sites.marks[sites.clone()].iter().zip(&self.sites.taken[sites]);
            cells.map(|(mark, taken)| usize::from(u8::from(counts(mark)) & taken)).sum::<usize>()
        };
        self.lattice.runs(cell, radius).map(|it| run(it.indexes)).sum()
    }

    /// Counts for every cell of a square lattice, as if it had edges. That of a vacant cell means nothing.
    #[inline(never)]
    fn count_everywhere(&self, radius: usize, counts: &(impl Fn(&T, &T) -> bool + Sync)) -> Vec<u8>
    where
        T: Sync,
    {
        let [width, height] = [self.lattice.width(), self.lattice.height()].map(|it| it as usize);
        let (Sites { marks, taken, .. }, mut totals) = (&self.sites, vec![0u8; width * height]);
        fill(
            &mut totals,
            width,
            #[inline(always)]
            |start, rows| {
                for (totals, y) in rows.chunks_mut(width).zip(start / width..) {
                    for other_y in y.saturating_sub(radius)..height.min(y + radius + 1) {
                        for shift in 0..=2 * radius {
                            let (x, other_x) =
                                (radius.saturating_sub(shift), shift.saturating_sub(radius));
                            let (length, other) = (width - x - other_x, other_y * width + other_x);
                            let (own, totals) =
                                (&marks[y * width + x..][..length], &mut totals[x..][..length]);
                            let (marks, taken) =
                                (&marks[other..][..length], &taken[other..][..length]);
                            for at in 0..length {
                                totals[at] += u8::from(counts(&own[at], &marks[at])) & taken[at];
                            }
                        }
                    }
                    let own = &marks[y * width..][..width];
                    totals
                        .iter_mut()
                        .zip(own)
                        .for_each(|(it, own)| *it = it.wrapping_sub(counts(own, own).into()));
                }
            },
        );
        totals
    }

    /// Counts in a small rectangle, a row at a time, in a form that compiles to vector instructions.
    #[inline(always)]
    fn count_in(&self, [columns, rows]: [Range<usize>; 2], counts: impl Fn(&T) -> bool) -> usize {
        let (taken, marks) = (&self.sites.taken[..], &self.sites.marks[..self.sites.taken.len()]);
        let (width, mut lanes) = (self.lattice.width() as usize, [0u8; WINDOW]);
        let mut start = rows.start * width + columns.start;
        for _ in rows {
            let (taken, marks) = (&taken[start..start + WINDOW], &marks[start..start + WINDOW]);
            for at in 0..WINDOW {
                lanes[at] += u8::from(counts(&marks[at])) & taken[at];
            }
            start += width;
        }
        // The barrier keeps the lanes as bytes. The shift drops those beyond the rectangle, and the
        // product sums the rest.
        let lanes =
            u128::from_le_bytes(std::hint::black_box(lanes)) << (8 * (WINDOW - columns.len()));
        ((lanes as u64 + (lanes >> 64) as u64).wrapping_mul(u64::MAX / 255) >> 56) as usize
    }
}

impl<T: Default> Space for Grid<T> {
    type Place = Cell;
    type Mark = T;
    type Distance = u32;

    #[inline(always)]
    fn find(&self, agent: AgentId) -> Option<Neighbour<'_, Cell, T>> {
        self.sites.find(agent).map(|(place, mark)| Neighbour { agent, place, mark })
    }

    #[inline(always)]
    fn position(&self, agent: AgentId) -> Option<Cell> {
        self.sites.place(agent)
    }

    #[inline(always)]
    fn mark_mut(&mut self, agent: AgentId) -> Option<&mut T> {
        self.sites.mark_mut(agent)
    }

    #[inline(always)]
    fn put(&mut self, agent: AgentId, cell: Cell, mark: T) -> Result<(), SpaceError> {
        let cell = self.lattice.fit(cell).ok_or(SpaceError::Outside)?;
        self.sites.put(agent, cell, self.lattice.number(cell), mark)
    }

    #[inline(always)]
    fn move_to(&mut self, agent: AgentId, cell: Cell) -> Result<(), SpaceError> {
        let Some(cell) = self.lattice.fit(cell) else { return Err(SpaceError::Outside) };
        self.sites.shift(agent, cell, self.lattice.number(cell))
    }

    #[inline(always)]
    fn take(&mut self, agent: AgentId) -> Option<T> {
        self.sites.take(agent)
    }

    fn all(&self) -> impl Iterator<Item = Neighbour<'_, Cell, T>> {
        self.sites.all().map(|(agent, place, mark)| Neighbour { agent, place, mark })
    }

    #[inline(always)]
    fn around(
        &self,
        cell: Cell,
        radius: u32,
    ) -> impl Iterator<Item = Neighbour<'_, Cell, T>> + Clone {
        if self.is_shared() {
            return Left(self.lattice.within(cell, radius).flat_map(|cell| self.on(cell)));
        }
        let Sites { agents, marks, taken, .. } = &self.sites;
        Right(self.lattice.runs(cell, radius).flat_map(move |run| {
            run.indexes.zip(run.first.x..).filter(|(site, _)| taken[*site] != 0).map(
                move |(site, x)| Neighbour {
                    agent: agents[site],
                    place: Cell::new(x, run.first.y),
                    mark: &marks[site],
                },
            )
        }))
    }

    #[inline(always)]
    fn count(&self, agent: AgentId, radius: u32, counts: impl Fn(&T) -> bool) -> usize {
        let Some((cell, own)) = self.sites.find(agent) else { return 0 };
        // Asked first, so that what `counts` compares with is loaded before the loop.
        let itself = usize::from(counts(own));
        let is_small = size_of::<T>() <= 1 && radius < WINDOW as u32 / 2 && !self.is_shared();
        let all = match is_small.then(|| self.lattice.block(cell, radius)).flatten() {
            Some(block) => self.count_in(block, &counts),
            None => self.count_around(cell, radius, &counts),
        };
        all.saturating_sub(itself)
    }

    #[inline(always)]
    fn counts(
        &self,
        agents: Agents,
        radius: u32,
        counts: impl Fn(&T, &T) -> bool + Sync,
    ) -> PerAgent<u32>
    where
        Self: Sync,
        Self::Mark: Sync,
    {
        let (lattice, one) = (&self.lattice, |agent| count_for(self, agent, radius, &counts));
        let centre = Cell::new(lattice.width() as i32 / 2, lattice.height() as i32 / 2);
        let is_small = radius < 8 && radius < lattice.width();
        if !(are_many(agents, lattice.size())
            && is_small
            && !self.is_shared()
            && lattice.block(centre, radius).is_some())
        {
            return per_agent(
                agents,
                #[inline(always)]
                |agent| count_for(self, agent, radius, &counts),
            );
        }
        let totals = self.count_everywhere(radius as usize, &counts);
        per_agent(agents, |agent| match self.position(agent) {
            Some(cell) if !lattice.is_wrapped() || lattice.block(cell, radius).is_some() => {
                totals[lattice.number(cell)].into()
            }
            _ => one(agent),
        })
    }

    #[inline]
    fn work(&self, radius: u32) -> usize {
        (2 * radius as usize + 1).saturating_pow(2).min(self.lattice.size()) / 8
    }

    #[inline(always)]
    fn random_place(&self, rng: &mut Rng) -> Cell {
        self.lattice.random_cell(rng)
    }

    #[inline(always)]
    fn random_vacancy(&self, rng: &mut Rng) -> Option<Cell> {
        self.sites.random_vacancy(rng).map(|site| self.lattice.cell(site))
    }

    #[inline(always)]
    fn claim_place(&self, agent: AgentId, cell: Cell, claims: &mut Claims) {
        self.sites.claim(agent, self.lattice.index(cell), claims);
    }

    #[inline(always)]
    fn is_shared(&self) -> bool {
        self.sites.is_shared()
    }
}

impl<T: Default + Serialize + Send + Sync + 'static> World for Grid<T> {
    space_as_world!(Cell);
}
