//! The tables of a scripted model, checked and with the parameters' values filled in.

use super::{
    Script,
    cohort::{self, Cohort, Room},
    groups::{Groups, Test},
    metric::{FOLDS, Measure, Of},
    network,
    roads::Streets,
    space::{Graph, Shape},
    terrain::{self, DeclaredField},
    values::Values,
};
use crate::{model::condition::Condition, store::recipe::SourceFile};
use rolecall_activators::Policy;
use rolecall_hosts::Program;
use rolecall_input::{Fields, Given, Node, Result, Unit, find, unknown};
use rolecall_kernel::{Data, Role, Time};
use rolecall_resources::Kind;
use serde_json::{Map, Value};
use std::path::Path;

const MAX_ENTRIES: usize = 1000;
const SPACES: [&str; 5] = ["grid", "hexagonal", "continuous", "network", "roads"];

#[derive(Default)]
pub struct Declared {
    pub shape: Shape,
    pub fields: Vec<DeclaredField>,
    /// Those whose files give their places come first.
    pub agents: Vec<Cohort>,
    pub unit: Unit,
    pub every: Option<Time>,
    pub resources: Vec<(String, Kind)>,
    /// Each name, with whether it is a gauge's.
    pub observed: Vec<(String, bool)>,
    /// The first `stepped` are those of `[agents]`. The others are named by metrics.
    pub roles: Vec<String>,
    pub stepped: usize,
    /// Of roles that have their own.
    pub policies: Vec<(String, Policy)>,
    pub metrics: Vec<Measure>,
    pub live: Vec<String>,
    /// The rows of the files that scripts read.
    pub tables: Map<String, Value>,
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
    pub fn measured_role(&mut self, given: &Given) -> Result<Role<Data>> {
        match find(&given.text, &self.roles) {
            Some(at) => self.role(&given.with(&self.roles[at])),
            None if rolecall_input::is_typo(&given.text, &self.roles[..self.stepped]) => {
                Err(given.error(unknown("role", &given.text, &self.roles)))
            }
            None => self.role(given),
        }
    }

