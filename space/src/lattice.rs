//! The geometry of a grid, without anything on it.
//!
//! Every neighbourhood is a run of cells in each of some rows, so a query reads slices.

use crate::SpaceError;
use rolecall_kernel::Rng;
use serde::{Deserialize, Serialize};
use std::ops::Range;

/// The most cells that a grid can have, and the most nodes or edges of a network.
pub(crate) const MAX_CELLS: usize = 100_000_000;

const MOORE: [(i32, i32); 8] =
    [(-1, -1), (0, -1), (1, -1), (-1, 0), (1, 0), (-1, 1), (0, 1), (1, 1)];

/// A cell, counted from the corner (0, 0).
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
pub struct Cell {
    /// The column.
    pub x: i32,
    /// The row.
    pub y: i32,
}

impl Cell {
    /// The cell in a column and a row.
    #[inline]
    pub const fn new(x: i32, y: i32) -> Self {
        Self { x, y }
    }

    /// The cell this far away.
    #[inline]
    pub const fn plus(self, dx: i32, dy: i32) -> Self {
        Self::new(self.x.saturating_add(dx), self.y.saturating_add(dy))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
enum Shape {
    Moore,
    VonNeumann,
    Hexagonal,
}

/// A rectangle of cells, bounded or wrapped. A cell has eight neighbours unless that is changed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Lattice {
    width: i32,
    height: i32,
    wrapped: bool,
    /// Whether two steps from one cell can lead to the same neighbour.
    is_narrow_torus: bool,
    shape: Shape,
}

/// Cells that lie side by side in one row.
#[derive(Clone)]
pub(crate) struct Run {
    pub first: Cell,
    pub indexes: Range<usize>,
}

impl Lattice {
    /// A rectangle with edges, of 1 to 100 million cells.
    pub fn bounded(width: u32, height: u32) -> Result<Self, SpaceError> {
        if !(1..=MAX_CELLS as u64).contains(&(u64::from(width) * u64::from(height))) {
            let size = format!("a grid has 1 to {MAX_CELLS} cells, not {width} by {height}");
            return Err(SpaceError::Shape(size));
        }
        Ok(Self {
            width: width as i32,
            height: height as i32,
            wrapped: false,
            is_narrow_torus: false,
            shape: Shape::Moore,
        })
    }

    /// A rectangle whose opposite edges meet.
    pub fn wrapped(width: u32, height: u32) -> Result<Self, SpaceError> {
        Ok(Self {
            wrapped: true,
            is_narrow_torus: width.min(height) < 3,
            ..Self::bounded(width, height)?
        })
    }

    /// With four neighbours to a cell, so that distance is the sum of the steps along both axes.
    #[must_use]
    pub fn von_neumann(self) -> Self {
        Self { shape: Shape::VonNeumann, ..self }
    }

    /// With six neighbours to a cell. Odd rows lie half a cell further along, so a wrapped lattice
    /// needs an even height.
    pub fn hexagonal(self) -> Result<Self, SpaceError> {
        if self.wrapped && self.height % 2 == 1 {
            return Err(SpaceError::Shape("a wrapped hexagonal grid needs an even height".into()));
        }
        Ok(Self { shape: Shape::Hexagonal, ..self })
    }

    /// The number of columns.
    pub fn width(&self) -> u32 {
        self.width as u32
    }

    /// The number of rows.
    pub fn height(&self) -> u32 {
        self.height as u32
    }

    /// The number of cells.
    #[inline]
    pub fn size(&self) -> usize {
        self.width as usize * self.height as usize
    }

    pub(crate) fn is_hexagonal(&self) -> bool {
        self.shape == Shape::Hexagonal
    }

    pub(crate) fn is_wrapped(&self) -> bool {
        self.wrapped
    }

    /// Every cell, row by row.
    pub fn cells(&self) -> impl Iterator<Item = Cell> + Clone + use<> {
        let width = self.width;
        (0..self.height).flat_map(move |y| (0..width).map(move |x| Cell::new(x, y)))
    }

