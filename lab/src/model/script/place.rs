//! A place in any of the spaces of a scripted model.
#![allow(missing_docs)]

use rolecall_space::{Cell, DVec2};
use serde::{Deserialize, Serialize};

/// A cell or a point, which scripts write alike. A node has its number in `x`.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Place {
    pub x: f64,
    pub y: f64,
}

impl From<Cell> for Place {
    fn from(cell: Cell) -> Self {
        Self { x: cell.x.into(), y: cell.y.into() }
    }
}

impl From<DVec2> for Place {
    fn from(point: DVec2) -> Self {
        Self { x: point.x, y: point.y }
    }
}

impl From<usize> for Place {
    fn from(node: usize) -> Self {
        Self { x: node as f64, y: 0.0 }
    }
}

impl From<Place> for usize {
    fn from(place: Place) -> Self {
        place.x as Self
    }
}

impl From<Place> for Cell {
    fn from(place: Place) -> Self {
        Self::new(place.x.floor() as i32, place.y.floor() as i32)
    }
}

impl From<Place> for DVec2 {
    fn from(place: Place) -> Self {
        Self::new(place.x, place.y)
    }
}
