//! Roads from GeoJSON.

use super::{
    globe::Projection,
    map::{Layout, Road},
    tags::{Direction, Tags},
};
use geojson::{Feature, GeoJson, Geometry, GeometryValue, JsonObject};
use glam::DVec2;
use serde_json::Value;

pub(super) const OPEN_STREET_MAP: &str = "© OpenStreetMap contributors";

fn property<'a>(feature: &'a Feature, key: &str) -> Option<&'a Value> {
    let mut all = feature.properties.iter().flatten();
    all.find(|it| it.0.eq_ignore_ascii_case(key) && !it.1.is_null()).map(|it| it.1)
}

fn text(value: &Value) -> String {
    match value {
        Value::Number(number) => number.as_f64().unwrap_or_default().to_string(),
        _ => value.as_str().map_or_else(|| value.to_string(), String::from),
    }
}

fn tags(feature: &Feature) -> Tags<impl Fn(&str) -> Option<String>> {
    Tags(|key: &str| property(feature, key).map(|it| text(it).to_lowercase()))
}

fn lines(geometry: &Geometry) -> Vec<&Vec<geojson::Position>> {
    match &geometry.value {
        GeometryValue::LineString { coordinates } => vec![coordinates],
        GeometryValue::MultiLineString { coordinates } => coordinates.iter().collect(),
        GeometryValue::GeometryCollection { geometries } => {
            geometries.iter().flat_map(lines).collect()
        }
        _ => Vec::new(),
    }
}

/// Degrees are the standard's. Of other systems only UTM's are known to be true metres.
fn is_in_metres(members: &JsonObject) -> Result<bool, String> {
    let name =
        members.get("crs").and_then(|it| it["properties"]["name"].as_str()).unwrap_or("CRS84");
    let code = name.rsplit(':').next().unwrap_or_default();
    match code.parse::<u32>() {
        _ if members.get("units").is_some_and(|it| it == "metres") => Ok(true),
        Ok(32601..=32660 | 32701..=32760 | 25828..=25838 | 26901..=26923) => Ok(true),
        Ok(4326 | 4258 | 4269) => Ok(false),
        _ if code == "CRS84" => Ok(false),
        _ => Err(format!(
            "its coordinates are in {name:.80}; save it with longitudes and latitudes, as EPSG:4326"
        )),
    }
}

fn roads_of(feature: &Feature) -> Result<Vec<Road>, String> {
    let (tags, mut roads) = (tags(feature), Vec::new());
    let direction =
        tags.direction().map_err(|it| format!("`oneway` must be yes, no or -1, not `{it:.40}`"))?;
    let lines = feature.geometry.as_ref().map(lines).unwrap_or_default();
    for line in &lines {
        let point = |it: &geojson::Position| {
            it.as_slice()
                .first_chunk()
                .map(|it| DVec2::from(*it))
                .ok_or("a position needs two numbers")
        };
        let mut points = line.iter().map(point).collect::<Result<Vec<_>, _>>()?;
        if direction == Direction::Backward {
            points.reverse();
        }
        roads.push(Road {
            is_one_way: direction != Direction::Both,
            is_bridge: tags.is_bridge(),
            length: property(feature, "length_m")
                .and_then(Value::as_f64)
                .filter(|_| lines.len() == 1),
            name: property(feature, "name").map(text).unwrap_or_default().into(),
            ..Road::new(points, tags.speed() / 3.6)
        });
    }
    Ok(roads)
}

pub(super) fn read(text: &str) -> Result<Layout, String> {
    let (features, members) = match text
        .parse()
        .map_err(|error| format!("it is damaged, or is no GeoJSON: {:.200}", format!("{error}")))?
    {
        GeoJson::FeatureCollection(all) => (all.features, all.foreign_members.unwrap_or_default()),
        GeoJson::Feature(one) => (vec![one], JsonObject::new()),
        GeoJson::Geometry(one) => (vec![one.into()], JsonObject::new()),
    };
    // An export of OpenStreetMap also has rivers, railways and footpaths.
    let has_classes = features.iter().any(|it| tags(it).class().is_some());
    let takes_all = !has_classes || members.get("all_roads").is_some_and(|it| it == true);
    let mut roads = Vec::new();
    for (feature, number) in
        features.iter().zip(1..).filter(|it| takes_all || tags(it.0).is_for_cars())
    {
        roads.extend(roads_of(feature).map_err(|why| format!("feature {number}: {why}"))?);
    }
    let (is_flat, points) =
        (is_in_metres(&members)?, || roads.iter().flat_map(|it| &it.points).copied());
    if let Some(far) = points().find(|it| !is_flat && (it.x.abs() > 360.0 || it.y.abs() > 90.0)) {
        return Err(format!(
            "{}, {} is no longitude and latitude; save it as EPSG:4326, with the longitude first",
            far.x, far.y
        ));
    }
    let projection = Projection::around(points()).filter(|_| !is_flat);
    if let Some(projection) = projection {
        roads.iter_mut().flat_map(|it| &mut it.points).for_each(|it| *it = projection.forward(*it));
    }
    let credit = members
        .get("attribution")
        .and_then(Value::as_str)
        .or(has_classes.then_some(OPEN_STREET_MAP));
    let layout =
        Layout::of(roads, projection, credit.unwrap_or_default()).map_err(|it| it.to_string())?;
    match layout.edges.is_empty() {
        true if has_classes => Err("it has no roads that cars may use".into()),
        true => Err("it has no roads, which are the LineStrings of GeoJSON, or OpenStreetMap's ways for cars".into()),
        false => Ok(layout),
    }
}
