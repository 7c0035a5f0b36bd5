//! Reading a system from TOML.

use super::{Amounts, Kind, MAX_COMPONENTS, Objective, Path, Reach, Spec, System, TOP};
use rolecall_input::{Fields, Given, InputError, Node, Result, Unit, read_text};
use std::sync::Arc;

const VERSION: u32 = 1;
const KEYS: [&str; 15] = [
    "version",
    "name",
    "goal",
    "objective",
    "repair",
    "budget",
    "levels",
    "capacities",
    "components",
    "groups",
    "goals",
    "compatible",
    "disturbances",
    "seed",
    "until",
];
pub(super) const MAX_QUANTITY: f64 = 1e15;

/// The entries of a table of things that users name. Names become parts of paths and roles.
pub(super) fn named<'a>(
    fields: &Fields<'a>,
    key: &str,
    most: usize,
    reserved: &[&str],
) -> Result<&'a [(Given, Node)]> {
    let entries = fields.entries(key)?;
    if let Some((name, _)) = entries.get(most) {
        return Err(name.error(format!("there are more than the limit of {most} {key}")));
    }
    for (name, _) in entries {
        let is_plain = name.text.chars().all(|c| c.is_alphanumeric() || "-_ ".contains(c));
        if !is_plain || !(1..=60).contains(&name.text.chars().count()) {
            return Err(name.must_be("a name of 1 to 60 letters, digits, spaces, `-` and `_`"));
        } else if reserved.contains(&&*name.text) {
            return Err(name.error(format!("the name `{}` is taken", name.text)));
        }
    }
    Ok(entries)
}

pub(super) fn names<T>(items: &[T], name: impl Fn(&T) -> &str) -> Vec<&str> {
    items.iter().map(name).collect()
}

impl System {
    /// The values of `objective`, the default first.
    #[doc(hidden)]
    pub const OBJECTIVES: [&str; 3] = ["fewest", "cheapest", "most-spare"];
    /// The values of `repair`, the default last.
    #[doc(hidden)]
    pub const REPAIRS: [&str; 3] = ["none", "local", "escalate"];

    /// Reads a system file.
    pub fn open(file: impl AsRef<std::path::Path>) -> Result<Self> {
        Self::parse(file.as_ref(), &read_text(file.as_ref())?)
    }

    /// Reads the text of a system file. `file` is for error messages, and names the system by default.
    pub fn parse(file: impl AsRef<std::path::Path>, text: &str) -> Result<Self> {
        let name = file.as_ref().file_stem().unwrap_or_default().to_string_lossy();
        Spec::read(&Node::parse(file.as_ref(), text)?, &name).map(|spec| Self(Arc::new(spec)))
    }

    /// Declares a system in Rust, from any value that has the shape of a system file, such as a `json!`.
    pub fn new(declaration: &impl serde::Serialize) -> Result<Self> {
        Self::parse("declaration", &toml::to_string(declaration).map_err(InputError::new)?)
    }

    /// Its `objective`.
    #[doc(hidden)]
    pub fn objective(&self) -> &'static str {
        Self::OBJECTIVES[self.0.objective as usize]
    }

    /// Its `repair`.
    #[doc(hidden)]
    pub fn repair(&self) -> &'static str {
        Self::REPAIRS[self.0.reach as usize]
    }

    /// The same system with another `objective` and `repair`.
    #[doc(hidden)]
    pub fn with(mut self, objective: &str, repair: &str) -> Result<Self> {
        let given = [Given::new("objective", objective), Given::new("repair", repair)];
        Arc::make_mut(&mut self.0).read_choices(Some(&given[0]), Some(&given[1]))?;
        Ok(self)
    }
}

impl Spec {
    fn read(file: &Node, name: &str) -> Result<Self> {
        file.check_version(VERSION)?;
        let fields = file.fields(&KEYS)?;
        let name = fields.value("name")?.map_or(name, |given| &given.text).into();
        let budget =
            fields.value("budget")?.map_or(Ok(1_000_000), |it| it.number(1..=10_000_000_000))?;
        let mut spec = Self { name, budget, ..Self::default() };
        spec.read_choices(fields.value("objective")?, fields.value("repair")?)?;
        for (name, period) in named(&fields, "levels", 16, &[])? {
            spec.levels.push((name.text.clone(), period.value()?.period(Unit::Second)?));
        }
        if spec.levels.len() < 2 {
            return Err(fields
                .need("levels")?
                .at
                .error("there must be a level for components, and at least one above it"));
        }
        let periods = || spec.levels.iter().map(|(_, period)| period.as_f64());
        if periods().fold(0.0, f64::max) > 1e6 * periods().fold(f64::MAX, f64::min) {
            return Err(fields
                .need("levels")?
                .at
                .error("the longest period is past the limit of a million times the shortest"));
        }
        for (name, unit) in named(&fields, "capacities", 64, &[])? {
            spec.capacities.push((name.text.clone(), unit.value()?.text.trim().into()));
        }
        let kinds = named(&fields, "components", 1000, &[])?;
        let mut reserved = names(kinds, |(name, _)| &name.text);
        reserved.extend([TOP, "levels", "sos"]);
        let goals = named(&fields, "goals", 1000, &reserved)?;
        spec.read_groups(
            &fields,
            &names(kinds, |(name, _)| &name.text),
            &names(goals, |(name, _)| &name.text),
        )?;
        spec.read_goals(goals)?;
        spec.goal = spec.goal_named(fields.need("goal")?.value()?)?;
        let places = spec.places(&fields)?;
        for (name, node) in kinds {
            let kind = spec.read_kind(name, node, &places)?;
            spec.kinds.push(kind);
            if spec.kinds.iter().flat_map(|kind| &kind.stock).map(|(_, count)| count).sum::<usize>()
                > MAX_COMPONENTS
            {
                return Err(name.error(format!(
                    "there are more than the limit of {MAX_COMPONENTS} components"
                )));
            }
        }
        spec.read_disturbances(&fields, &places)?;
        Ok(spec)
    }

