//! A schedule as data, which scenarios and flags can change whatever the world's type is.

use crate::{
    output::number,
    plan::Outline,
    policies::{Policies, with_conflict},
};
use anyhow::Context;
use rolecall_activators::{Activator, Entry, Policy};
use rolecall_input::{Given, InputError, Node, Result};
use rolecall_kernel::{AnyRole, Kernel, Time, World};
use serde_json::{Value, json};

const MAX_NESTING: usize = 8;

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
            Work::Rule(_) => json!({"rule": self.name}),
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

/// Puts what `change` makes of each line in its place. A nest that is left empty goes too.
fn rewrite(lines: Vec<Line>, change: &mut impl FnMut(Line) -> Vec<Line>) -> Vec<Line> {
    let rewrite = |line: Line| match line.work {
        Work::Nest(steps, inner) => match rewrite(inner, change) {
            inner if inner.is_empty() => Vec::new(),
            inner => vec![Line { work: Work::Nest(steps, inner), ..line }],
        },
        _ => change(line),
    };
    lines.into_iter().flat_map(rewrite).collect()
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

/// Changes a timetable as a user asks.
pub(crate) struct Editor<'a> {
    pub timetable: Timetable,
    pub outline: &'a Outline,
    pub policies: &'a Policies,
    /// What the user should be told.
    pub notes: Vec<String>,
}

