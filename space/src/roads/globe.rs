//! Longitudes and latitudes as metres. Lengths are taken on the sphere, so the flat map's error changes no route.

use glam::DVec2;
use serde::{Deserialize, Serialize};

/// The earth's mean radius.
const RADIUS: f64 = 6_371_008.8;

/// A plate carrée, which is true at the middle latitude and begins at the south-western corner.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Projection {
    corner: DVec2,
    metres_per_degree: DVec2,
}

/// The short way round, so that a map may cross the date line.
fn east_of(longitude: f64, other: f64) -> f64 {
    let degrees = longitude - other;
    degrees - 360.0 * (degrees / 360.0).round()
}

impl Projection {
    #[cfg_attr(not(feature = "maps"), expect(dead_code))]
    pub fn around(mut places: impl Iterator<Item = DVec2>) -> Option<Self> {
        let first = places.next()?;
        let places = places.map(|it| DVec2::new(first.x + east_of(it.x, first.x), it.y));
        let [low, high] = places.fold([first; 2], |[low, high], it| [low.min(it), high.max(it)]);
        let narrowing = libm::cos(low.y.midpoint(high.y).to_radians());
        Some(Self {
            corner: low,
            metres_per_degree: DVec2::new(narrowing, 1.0) * RADIUS.to_radians(),
        })
    }

    pub fn forward(self, place: DVec2) -> DVec2 {
        DVec2::new(east_of(place.x, self.corner.x), place.y - self.corner.y)
            * self.metres_per_degree
    }

    pub fn back(self, point: DVec2) -> DVec2 {
        let place = self.corner + point / self.metres_per_degree;
        DVec2::new(east_of(place.x, 0.0), place.y)
    }

    /// Between two points, along a great circle.
    pub fn distance(self, one: DVec2, other: DVec2) -> f64 {
        let [from, to] = [one, other].map(|it| libm::cos(self.back(it).y.to_radians()));
        let [east, north] = ((other - one) / self.metres_per_degree)
            .to_array()
            .map(|it| libm::sin(it.to_radians() / 2.0));
        2.0 * RADIUS * libm::asin((north * north + from * to * east * east).sqrt().min(1.0))
    }
}
