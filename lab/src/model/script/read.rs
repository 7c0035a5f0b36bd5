//! The tables of a scripted model, checked and with the parameters' values filled in.

use super::{
    Script,
    world::{Rates, Shape},
};
use crate::{Params, model::params::distribution, store::recipe::SourceFile};
use rolecall_hosts::Program;
use rolecall_input::{Fields, Given, Node, Number, Result, Unit, find, unknown};
use rolecall_kernel::{Data, Role};
use rolecall_resources::{Kind, Timetable};
use rolecall_space::{DVec2, Lattice};
use serde_json::{Value, json};
use std::{ops::RangeInclusive, path::Path};

const MAX_ENTRIES: usize = 1000;
const MAX_FIELD_VALUES: f64 = 2e8;
const MAX_COUNT: usize = 2_000_000;
const AGENT_KEYS: [&str; 6] = ["script", "role", "count", "density", "arrivals", "state"];
const FOLDS: [&str; 5] = ["count", "mean", "sum", "min", "max"];

pub struct Declared {
    pub shape: Shape,
    /// Each with the range of its first values.
    pub fields: Vec<(String, [f64; 2], Rates)>,
    pub agents: Vec<Cohort>,
    pub unit: Unit,
    pub resources: Vec<(String, Kind)>,
    /// Each name, with whether it is a gauge's.
    pub observed: Vec<(String, bool)>,
    /// The first `stepped` are those of `[agents]`. The others are named by metrics.
    pub roles: Vec<String>,
    pub stepped: usize,
    /// Each with its help.
    pub metrics: Vec<(String, String, Measure)>,
    pub live: Vec<String>,
}

/// The agents of one type.
pub struct Cohort {
    pub program: Program,
    pub is_process: bool,
    pub role: Role<Data>,
    pub count: usize,
    pub arrivals: Option<Timetable>,
    pub state: Value,
}

#[derive(Clone)]
pub struct Measure {
    pub fold: &'static str,
    pub of: Of,
}

#[derive(Clone)]
pub enum Of {
    Players(Role<Data>),
    Field(usize),
    State(Role<Data>, String),
    /// Of every agent, in a model that declares this one role.
    AnyState(Role<Data>, String),
}

/// The parameters' values. Each is live until something that is built once has used it.
pub struct Values(Vec<(String, Value, bool)>);

impl Values {
    pub fn declare(declared: &[(Given, Node)], params: &mut Params) -> Result<Self> {
        let declare = |(name, node): &(Given, Node)| {
            let keys = ["default", "min", "max", "choices", "unit", "help", "live"];
            let table = node.is_table().then(|| node.fields(&keys)).transpose()?;
            let get = |key| table.as_ref().map_or(Ok(None), |table| table.value(key));
            let text = |key| get(key).map(|it| it.map_or("", |it| &*it.text));
            let default = table.as_ref().map_or(Ok(node), |table| table.need("default"))?;
            let (name, help, given) = (&*name.text, text("help")?, default.value()?);
            let value = match default.to_json() {
                Value::Bool(flag) => params.flag(name, flag, help).into(),
                Value::Number(number) => {
                    let bound = |key, or| get(key)?.map_or(Ok(or), |it| it.number(-1e15..=1e15));
                    let (min, max) = (bound("min", -1e15)?, bound("max", 1e15)?);
                    let (default, unit) = (given.number(min..=max)?, text("unit")?);
                    match number.is_f64() || min.fract() != 0.0 || max.fract() != 0.0 {
                        true => params.number(name, default, min..=max, unit, help).into(),
                        false => params
                            .number(name, default as i64, min as i64..=max as i64, unit, help)
                            .into(),
                    }
                }
                _ if given.text.ends_with(')')
                    && table.as_ref().is_none_or(|it| it.get("choices").is_none()) =>
                {
                    distribution(given)?;
                    params.distribution(name, &given.text, text("unit")?, help).to_string().into()
                }
                _ => {
                    let missing = || {
                        given.error(
                            "a parameter is a number, true or false, a distribution, or a table with `choices`",
                        )
                    };
                    let choices = table
                        .as_ref()
                        .and_then(|it| it.get("choices"))
                        .ok_or_else(missing)?
                        .values()?;
                    let words = Vec::from_iter(choices.iter().map(|it| &*it.text));
                    params.choice(name, words[given.one_of("choice", &words)?], &words, help).into()
                }
            };
            Ok((name.into(), value, get("live")?.map_or(Ok(true), Given::flag)?))
        };
        declared.iter().map(declare).collect::<Result<_>>().map(Self)
    }

