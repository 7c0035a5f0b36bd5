//! A run as a recipe, and a run made again from one or from a checkpoint.

use super::Run;
use crate::{
    Catalogue, Change, Params, Scenario,
    store::{
        change::Intervention,
        checkpoint::{Checkpoint, Header},
        recipe::Recipe,
    },
    values::{number, plain},
};
use rolecall_engine::OnFailure;
use rolecall_input::InputError;
use rolecall_kernel::Time;
use std::sync::Arc;

impl Run {
    pub(crate) fn recipe(&self) -> Recipe {
        Recipe {
            model: self.model.name.clone(),
            first_seed: self.seed,
            version: env!("CARGO_PKG_VERSION").into(),
            unit: self.unit().into(),
            until: number(self.until.as_f64()),
            every: number(self.every.as_f64()),
            warm_up: (self.warm_up > Time::ZERO).then(|| number(self.warm_up.as_f64())),
            stop_when: self.course.stop.as_ref().map(|it| it.0.clone()),
            main_metrics: self.course.main.clone(),
            params: self.model.setting.values(),
            strict: self.on_guest_failure == OnFailure::Stop,
            files: self.model.setting.files.clone(),
            source: self.model.source.clone(),
            schedule: self.timetable.to_json(),
            fuses_roles: self.fuses_roles,
        }
    }

    pub(crate) fn of(recipe: &Recipe, catalogue: &Catalogue) -> Result<Self, InputError> {
        let mut scenario = Scenario::new(&recipe.model);
        if let Some(source) = &recipe.source {
            scenario.source = Scenario::parse(source.file.as_ref(), source.clone(), 0)?.source;
        }
        scenario =
            recipe.params.iter().fold(scenario, |it, (name, value)| it.set(name, plain(value)));
        scenario = scenario.seed(recipe.first_seed).until(&recipe.until).every(&recipe.every);
        scenario = scenario.warm_up(recipe.warm_up.as_ref().unwrap_or(&0.into()));
        scenario = recipe.stop_when.as_deref().into_iter().fold(scenario, Scenario::stop_when);
        scenario = recipe.main_metrics.iter().map(String::as_str).fold(scenario, Scenario::metric);
        scenario.files = recipe.files.clone();
        let mut run = Self::new(catalogue, &scenario)?;
        for param in run.model.setting.params.clone() {
            if let Some(former) = param.former.filter(|_| !recipe.params.contains_key(&param.name))
            {
                scenario = scenario.set(&param.name, former);
                run = Self::new(catalogue, &scenario)?;
            }
        }
        let mut editor = run.editor();
        editor.recall(&recipe.schedule)?;
        (run.timetable, run.fuses_roles) = (editor.timetable, recipe.fuses_roles);
        scenario.recorded_schedule = Some((recipe.schedule.clone(), recipe.fuses_roles));
        run.scenario = Arc::new(scenario);
        Ok(if recipe.strict { run.strict() } else { run })
    }

    /// The run that ends in the state of a checkpoint which does not hold that.
    fn leading_up_to(past: &Checkpoint, catalogue: &Catalogue) -> Result<Self, InputError> {
        let Header { ticks, origin, interventions, base, .. } = &past.header;
        let mut run = Self::of(base.as_ref().map_or(origin, |base| &base.present), catalogue)?;
        let made = base.as_ref().map_or(0, |base| base.interventions.len());
        run.script = interventions.iter().skip(made).cloned().collect();
        run.past = base.clone().map(|header| {
            Arc::new(Checkpoint {
                path: past.path.clone(),
                header: *header,
                state: past.state.clone(),
            })
        });
        // It may have become strict only after some guests were removed.
        Ok(Self { until: *ticks, on_guest_failure: OnFailure::Remove, ..run })
    }

    /// The run that goes on from a checkpoint. What `scenario` changes becomes interventions at its time.
    pub(super) fn resume(
        past: &Arc<Checkpoint>,
        catalogue: &Catalogue,
        scenario: &Scenario,
    ) -> Result<Self, InputError> {
        let mut run =
            Self::of(&past.header.present, catalogue).map_err(|error| past.misfit(error))?;
        let (now, unit) = (past.header.ticks, run.model.declarations.unit);
        if past.header.replayed {
            let lead_up =
                Self::leading_up_to(past, catalogue).map_err(|error| past.misfit(error))?;
            run.lead_up = Some(Arc::new(lead_up));
            run.notes.push(format!(
                "the run has guests or other state that is not data, so it is replayed up to the checkpoint's time, {now}, and checked against its digest"
            ));
        }
        run.every = scenario.every.as_ref().map_or(Ok(run.every), |it| it.period(unit))?;
        if let Some(given) = scenario.stop_when.as_ref().or(scenario.main_metrics.first()) {
            return Err(given.error("cannot change when a run goes on from a checkpoint"));
        }
        if let Some(warm_up) = &scenario.warm_up
            && warm_up.time(unit)? != run.warm_up
        {
            return Err(warm_up.must_be(format!("that of the saved run, {}", run.warm_up)));
        }
        if let Some(until) = &scenario.until {
            run.until = Some(until.time(unit)?)
                .filter(|until| *until >= now)
                .ok_or_else(|| until.must_be(format!("the checkpoint's time, {now}, or later")))?;
        } else if run.until == now {
            run.notes.push(format!(
                "the run was saved at its end, at time {now}; --until T takes it further"
            ));
        }
        let seed = scenario.seed.as_ref().map(|seed| seed.number(0..=u64::MAX)).transpose()?;
        let mut changes = Vec::from_iter(seed.filter(|seed| *seed != run.seed).map(Change::Reseed));
        for (key, value) in &scenario.params {
            let setting = &run.model.setting;
            let given = [&run.given[..], &[(key.clone(), value.clone())]].concat();
            let is_same = (run.maker)(Params::new(&given, setting.files.clone()))
                .is_ok_and(|model| model.setting.values() == setting.values());
            changes.extend((!is_same).then(|| Change::Set(key.text.clone(), value.text.clone())));
        }
        for (roles, policy) in &scenario.activators {
            let roles = roles.iter().map(|roles| format!("{}=", roles.text));
            changes.push(Change::Activator(roles.collect::<String>() + &policy.text));
        }
        run.script = changes.into_iter().map(|change| Intervention::new(now, change)).collect();
        (run.past, run.command) = (Some(past.clone()), scenario.command("resume", &[]));
        Ok(run)
    }
}