    fn metric(&mut self, name: &Given, node: &Node, values: &mut Values) -> Result<Measure> {
        let table = node.fields(
            &[&FOLDS[..], &["role", "where", "by", "groups", "bins", "help", "unit", "main"]]
                .concat(),
        )?;
        let [fold] = Vec::from_iter(FOLDS.into_iter().filter(|key| table.get(key).is_some()))[..]
        else {
            return Err(node
                .at
                .error(format!("a metric needs exactly one of {}", FOLDS.join(", "))));
        };
        let (what, fields) = (
            table.need(fold)?.value()?,
            Vec::from_iter(self.fields.iter().map(|it| &it.name.text)),
        );
        let (condition, field) =
            (table.value("where")?, Some(what.text.clone()).filter(|_| fold != "count"));
        let of = match (table.value("role")?, find(&what.text, &fields)) {
            _ if fold == "count" => Of::Players(self.measured_role(what)?),
            (Some(role), _) => Of::Players(self.measured_role(role)?),
            (None, Some(field)) if condition.is_none() && table.get("by").is_none() => {
                Of::Field(field)
            }
            (None, Some(_)) => {
                return Err(
                    what.error("is a field of the world, and `where` and `by` speak of agents")
                );
            }
            (None, None) if self.stepped == 1 && !self.agents.is_empty() => {
                Of::Everybody(self.agents[0].role)
            }
            (None, None) => {
                let unknown = unknown("field", &what.text, &fields);
                return Err(
                    what.error(format!("{unknown} A part of the agents' state needs a `role`."))
                );
            }
        };
        let mut help = format!("The {fold} of {}", what.text);
        help.extend(condition.map(|it| format!(" where {}", it.text)));
        let read = |given| {
            Condition::read(given, |field, relation, value| {
                Test::read(field, relation, &value, values)
            })
        };
        let condition = condition.map(read).transpose()?;
        let is_declared = self.agents.iter().any(|it| Some(it.role) == of.role());
        let cohorts = Vec::from_iter(
            self.agents.iter().filter(|it| !is_declared || Some(it.role) == of.role()),
        );
        let groups = Groups::read(&table, &cohorts, values)?;
        let help = table.value("help")?.map_or(help, |it| it.text.clone());
        let unit = table.value("unit")?.map(|it| it.text.clone()).unwrap_or_default();
        let is_main = table.value("main")?.map_or(Ok(false), Given::flag)?;
        Ok(Measure {
            name: name.text.clone(),
            help,
            unit,
            is_main,
            fold,
            of,
            field,
            condition,
            groups,
        })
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
            let script = node.fields(&cohort::KEYS)?.value("script")?.cloned();
            let script = script.unwrap_or_else(|| node.at.with(&format!("{}.luau", name.text)));
            let program = Program::open(script.path())
                .map_err(|error| script.error(error))?
                .named(&name.text);
            program.verify().map(|is_process| (program, is_process, node))
        };
        let agents = file.need("agents").and(entries("agents"))?.into_iter();
        // A type may be launched into several roles.
        let agents = agents
            .flat_map(|(name, node)| {
                Vec::from_iter(node.list().iter().map(|it| (name.clone(), it.clone())))
            })
            .map(agent);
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
            cache: Default::default(),
            every: file.value("every")?.cloned(),
            params: entries("params")?,
            world: file.get("world").cloned(),
            fields: entries("fields")?,
            agents,
            metrics: entries("metrics")?,
        })
    }

    /// Its space, and the number and the places of its agents.
    fn populate(&self, model: &mut Declared, values: &mut Values) -> Result<()> {
        if let Some(world) = &self.world {
            let needed = || world.at.error(format!("needs a `space`: {}", SPACES.join(", ")));
            let space = world.get("space").ok_or_else(needed)?.value()?;
            model.shape = match values.resolve(space, false).one_of("space", &SPACES)? {
                3 => Shape::Network(Graph::read(
                    &world.fields(&network::KEYS)?,
                    values,
                    &mut model.agents,
                )?),
                4 => Shape::Roads(Streets::read(world, values)?),
                space => values.shape(world, space, &model.fields)?,
            };
        }
        terrain::check_fields(&model.fields, &model.shape)?;
        let (area, is_shared) = match &model.shape {
            Shape::Grid { lattice, is_shared } => (lattice.size() as f64, *is_shared),
            Shape::Continuous { extent, .. } => (extent.element_product(), true),
            Shape::Network(graph) => (graph.nodes as f64, graph.is_shared || graph.nodes == 0),
            Shape::None | Shape::Roads(_) => (0.0, true),
        };
        let mut room = Room { area, vacant: (!is_shared).then_some(area as usize), rounded: 0 };
        for (cohort, (.., node)) in model.agents.iter_mut().zip(&self.agents) {
            cohort.count(&node.fields(&cohort::KEYS)?, values, &mut room)?;
        }
        if let (Shape::Network(graph), Some(world)) = (&mut model.shape, &self.world) {
            graph.fit(&model.agents, &world.at)?;
        }
        cohort::place_by_coordinates(&mut model.agents, &model.shape)?;
        model.agents.sort_by_key(|it| it.places.is_none());
        Ok(())
    }

    pub(super) fn declared(
        &self,
        mut values: Values,
        policies: Vec<(String, Policy)>,
    ) -> Result<Declared> {
        let (unit, observed) = (self.unit, self.observed.clone());
        let every = self.every.as_ref().map(|it| it.period(unit)).transpose()?;
        let mut model = Declared { unit, every, observed, ..Declared::default() };
        model.fields = self
            .fields
            .iter()
            .map(|(name, node)| values.field(name, node))
            .collect::<Result<_>>()?;
        for (name, node) in &self.resources {
            Role::<()>::unannounced(&format!("resources/{}", name.text))
                .map_err(|it| name.error(it))?;
            model.resources.push((name.text.clone(), values.resource(node, unit)?));
        }
        for agents in &self.agents {
            let role = model.role(agents.2.fields(&cohort::KEYS)?.need("role")?.value()?)?;
            model.agents.push(Cohort::read(agents, role, &mut values, unit)?);
        }
        policies
            .iter()
            .try_for_each(|(role, _)| model.role(&Given::new("role", role)).map(drop))?;
        (model.stepped, model.policies) = (model.roles.len(), policies);
        self.populate(&mut model, &mut values)?;
        for (name, node) in &self.metrics {
            let metric = model.metric(name, node, &mut values)?;
            model.metrics.push(metric);
        }
        Ok(Declared { live: values.live(), tables: values.unused_files()?, ..model })
    }
}
