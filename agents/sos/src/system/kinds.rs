//! Reading kinds of component, and the crews that repair them.

use super::{
    Crew, Kind, MAX_COMPONENTS, Path, Reliability, Sort, Spec, TOP, is_within, members,
    params::{MAX_QUANTITY, Values},
    read::{find_places, named, names},
};
use rolecall_input::{Fields, Given, Node, Result};

const KEYS: [&str; 11] = [
    "count",
    "homes",
    "capacities",
    "cost",
    "mtbf",
    "mttr",
    "crew",
    "mobile",
    "travel",
    "start",
    "depends_on",
];

impl Spec {
    /// `crews` is a number, or a table of named ones.
    pub(super) fn read_crews(&mut self, file: &Fields, values: &Values) -> Result<()> {
        let all = match file.get("crews") {
            Some(node) if !node.is_table() => vec![("crews", node)],
            _ => named(file, "crews", 100, &[])?.iter().map(|it| (&*it.0.text, &it.1)).collect(),
        };
        for (name, node) in all {
            let table = node.is_table().then(|| node.fields(&["count", "cost"])).transpose()?;
            let count = table.as_ref().map_or(Ok(node), |it| it.need("count"))?.value()?;
            let cost = table.as_ref().map_or(Ok(None), |it| it.value("cost"))?;
            self.crews.push(Crew {
                name: name.into(),
                count: values.count(count, MAX_COMPONENTS)? as u32,
                cost: cost.map_or(Ok(0.0), |it| values.number(it, 0.0..=MAX_QUANTITY))?,
            });
        }
        Ok(())
    }

    pub(super) fn read_kinds(&mut self, kinds: &[(Given, Node)], values: &Values) -> Result<()> {
        let (known, mut total) = (names(kinds, |(name, _)| &name.text), 0);
        for (name, node) in kinds {
            let kind = self.read_kind(name, &node.fields(&KEYS)?, &known, values)?;
            total += kind.stock.iter().map(|(_, count)| count).sum::<usize>();
            self.kinds.push(kind);
            if total > MAX_COMPONENTS {
                let why = format!("there are more than the limit of {MAX_COMPONENTS} components");
                return Err(name.error(why));
            }
        }
        for (number, (_, node)) in kinds.iter().enumerate() {
            node.get("mobile").map_or(Ok(()), |key| self.check_fixed(number, &key.at))?;
            node.get("depends_on").map_or(Ok(()), |key| self.check_suppliers(number, &key.at))?;
        }
        self.order_dependents(kinds)
    }

    fn read_kind(
        &self,
        name: &Given,
        fields: &Fields,
        kinds: &[&str],
        values: &Values,
    ) -> Result<Kind> {
        let mut stock = Vec::new();
        for (home, count) in fields.entries("homes")? {
            let count = values.count(count.value()?, MAX_COMPONENTS)?;
            stock.extend(find_places(home, &self.places)?.into_iter().map(|home| (home, count)));
        }
        let count = match stock.is_empty() {
            true => Some(fields.need("count")?.value()?),
            false => fields.value("count")?,
        };
        stock.push((TOP.into(), count.map_or(Ok(0), |it| values.count(it, MAX_COMPONENTS))?));
        let is_fixed = !fields.value("mobile")?.map_or(Ok(true), Given::flag)?;
        if let Some(travel) = fields.get("travel").filter(|_| is_fixed) {
            return Err(travel.at.error("a component that is not `mobile` does not travel"));
        }
        let suppliers = fields.list("depends_on").iter();
        Ok(Kind {
            name: name.text.clone(),
            capacities: self.amounts(fields, "capacities", values)?,
            cost: fields
                .value("cost")?
                .map_or(Ok(1.0), |it| values.number(it, 0.0..=MAX_QUANTITY))?,
            stock,
            reliability: self.read_reliability(fields, values)?,
            is_fixed,
            travel: values.time_at(fields, "travel")?.unwrap_or_default(),
            start: values.time_at(fields, "start")?.unwrap_or_default(),
            suppliers: suppliers
                .map(|it| it.value()?.one_of("component", kinds))
                .collect::<Result<_>>()?,
        })
    }

