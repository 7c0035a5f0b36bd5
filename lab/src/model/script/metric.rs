//! The metrics of a scripted model.

use super::{
    groups::{Groups, Misfit, Test},
    world::DynamicWorld,
};
use crate::{Metric, model::condition::Condition};
use anyhow::anyhow;
use rolecall_hosts::{Field, Guest, GuestState};
use rolecall_kernel::{AgentId, Data, Result, Role};
use rolecall_scheduler::View;
use std::collections::HashMap;

pub const FOLDS: [&str; 6] = ["count", "mean", "sum", "min", "max", "distinct"];

#[derive(Clone, Copy)]
pub enum Of {
    Field(usize),
    Players(Role<Data>),
    /// In a model that declares this one role.
    Everybody(Role<Data>),
}

impl Of {
    pub fn role(self) -> Option<Role<Data>> {
        match self {
            Self::Field(_) => None,
            Self::Players(role) | Self::Everybody(role) => Some(role),
        }
    }
}

/// A metric, and one more for each of its groups.
#[derive(Clone)]
pub struct Measure {
    pub name: String,
    pub help: String,
    pub unit: String,
    pub is_main: bool,
    pub fold: &'static str,
    pub of: Of,
    /// Of the agents' state, unless they are counted.
    pub field: Option<String>,
    pub condition: Option<Condition<Test>>,
    pub groups: Option<Groups>,
}

#[derive(Default)]
struct Agents<'a> {
    ids: Vec<AgentId>,
    states: Vec<&'a GuestState>,
}

impl Agents<'_> {
    /// What each agent's value of a field comes to. `read` is given the agent's number too.
    fn map<T: Clone + Default>(
        &self,
        field: &str,
        mut read: impl FnMut(usize, Field) -> Result<T, Misfit>,
    ) -> Result<Vec<T>> {
        let (mut all, mut misfit) = (vec![T::default(); self.ids.len()], None);
        GuestState::fields(&self.states, field, &mut |at, value| match read(at, value) {
            Ok(read) => all[at] = read,
            Err(why) => misfit = misfit.take().filter(|(first, _)| *first < at).or(Some((at, why))),
        })?;
        let Some((at, why)) = misfit else { return Ok(all) };
        let (agent, guest) = (self.ids[at], self.states[at]);
        let value = guest.field(field);
        let shown = value["$number"].as_str().map_or(value.to_string(), String::from);
        Err(anyhow!("agent {agent} ({}) has {shown:.80} in `{field}`, {why}", guest.type_name()))
    }

    fn retain(&mut self, condition: &Condition<Test>) -> Result {
        let mut kept = vec![false; self.ids.len()];
        for tests in &condition.0 {
            let mut passed = Vec::from_iter(kept.iter().map(|it| !it));
            for test in tests {
                passed =
                    self.map(&test.field, |at, value| Ok(passed[at] && test.passes(value)?))?;
            }
            kept.iter_mut().zip(passed).for_each(|(kept, passed)| *kept |= passed);
        }
        let all = self.ids.iter().zip(&self.states).zip(kept).filter(|it| it.1);
        (self.ids, self.states) = all.map(|((id, state), _)| (*id, *state)).unzip();
        Ok(())
    }

    fn numbers(&self, field: &str) -> Result<Vec<Option<f64>>> {
        let mut is_flag = false;
        let numbers = self.map(field, |_, value| match value {
            Field::Unset => Ok(None),
            Field::Flag(flag) => {
                is_flag = true;
                Ok(Some(flag.into()))
            }
            Field::Number(number) if number.is_finite() => Ok(Some(number)),
            _ => Err("which is no finite number".into()),
        })?;
        // In Luau a flag that was never set is false.
        Ok(if is_flag { numbers.into_iter().map(|it| it.or(Some(0.0))).collect() } else { numbers })
    }

    /// The same number for the same value.
    fn codes(&self, field: &str) -> Vec<Option<f64>> {
        let mut codes = HashMap::new();
        let code = |state: &&GuestState| {
            let (mut value, next) = (state.field(field), codes.len() as f64);
            value.sort_all_objects();
            (!value.is_null()).then(|| *codes.entry(value.to_string()).or_insert(next))
        };
        self.states.iter().map(code).collect()
    }
}

impl Measure {
    pub fn metrics(&self) -> Vec<Metric> {
        let Self { name, help, unit, is_main, .. } = self;
        let of_groups = self.groups.iter().flat_map(|groups| {
            let metric = move |group| {
                Metric::new(
                    format!("{name}_{group}"),
                    format!("{help}, for the {} {group}", groups.field),
                    unit,
                )
            };
            (0..groups.len()).map(|at| groups.name(at)).map(metric)
        });
        std::iter::once(Metric { is_main: *is_main, ..Metric::new(name, help, unit) })
            .chain(of_groups)
            .collect()
    }

    /// The fields of the agents' state that it reads.
    pub fn fields(&self) -> impl Iterator<Item = &String> {
        let tested = self.condition.iter().flat_map(|it| it.0.iter().flatten()).map(|it| &it.field);
        self.field.iter().chain(tested).chain(self.groups.iter().map(|it| &it.field))
    }

    fn folded(&self, mut values: Vec<f64>) -> Option<f64> {
        let sum = || values.iter().fold(0.0, |sum, value| sum + value);
        let folded = match self.fold {
            "sum" | "count" => Some(sum()),
            "mean" => Some(sum() / values.len() as f64),
            "min" => values.into_iter().reduce(f64::min),
            "max" => values.into_iter().reduce(f64::max),
            _ => {
                values.sort_by(f64::total_cmp);
                values.dedup();
                Some(values.len() as f64)
            }
        };
        folded.filter(|it| it.is_finite())
    }

    fn agents<'a>(&self, view: &View<'a, DynamicWorld>, role: Role<Data>) -> Result<Agents<'a>> {
        let is_other = |agent: &AgentId| view.roles_of(*agent).all(|it| it != role.id());
        let has_others = matches!(self.of, Of::Everybody(_));
        let others = has_others.then(|| view.everybody().filter(is_other)).into_iter().flatten();
        let guests = view
            .players(role)
            .chain(others)
            .filter_map(|id| Some((id, &**view.agent::<Guest<DynamicWorld>>(id)?)));
        let mut agents = Agents::default();
        (agents.ids, agents.states) = guests.unzip();
        self.condition.iter().try_for_each(|it| agents.retain(it)).map(|()| agents)
    }

    pub fn read(&self, view: &View<DynamicWorld>, out: &mut Vec<Option<f64>>) -> Result {
        let agents = match self.of {
            Of::Field(number) => {
                out.push(self.folded(view.world().layers[number].field.values().into()));
                return Ok(());
            }
            Of::Players(role) if self.fields().next().is_none() => {
                out.push(Some(view.count(role) as f64));
                return Ok(());
            }
            Of::Players(role) | Of::Everybody(role) => self.agents(view, role)?,
        };
        let values = match &self.field {
            None => vec![Some(1.0); agents.ids.len()],
            Some(field) if self.fold == "distinct" => agents.codes(field),
            Some(field) => agents.numbers(field)?,
        };
        out.push(self.folded(values.iter().flatten().copied().collect()));
        if let Some(groups) = &self.groups {
            let mut sorted = vec![Vec::new(); groups.len()];
            let members =
                agents.map(&groups.field, |_, value| groups.of(value))?.into_iter().zip(values);
            members
                .filter_map(|(group, value)| group.zip(value))
                .for_each(|(group, value)| sorted[group].push(value));
            out.extend(sorted.into_iter().map(|values| self.folded(values)));
        }
        Ok(())
    }
}
