//! The roads of an OpenStreetMap PBF file, as GeoJSON. That is the text which a run records.

use super::{
    features::OPEN_STREET_MAP,
    tags::{Direction, Tags},
};
use osmpbf::{Element, ElementReader};
use rolecall_input::{InputError, Result};
use rustc_hash::FxHashMap;
use serde_json::{Value, json};
use std::path::Path;

fn for_each(path: &Path, visit: impl FnMut(Element)) -> Result<()> {
    let file = std::fs::File::open(path)
        .map_err(|error| InputError::new(format!("cannot read {}: {error}", path.display())))?;
    if file.metadata().is_ok_and(|it| it.len() == 0) {
        return Err(InputError::new(format!("{} is empty", path.display())));
    }
    let read = rolecall_kernel::shield(|| {
        Ok(ElementReader::new(std::io::BufReader::new(file)).for_each(visit)?)
    });
    read.map_err(|error| {
        InputError::new(format!(
            "{} is damaged, or is no PBF file of OpenStreetMap: {error}",
            path.display()
        ))
    })
}

pub(super) fn to_geojson(path: &Path) -> Result<String> {
    let (mut ways, mut nodes) = (Vec::new(), FxHashMap::default());
    for_each(path, |element| {
        let Element::Way(way) = element else { return };
        let tag = |key: &str| way.tags().find(|it| it.0 == key).map(|it| it.1);
        let tags = Tags(|key: &str| tag(key).map(str::to_lowercase));
        if tags.is_for_cars() {
            let (mut numbers, direction) =
                (Vec::from_iter(way.refs()), tags.direction().unwrap_or(Direction::Both));
            if direction == Direction::Backward {
                numbers.reverse();
            }
            nodes.extend(numbers.iter().map(|it| (*it, None)));
            let is_one_way = direction != Direction::Both;
            ways.push((numbers, json!({"name": tag("name"), "oneway": is_one_way, "speed_kph": tags.speed(), "bridge": tags.is_bridge()})));
        }
    })?;
    for_each(path, |element| {
        let (number, place) = match element {
            Element::Node(it) => (it.id(), [it.nano_lon(), it.nano_lat()]),
            Element::DenseNode(it) => (it.id(), [it.nano_lon(), it.nano_lat()]),
            _ => return,
        };
        nodes.entry(number).and_modify(|it| *it = Some(place.map(|nano| nano as f64 / 1e9)));
    })?;
    let mut text = format!(
        r#"{{"type":"FeatureCollection","attribution":{},"features":["#,
        json!(OPEN_STREET_MAP)
    );
    for (numbers, properties) in ways {
        // An extract lacks the nodes beyond its border.
        let places = Vec::from_iter(numbers.iter().map(|it| nodes[it]));
        let lines = Value::from_iter(
            places.split(Option::is_none).filter(|it| it.len() > 1).map(|it| json!(it)),
        );
        let geometry = json!({"type": "MultiLineString", "coordinates": lines});
        text += &format!(
            "\n{},",
            json!({"type": "Feature", "properties": properties, "geometry": geometry})
        );
    }
    Ok(text.trim_end_matches(',').to_string() + "]}\n")
}
