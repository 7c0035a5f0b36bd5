//! Changes to a timetable: from a scenario's entries, from flags, and from a run's record.

use super::{Line, Timetable, Work, flatten, policies};
use crate::{
    model::{
        plan::Declarations,
        policies::{Policies, with_conflict},
    },
    values::plain,
};
use rolecall_activators::{Commit, Conflict};
use rolecall_input::{Given, InputError, Node, Result, Unit};
use serde_json::Value;

const MAX_STEPS: u32 = 1_000_000;
const MAX_NESTING: usize = 8;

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

/// Changes a timetable as a user asks.
pub(crate) struct Editor<'a> {
    pub timetable: Timetable,
    pub declarations: &'a Declarations,
    pub policies: &'a Policies,
    /// What the user should be told.
    pub notes: Vec<String>,
}

impl Editor<'_> {
    fn roles(&self, given: &[Given]) -> Result<Vec<String>> {
        let names: Vec<_> = self.declarations.roles.iter().map(|(_, name)| name).collect();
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
                    (Work::Rule(one, ..), Work::Rule(other, ..)) if one == other => {
                        return Vec::new();
                    }
                    _ => {}
                }
            }
            vec![line]
        });
        let mut rest = Timetable(rest);
        if self.declarations.is_scripted && !entries.is_empty() {
            rest.fuse_alike();
        }
        lines.extend(rest.0);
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
        let like = |wanted: &dyn Fn(&Work<String>) -> bool| {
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
                let inner = self.read_all(node.list(), depth + 1)?;
                let steps =
                    fields.need("steps")?.value()?.number(1..=MAX_STEPS / steps_of(&inner))?;
                Line::new(Work::Nest(steps, inner))
            }
            _ if depth > 0 => return Err(node.at.error("a rule cannot be nested")),
            _ => {
                let rules: Vec<_> =
                    own.iter().filter(|line| matches!(line.work, Work::Rule(..))).collect();
                let names: Vec<_> =
                    rules.iter().map(|line| line.name.clone().unwrap_or_default()).collect();
                (*rules[node.value()?.one_of("rule", &names)?]).clone()
            }
        };
        let unit = if depth == 0 { self.declarations.unit } else { Unit::Step };
        line.period = fields.value("period")?.map_or(Ok(line.period), |it| it.period(unit))?;
        line.phase = fields.value("phase")?.map_or(Ok(line.phase), |it| it.time(unit))?;
        line.at_start = fields.value("at_start")?.map_or(Ok(line.at_start), Given::flag)?;
        line.name = fields.value("name")?.map(|name| name.text.clone()).or(line.name);
        Ok(line)
    }

    /// Takes a schedule as [`Timetable::to_json`] wrote it, in the place of the model's.
    pub fn recall(&mut self, recorded: &Value) -> Result<()> {
        self.timetable.0 = self.recall_all(recorded)?;
        Ok(())
    }

    fn recall_all(&mut self, lines: &Value) -> Result<Vec<Line>> {
        lines.as_array().into_iter().flatten().map(|line| self.recall_line(line)).collect()
    }

    fn recall_line(&mut self, line: &Value) -> Result<Line> {
        let given = |key: &str| Given::new(key, plain(&line[key]));
        let work = if let Some(roles) = line["roles"].as_array().filter(|it| !it.is_empty()) {
            let mut policy = self.policies.read(&given("policy"), &mut self.notes)?;
            let rule =
                if line["conflict"] == "random" { Conflict::Random } else { Conflict::First };
            if !given("policy").text.contains(':')
                && policy.commit() != Some(Commit::Together(rule))
            {
                policy = policy.clone().with_conflict(rule).unwrap_or(policy);
            }
            Work::Activate(roles.iter().map(plain).collect(), policy)
        } else if line["inner"].is_array() {
            Work::Nest(given("steps").number(1..=u32::MAX)?, self.recall_all(&line["inner"])?)
        } else if line["evolve"] == true {
            Work::Evolve
        } else {
            let number = given("entry").number(0..=usize::MAX)?;
            let own = self.timetable.0.get(number).filter(|it| matches!(it.work, Work::Rule(..)));
            own.ok_or_else(|| given("rule").must_be("one of the model's"))?.work.clone()
        };
        let (period, phase) =
            (given("period").period(Unit::Step)?, given("phase").time(Unit::Step)?);
        let name = line["name"].as_str().map(String::from);
        Ok(Line { name, work, period, phase, at_start: line["at_start"] == true })
    }

    /// Refuses a result that cannot run.
    pub fn check(&self) -> Result<()> {
        for policy in policies(&self.timetable.0) {
            let refusal = self.declarations.refusals.iter().find(|(name, _)| name == policy.name());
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

/// The most innermost steps that one step of these lines takes.
fn steps_of(lines: &[Line]) -> u32 {
    let steps = |line: &Line| match &line.work {
        Work::Nest(steps, inner) => steps * steps_of(inner),
        _ => 1,
    };
    lines.iter().map(steps).max().unwrap_or(1)
}
