//! A run's schedule, as scenarios and flags change it and as records hold it.

mod editor;
mod variant;

pub(crate) use editor::Editor;

use crate::{
    model::plan::Declarations,
    values::{add_fields, number},
};
use anyhow::{Context, Result, ensure};
use rolecall_activators::{AnyEntry, Commit, Conflict, Policy, Work};
use rolecall_kernel::{AnyRole, Kernel, Time};
use serde_json::{Value, json};

/// An entry that has its roles' names.
type Line = AnyEntry<String>;

fn beat(line: &Line) -> (Time, Time, bool) {
    (line.period, line.phase, line.at_start)
}

/// Whether both are activators with one policy and one beat.
fn are_alike(one: &Line, other: &Line) -> bool {
    let policies = one.policy().zip(other.policy());
    policies.is_some_and(|(a, b)| policy_json(a) == policy_json(b)) && beat(one) == beat(other)
}

fn to_json(line: &Line) -> Value {
    let mut json = match &line.work {
        Work::Activate(roles, policy) => {
            let mut json = json!({"roles": roles});
            add_fields(&mut json, policy_json(policy));
            json
        }
        Work::Evolve => json!({"evolve": true}),
        Work::Nest(steps, inner) => {
            json!({"steps": steps, "inner": Value::from_iter(inner.iter().map(to_json))})
        }
        Work::Rule(number, ..) => json!({"rule": line.name, "entry": number}),
    };
    json["period"] = number(line.period.as_f64());
    json["phase"] = number(line.phase.as_f64());
    if line.at_start {
        json["at_start"] = json!(true);
    }
    if let Some(name) = &line.name {
        json["name"] = json!(name);
    }
    json
}

fn describe(line: &Line) -> String {
    let mut text = match &line.work {
        Work::Activate(roles, policy) => format!("{} {policy}", roles.join("+")),
        Work::Evolve => "evolve".into(),
        Work::Nest(steps, inner) => {
            format!("{steps} × [{}]", Vec::from_iter(inner.iter().map(describe)).join(", "))
        }
        Work::Rule(..) => line.name.clone().unwrap_or_default(),
    };
    if line.period != Time::units(1) {
        text += &format!(" every {}", line.period);
    }
    if line.phase != Time::ZERO {
        text += &format!(" late by {}", line.phase);
    }
    text
}

/// One form for each policy. It always has the conflict rule: in what is stored, none means `first`.
fn policy_json(policy: &Policy) -> Value {
    match policy.commit() {
        Some(Commit::Together(Conflict::Random)) => {
            json!({"policy": policy.name(), "conflict": "random"})
        }
        Some(Commit::Together(rule)) => {
            json!({"policy": format!("{}:{}", policy.name(), rule.name())})
        }
        _ => json!({"policy": policy.to_string()}),
    }
}

/// Every line, nested ones included, in order.
fn flatten(lines: &[Line]) -> Vec<&Line> {
    lines.iter().flat_map(Line::flatten).collect()
}

/// The entries of a run's schedule, in order.
#[derive(Clone)]
pub(crate) struct Timetable(Vec<Line>);

impl Timetable {
    pub fn of(declarations: &Declarations) -> Result<Self> {
        let name = |role: &AnyRole| {
            let known = declarations.roles.iter().find(|(id, _)| *id == role.id());
            known.map(|(_, name)| name.clone()).context("an activator's role is not declared")
        };
        let mut lines = Vec::new();
        for (position, entry) in declarations.entries.iter().enumerate() {
            let line = lines.push_mut(entry.as_ref().map_err(Clone::clone)?.map_roles(&name)?);
            let has_rule = flatten(line.inner()).iter().any(|it| matches!(it.work, Work::Rule(..)));
            ensure!(!has_rule, "a rule cannot be nested");
            if let Work::Rule(number, ..) = &mut line.work {
                *number = position;
            }
        }
        Ok(Self(lines))
    }

    pub fn entries(&self, kernel: &Kernel) -> Result<Vec<AnyEntry>> {
        self.0.iter().map(|it| it.map_roles(&|name| Ok(kernel.role::<()>(name)?.into()))).collect()
    }

    pub fn to_json(&self) -> Value {
        self.0.iter().map(to_json).collect()
    }

    pub fn describe(&self) -> Vec<String> {
        self.0.iter().map(describe).collect()
    }

    /// For each line, where `other` has the same one.
    pub fn places_in(&self, other: &Self) -> Vec<Option<usize>> {
        let mut unused = Vec::from_iter(other.0.iter().map(to_json));
        let place = |line: Value| {
            unused.iter().position(|it| *it == line).inspect(|at| unused[*at] = Value::Null)
        };
        self.0.iter().map(to_json).map(place).collect()
    }

    /// The roles that activators follow.
    pub fn roles(&self) -> impl Iterator<Item = &String> {
        flatten(&self.0).into_iter().flat_map(Line::roles)
    }

    /// Makes one population of the roles that have one policy and one beat, in the place of the first.
    pub fn fuse_alike(&mut self) {
        for line in std::mem::take(&mut self.0) {
            let alike = self.0.iter_mut().find(|other| are_alike(other, &line));
            match (alike.map(|other| &mut other.work), &line.work) {
                (Some(Work::Activate(all, _)), Work::Activate(roles, _)) => {
                    all.extend_from_slice(roles)
                }
                _ => self.0.push(line),
            }
        }
    }

    /// Gives a role an activator: `shuffled`, or in a scripted model the policy that all others have.
    /// Processes get that of the model's own processes, or else `events`.
    /// Returns the position of the line that it was fused into, if any.
    pub fn adopt(
        &mut self,
        role: &str,
        has_process: bool,
        model: &Declarations,
        fuses: bool,
    ) -> Option<usize> {
        let all = || policies(&self.0);
        let is_common = |first: &&Policy| all().all(|it| policy_json(it) == policy_json(first));
        let is_of_processes = |name: &String| {
            model
                .roles
                .iter()
                .any(|it| it.1 == *name && model.process_roles.iter().any(|role| role.id() == it.0))
        };
        let of_processes = self.0.iter().find(|line| line.roles().iter().any(is_of_processes));
        let policy = match has_process {
            true => of_processes.and_then(Line::policy).cloned().unwrap_or(Policy::events()),
            false => all()
                .next()
                .filter(|it| model.is_scripted && is_common(it))
                .cloned()
                .unwrap_or(Policy::shuffled()),
        };
        let line = Line::new(Work::Activate(vec![role.into()], policy));
        let alike = self.0.iter().position(|other| fuses && are_alike(other, &line));
        match alike.map(|position| &mut self.0[position].work) {
            Some(Work::Activate(roles, _)) => roles.push(role.into()),
            _ => {
                let last = self.0.iter().rposition(|it| matches!(it.work, Work::Activate(..)));
                self.0.insert(last.map_or(self.0.len(), |last| last + 1), line);
            }
        }
        alike
    }

    pub fn evolves(&self) -> bool {
        flatten(&self.0).iter().any(|line| matches!(line.work, Work::Evolve))
    }

    pub fn is_repeatable(&self) -> bool {
        policies(&self.0).all(Policy::is_repeatable)
    }
}

fn policies(lines: &[Line]) -> impl Iterator<Item = &Policy> {
    flatten(lines).into_iter().filter_map(Line::policy)
}
