//! Reading what befalls a system.

use super::{
    Disturbance, Event, MAX_COMPONENTS, Path, Spec, TOP,
    read::{find_places, names},
};
use rolecall_input::{Fields, Given, Node, Result, Unit};
use rolecall_kernel::Time;

const EVENTS: [&str; 6] = ["fail", "degrade", "recover", "arrive", "dissolve", "goal"];
const MAX_DISTURBANCES: usize = 100_000;

/// The keys that only some events take.
const OPTIONS: [(&str, &[&str]); 5] = [
    ("count", &["fail", "degrade", "recover", "arrive"]),
    ("in", &["fail", "degrade", "recover", "arrive"]),
    ("working", &["fail", "degrade"]),
    ("for", &["fail", "degrade"]),
    ("to", &["degrade"]),
];

impl Spec {
    pub(super) fn read_disturbances(&mut self, file: &Fields, places: &[Path]) -> Result<()> {
        for node in file.list("disturbances") {
            let read = self.read_disturbance(node, places)?;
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

    /// One for each composite that it names.
    fn read_disturbance(&self, node: &Node, places: &[Path]) -> Result<Vec<Disturbance>> {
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
        let every = fields.value("every")?.map(|every| match every.period(Unit::Second)? {
            period if period.as_f64() < 1e-3 => Err(every.must_be("at least a millisecond")),
            period => Ok(period),
        });
        let every = every.transpose()?;
        let at =
            if every.is_some() { fields.value("at")? } else { Some(fields.need("at")?.value()?) };
        let at = at.map_or(Ok(Time::ZERO), |at| at.time(Unit::Second))?;
        let count =
            fields.value("count")?.map_or(Ok(1), |count| count.number(0..=MAX_COMPONENTS))?;
        let working_only = fields.value("working")?.map_or(Ok(every.is_none()), Given::flag)?;
        let lasts = fields.value("for")?.map(|time| time.period(Unit::Second)).transpose()?;
        let object = fields.need(verb)?.value()?;
        let kind = || object.one_of("component", &names(&self.kinds, |kind| &kind.name));
        let place = if verb == "dissolve" { Some(object) } else { fields.value("in")? };
        let disturbance = |place: Path| {
            let event = match verb {
                "fail" => Event::Harm { kind: kind()?, left: 0.0, lasts },
                "degrade" => Event::Harm {
                    kind: kind()?,
                    left: fields.need("to")?.value()?.number(0.0..=1.0)?,
                    lasts,
                },
                "recover" => Event::Recover(kind()?),
                "arrive" => Event::Arrive(kind()?),
                "dissolve" => Event::Dissolve(place.clone()),
                _ => Event::Goal(self.goal_named(object)?),
            };
            Ok(Disturbance { event, at, every, count, place, working_only })
        };
        place
            .map_or(Ok(vec![TOP.into()]), |place| find_places(place, places))?
            .into_iter()
            .map(disturbance)
            .collect()
    }
}