    /// The cell as it lies within the rectangle, or `None` if it is beyond an edge.
    #[inline(always)]
    pub fn fit(&self, cell: Cell) -> Option<Cell> {
        if self.holds(cell) { Some(cell) } else { self.wrap(cell) }
    }

    #[inline(always)]
    fn holds(&self, cell: Cell) -> bool {
        (cell.x as u32) < self.width as u32 && (cell.y as u32) < self.height as u32
    }

    #[cold]
    fn wrap(&self, cell: Cell) -> Option<Cell> {
        self.wrapped
            .then(|| Cell::new(cell.x.rem_euclid(self.width), cell.y.rem_euclid(self.height)))
    }

    /// A cell's number, row by row.
    #[inline]
    pub fn index(&self, cell: Cell) -> Option<usize> {
        self.fit(cell).map(|cell| self.number(cell))
    }

    #[inline]
    pub(crate) fn number(&self, inside: Cell) -> usize {
        (inside.y * self.width + inside.x) as u32 as usize
    }

    #[inline]
    pub(crate) fn cell(&self, index: usize) -> Cell {
        Cell::new((index as u32 % self.width()) as i32, (index as u32 / self.width()) as i32)
    }

    /// A uniformly random cell.
    #[inline]
    pub fn random_cell(&self, rng: &mut Rng) -> Cell {
        self.cell(rng.below(self.size()))
    }

    /// The steps to the neighbours of a cell in this row.
    #[inline]
    pub(crate) fn steps(&self, row: i32) -> &'static [(i32, i32)] {
        match self.shape {
            Shape::Moore => &MOORE,
            Shape::VonNeumann => &[(0, -1), (-1, 0), (1, 0), (0, 1)],
            Shape::Hexagonal if row & 1 == 0 => {
                &[(-1, -1), (0, -1), (-1, 0), (1, 0), (-1, 1), (0, 1)]
            }
            Shape::Hexagonal => &[(0, -1), (1, -1), (-1, 0), (1, 0), (0, 1), (1, 1)],
        }
    }

    /// A uniformly random one of a cell's neighbours, if it has any.
    #[inline(always)]
    pub fn random_step(&self, from: Cell, rng: &mut Rng) -> Option<Cell> {
        if self.shape == Shape::Moore && self.holds(from) && !self.is_narrow_torus {
            let (dx, dy) = MOORE[rng.below(8)];
            let cell = Cell::new(from.x + dx, from.y + dy);
            if self.holds(cell) {
                return Some(cell);
            } else if self.wrapped {
                return self.wrap(cell);
            }
        }
        self.any_step(from, &mut Rng::new(rng.bits()))
    }

    /// It has a stream of its own, so that the caller's can stay in a register.
    fn any_step(&self, from: Cell, rng: &mut Rng) -> Option<Cell> {
        let from = self.fit(from)?;
        if self.width < 3 || self.height < 3 {
            return rng.choose(self.adjacent(from));
        }
        let steps = self.steps(from.y);
        loop {
            let (dx, dy) = steps[rng.below(steps.len())];
            if let Some(cell) = self.fit(Cell::new(from.x + dx, from.y + dy)) {
                return Some(cell);
            }
        }
    }

    /// A cell's neighbours.
    pub fn adjacent(&self, cell: Cell) -> impl Iterator<Item = Cell> + Clone + use<> {
        let itself = self.fit(cell);
        self.within(cell, 1).filter(move |other| Some(*other) != itself)
    }

    /// The cells at most `radius` steps from a cell, itself included.
    #[inline]
    pub fn within(&self, cell: Cell, radius: u32) -> impl Iterator<Item = Cell> + Clone + use<> {
        self.runs(cell, radius).flat_map(|Run { first, indexes }| {
            (0..indexes.len() as i32).map(move |dx| Cell::new(first.x + dx, first.y))
        })
    }