    /// A value, or that of the parameter which it names.
    pub fn resolve(&mut self, given: &Given, stays_live: bool) -> Given {
        let Some((_, value, is_live)) = self.0.iter_mut().find(|(name, ..)| *name == given.text)
        else {
            return given.clone();
        };
        *is_live &= stays_live;
        given.with(&value.as_str().map_or(value.to_string(), String::from))
    }

    pub fn number<T: Number>(
        &mut self,
        given: &Given,
        range: RangeInclusive<T>,
        stays_live: bool,
    ) -> Result<T> {
        let (value, names) =
            (self.resolve(given, stays_live), Vec::from_iter(self.0.iter().map(|it| &it.0)));
        match value.text == given.text && given.text.starts_with(char::is_alphabetic) {
            true => Err(given.error(unknown("parameter", &given.text, &names))),
            false => value.number(range),
        }
    }

    /// A part of an agent's first state, in which a parameter's name stands for its value.
    pub fn state(&mut self, node: &Node) -> Result<Value> {
        Ok(match node.to_json() {
            Value::Object(_) => {
                let field = |(key, it): &(Given, Node)| Ok((key.text.clone(), self.state(it)?));
                node.entries()?.iter().map(field).collect::<Result<_>>()?
            }
            Value::Array(_) => {
                node.list().iter().map(|it| self.state(it)).collect::<Result<_>>()?
            }
            Value::String(text) => match self.0.iter_mut().find(|(name, ..)| *name == text) {
                Some((_, value, is_live)) => {
                    *is_live = false;
                    value.clone()
                }
                None => text.into(),
            },
            Value::Null => match node.at.text.parse::<f64>() {
                Ok(number) if number.is_infinite() => json!({"$number": number.to_string()}),
                _ => {
                    return Err(node
                        .at
                        .must_be("a number, a text, true or false, a list or a table"));
                }
            },
            value => value,
        })
    }

    fn shape(&mut self, world: &Node) -> Result<Shape> {
        let table = world.fields(&[
            "space",
            "width",
            "height",
            "wrap",
            "shared",
            "neighbourhood",
            "reach",
        ])?;
        let space = self.resolve(table.need("space")?.value()?, false);
        let space = space.one_of("space", &["grid", "hexagonal", "continuous"])?;
        for (key, spaces) in [("shared", 0..2), ("neighbourhood", 0..1), ("reach", 2..3)] {
            if let Some(stray) = table.get(key).filter(|_| !spaces.contains(&space)) {
                return Err(stray.at.error("does not apply to this space"));
            }
        }
        let mut flag =
            |key| table.value(key)?.map_or(Ok(false), |it| self.resolve(it, false).flag());
        let (wraps, is_shared, width) =
            (flag("wrap")?, flag("shared")?, table.need("width")?.value()?);
        let sides = [width, table.value("height")?.unwrap_or(width)];
        if space == 2 {
            let [width, height] = sides.map(|side| self.number(side, 1e-6..=1e9, false));
            let extent = DVec2::new(width?, height?);
            let reach =
                table.value("reach")?.map(|it| self.number(it, 0.0..=1e9, false)).transpose()?;
            let reach =
                reach.unwrap_or(extent.max_element() / 32.0).max(extent.max_element() / 2000.0);
            return Ok(Shape::Continuous { extent, wraps, reach });
        }
        let [width, height] = sides.map(|side| self.number(side, 1..=1_000_000, false));
        let mut lattice = if wraps { Lattice::wrapped } else { Lattice::bounded }(width?, height?);
        if space == 1 {
            lattice = lattice.and_then(Lattice::hexagonal);
        } else if let Some(given) = table.value("neighbourhood")?
            && self.resolve(given, false).one_of("neighbourhood", &["moore", "von-neumann"])? == 1
        {
            lattice = lattice.map(Lattice::von_neumann);
        }
        Ok(Shape::Grid { lattice: lattice.map_err(|error| world.at.error(error))?, is_shared })
    }

