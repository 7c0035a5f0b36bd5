//! Making a change to a run under way.

use super::{ActiveRun, refusal};
use crate::{
    Change, Changed, Cohort, Params, Scenario,
    model::{
        simulation::Refused,
        timetable::{Editor, Timetable},
    },
    store::change::Intervention,
};
use anyhow::{Context, bail, ensure};
use rolecall_activators::Conflict;
use rolecall_input::{Given, find, is_typo, unknown};
use rolecall_kernel::{Result, Role};
use std::sync::Arc;

impl ActiveRun {
    /// Makes a change whole or not at all, and adds it to the history.
    pub fn change(&mut self, change: &Change) -> Result<Changed> {
        let now = self.now();
        self.origin.get_or_insert_with(|| self.run.recipe());
        let mut changed = Changed { time: now, ..Changed::default() };
        let was_repeatable = self.is_repeatable;
        if let Change::Inject(program, _) = change {
            let programs = self.simulation.programs();
            changed.swapped =
                programs.iter().find(|it| it.0.name() == program.name()).map(|it| it.1);
        }
        let result = rolecall_kernel::shield(|| self.apply(change, &mut changed));
        let mut entry = Intervention::new(now, change.clone().with_default_rule(Conflict::Random));
        match &result {
            Ok(()) => {}
            Err(error) if error.is::<Refused>() => entry.refused = Some(format!("{error:#}")),
            Err(_) if self.simulation.next_due().is_err() => {}
            Err(error) => return Err(refusal(error)),
        }
        self.history.push(entry);
        if was_repeatable && !self.is_repeatable {
            changed.notes.push(
                "under `free` the run will not repeat: the same seed will give another result"
                    .into(),
            );
        }
        // What the change has made due at once runs now, so that it always follows a whole instant.
        self.advance(now, &|_| true)?;
        result.map(|()| changed).map_err(refusal)
    }

    fn apply(&mut self, change: &Change, changed: &mut Changed) -> Result {
        match change {
            Change::Launch(name, cohort) => {
                let (name, is_guest) = self.simulation.find_type(name)?;
                let (role, timetable) =
                    self.role_and_timetable(&name, is_guest, cohort, changed)?;
                changed.agents = self.simulation.in_scope(|it| it.launch(&name, &role, cohort))?;
                self.reschedule(timetable)
            }
            Change::Inject(program, None) => self.simulation.inject(program, None).map(drop),
            Change::Inject(program, Some(cohort)) => {
                let (role, timetable) =
                    self.role_and_timetable(program.name(), true, cohort, changed)?;
                changed.agents =
                    self.simulation.in_scope(|it| it.inject(program, Some((&role, cohort))))?;
                self.reschedule(timetable)
            }
            Change::Kill(agent) => self.simulation.kill(*agent),
            Change::Set(key, value) => self.set(key, value),
            Change::Activator(setting) => {
                let timetable = self.edit(Given::new("", setting), self.known_roles(), changed)?;
                self.reschedule(timetable)
            }
            Change::Fail(component) => self.simulation.set_failed(*component, true),
            Change::Recover(component) => self.simulation.set_failed(*component, false),
            Change::Disconnect(bridge) => self.simulation.disconnect(*bridge),
            Change::Reseed(seed) => {
                self.simulation.reseed(*seed);
                self.run.seed = *seed;
                Ok(())
            }
        }
    }

    fn role_and_timetable(
        &self,
        name: &str,
        is_guest: bool,
        cohort: &Cohort,
        changed: &mut Changed,
    ) -> Result<(String, Timetable)> {
        Given::new("count", cohort.count).number(Cohort::COUNTS)?;
        let role = cohort.role.clone().or_else(|| self.simulation.usual_role(name));
        let role = role.with_context(|| format!("a `{name}` needs a role, as GROUP/ROLE"))?;
        rolecall_hosts::check_role_name(&role)?;
        let mut roles = self.known_roles();
        let role = match find(&role, &roles) {
            Some(at) => roles[at].clone(),
            None if cohort.activator.is_some() || (is_guest && !is_typo(&role, &roles)) => {
                Role::<()>::unannounced(&role)?;
                if cohort.activator.is_none() {
                    changed.notes.push(format!(
                        "`{role}` is new; it is stepped if its players have a `step`, and you can give it another policy"
                    ));
                }
                roles.push_mut(role).clone()
            }
            None => {
                bail!("{} A new role needs a policy.", unknown("role", &role, &roles))
            }
        };
        let timetable = match &cohort.activator {
            Some(policy) => {
                self.edit(Given::new("", format!("{role}={policy}")), roles, changed)?
            }
            None => self.run.timetable.clone(),
        };
        Ok((role, timetable))
    }

    fn edit(&self, setting: Given, roles: Vec<String>, changed: &mut Changed) -> Result<Timetable> {
        let mut declarations = self.run.model.declarations.clone();
        let known = |name: String| Ok((Role::<()>::unannounced(&name)?.id(), name));
        declarations.roles = roles.into_iter().map(known).collect::<Result<_>>()?;
        let (timetable, policies) = (self.run.timetable.clone(), &self.run.policies);
        let mut editor =
            Editor { timetable, declarations: &declarations, policies, notes: Vec::new() };
        for (roles, policy) in &Scenario::new("").activator_given(setting).activators {
            editor.set(roles.as_ref(), policy)?;
        }
        if self.run.fuses_roles {
            editor.timetable.fuse_alike();
        }
        editor.check()?;
        changed.notes.extend(editor.notes);
        Ok(editor.timetable)
    }

    pub(super) fn reschedule(&mut self, timetable: Timetable) -> Result {
        self.simulation.reschedule(&self.run.timetable, &timetable)?;
        self.is_repeatable &= timetable.is_repeatable();
        self.simulation.scope.take_if(|_| !self.is_repeatable);
        self.run.timetable = timetable;
        Ok(())
    }

    fn set(&mut self, key: &str, value: &str) -> Result {
        let (key, setting) = (Given::new("", key), &self.run.model.setting);
        let names = Vec::from_iter(setting.params.iter().map(|param| &*param.name));
        let param = &setting.params[key.one_of("parameter", &names)?];
        if !param.live {
            let live =
                Vec::from_iter(setting.params.iter().filter(|it| it.live).map(|it| &*it.name));
            let others = if live.is_empty() {
                "none of the model's can".into()
            } else {
                format!("these can: {}", live.join(", "))
            };
            bail!("`{}` cannot change in a live run or a fork; {others}", param.name);
        }
        let mut given = self.run.given.clone();
        given.retain(|(other, _)| find(&other.text, &[&param.name]).is_none());
        given.push((key, Given::new(&param.name, value)));
        let model = (self.run.maker)(Params::new(&given, setting.files.clone()))?;
        ensure!(
            model.declarations.metrics.iter().map(|it| &it.name).eq(self
                .run
                .model
                .declarations
                .metrics
                .iter()
                .map(|it| &it.name)),
            "with that value the model has other metrics, so it needs a new run"
        );
        let model = Arc::new(model);
        self.simulation.adopt(&model, &param.name)?;
        (self.run.model, self.run.given) = (model, given);
        Ok(())
    }
}
