//! `rolecall sos check`

use super::diagram;
use crate::{Answer, Exit, target::Subject, terminal::table};
use anyhow::Result;
use rolecall_input::{Given, short};
use rolecall_lab::{Catalogue, write_new};
use rolecall_sos::{Capacity, Characteristic, Formation, Member, Message, Outline};
use serde_json::json;
use std::path::PathBuf;

/// Form a system's organisation, with its costs. Exits with 1 unless the goal can be met
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  rolecall sos check demos/systems/port-fleet.toml --diagram fleet.svg"
)]
pub struct Arguments {
    #[command(flatten)]
    subject: Subject,
    /// Draw the organisation into this SVG file
    #[arg(long, value_name = "FILE")]
    diagram: Option<PathBuf>,
    /// Say which parts have each mark of a system of systems
    #[arg(long)]
    audit: bool,
    /// Overwrite an earlier diagram
    #[arg(long)]
    force: bool,
}

impl Arguments {
    pub fn answer(self, catalogue: &Catalogue) -> Result<Answer> {
        if let Some(path) = self
            .diagram
            .as_ref()
            .filter(|path| !path.extension().is_some_and(|it| it.eq_ignore_ascii_case("svg")))
        {
            return Err(Given::new("--diagram", path.display())
                .must_be("a file whose name ends in .svg")
                .into());
        }
        let system = super::system(&self.subject, catalogue)?;
        let mut json = json!({"system": system.name(), "objective": system.objective()});
        let (status, verdict, outline) = match system.form() {
            Formation::Formed { organisation, is_best, safe_losses, .. } => {
                (json["is_best"], json["safe_losses"]) = (is_best.into(), safe_losses.into());
                let margin = match safe_losses {
                    0 => String::new(),
                    1 => " It can lose any one component with no repair.".into(),
                    _ => format!(" It can lose any {safe_losses} components with no repair."),
                };
                let doubt = if is_best { "" } else { " The search budget ran out, so there may be a better organisation." };
                ("formed", format!("can meet its goal, and has formed after {} s.{margin}{doubt}", short(organisation.ready)), Some(organisation))
            }
            Formation::Impossible { lack, partial, .. } => {
                json["lack"] = json!(lack);
                let is_shown = partial.all().iter().any(|it| it.lacks.contains(&lack));
                let when = if is_shown { "" } else { " That is after the others were served." };
                ("impossible", format!("cannot meet its goal: {lack}.{when}\nThis is as near as it comes."), Some(partial))
            }
            _ => ("undecided", "is undecided: the search ran out before it found an organisation or ruled all out. Raise `budget`.".into(), None),
        };
        (json["status"], json["organisation"]) = (status.into(), json!(outline));
        let mut text = format!("{} {verdict}\n", system.name());
        if let Some(outline) = &outline {
            text += &format!("\n{}", tree(outline, "", ""));
            text.extend(self.audit.then(|| format!("\nAudit\n{}", audit(outline))));
            if let Some(path) = &self.diagram {
                write_new(path, diagram::draw(outline), self.force)?;
                text += &format!("\nWrote {}\n", path.display());
            }
        }
        Ok(Answer { text, json, exit: if status == "formed" { Exit::Done } else { Exit::Failed } })
    }
}

fn as_roles(roles: &[String]) -> String {
    if roles.is_empty() { String::new() } else { format!(" as {}", roles.join(" and ")) }
}

/// What a composite is, what it has, and what it lacks.
pub(super) fn facts(it: &Outline) -> Vec<String> {
    let capacity = |Capacity { name, unit, has, needs, margin, .. }: &Capacity| match *needs > 0.0 {
        true => format!(
            "{name}: {} {unit}, needs {}, margin {}",
            short(*has),
            short(*needs),
            short(*margin)
        ),
        false => format!("{name}: {} {unit}", short(*has)),
    };
    let group = it.group.iter().map(|group| format!(", group {group}")).collect::<String>();
    let later = Some(format!("later steps: {}", it.later_steps.join(", ")))
        .filter(|_| !it.later_steps.is_empty());
    let lacks = it.lacks.iter().map(|lack| {
        format!("LACKS {}: {} of {} {}", lack.bound, short(lack.has), short(lack.needs), lack.unit)
    });
    let head = format!("level {}, mission {}{group}", it.level, it.goal);
    let cost = format!("cost: {} owned, {} at work", short(it.cost), short(it.cost_at_work));
    [head, cost]
        .into_iter()
        .chain(later)
        .chain(it.capacities.iter().map(capacity))
        .chain(lacks)
        .collect()
}

pub(super) fn title(it: &Outline) -> String {
    format!("{}{}", it.name, as_roles(&it.roles))
}

pub(super) fn components(it: &Outline) -> Vec<String> {
    let line = |it: &Member, idle: &str| {
        let role = if it.roles.is_empty() { idle.into() } else { as_roles(&it.roles) };
        format!(
            "{} × {}{role}{} (number{} {})",
            it.components.len(),
            it.kind,
            if it.is_virtual { ", virtual" } else { "" },
            if it.components.len() > 1 { "s" } else { "" },
            Message::numbers(&it.components)
        )
    };
    let members = it.members.iter().map(|member| line(member, ", held for later steps"));
    members
        .chain(
            it.spares.iter().map(|spare| {
                line(spare, if spare.is_supplier { ", depended on" } else { ", spare" })
            }),
        )
        .collect()
}

fn tree(it: &Outline, branch: &str, stem: &str) -> String {
    let (components, mut text) = (components(it), format!("{branch}{}\n", title(it)));
    let mut left = components.len() + it.children.len();
    facts(it)
        .iter()
        .for_each(|fact| text += &format!("{stem}{} {fact}\n", if left > 0 { "│ " } else { "  " }));
    let mut next = || {
        left -= 1;
        if left > 0 {
            (format!("{stem}├─ "), format!("{stem}│  "))
        } else {
            (format!("{stem}└─ "), format!("{stem}   "))
        }
    };
    components.iter().for_each(|line| text += &format!("{}{line}\n", next().0));
    for child in &it.children {
        let (branch, stem) = next();
        text += &tree(child, &branch, &stem);
    }
    text
}

/// Systems with the same findings stand together.
fn audit(top: &Outline) -> String {
    let mut alike: Vec<(&[Characteristic], Vec<String>)> = Vec::new();
    let all = top.all();
    let members = all.iter().flat_map(|it| {
        let spares = it.spares.iter().map(|spare| ("spare ", spare));
        let all = it.members.iter().map(|member| ("", member)).chain(spares);
        all.map(|(what, member)| (&member.audit, format!("{what}{} in {}", member.kind, it.name)))
    });
    for (audit, name) in all.iter().map(|it| (&it.audit, it.name.clone())).chain(members) {
        match alike.iter_mut().rfind(|(other, _)| other == audit) {
            Some((_, names)) => names.extend((names.last() != Some(&name)).then_some(name)),
            None => alike.push((audit, vec![name])),
        }
    }
    let section = |(audit, names): &(&[Characteristic], Vec<String>)| {
        let more = Some(format!(" and {} more", names.len().saturating_sub(4)))
            .filter(|_| names.len() > 4)
            .unwrap_or_default();
        let row = |it: &Characteristic| {
            [
                format!("  {}", it.name),
                if it.holds { "yes" } else { "no" }.into(),
                it.reason.clone(),
            ]
        };
        format!(
            "  {}{more}\n{}",
            names[..names.len().min(4)].join(", "),
            table(audit.iter().map(row))
        )
    };
    alike.iter().map(section).collect()
}
