//! What OpenStreetMap's tags, and the columns that other tools make of them, say of a road.

/// The classes that cars may use, each with its usual speed in km/h.
const CLASSES: [(&str, f64); 15] = [
    ("motorway", 110.0),
    ("motorway_link", 60.0),
    ("trunk", 80.0),
    ("trunk_link", 50.0),
    ("primary", 50.0),
    ("primary_link", 40.0),
    ("secondary", 50.0),
    ("secondary_link", 40.0),
    ("tertiary", 40.0),
    ("tertiary_link", 30.0),
    ("unclassified", 40.0),
    ("road", 40.0),
    ("residential", 30.0),
    ("living_street", 10.0),
    ("service", 20.0),
];
/// Of a road with no class and no limit.
const USUAL_SPEED: f64 = 50.0;

/// Gives the value of a tag, in lower case.
pub(super) struct Tags<F>(pub F);

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Direction {
    Both,
    Forward,
    Backward,
}

impl<F: Fn(&str) -> Option<String>> Tags<F> {
    /// Of a list, as osmnx makes where it joins ways, each item.
    fn values(&self, key: &str) -> Vec<String> {
        let text = self.0(key).unwrap_or_default();
        let items =
            text.split([';', ',', '|']).map(|it| it.trim_matches([' ', '[', ']', '\'', '"']));
        items.filter(|it| !matches!(*it, "" | "nan" | "null")).map(String::from).collect()
    }

    fn first(&self, key: &str) -> String {
        self.values(key).into_iter().next().unwrap_or_default()
    }

    pub fn class(&self) -> Option<String> {
        ["highway", "fclass"].into_iter().map(|key| self.first(key)).find(|it| !it.is_empty())
    }

    fn usual_speed(&self) -> Option<f64> {
        let class = self.class()?;
        CLASSES.iter().find(|it| it.0 == class).map(|it| it.1)
    }

    /// The most particular rule of access decides.
    pub fn is_for_cars(&self) -> bool {
        let rules = ["motorcar", "motor_vehicle", "vehicle", "access"]
            .into_iter()
            .map(|key| self.first(key));
        let is_barred = rules
            .into_iter()
            .find(|it| !it.is_empty())
            .is_some_and(|it| it == "no" || it == "private");
        let is_car_park = self.first("service").starts_with("parking");
        self.usual_speed().is_some() && !is_barred && !is_car_park && self.first("area") != "yes"
    }

    pub fn is_bridge(&self) -> bool {
        !matches!(&*self.first("bridge"), "" | "no" | "false" | "f" | "0")
    }

    /// The error is a value that means nothing.
    pub fn direction(&self) -> Result<Direction, String> {
        let is_implied = || {
            matches!(&*self.first("junction"), "roundabout" | "circular")
                || self.class().is_some_and(|it| it == "motorway")
        };
        Ok(match &*self.first("oneway") {
            "" if is_implied() => Direction::Forward,
            "" | "no" | "false" | "0" | "n" | "b" | "alternating" | "reversible" => Direction::Both,
            "yes" | "true" | "1" | "y" | "f" | "ft" => Direction::Forward,
            "-1" | "reverse" | "t" | "tf" => Direction::Backward,
            other => return Err(other.into()),
        })
    }

    /// In km/h: its own, or the mean of its limits, or the usual one of its class. A limit of 0 is none.
    pub fn speed(&self) -> f64 {
        let limit = |text: String| {
            let (number, unit) = text.split_at(
                text.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(text.len()),
            );
            let factor = if unit.trim() == "mph" { 1.609_344 } else { 1.0 };
            let number = if text == "walk" { Some(6.0) } else { number.parse::<f64>().ok() };
            number.filter(|it| *it > 0.0).map(|it| it * factor)
        };
        let mean = |key: &str| {
            let all = Vec::from_iter(self.values(key).into_iter().filter_map(limit));
            (!all.is_empty()).then(|| all.iter().sum::<f64>() / all.len() as f64)
        };
        mean("speed_kph")
            .or_else(|| mean("maxspeed"))
            .or_else(|| self.usual_speed())
            .unwrap_or(USUAL_SPEED)
    }
}