    fn read_choices(&mut self, objective: Option<&Given>, repair: Option<&Given>) -> Result<()> {
        if let Some(given) = objective {
            self.objective = [Objective::Fewest, Objective::Cheapest, Objective::MostSpare]
                [given.one_of("objective", &System::OBJECTIVES)?];
        }
        if let Some(given) = repair {
            self.reach = [Reach::None, Reach::Local, Reach::Escalate]
                [given.one_of("repair", &System::REPAIRS)?];
        }
        Ok(())
    }

    fn read_kind(&self, name: &Given, node: &Node, places: &[Path]) -> Result<Kind> {
        let fields = node.fields(&["count", "homes", "capacities", "cost"])?;
        let mut stock = Vec::new();
        for (home, count) in fields.entries("homes")? {
            let count = count.value()?.number(0..=MAX_COMPONENTS)?;
            stock.extend(find_places(home, places)?.into_iter().map(|home| (home, count)));
        }
        let count = if stock.is_empty() {
            Some(fields.need("count")?.value()?)
        } else {
            fields.value("count")?
        };
        stock.push((TOP.into(), count.map_or(Ok(0), |count| count.number(0..=MAX_COMPONENTS))?));
        let cost = fields.value("cost")?.map_or(Ok(1.0), |cost| cost.number(0.0..=MAX_QUANTITY))?;
        Ok(Kind {
            name: name.text.clone(),
            capacities: self.amounts(&fields, "capacities")?,
            cost,
            stock,
        })
    }

    pub(super) fn capacity_named(&self, name: &Given) -> Result<usize> {
        name.one_of("capacity", &names(&self.capacities, |(name, _)| name))
    }

    pub(super) fn level_named(&self, name: &Given) -> Result<usize> {
        match name.one_of("level", &names(&self.levels, |(name, _)| name))? {
            0 => Err(name.error(
                "the first level is that of the components, so a group or a goal needs a later one",
            )),
            level => Ok(level),
        }
    }

    /// Reads a table of quantities, each a number and perhaps its unit.
    pub(super) fn amounts(&self, fields: &Fields, key: &str) -> Result<Amounts> {
        let mut amounts = vec![0.0; self.capacities.len()];
        for (name, quantity) in fields.entries(key)? {
            let (capacity, given) = (self.capacity_named(name)?, quantity.value()?);
            let text = given.text.trim();
            let is_number = |end: &usize| {
                text.is_char_boundary(*end) && text[..*end].replace('_', "").parse::<f64>().is_ok()
            };
            let (number, unit) =
                text.split_at((1..=text.len().min(400)).rfind(is_number).unwrap_or(text.len()));
            let (name, declared) = &self.capacities[capacity];
            if unit.starts_with(',') {
                return Err(given.must_be("written with a decimal point and no comma"));
            } else if !unit.is_empty() && unit.replace(' ', "") != declared.replace(' ', "") {
                return Err(given.error(format!(
                    "mismatched units: {name} is in `{declared}`, not `{:.60}`",
                    unit.trim()
                )));
            }
            amounts[capacity] = given.with(number).number(0.0..=MAX_QUANTITY)?;
        }
        Ok(amounts)
    }
}

/// The composites that a user means by the end of a path. A goal without a number means all of them.
pub(super) fn find_places(given: &Given, places: &[Path]) -> Result<Vec<Path>> {
    let wanted = given.text.trim().to_lowercase();
    let is_meant = |path: &&Path| {
        let mut parts = path.rsplit('.').map(str::to_lowercase);
        wanted.rsplit('.').all(|wanted| {
            parts
                .next()
                .is_some_and(|part| part == wanted || part.split('#').next() == Some(wanted))
        })
    };
    let found: Vec<_> = places.iter().filter(is_meant).cloned().collect();
    if found.is_empty() {
        return Err(given.error(rolecall_input::unknown("composite", &given.text, places)));
    }
    Ok(found)
}
