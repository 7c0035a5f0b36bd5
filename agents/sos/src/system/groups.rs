//! Reading group specifications.

use super::{
    Fold, Formula, Group, MAX_COMPONENTS, Role, Roles, Sort, Spec, members,
    params::{MAX_QUANTITY, Values},
    read::{named, names},
};
use rolecall_input::{Fields, Given, Node, Result};
use rolecall_kernel::Time;

const MAX_ROLES: usize = Roles::BITS as usize - 1;

impl Spec {
    fn sums(&self, roles: Roles) -> Vec<Formula> {
        (0..self.capacities.len())
            .map(|of| Formula { fold: Fold::Sum, roles, of, scale: 1.0 })
            .collect()
    }

    pub(super) fn read_groups(
        &mut self,
        file: &Fields,
        [kinds, goals]: &[Vec<&str>; 2],
        values: &Values,
    ) -> Result<()> {
        let (none, players) =
            (vec![0.0; self.capacities.len()], Some((0..goals.len()).map(Sort::Goal).collect()));
        self.roles.push(Role {
            name: "member".into(),
            players,
            min: 0,
            max: usize::MAX,
            each: none.clone(),
            total: none,
            within: 1,
            across: 0,
            is_hot: false,
        });
        self.groups.push(Group {
            name: String::new(),
            level: 0,
            forming: Time::ZERO,
            coupled: false,
            roles: 1,
            formulas: self.sums(1),
        });
        for (name, node) in named(file, "groups", MAX_ROLES, &[])? {
            let fields =
                node.fields(&["level", "roles", "compatible", "capacities", "forming", "coupled"])?;
            let (mut roles, coupled) =
                (0, fields.value("coupled")?.map_or(Ok(false), Given::flag)?);
            for (name, node) in
                fields.need("roles").and(named(&fields, "roles", 12, &["head", "spare"]))?
            {
                if self.roles.len() > MAX_ROLES {
                    return Err(
                        name.error(format!("there are more than the limit of {MAX_ROLES} roles"))
                    );
                }
                roles |= 1 << self.roles.len();
                let role = self.read_role(name, node, [kinds, goals], values)?;
                if role.is_hot && coupled {
                    return Err(name.error(
                        "a coupled group forms anew for each newcomer, so it has no hot standby",
                    ));
                }
                self.roles.push(role);
            }
            for set in sets(&fields) {
                let set = self.roles_named(&set?, roles)?;
                members(set).for_each(|role| self.roles[role].within |= set);
            }
            let mut formulas = self.sums(roles);
            for (capacity, node) in fields.entries("capacities")? {
                let capacity = self.capacity_named(capacity)?;
                formulas[capacity] = self.read_formula(capacity, node, roles, values)?;
            }
            self.groups.push(Group {
                name: name.text.clone(),
                level: self.level_named(fields.need("level")?.value()?)?,
                forming: values.time_at(&fields, "forming")?.unwrap_or_default(),
                coupled,
                roles,
                formulas,
            });
        }
        sets(file).try_for_each(|set| self.allow_across(&set?))
    }

    fn read_role(
        &self,
        name: &Given,
        node: &Node,
        [kinds, goals]: [&[&str]; 2],
        values: &Values,
    ) -> Result<Role> {
        let fields = node.fields(&["players", "min", "max", "each", "total", "standby"])?;
        let sort = |name: &Given| {
            let at = name.one_of("component or goal", &[kinds, goals].concat())?;
            Ok(at.checked_sub(kinds.len()).map_or(Sort::Kind(at), Sort::Goal))
        };
        let players = fields
            .get("players")
            .map(|list| list.values()?.iter().map(sort).collect())
            .transpose()?;
        let count =
            |key, or| fields.value(key)?.map_or(Ok(or), |it| values.count(it, MAX_COMPONENTS));
        let (min, max) = (count("min", 1)?, count("max", usize::MAX)?);
        if max < min {
            let why = format!("the minimum of {min} players is above the maximum of {max}");
            return Err(fields.need("max")?.at.error(why));
        }
        let (each, total) =
            (self.amounts(&fields, "each", values)?, self.amounts(&fields, "total", values)?);
        let standby = fields.value("standby")?.map(|it| it.one_of("standby", &["cold", "hot"]));
        Ok(Role {
            name: name.text.clone(),
            players,
            min,
            max,
            each,
            total,
            within: 1 << self.roles.len(),
            across: 0,
            is_hot: standby.transpose()? == Some(1),
        })
    }

