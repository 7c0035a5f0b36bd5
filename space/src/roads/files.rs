//! Maps from files.

use super::RoadMap;
#[cfg(feature = "maps")]
use super::{features::read, osm::to_geojson};
use rolecall_input::{InputError, Result, read_data};
use std::path::Path;

#[cfg(not(feature = "maps"))]
const NO_READERS: &str = "this program was built without the feature `maps`";

#[cfg(not(feature = "maps"))]
fn read(_: &str) -> std::result::Result<super::map::Layout, String> {
    Err(NO_READERS.into())
}

#[cfg(not(feature = "maps"))]
fn to_geojson(path: &Path) -> Result<String> {
    Err(InputError::new(format!("{}: {NO_READERS}", path.display())))
}

/// The text of a model's data. That of a PBF file is its roads as GeoJSON.
pub fn read_map_or_data(path: &Path) -> Result<String> {
    if path.extension().is_some_and(|it| it.eq_ignore_ascii_case("pbf")) {
        to_geojson(path)
    } else {
        read_data(path)
    }
}

impl RoadMap {
    /// Reads the roads for cars from a PBF file of OpenStreetMap, or the lines of a GeoJSON file. It needs
    /// the feature `maps`.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        Self::parse(path.as_ref(), &read_map_or_data(path.as_ref())?)
    }

    /// Reads GeoJSON, which is also what a model's parameter gives for a PBF file. `file` is for error messages.
    pub fn parse(file: impl AsRef<Path>, text: &str) -> Result<Self> {
        let map = match text.trim_start().chars().next() {
            None => Err("it is empty".into()),
            Some('<') => Err("it is XML, and a map must be GeoJSON or OpenStreetMap's PBF".into()),
            _ => read(text).and_then(|layout| Self::try_from(layout).map_err(|it| it.to_string())),
        };
        map.map_err(|why| InputError::new(format!("{}: {why}", file.as_ref().display())))
    }
}