    /// The number of steps between two cells, the short way round.
    pub fn distance(&self, from: Cell, to: Cell) -> u32 {
        let apart = |from: i64, to: i64, extent: i64| match self.wrapped {
            true => (to - from).rem_euclid(extent).min((from - to).rem_euclid(extent)),
            false => (to - from).abs(),
        };
        let shift = |cell: Cell| i64::from(cell.y & 1) * i64::from(self.shape == Shape::Hexagonal);
        let halves = |cell: Cell| 2 * i64::from(cell.x) + shift(cell);
        let dx = apart(halves(from), halves(to), 2 * i64::from(self.width));
        let dy = apart(from.y.into(), to.y.into(), self.height.into());
        let steps = match self.shape {
            Shape::Moore => dy.max(dx / 2),
            Shape::VonNeumann => dy + dx / 2,
            Shape::Hexagonal => dy + (dx - dy).max(0) / 2,
        };
        steps.try_into().unwrap_or(u32::MAX)
    }

    /// The neighbourhood as rows of equal runs, where it is a rectangle that crosses no seam.
    #[inline(always)]
    pub(crate) fn block(&self, inside: Cell, radius: u32) -> Option<[Range<usize>; 2]> {
        let radius = radius.min(MAX_CELLS as u32) as i32;
        let side = |at: i32, extent: i32| {
            let (low, high) = ((at - radius).max(0), (at + radius + 1).min(extent));
            (!self.wrapped || high - low > 2 * radius).then_some(low as usize..high as usize)
        };
        (self.shape == Shape::Moore).then_some(())?;
        Some([side(inside.x, self.width)?, side(inside.y, self.height)?])
    }

    #[inline]
    pub(crate) fn runs(&self, centre: Cell, radius: u32) -> Runs {
        let radius = radius.min((self.width + self.height) as u32) as i32;
        let (centre, rows) = match self.fit(centre) {
            None => (centre, 0..0),
            // Each row is taken once, from the side on which it is nearer.
            Some(centre) if self.wrapped => {
                (centre, -radius.min((self.height - 1) / 2)..radius.min(self.height / 2) + 1)
            }
            Some(centre) => {
                (centre, -radius.min(centre.y)..(radius + 1).min(self.height - centre.y))
            }
        };
        Runs { lattice: *self, centre, radius, rows, rest: None }
    }
}

#[derive(Clone)]
pub(crate) struct Runs {
    lattice: Lattice,
    centre: Cell,
    radius: i32,
    rows: Range<i32>,
    /// The part of a row that lies across the seam.
    rest: Option<Run>,
}

impl Iterator for Runs {
    type Item = Run;

    #[inline]
    fn next(&mut self) -> Option<Run> {
        if let Some(rest) = self.rest.take() {
            return Some(rest);
        }
        let Self { lattice: Lattice { width, height, wrapped, shape, .. }, centre, radius, .. } =
            *self;
        let dy = self.rows.next()?;
        let y = centre.y + dy;
        let y = y + height * (i32::from(y < 0) - i32::from(y >= height));
        let (low, length) = match shape {
            Shape::Moore => (centre.x - radius, 2 * radius + 1),
            Shape::VonNeumann => (centre.x - radius + dy.abs(), 2 * (radius - dy.abs()) + 1),
            Shape::Hexagonal => {
                (centre.x - radius + (dy.abs() + (centre.y & 1)) / 2, 2 * radius + 1 - dy.abs())
            }
        };
        let run = |low: i32, high: i32| Run {
            first: Cell::new(low, y),
            indexes: (y * width + low) as usize..(y * width + high) as usize,
        };
        let high = low + length;
        Some(if !wrapped || (low >= 0 && high <= width) {
            run(low.max(0), high.min(width))
        } else if length >= width {
            run(0, width)
        } else {
            let low = low.rem_euclid(width);
            self.rest = Some(run(0, (low + length - width).max(0)));
            run(low, (low + length).min(width))
        })
    }
}