    fn roles_named(&self, given: &[Given], among: Roles) -> Result<Roles> {
        let (numbers, names) = (Vec::from_iter(members(among)), self.role_names(among));
        given
            .iter()
            .try_fold(0, |roles, name| Ok(roles | 1 << numbers[name.one_of("role", &names)?]))
    }

    fn read_formula(
        &self,
        capacity: usize,
        node: &Node,
        among: Roles,
        values: &Values,
    ) -> Result<Formula> {
        let fields = node.fields(&["sum", "min", "max", "count", "of", "scale"])?;
        let folds =
            [("sum", Fold::Sum), ("min", Fold::Min), ("max", Fold::Max), ("count", Fold::Count)];
        let given: Vec<_> =
            folds.into_iter().filter_map(|(key, fold)| Some((fold, fields.get(key)?))).collect();
        let [(fold, roles)] = given[..] else {
            return Err(node.at.error(
                "needs exactly one of sum, min, max and count, with a role or a list of roles",
            ));
        };
        let of = fields.value("of")?.map_or(Ok(capacity), |of| self.capacity_named(of))?;
        let scale = fields
            .value("scale")?
            .map(|scale| values.number(scale, 1e-15..=MAX_QUANTITY))
            .transpose()?;
        let [(to, unit), (from, other)] = [capacity, of].map(|at| &self.capacities[at]);
        if unit != other && scale.is_none() && fold != Fold::Count {
            return Err(node.at.error(format!("mismatched units: {to} is in `{unit}` and {from} in `{other}`; give a `scale` between them")));
        }
        Ok(Formula {
            fold,
            roles: self.roles_named(&roles.values()?, among)?,
            of,
            scale: scale.unwrap_or(1.0),
        })
    }

    /// Lets one component have any two of these roles, in different groups.
    fn allow_across(&mut self, set: &[Given]) -> Result<()> {
        let mut roles = Vec::new();
        for given in set {
            let (group, role) =
                given.split('.').ok_or_else(|| given.must_be("written `group.role`"))?;
            let group = &self.groups
                [1 + group.one_of("group", &names(&self.groups[1..], |it| &it.name))?];
            if group.coupled {
                return Err(given.error(format!(
                    "the members of `{}` are coupled, so they cannot work elsewhere too",
                    group.name
                )));
            }
            roles.push(self.roles_named(&[role], group.roles)?);
        }
        for (at, role) in roles.iter().enumerate() {
            let others = roles
                .iter()
                .enumerate()
                .filter(|(other, _)| *other != at)
                .fold(0, |all, (_, role)| all | role);
            self.roles[role.trailing_zeros() as usize].across |= others;
        }
        Ok(())
    }
}

/// The lists under `compatible`, which is one list of names or several.
fn sets<'a>(fields: &Fields<'a>) -> impl Iterator<Item = Result<Vec<Given>>> + 'a {
    let items = fields.list("compatible");
    let is_flat = items.iter().all(|item| item.value().is_ok());
    let sets = if is_flat {
        fields.get("compatible").map_or(&[][..], std::slice::from_ref)
    } else {
        items
    };
    sets.iter().map(|set| {
        set.values().and_then(|names| match names.len() {
            0..=MAX_ROLES => Ok(names),
            _ => Err(set.at.error(format!("names more than the limit of {MAX_ROLES} roles"))),
        })
    })
}