    fn field(&mut self, name: &Given, node: &Node) -> Result<(String, [f64; 2], Rates)> {
        let table = node.fields(&["initial", "diffuse", "evaporate", "grow", "max"])?;
        let initial =
            table.list("initial").iter().map(|it| self.number(it.value()?, 0.0..=1e300, false));
        let initial = match initial.collect::<Result<Vec<_>>>()?[..] {
            [] => [0.0; 2],
            [all] => [all; 2],
            [low, high] if low <= high => [low, high],
            _ => return Err(table.need("initial")?.at.error("must be a number, or [low, high]")),
        };
        let mut rate = |key, most, or| {
            table.value(key)?.map_or(Ok(or), |it| self.number(it, 0.0..=most, true))
        };
        let (diffuse, evaporate) = (rate("diffuse", 1.0, 0.0)?, rate("evaporate", 1.0, 0.0)?);
        let rates = Rates {
            diffuse,
            evaporate,
            grow: rate("grow", 1e300, 0.0)?,
            max: rate("max", 1e300, 1e300)?,
        };
        Ok((name.text.clone(), initial, rates))
    }
}

impl Declared {
    fn role(&mut self, given: &Given) -> Result<Role<Data>> {
        let name = given.text.trim();
        let role = Role::unannounced(name).map_err(|error| given.error(error))?;
        if !self.roles.iter().any(|other| other == name) {
            self.roles.push(name.into());
        }
        Ok(role)
    }

    /// Agents may join roles that `[agents]` does not name, so only a likely slip is refused.
    fn measured_role(&mut self, given: &Given) -> Result<Role<Data>> {
        match find(&given.text, &self.roles) {
            Some(at) => self.role(&given.with(&self.roles[at])),
            None if rolecall_input::is_typo(&given.text, &self.roles[..self.stepped]) => {
                Err(given.error(unknown("role", &given.text, &self.roles)))
            }
            None => self.role(given),
        }
    }

    fn metric(&mut self, name: &Given, node: &Node) -> Result<(String, String, Measure)> {
        let table = node.fields(&[&FOLDS[..], &["role", "help"]].concat())?;
        let [fold] = Vec::from_iter(FOLDS.into_iter().filter(|key| table.get(key).is_some()))[..]
        else {
            return Err(node
                .at
                .error(format!("a metric needs exactly one of {}", FOLDS.join(", "))));
        };
        let (what, fields) =
            (table.need(fold)?.value()?, Vec::from_iter(self.fields.iter().map(|it| &it.0)));
        let of = match (table.value("role")?, find(&what.text, &fields)) {
            _ if fold == "count" => Of::Players(self.measured_role(what)?),
            (Some(role), _) => Of::State(self.measured_role(role)?, what.text.clone()),
            (None, Some(field)) => Of::Field(field),
            (None, None) if self.stepped == 1 => {
                Of::AnyState(self.agents[0].role, what.text.clone())
            }
            (None, None) => {
                let unknown = unknown("field", &what.text, &fields);
                return Err(
                    what.error(format!("{unknown} A part of the agents' state needs a `role`."))
                );
            }
        };
        let help = table
            .value("help")?
            .map_or(format!("The {fold} of {}", what.text), |it| it.text.clone());
        Ok((name.text.clone(), help, Measure { fold, of }))
    }
}

impl Script {
    /// Its keys, beside those of every scenario.
    pub const KEYS: [&str; 10] = [
        "name",
        "about",
        "unit",
        "world",
        "fields",
        "resources",
        "agents",
        "observed",
        "gauges",
        "metrics",
    ];

    /// Scripts that `source` does not hold are read from beside `path`.
    pub fn read(path: &Path, mut source: SourceFile, file: &Fields) -> Result<Self> {
        let entries = |key| match file.entries(key)? {
            all if all.len() > MAX_ENTRIES => Err(file
                .need(key)?
                .at
                .error(format!("has more than the limit of {MAX_ENTRIES} entries"))),
            all => Ok(all.to_vec()),
        };
        let agent = |(name, node): (Given, Node)| {
            if let Some(known) = source.programs.iter().find(|it| it.name() == name.text) {
                return Ok((known.clone(), known.verify()?, node));
            }
            let script = node.fields(&AGENT_KEYS)?.value("script")?.cloned();
            let script = script.unwrap_or_else(|| node.at.with(&format!("{}.luau", name.text)));
            let program = Program::open(script.path())
                .map_err(|error| script.error(error))?
                .named(&name.text);
            program.verify().map(|is_process| (program, is_process, node))
        };
        let agents = file.need("agents").and(entries("agents"))?.into_iter().map(agent);
        let agents: Vec<(Program, bool, Node)> = agents.collect::<Result<_>>()?;
        source.programs = agents.iter().map(|(program, ..)| program.clone()).collect();
        let stem = path.file_stem().unwrap_or_default().to_string_lossy();
        let unit = |it: &Given| {
            it.with(it.text.trim_end_matches('s')).one_of("unit", &Unit::ALL.map(Unit::name))
        };
        let names = |key, is_gauge| {
            file.list(key).iter().map(move |it| Ok((it.value()?.text.clone(), is_gauge)))
        };
        Ok(Self {
            unit: Unit::ALL[file.value("unit")?.map_or(Ok(0), unit)?],
            resources: entries("resources")?,
            observed: names("observed", false)
                .chain(names("gauges", true))
                .collect::<Result<_>>()?,
            name: file.value("name")?.map_or(stem.into(), |it| it.text.clone()),
            about: file.value("about")?.map_or("A scripted model".into(), |it| it.text.clone()),
            source,
            params: entries("params")?,
            world: file.get("world").cloned(),
            fields: entries("fields")?,
            agents,
            metrics: entries("metrics")?,
        })
    }