    fn read_reliability(&self, fields: &Fields, values: &Values) -> Result<Option<Reliability>> {
        for (key, needed) in [("mttr", "mtbf"), ("crew", "mttr")] {
            if let Some(stray) = fields.get(key).filter(|_| fields.get(needed).is_none()) {
                return Err(stray.at.error(format!("goes only with `{needed}`")));
            }
        }
        let time = |key| {
            fields.value(key)?.map(|it| values.distribution(it, "exponential(mean=")).transpose()
        };
        let (Some(uptime), repair) = (time("mtbf")?, time("mttr")?) else { return Ok(None) };
        let crew = match (fields.value("crew")?, self.crews.len()) {
            (None, 0) => None,
            (None, _) if repair.is_none() => None,
            (None, 1) => Some(0),
            _ => {
                let crews = names(&self.crews, |crew| &crew.name);
                Some(fields.need("crew")?.value()?.one_of("crew", &crews)?)
            }
        };
        Ok(Some(Reliability { uptime, repair, crew }))
    }

    /// One that the top keeps could serve its children in turn, as if it moved.
    fn check_fixed(&self, number: usize, key: &Given) -> Result<()> {
        let kind = &self.kinds[number];
        if !kind.is_fixed || kind.stock.iter().all(|(home, count)| **home != *TOP || *count == 0) {
            return Ok(());
        }
        for plan in self.goals[self.goal].plans.iter().filter(|plan| !plan.is_sequence) {
            let mut users = plan
                .children(TOP)
                .filter(|(goal, path)| self.has_role((*goal, path), path, number));
            if let Some(((_, one), (_, other))) = users.next().zip(users.next()) {
                return Err(key.error(format!(
                    "one that the top keeps could work in {one} or in {other}; say with `homes` where each stands"
                )));
            }
        }
        Ok(())
    }

    fn check_suppliers(&self, number: usize, key: &Given) -> Result<()> {
        // The last entry is the top's, whether the file has one or not.
        let homes = |kind: usize| {
            let stock = &self.kinds[kind].stock;
            let is_declared =
                |at: &usize| at + 1 < stock.len() || stock.len() == 1 || stock[*at].1 > 0;
            Vec::from_iter((0..stock.len()).filter(is_declared).map(|at| &stock[at].0))
        };
        for &supplier in &self.kinds[number].suppliers {
            let (name, sites) = (&self.kinds[supplier].name, homes(supplier));
            let is_served = |home: &&Path| sites.iter().any(|site| is_within(home, site));
            if let Some(home) = homes(number).into_iter().find(|home| !is_served(home)) {
                return Err(key.error(format!("no {name} has its home in {home}, or above it")));
            }
            let mut both = [number, supplier].into_iter().map(|it| &self.kinds[it]);
            if let Some(mobile) =
                both.find(|it| !it.is_fixed).filter(|_| sites.iter().any(|it| ***it != *TOP))
            {
                return Err(key.error(format!(
                    "that ties both to their homes, so give `{}` the key `mobile = false`",
                    mobile.name
                )));
            }
        }
        Ok(())
    }

    fn order_dependents(&mut self, given: &[(Given, Node)]) -> Result<()> {
        let mut is_placed = Vec::from_iter(self.kinds.iter().map(|it| it.suppliers.is_empty()));
        while let Some(first) = is_placed.iter().position(|it| !it) {
            let is_next = |kind: &usize| {
                !is_placed[*kind] && self.kinds[*kind].suppliers.iter().all(|it| is_placed[*it])
            };
            let next = (first..self.kinds.len()).find(is_next);
            let circle = || given[first].1.at.error("its `depends_on` leads round in a circle");
            is_placed[*self.dependents.push_mut(next.ok_or_else(circle)?)] = true;
        }
        Ok(())
    }

    /// Whether any plan of a composite has a role for a kind, at a place or below it.
    pub fn has_role(&self, (goal, path): (usize, &str), place: &str, kind: usize) -> bool {
        let admits =
            |role: usize| self.roles[role].admits(Sort::Kind(kind), &self.kinds[kind].capacities);
        let is_inside = is_within(path, place);
        (is_inside || is_within(place, path))
            && self.goals[goal].plans.iter().any(|plan| {
                (is_inside && members(self.groups[plan.group].roles).any(admits))
                    || plan
                        .children(path)
                        .any(|(goal, path)| self.has_role((goal, &path), place, kind))
            })
    }

    /// Takes all health from those that lack a supplier. Each component is its kind, home and health.
    pub fn cut_off(&self, components: &mut [(usize, &str, f64)]) {
        for &kind in &self.dependents {
            for &supplier in &self.kinds[kind].suppliers {
                let in_order = components.iter().filter(|it| it.0 == supplier && it.2 > 0.0);
                let served = rustc_hash::FxHashSet::from_iter(in_order.map(|it| it.1));
                for (_, home, health) in components.iter_mut().filter(|it| it.0 == kind) {
                    *health *= f64::from(super::ancestry(home).any(|it| served.contains(it)));
                }
            }
        }
    }
}
