//! A schedule as data, which scenarios and flags can change whatever the world's type is.

mod editor;
mod variant;

pub(crate) use editor::Editor;

use crate::{
    output::{add_fields, number},
    plan::Outline,
};
use anyhow::Context;
use rolecall_activators::{Activator, Commit, Conflict, Entry, Policy};
use rolecall_kernel::{AnyRole, Kernel, Time, World};
use serde_json::{Value, json};

#[derive(Clone)]
enum Work {
    Activate(Vec<String>, Policy),
    Evolve,
    Nest(u32, Vec<Line>),
    /// A condition rule or another change to the world, by its number among the model's own.
    Rule(usize),
}

#[derive(Clone)]
struct Line {
    name: Option<String>,
    work: Work,
    period: Time,
    phase: Time,
    at_start: bool,
}

impl Line {
    fn new(work: Work) -> Self {
        Self { name: None, work, period: Time::units(1), phase: Time::ZERO, at_start: false }
    }

    fn inner(&self) -> &[Self] {
        if let Work::Nest(_, inner) = &self.work { inner } else { &[] }
    }

    /// Whether both are activators with one policy and one beat.
    fn is_like(&self, other: &Self) -> bool {
        let beat = |line: &Self| (line.period, line.phase, line.at_start);
        matches!((&self.work, &other.work), (Work::Activate(_, one), Work::Activate(_, two))
            if policy_json(one) == policy_json(two) && beat(self) == beat(other))
    }

    fn to_json(&self) -> Value {
        let mut line = match &self.work {
            Work::Activate(roles, policy) => {
                let mut line = json!({"roles": roles});
                add_fields(&mut line, policy_json(policy));
                line
            }
            Work::Evolve => json!({"evolve": true}),
            Work::Nest(steps, inner) => {
                json!({"steps": steps, "inner": inner.iter().map(Self::to_json).collect::<Value>()})
            }
            Work::Rule(number) => json!({"rule": self.name, "entry": number}),
        };
        line["period"] = number(self.period.as_f64());
        line["phase"] = number(self.phase.as_f64());
        if self.at_start {
            line["at_start"] = json!(true);
        }
        if let Some(name) = &self.name {
            line["name"] = json!(name);
        }
        line
    }

    fn describe(&self) -> String {
        let mut text = match &self.work {
            Work::Activate(roles, policy) => format!("{} {policy}", roles.join("+")),
            Work::Evolve => "evolve".into(),
            Work::Nest(steps, inner) => {
                let inner: Vec<_> = inner.iter().map(Self::describe).collect();
                format!("{steps} × [{}]", inner.join(", "))
            }
            Work::Rule(_) => self.name.clone().unwrap_or_default(),
        };
        if self.period != Time::units(1) {
            text += &format!(" every {}", self.period);
        }
        if self.phase != Time::ZERO {
            text += &format!(" late by {}", self.phase);
        }
        text
    }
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
    lines.iter().flat_map(|line| std::iter::once(line).chain(flatten(line.inner()))).collect()
}

/// The entries of a run's schedule, in order.
#[derive(Clone)]
pub(crate) struct Timetable(Vec<Line>);

impl Timetable {
    pub fn of<W: World>(entries: &[Entry<W>], outline: &Outline) -> anyhow::Result<Self> {
        let name = |role: &AnyRole| {
            let known = outline.roles.iter().find(|(id, _)| *id == role.id());
            known.map(|(_, name)| name.clone()).context("an activator's role is not declared")
        };
        let line = |(number, entry): (usize, &Entry<W>)| {
            let work = match (entry.activator(), entry.inner()) {
                (Some(it), _) => {
                    let roles = it.roles().iter().map(name).collect::<anyhow::Result<_>>()?;
                    Work::Activate(roles, it.policy().clone())
                }
                (_, Some((steps, inner))) => {
                    let inner = Self::of(inner, outline)?.0;
                    let has_rule = inner.iter().any(|line| matches!(line.work, Work::Rule(_)));
                    anyhow::ensure!(!has_rule, "a rule cannot be nested");
                    Work::Nest(steps, inner)
                }
                _ if entry.is_evolve() => Work::Evolve,
                _ => Work::Rule(number),
            };
            let (period, phase) = entry.beat()?;
            Ok(Line {
                name: entry.name().map(String::from),
                work,
                period,
                phase,
                at_start: entry.is_at_start(),
            })
        };
        entries.iter().enumerate().map(line).collect::<anyhow::Result<_>>().map(Self)
    }

