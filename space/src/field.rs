//! A value on each cell of a lattice.

use crate::{Cell, Lattice};
use rolecall_kernel::Rng;
use serde::{Deserialize, Serialize};
use std::ops::{Index, IndexMut};

/// A value on each cell, such as the height of grass. Indexing by a cell beyond an edge panics.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Patches<T> {
    lattice: Lattice,
    values: Vec<T>,
}

/// A number on each cell, which can diffuse and evaporate.
pub type Field = Patches<f64>;

impl<T> Patches<T> {
    /// Patches with these first values, which are asked for row by row.
    pub fn new(lattice: Lattice, value: impl FnMut(Cell) -> T) -> Self {
        Self { lattice, values: lattice.cells().map(value).collect() }
    }

    /// The geometry.
    pub fn lattice(&self) -> &Lattice {
        &self.lattice
    }

    /// A cell's value.
    #[inline]
    pub fn get(&self, cell: Cell) -> Option<&T> {
        self.values.get(self.lattice.index(cell)?)
    }

    /// A cell's value, to change.
    #[inline]
    pub fn get_mut(&mut self, cell: Cell) -> Option<&mut T> {
        self.values.get_mut(self.lattice.index(cell)?)
    }

    /// All values, row by row.
    pub fn values(&self) -> &[T] {
        &self.values
    }

    /// All values, to change.
    pub fn values_mut(&mut self) -> &mut [T] {
        &mut self.values
    }
}

impl<T> Index<Cell> for Patches<T> {
    type Output = T;

    #[inline]
    fn index(&self, cell: Cell) -> &T {
        self.get(cell).expect("the cell is beyond the edge")
    }
}

impl<T> IndexMut<Cell> for Patches<T> {
    #[inline]
    fn index_mut(&mut self, cell: Cell) -> &mut T {
        self.get_mut(cell).expect("the cell is beyond the edge")
    }
}

impl Field {
    /// Each cell hands out this share of its value, from 0 to 1, equally in all directions. What
    /// would go over an edge stays, so the total does not change.
    pub fn diffuse(&mut self, share: f64) {
        let (lattice, before) = (self.lattice, self.values.clone());
        let (width, height) = (lattice.width() as usize, lattice.height() as i32);
        for (y, row) in (0..height).zip(self.values.chunks_mut(width)) {
            let own = &before[y as usize * width..][..width];
            let each = share / lattice.steps(y).len() as f64;
            for &(dx, dy) in lattice.steps(y) {
                let Some(start) = lattice.index(Cell::new(0, y + dy)) else { continue };
                let other = &before[start..][..width];
                let (mine, theirs) = (usize::from(dx < 0), usize::from(dx > 0));
                for ((value, own), other) in
                    row[mine..].iter_mut().zip(&own[mine..]).zip(&other[theirs..])
                {
                    *value += each * (other - own);
                }
                if dx != 0 && lattice.is_wrapped() {
                    let x = theirs * (width - 1);
                    row[x] += each * (other[width - 1 - x] - own[x]);
                }
            }
        }
    }

    /// Each cell loses this share of its value.
    pub fn evaporate(&mut self, share: f64) {
        for value in &mut self.values {
            // Arithmetic on what is left below the smallest normal number is very slow.
            *value =
                Some(*value * (1.0 - share)).filter(|left| !left.is_subnormal()).unwrap_or(0.0);
        }
    }

    /// The neighbour with the highest value, if that is higher than the cell's own. Among equals it is
    /// one at random.
    pub fn uphill(&self, cell: Cell, rng: &mut Rng) -> Option<Cell> {
        let own = *self.get(cell)?;
        let higher = self.lattice.adjacent(cell).filter(|other| self[*other] > own);
        rng.max_by(higher, |a, b| self[*a].total_cmp(&self[*b]))
    }
}
