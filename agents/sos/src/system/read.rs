//! Reading a system from TOML.

use super::{
    Amounts, Objective, Parameter, Path, Reach, Spec, System, TOP,
    params::{SETTINGS, Values},
};
use rolecall_input::{Fields, Given, InputError, Node, Result, read_text};
use std::sync::Arc;

const VERSION: u32 = 1;
const KEYS: [&str; 18] = [
    "version",
    "name",
    "goal",
    "objective",
    "repair",
    "after_recovery",
    "budget",
    "params",
    "crews",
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
    pub const OBJECTIVES: [&str; 4] = ["fewest", "cheapest", "most-spare", "robust"];
    /// The values of `repair`, the default last.
    #[doc(hidden)]
    pub const REPAIRS: [&str; 3] = ["none", "local", "escalate"];
    /// The values of `after_recovery`, the default first.
    #[doc(hidden)]
    pub const AFTER_RECOVERY: [&str; 2] = ["stay", "return"];

    /// Reads a system file.
    pub fn open(file: impl AsRef<std::path::Path>) -> Result<Self> {
        Self::parse(file.as_ref(), &read_text(file.as_ref())?)
    }

    /// Reads the text of a system file. `file` is for error messages, and names the system by default.
    pub fn parse(file: impl AsRef<std::path::Path>, text: &str) -> Result<Self> {
        let name = file.as_ref().file_stem().unwrap_or_default().to_string_lossy();
        let file = Arc::new(Node::parse(file.as_ref(), text)?);
        Spec::read(&file, &name, &[]).map(|spec| Self(Arc::new(spec)))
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

    /// Its `after_recovery`.
    #[doc(hidden)]
    pub fn after_recovery(&self) -> &'static str {
        Self::AFTER_RECOVERY[usize::from(self.0.returns)]
    }

    /// What its `[params]` declare.
    #[doc(hidden)]
    pub fn params(&self) -> &[Parameter] {
        &self.0.params
    }

    /// The system that its file gives with other values for some parameters, or for `objective`,
    /// `repair` or `after_recovery`.
    pub fn with<'a>(
        &self,
        values: impl IntoIterator<Item = (&'a str, impl std::fmt::Display)>,
    ) -> Result<Self> {
        let known = [&names(&self.0.params, |it| &it.name)[..], &SETTINGS].concat();
        let mut set = Vec::new();
        for (name, value) in values {
            let name = known[Given::new("", name).one_of("parameter", &known)?];
            set.push((name, Given::new(name, value)));
        }
        let file = self.0.file.as_ref().expect("a system is read from a file");
        Spec::read(file, &self.0.name, &set).map(|spec| Self(Arc::new(spec)))
    }
}

impl Spec {
    fn read(file: &Arc<Node>, name: &str, set: &[(&str, Given)]) -> Result<Self> {
        file.check_version(VERSION)?;
        let fields = file.fields(&KEYS)?;
        let (name, values) =
            (fields.value("name")?.map_or(name, |it| &it.text).into(), Values::new(&fields, set)?);
        let budget =
            fields.value("budget")?.map_or(Ok(1_000_000), |it| it.number(1..=10_000_000_000))?;
        let mut spec = Self { name, budget, file: Some(file.clone()), ..Self::default() };
        spec.read_settings(&fields, set)?;
        for (name, period) in named(&fields, "levels", 16, &[])? {
            spec.levels.push((name.text.clone(), values.period(period.value()?)?));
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
        let players = [kinds, goals].map(|all| names(all, |(name, _)| &name.text));
        spec.read_groups(&fields, &players, &values)?;
        spec.read_goals(goals, &values)?;
        spec.goal = spec.goal_named(fields.need("goal")?.value()?)?;
        spec.places = spec.all_places(&fields)?;
        spec.read_crews(&fields, &values)?;
        spec.read_kinds(kinds, &values)?;
        let is_idle =
            |crew| spec.kinds.iter().flat_map(|it| &it.reliability).all(|it| it.crew != Some(crew));
        if let Some(crew) = (0..spec.crews.len()).find(|crew| is_idle(*crew)) {
            let why = format!("no kind with an `mttr` is repaired by `{}`", spec.crews[crew].name);
            return Err(fields.need("crews")?.at.error(why));
        }
        spec.read_disturbances(&fields, &values)?;
        Ok(Self { params: values.finish()?, ..spec })
    }

    fn read_settings(&mut self, file: &Fields, set: &[(&str, Given)]) -> Result<()> {
        let choice = |key, words: &[&str]| {
            let given = set.iter().find(|it| it.0 == key).map(|it| &it.1).or(file.value(key)?);
            given.map(|it| it.one_of(key, words)).transpose()
        };
        let objectives =
            [Objective::Fewest, Objective::Cheapest, Objective::MostSpare, Objective::Robust];
        self.objective = objectives[choice("objective", &System::OBJECTIVES)?.unwrap_or(0)];
        self.reach = [Reach::None, Reach::Local, Reach::Escalate]
            [choice("repair", &System::REPAIRS)?.unwrap_or(2)];
        let usual = usize::from(self.objective == Objective::Robust);
        self.returns = choice("after_recovery", &System::AFTER_RECOVERY)?.unwrap_or(usual) == 1;
        Ok(())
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
    pub(super) fn amounts(&self, fields: &Fields, key: &str, values: &Values) -> Result<Amounts> {
        let mut amounts = vec![0.0; self.capacities.len()];
        for (name, quantity) in fields.entries(key)? {
            let capacity = self.capacity_named(name)?;
            amounts[capacity] = values.quantity(quantity.value()?, &self.capacities[capacity])?;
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