    pub(super) fn declared(&self, mut values: Values) -> Result<Declared> {
        let shape = self.world.as_ref().map_or(Ok(Shape::None), |world| values.shape(world))?;
        if let (Shape::None, Some((name, _))) = (shape, self.fields.first()) {
            return Err(name.error("a field needs a [world]"));
        }
        let (cells, area) = match shape {
            Shape::Grid { lattice, .. } => (lattice.size() as f64, lattice.size() as f64),
            Shape::Continuous { extent, .. } => {
                (extent.ceil().element_product(), extent.element_product())
            }
            Shape::None => (0.0, 0.0),
        };
        if let Some((name, _)) = self.fields.get((MAX_FIELD_VALUES / cells) as usize) {
            return Err(name.error(format!(
                "the fields have more than the limit of {MAX_FIELD_VALUES} values"
            )));
        }
        let fields = self
            .fields
            .iter()
            .map(|(name, node)| values.field(name, node))
            .collect::<Result<_>>()?;
        let (agents, roles, stepped, metrics, live) = Default::default();
        let resource = |(name, node): &(Given, Node)| {
            Role::<()>::unannounced(&format!("resources/{}", name.text))
                .map_err(|it| name.error(it))?;
            Ok((name.text.clone(), values.resource(node, self.unit)?))
        };
        let resources = self.resources.iter().map(resource).collect::<Result<_>>()?;
        let (unit, observed) = (self.unit, self.observed.clone());
        let mut model = Declared {
            shape,
            fields,
            agents,
            unit,
            resources,
            observed,
            roles,
            stepped,
            metrics,
            live,
        };
        let mut room = match shape {
            Shape::Grid { lattice, is_shared: false } => lattice.size(),
            _ => usize::MAX,
        };
        let mut dense_cohorts = 0;
        for (program, is_process, node) in &self.agents {
            let table = node.fields(&AGENT_KEYS)?;
            let role = model.role(table.need("role")?.value()?)?;
            let most = MAX_COUNT.min(room);
            let arrivals =
                table.get("arrivals").map(|it| values.timetable(it, unit, true)).transpose()?;
            let count = match (table.value("count")?, table.value("density")?) {
                (None, None) => arrivals.is_none().into(),
                (Some(count), None) => values.number(count, 0..=most, false)?,
                (None, Some(density)) if area > 0.0 => {
                    // Shares that add up to 1 fit, even if the earlier ones were rounded up.
                    let slack = if most == room { f64::from(dense_cohorts) / 2.0 } else { 0.0 };
                    let density =
                        values.number(density, 0.0..=(most as f64 + slack) / area, false)?;
                    dense_cohorts += 1;
                    most.min((density * area).round() as usize)
                }
                (_, Some(density)) => {
                    return Err(
                        density.error("needs a [world], and stands in the place of `count`")
                    );
                }
            };
            room = room.saturating_sub(count);
            let field = |(key, it): &(Given, Node)| Ok((key.text.clone(), values.state(it)?));
            let state = table.entries("state")?.iter().map(field).collect::<Result<_>>()?;
            let (program, is_process) = (program.clone(), *is_process);
            model.agents.push(Cohort { program, is_process, role, count, arrivals, state });
        }
        model.stepped = model.roles.len();
        for (name, node) in &self.metrics {
            let metric = model.metric(name, node)?;
            model.metrics.push(metric);
        }
        model.live =
            values.0.into_iter().filter(|(.., is_live)| *is_live).map(|(name, ..)| name).collect();
        Ok(model)
    }
}