impl Editor<'_> {
    fn roles(&self, given: &[Given]) -> Result<Vec<String>> {
        let names: Vec<_> = self.outline.roles.iter().map(|(_, name)| name).collect();
        let mut roles = Vec::new();
        for given in given {
            for part in given.text.split('+') {
                let role = names[given.with(part).one_of("role", &names)?];
                if roles.contains(role) {
                    return Err(given.error(format!("`{role}` is named twice")));
                }
                roles.push(role.clone());
            }
        }
        Ok(roles)
    }

    /// Gives some roles a policy, and fuses them. Without roles it is for every activator.
    pub fn set(&mut self, roles: Option<&Given>, policy: &Given) -> Result<()> {
        let chosen = roles.map(|roles| self.roles(std::slice::from_ref(roles))).transpose()?;
        let (policy, mut placed) = (self.policies.read(policy, &mut self.notes)?, false);
        self.timetable.0 = rewrite(std::mem::take(&mut self.timetable.0), &mut |line| {
            let Work::Activate(roles, old) = &line.work else { return vec![line] };
            let ours = chosen.as_ref().unwrap_or(roles);
            let others: Vec<_> =
                roles.iter().filter(|role| !ours.contains(role)).cloned().collect();
            if others.len() == roles.len() {
                return vec![line];
            }
            // Roles that are fused take the place of the first of them.
            let here = !std::mem::replace(&mut placed, true) || roles == ours || ours.len() == 1;
            let name = line.name.clone().filter(|_| roles == ours);
            let new = Line { name, work: Work::Activate(ours.clone(), policy.clone()), ..line };
            let rest = (!others.is_empty()).then(|| Work::Activate(others, old.clone()));
            let rest = rest.map(|work| Line { work, ..line.clone() });
            here.then_some(new).into_iter().chain(rest).collect()
        });
        let unplaced = chosen.filter(|_| !placed);
        self.timetable.0.extend(unplaced.map(|roles| Line::new(Work::Activate(roles, policy))));
        Ok(())
    }

    /// Puts a scenario's entries first. What they do not mention follows, as it was.
    pub fn lead_with(&mut self, entries: &[Node]) -> Result<()> {
        let mut lines = self.read_all(entries, 0)?;
        let given = flatten(&lines);
        let rest = rewrite(self.timetable.0.clone(), &mut |mut line| {
            for other in &given {
                match (&mut line.work, &other.work) {
                    (Work::Activate(roles, _), Work::Activate(taken, _)) => {
                        roles.retain(|role| !taken.contains(role));
                        if roles.is_empty() {
                            return Vec::new();
                        }
                    }
                    (Work::Evolve, Work::Evolve) => return Vec::new(),
                    (Work::Rule(one), Work::Rule(other)) if one == other => return Vec::new(),
                    _ => {}
                }
            }
            vec![line]
        });
        lines.extend(rest);
        self.timetable.0 = lines;
        Ok(())
    }

    fn read_all(&mut self, entries: &[Node], depth: usize) -> Result<Vec<Line>> {
        entries.iter().map(|entry| self.read(entry, depth)).collect()
    }

    fn read(&mut self, entry: &Node, depth: usize) -> Result<Line> {
        const KINDS: [&str; 4] = ["roles", "evolve", "inner", "rule"];
        let keys = [
            "roles", "policy", "conflict", "evolve", "steps", "inner", "rule", "period", "phase",
            "at_start", "name",
        ];
        let fields = entry.fields(&keys)?;
        let kinds: Vec<_> = KINDS.into_iter().filter(|key| fields.get(key).is_some()).collect();
        let [kind] = kinds[..] else {
            return Err(entry
                .at
                .error(format!("an entry needs exactly one of {}", KINDS.join(", "))));
        };
        for (key, owner) in [("policy", "roles"), ("conflict", "roles"), ("steps", "inner")] {
            if let Some(stray) = fields.get(key).filter(|_| kind != owner) {
                return Err(stray.at.error(format!("belongs to an entry with `{owner}`")));
            }
        }
        let (node, own) = (fields.need(kind)?, flatten(&self.timetable.0));
        // What an entry leaves out is as in the model.
        let like = |wanted: &dyn Fn(&Work) -> bool| {
            own.iter().find(|line| wanted(&line.work)).copied().cloned()
        };
        let mut line = match kind {
            "roles" => {
                let roles = self.roles(&node.values()?)?;
                let first = roles.first().ok_or_else(|| node.at.error("names no role"))?;
                let old = like(
                    &|work| matches!(work, Work::Activate(theirs, _) if theirs.contains(first)),
                );
                let mut policy = match (fields.get("policy"), old.as_ref().map(|line| &line.work)) {
                    (None, Some(Work::Activate(_, policy))) => policy.clone(),
                    _ => self.policies.read(fields.need("policy")?.value()?, &mut self.notes)?,
                };
                if let Some(rule) = fields.value("conflict")? {
                    policy = with_conflict(policy, rule)?;
                }
                let old = old.filter(|_| depth == 0).unwrap_or(Line::new(Work::Evolve));
                Line { name: None, work: Work::Activate(roles, policy), ..old }
            }
            "evolve" if node.value()?.flag()? => {
                let old = like(&|work| matches!(work, Work::Evolve)).filter(|_| depth == 0);
                old.unwrap_or(Line::new(Work::Evolve))
            }
            "evolve" => return Err(node.at.must_be("true")),
            "inner" if depth == MAX_NESTING => {
                return Err(node.at.error(format!("schedules nest at most {MAX_NESTING} deep")));
            }
            "inner" => {
                let steps = fields.need("steps")?.value()?.number(1..=1_000_000)?;
                Line::new(Work::Nest(steps, self.read_all(node.list(), depth + 1)?))
            }
            _ if depth > 0 => return Err(node.at.error("a rule cannot be nested")),
            _ => {
                let rules: Vec<_> =
                    own.iter().filter(|line| matches!(line.work, Work::Rule(_))).collect();
                let names: Vec<_> =
                    rules.iter().map(|line| line.name.clone().unwrap_or_default()).collect();
                (*rules[node.value()?.one_of("rule", &names)?]).clone()
            }
        };
        let seconds = self.outline.seconds && depth == 0;
        line.period = fields.value("period")?.map_or(Ok(line.period), |it| it.period(seconds))?;
        line.phase = fields.value("phase")?.map_or(Ok(line.phase), |it| it.time(seconds))?;
        line.at_start = fields.value("at_start")?.map_or(Ok(line.at_start), Given::flag)?;
        line.name = fields.value("name")?.map(|name| name.text.clone()).or(line.name);
        Ok(line)
    }

    /// Refuses a result that cannot run.
    pub fn check(&self) -> Result<()> {
        for policy in policies(&self.timetable.0) {
            let refusal = self.outline.refusals.iter().find(|(name, _)| name == policy.name());
            if let Some((name, reason)) = refusal {
                return Err(InputError::new(format!(
                    "the model cannot run under `{name}`: {reason}"
                )));
            }
        }
        let mut nested = self.timetable.0.iter().flat_map(|line| policies(line.inner()));
        match nested.find(|policy| policy.commit().is_none() && policy.is_repeatable()) {
            Some(policy) => Err(InputError::new(format!(
                "`{policy}` needs the outer clock, and cannot be in a nested schedule"
            ))),
            None => Ok(()),
        }
    }
}
