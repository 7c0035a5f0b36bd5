//! Spaces: grids, continuous space, networks and roads, all with the verbs of [`Space`]; and on top of
//! them patches, fields and turtles.
//!
//! Each space is a `World` by itself. A richer world keeps a space as a field and delegates to it.

mod bulk;
mod continuous;
mod drawing;
mod field;
mod grid;
mod lattice;
mod network;
mod open_network;
mod roads;
mod sites;
mod space;
mod topology;
mod turtles;

pub use bulk::PerAgent;
pub use continuous::{Continuous, Point};
pub use field::{Field, Patches};
pub use glam::{DVec2, DVec3};
pub use grid::Grid;
pub use lattice::{Cell, Lattice};
pub use network::Network;
pub use open_network::OpenNetwork;
#[doc(hidden)]
pub use roads::read_map_or_data;
pub use roads::{Drive, Edge, Least, Road, RoadMap, Roads, Route, Spot, Trip};
pub use space::{Act, Neighbour, Space, SpaceError};
pub use topology::{EdgeList, Topology};
pub use turtles::{Deed, Done, Turtle, Turtles};
