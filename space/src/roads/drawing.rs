//! How a map looks in a picture, with north at the top.

use super::map::{Edge, RoadMap, Spot};
use glam::DVec2;
use rolecall_engine::Picture;

impl RoadMap {
    fn margin(&self) -> f64 {
        0.02 * (self.corners[1] - self.corners[0]).max_element()
    }

    fn flat(&self, point: DVec2) -> [f32; 2] {
        [point.x - self.corners[0].x, self.corners[1].y - point.y]
            .map(|it| (it + self.margin()) as f32)
    }

    /// Where a spot is in its picture.
    pub fn in_picture(&self, spot: Spot) -> [f32; 2] {
        self.flat(self.point(spot))
    }

    /// Draws its roads, with some edges as closed.
    pub fn draw(&self, picture: &mut Picture, closed: impl IntoIterator<Item = u32>) {
        let lines = |edge: &Edge, into: &mut Vec<[f32; 4]>| {
            let pairs = edge.points.windows(2).map(|it| [self.flat(it[0]), self.flat(it[1])]);
            into.extend(pairs.map(|[[x, y], [to_x, to_y]]| [x, y, to_x, to_y]));
        };
        picture.extent = (self.corners[1] - self.corners[0] + 2.0 * self.margin())
            .to_array()
            .map(|it| it as f32);
        picture.credit.clone_from(&self.layout.credit);
        let firsts =
            (0..self.links.len() as u32).filter(|it| self.alongside(*it).all(|other| other >= *it));
        firsts.for_each(|it| lines(self.edge(it), &mut picture.lines));
        closed.into_iter().for_each(|it| lines(self.edge(it), &mut picture.barriers));
    }
}
