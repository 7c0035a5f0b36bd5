//! Telling a misspelt field in a metric from one that this run has not come to set.

use super::Simulation;
use anyhow::bail;
use rolecall_input::unknown;
use rolecall_kernel::Result;
use serde_json::Value;
use std::collections::BTreeSet;

/// How many players' fields are offered in the place of an unknown one.
const SAMPLED: usize = 100;

fn keys(state: &Value) -> Vec<String> {
    state.as_object().into_iter().flat_map(|fields| fields.keys().cloned()).collect()
}

impl Simulation {
    /// Fails for a metric of a field that no player ever had, and that their scripts never assign.
    pub(super) fn check_measured_fields(&self) -> Result {
        let (guests, programs) = (self.typed.guest_types(), &self.model.declarations.programs);
        for (metric, role, field) in &self.model.declarations.measured_fields {
            let players = || self.stage().players(*role).filter_map(|it| self.typed.guest(it));
            if guests.has_seen(*role, field) || players().any(|it| !it.field(field).is_null()) {
                continue;
            }
            // Agents of any type may come to a role in which none is launched.
            let is_declared = programs.iter().any(|it| it.1 == *role);
            let mut fields = BTreeSet::new();
            for (program, _, state) in programs.iter().filter(|it| it.1 == *role || !is_declared) {
                fields.extend(program.assigned_fields().into_iter().map(String::from));
                fields.extend(keys(state));
            }
            if !fields.contains(field) {
                fields.extend(players().take(SAMPLED).flat_map(|it| keys(&it.state())));
                let role = self.stage().kernel().role_name(*role);
                let unknown = unknown("field", field, &Vec::from_iter(fields));
                bail!(
                    "the metric `{metric}` measures what no player of `{role}` ever had: {unknown}"
                );
            }
        }
        Ok(())
    }
}
