//! How the spaces look in a picture.

use crate::{Cell, Continuous, Grid, Lattice, Network, OpenNetwork, Point, Space};
use rolecall_engine::{Ground, Look, Picture};
use std::f32::consts::TAU;

/// More edges than these would only blacken the picture.
const MAX_EDGES: usize = 5000;

impl Lattice {
    /// The centre of a cell in a picture.
    #[inline]
    pub fn centre(&self, cell: Cell) -> [f32; 2] {
        let shift = if self.is_hexagonal() && cell.y & 1 == 1 { 1.0 } else { 0.5 };
        [cell.x as f32 + shift, cell.y as f32 + 0.5]
    }
}

impl<T: Default> Grid<T> {
    /// Draws it, with the look that each mark has.
    pub fn draw_marks(&self, picture: &mut Picture, look: impl Fn(&T) -> Look) {
        let lattice = self.lattice();
        picture.extent = [lattice.width() as f32, lattice.height() as f32];
        picture.ground = match lattice.is_hexagonal() {
            true => Ground::Hexagons,
            false if self.is_shared() => Ground::Open,
            false => Ground::Cells,
        };
        self.all().for_each(|it| picture.figure(it.agent, lattice.centre(it.place), look(it.mark)));
    }
}

impl<P: Point, T> Continuous<P, T> {
    /// Draws it from above, with the look that each mark has.
    pub fn draw_marks(&self, picture: &mut Picture, look: impl Fn(&T) -> Look) {
        let flat = |point: P| [point[0] as f32, point[1] as f32];
        picture.extent = flat(self.extent());
        self.all().for_each(|it| picture.figure(it.agent, flat(it.place), look(it.mark)));
    }
}

/// Draws nodes in a circle. Of too many edges it draws an even sample.
fn draw_network<S: Space<Place = usize>>(
    (space, nodes): (&S, usize),
    (edges, count): (impl Iterator<Item = (usize, usize, f64)>, usize),
    picture: &mut Picture,
    look: impl Fn(&S::Mark) -> Look,
) {
    let radius = (nodes as f32 / 5.0).max(10.0);
    let at = |node: usize| {
        let (sine, cosine) = (TAU * node as f32 / nodes as f32).sin_cos();
        [cosine, sine].map(|part| radius * (1.05 + part))
    };
    picture.extent = [2.1 * radius; 2];
    for (from, to, _) in edges.step_by(count.div_ceil(MAX_EDGES).max(1)) {
        let ([x, y], [to_x, to_y]) = (at(from), at(to));
        picture.lines.push([x, y, to_x, to_y]);
    }
    space.all().for_each(|it| picture.figure(it.agent, at(it.place), look(it.mark)));
}

impl<T: Default> Network<T> {
    /// Draws it with its nodes in a circle, and with the look that each mark has.
    pub fn draw_marks(&self, picture: &mut Picture, look: impl Fn(&T) -> Look) {
        let (size, edges) = (self.topology().size(), || self.topology().edges());
        draw_network((self, size), (edges(), edges().len()), picture, look);
    }
}

impl<T: Default> OpenNetwork<T> {
    /// Draws it with its nodes in a circle, and with the look that each mark has.
    pub fn draw_marks(&self, picture: &mut Picture, look: impl Fn(&T) -> Look) {
        draw_network((self, self.size()), (self.edges(), self.edges().count()), picture, look);
    }
}