    /// `own` are the entries from which it was made.
    pub fn entries<W: World>(
        &self,
        own: &[Entry<W>],
        kernel: &Kernel,
    ) -> anyhow::Result<Vec<Entry<W>>> {
        let entry = |line: &Line| {
            let entry = match &line.work {
                Work::Activate(roles, policy) => {
                    let first = Activator::new(kernel.role::<()>(&roles[0])?, policy.clone());
                    let fuse = |all: Activator, role: &String| {
                        kernel.role::<()>(role).map(|role| all.and(role))
                    };
                    roles[1..].iter().try_fold(first, fuse)?.into()
                }
                Work::Evolve => Entry::evolve(),
                Work::Nest(steps, inner) => {
                    Entry::nested(*steps, Self(inner.clone()).entries(own, kernel)?)
                }
                Work::Rule(number) => own[*number].clone(),
            };
            let entry = entry.every(line.period).phase(line.phase);
            let entry = if line.at_start { entry.at_start() } else { entry };
            Ok(if let Some(name) = &line.name { entry.named(name) } else { entry })
        };
        self.0.iter().map(entry).collect()
    }

    pub fn to_json(&self) -> Value {
        self.0.iter().map(Line::to_json).collect()
    }

    pub fn describe(&self) -> Vec<String> {
        self.0.iter().map(Line::describe).collect()
    }

    /// For each line, where `other` has the same one.
    pub fn places_in(&self, other: &Self) -> Vec<Option<usize>> {
        let mut unused = Vec::from_iter(other.0.iter().map(Line::to_json));
        let place = |line: Value| {
            unused.iter().position(|it| *it == line).inspect(|at| unused[*at] = Value::Null)
        };
        self.0.iter().map(Line::to_json).map(place).collect()
    }

    /// The roles that activators follow.
    pub fn roles(&self) -> impl Iterator<Item = &String> {
        flatten(&self.0).into_iter().flat_map(|line| match &line.work {
            Work::Activate(roles, _) => &roles[..],
            _ => &[],
        })
    }

    /// Makes one population of the roles that have one policy and one beat, in the place of the first.
    pub fn fuse_alike(&mut self) {
        for line in std::mem::take(&mut self.0) {
            let alike = self.0.iter_mut().find(|other| other.is_like(&line));
            match (alike.map(|other| &mut other.work), &line.work) {
                (Some(Work::Activate(all, _)), Work::Activate(roles, _)) => {
                    all.extend_from_slice(roles)
                }
                _ => self.0.push(line),
            }
        }
    }

    /// Gives a role an activator: `shuffled`, or in a scripted model the policy that all others have.
    /// Returns the position of the line that it was fused into, if any.
    pub fn adopt(&mut self, role: &str, is_scripted: bool, fuses: bool) -> Option<usize> {
        let all = || policies(&self.0);
        let is_common = |first: &&Policy| all().all(|it| policy_json(it) == policy_json(first));
        let policy = all().next().filter(|first| is_scripted && is_common(first)).cloned();
        let line =
            Line::new(Work::Activate(vec![role.into()], policy.unwrap_or(Policy::shuffled())));
        let alike = self.0.iter().position(|other| fuses && other.is_like(&line));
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
    flatten(lines).into_iter().filter_map(|line| match &line.work {
        Work::Activate(_, policy) => Some(policy),
        _ => None,
    })
}
