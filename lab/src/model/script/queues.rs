//! A scripted model's resources, and the timetables of their shifts and of arrivals.

use super::values::Values;
use rolecall_input::{Fields, Given, Node, Result, Unit, find};
use rolecall_resources::{Kind, Level, Preemption, Servers, Store, Timetable};

const KINDS: [(&str, &[&str]); 3] = [
    ("servers", &["room", "preempt", "shift_end", "overtaking"]),
    ("level", &["capacity", "overtaking"]),
    ("store", &["capacity"]),
];
const PREEMPTIONS: [Preemption; 3] = [Preemption::Resume, Preemption::Restart, Preemption::Drop];

impl Values<'_, '_> {
    /// A number, or a table of times with their values.
    pub fn timetable(&mut self, node: &Node, unit: Unit, is_rate: bool) -> Result<Timetable> {
        if !node.is_table() {
            return Ok(self.number(node.value()?, 0.0..=1e9, false)?.into());
        }
        let (mut steps, mut period, mut factor) = (Vec::new(), None, 1.0);
        for (key, value) in node.entries()? {
            let value = value.value()?;
            match find(&key.text, &["every", "scale", "per"]) {
                Some(0) => period = Some(self.resolve(value, false).period(unit)?),
                Some(1) => factor *= self.number(value, 0.0..=1e9, false)?,
                Some(_) if is_rate => factor /= self.resolve(value, false).period(unit)?.as_f64(),
                _ => steps.push((
                    self.resolve(key, false).time(unit)?,
                    self.number(value, 0.0..=1e9, false)?,
                )),
            }
        }
        let timetable =
            Timetable::new(steps).and_then(|it| period.into_iter().try_fold(it, Timetable::every));
        timetable.map(|it| it.scaled(factor)).map_err(|error| node.at.error(error))
    }

    /// `otherwise` is the word for no preemption.
    fn preemption(&mut self, given: Option<&Given>, otherwise: &str) -> Result<Option<Preemption>> {
        let words = ["resume", "restart", "drop", otherwise];
        let at =
            given.map(|given| self.resolve(given, false).one_of("setting", &words)).transpose()?;
        Ok(at.and_then(|at| PREEMPTIONS.get(at).copied()))
    }

    fn servers(&mut self, table: &Fields, unit: Unit, overtakes: bool) -> Result<Servers> {
        let mut servers = Servers::new(self.timetable(table.need("servers")?, unit, false)?);
        let room =
            table.value("room")?.map(|it| self.number(it, 0..=1 << 30, false)).transpose()?;
        servers = room.into_iter().fold(servers, Servers::room);
        servers = self
            .preemption(table.value("preempt")?, "never")?
            .into_iter()
            .fold(servers, Servers::preempt);
        let at_end = self.preemption(table.value("shift_end")?, "finish")?;
        servers = at_end.into_iter().fold(servers, Servers::preempt_at_shift_end);
        Ok(if overtakes { servers.overtaking() } else { servers })
    }

    pub fn resource(&mut self, node: &Node, unit: Unit) -> Result<Kind> {
        let [(name, settings)] =
            Vec::from_iter(KINDS.into_iter().filter(|it| node.get(it.0).is_some()))[..]
        else {
            return Err(node.at.error("a resource needs exactly one of servers, level and store"));
        };
        let table = node.fields(&[&[name], settings].concat())?;
        let overtakes = self.flag(table.value("overtaking")?)?.unwrap_or(false);
        let (own, capacity) = (table.need(name)?, table.value("capacity")?);
        let kind = match name {
            "servers" => self.servers(&table, unit, overtakes)?.into(),
            "level" => {
                let level = Level::new(self.number(own.value()?, 0.0..=1e300, false)?);
                let capacity =
                    capacity.map(|it| self.number(it, 0.0..=1e300, false)).transpose()?;
                let level = capacity.into_iter().fold(level, Level::capacity);
                Kind::from(if overtakes { level.overtaking() } else { level })
            }
            _ => {
                let serde_json::Value::Array(items) = self.state(own)? else {
                    return Err(own
                        .at
                        .error("must be the list of its first items, which may be `[]`"));
                };
                let capacity =
                    capacity.map(|it| self.number(it, 1..=1 << 30, false)).transpose()?;
                capacity.into_iter().fold(Store::new().items(items), Store::capacity).into()
            }
        };
        kind.check().map(|()| kind).map_err(|error| node.at.error(error))
    }
}
