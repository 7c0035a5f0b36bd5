//! `rolecall models`

use crate::{Answer, terminal::table};
use anyhow::Result;
use rolecall_lab::{Catalogue, Description};
use serde_json::{Value, json};

/// List the models, or show one's parameters, roles, agent types and metrics
#[derive(clap::Args)]
#[command(after_help = "Example:\n  rolecall models wolf-sheep")]
pub struct Arguments {
    /// A model's name, or a scenario file
    name: Option<String>,
}

impl Arguments {
    pub fn answer(self, catalogue: &Catalogue) -> Result<Answer> {
        if let Some(name) = self.name {
            let model = catalogue.describe(&name)?;
            return Ok(Answer::new(describe(&model), json!(model)));
        }
        let policies: Vec<_> = catalogue.policies().iter().map(|policy| policy.name()).collect();
        let models = table(catalogue.models().map(|(name, about)| [name.into(), about.into()]));
        let text = format!("Models\n{models}\nPolicies\n  {}\n", policies.join(", "));
        let models = catalogue.models().map(|(name, about)| json!({"name": name, "about": about}));
        Ok(Answer::new(text, json!({"models": models.collect::<Value>(), "policies": policies})))
    }
}

fn describe(model: &Description) -> String {
    let params = model.params.iter().map(|param| {
        let default = param.default.as_str().map_or(param.default.to_string(), String::from);
        [
            param.name.clone(),
            format!("{default} {}", param.unit),
            param.allowed.clone(),
            if param.live { "live" } else { "" }.into(),
            param.help.clone(),
        ]
    });
    let header = ["name", "default", "allowed", "", ""].map(String::from);
    let list = |items: &[String]| table(items.iter().map(|item| [item.clone()]));
    let sections = [
        ("Parameters", table(Some(header).filter(|_| params.len() > 0).into_iter().chain(params))),
        ("Roles", list(&model.roles)),
        ("Agent types", table(model.agent_types.iter().map(|name| [name.to_string()]))),
        ("Schedule", list(&model.schedule)),
        (
            "Metrics",
            table(model.metrics.iter().map(|it| {
                [
                    it.name.clone(),
                    it.help.clone()
                        + &if it.unit.is_empty() {
                            String::new()
                        } else {
                            format!(" ({})", it.unit)
                        },
                ]
            })),
        ),
    ];
    let sections = sections.iter().filter(|(_, rows)| !rows.is_empty());
    let sections: String = sections.map(|(title, rows)| format!("\n{title}\n{rows}")).collect();
    format!(
        "{}: {}\nIt runs for {} {}s.\n{sections}",
        model.name, model.about, model.until, model.unit
    )
}
