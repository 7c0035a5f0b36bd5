//! A schedule as data, which scenarios and flags can change whatever the world's type is.

mod editor;

pub(crate) use editor::Editor;

use crate::{output::number, plan::Outline};
use anyhow::Context;
use rolecall_activators::{Activator, Entry, Policy};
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

    fn to_json(&self) -> Value {
        let mut line = match &self.work {
            Work::Activate(roles, policy) => json!({"roles": roles, "policy": policy.to_string()}),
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
