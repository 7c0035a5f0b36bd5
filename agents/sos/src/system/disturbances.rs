//! Reading what befalls a system.

use super::{
    Disturbance, Event, MAX_COMPONENTS, Path, Spec, TOP,
    params::Values,
    read::{find_places, names},
};
use rolecall_input::{Fields, Given, Node, Result};

const EVENTS: [&str; 7] = ["fail", "cause", "degrade", "recover", "arrive", "dissolve", "goal"];
const MAX_DISTURBANCES: usize = 100_000;

/// The keys that only some events take.
const OPTIONS: [(&str, &[&str]); 6] = [
    ("count", &["fail", "degrade", "recover", "arrive"]),
    ("in", &["fail", "cause", "degrade", "recover", "arrive"]),
    ("working", &["fail", "degrade"]),
    ("for", &["fail", "cause", "degrade"]),
    ("kinds", &["cause"]),
    ("to", &["degrade"]),
];

impl Spec {
    pub(super) fn read_disturbances(&mut self, file: &Fields, values: &Values) -> Result<()> {
        for node in file.list("disturbances") {
            let read = self.read_disturbance(node, values)?;
            let first = self.disturbances.len();
            if read.iter().any(|it| it.every.is_some()) {
                self.random.push((node.at.clone(), first..first + read.len()));
            }
            self.disturbances.extend(read);
            if self.disturbances.len() > MAX_DISTURBANCES {
                return Err(node.at.error(format!(
                    "there are more than the limit of {MAX_DISTURBANCES} disturbances"
                )));
            }
        }
        Ok(())
    }

    fn read_cause(&self, name: &Given, fields: &Fields, values: &Values) -> Result<Event> {
        let known = names(&self.kinds, |kind| &kind.name);
        let kinds = match fields.get("kinds") {
            Some(list) if list.list().is_empty() => {
                return Err(list.at.error("names no component"));
            }
            Some(list) => list.values()?.iter().map(|it| it.one_of("component", &known)).collect(),
            None => Ok(Vec::from_iter(0..known.len())),
        };
        let lasts =
            fields.value("for")?.map(|it| values.distribution(it, "constant(")).transpose()?;
        Ok(Event::Cause { name: format!("{:.60}", name.text), kinds: kinds?, lasts })
    }

    /// One for each composite that it names.
    fn read_disturbance(&self, node: &Node, values: &Values) -> Result<Vec<Disturbance>> {
        let fields =
            node.fields(&[&EVENTS[..], &OPTIONS.map(|(key, _)| key), &["at", "every"]].concat())?;
        let given: Vec<_> = EVENTS.into_iter().filter(|key| fields.get(key).is_some()).collect();
        let [verb] = given[..] else {
            return Err(node
                .at
                .error(format!("a disturbance needs exactly one of {}", EVENTS.join(", "))));
        };
        for (key, verbs) in OPTIONS.iter().filter(|(_, verbs)| !verbs.contains(&verb)) {
            fields.get(key).map_or(Ok(()), |stray| {
                Err(stray.at.error(format!("goes only with {}", verbs.join(", "))))
            })?;
        }
        let every = fields.value("every")?.map(|every| match values.period(every)? {
            period if period.as_f64() < 1e-3 => Err(every.must_be("at least a millisecond")),
            period => Ok(period),
        });
        let every = every.transpose()?;
        let at =
            if every.is_some() { fields.value("at")? } else { Some(fields.need("at")?.value()?) };
        let at = at.map(|at| values.time(at)).transpose()?.unwrap_or_default();
        let count =
            fields.value("count")?.map_or(Ok(1), |count| values.count(count, MAX_COMPONENTS))?;
        let spares_spares = every.is_none() && verb != "cause";
        let working_only = fields.value("working")?.map_or(Ok(spares_spares), Given::flag)?;
        let lasts = || fields.value("for")?.map(|time| values.period(time)).transpose();
        let object = fields.need(verb)?.value()?;
        let kind = || object.one_of("component", &names(&self.kinds, |kind| &kind.name));
        let place = if verb == "dissolve" { Some(object) } else { fields.value("in")? };
        let disturbance = |place: Path| {
            let event = match verb {
                "fail" => Event::Harm { kind: kind()?, left: 0.0, lasts: lasts()? },
                "degrade" => Event::Harm {
                    kind: kind()?,
                    left: values.number(fields.need("to")?.value()?, 0.0..=1.0)?,
                    lasts: lasts()?,
                },
                "cause" => self.read_cause(object, &fields, values)?,
                "recover" => Event::Recover(kind()?),
                "arrive" => Event::Arrive(kind()?),
                "dissolve" => Event::Dissolve(place.clone()),
                _ => Event::Goal(self.goal_named(object)?),
            };
            Ok(Disturbance { event, at, every, count, place, working_only })
        };
        place
            .map_or(Ok(vec![TOP.into()]), |place| find_places(place, &self.places))?
            .into_iter()
            .map(disturbance)
            .collect()
    }
}
