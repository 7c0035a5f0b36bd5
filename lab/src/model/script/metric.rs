//! The metrics of a scripted model.

use super::{
    read::{Measure, Of},
    world::DynamicWorld,
};
use anyhow::bail;
use rolecall_hosts::Guest;
use rolecall_kernel::{AgentId, Result};
use rolecall_observers::Probe;
use rolecall_scheduler::View;
use serde_json::Value;

/// The field's value in each of the agents that has it.
fn field_values(
    view: &View<DynamicWorld>,
    agents: impl Iterator<Item = AgentId>,
    field: &str,
) -> Result<Vec<f64>> {
    let (mut values, mut unset, mut is_flag) = (Vec::new(), 0, false);
    for agent in agents {
        let Some(guest) = view.agent::<Guest<DynamicWorld>>(agent) else { continue };
        match guest.field(field) {
            Value::Null => unset += 1,
            Value::Bool(flag) => {
                is_flag = true;
                values.push(flag.into());
            }
            Value::Number(number) => values.extend(number.as_f64()),
            other => {
                let shown = other["$number"].as_str().map_or(other.to_string(), String::from);
                let name = guest.type_name();
                bail!(
                    "agent {agent} ({name}) has {shown:.80} in `{field}`, which is no finite number"
                );
            }
        }
    }
    // In Luau a flag that was never set is false.
    values.extend(std::iter::repeat_n(0.0, if is_flag { unset } else { 0 }));
    Ok(values)
}

pub(super) fn probe(measure: Measure) -> Probe<DynamicWorld> {
    Probe::fallible(move |view: &View<DynamicWorld>| {
        let values = match &measure.of {
            Of::Players(role) => return Ok(Some(view.count(*role) as f64)),
            Of::Field(number) => view.world().layers[*number].field.values().into(),
            Of::State(role, field) => field_values(view, view.players(*role), field)?,
            Of::AnyState(role, field) => {
                let is_other = |agent: &AgentId| view.roles_of(*agent).all(|it| it != role.id());
                let agents = view.players(*role).chain(view.everybody().filter(is_other));
                field_values(view, agents, field)?
            }
        };
        let sum = values.iter().fold(0.0, |sum, value| sum + value);
        Ok(match measure.fold {
            "sum" => Some(sum),
            "mean" => Some(sum / values.len() as f64),
            "min" => values.into_iter().reduce(f64::min),
            _ => values.into_iter().reduce(f64::max),
        })
    })
}
