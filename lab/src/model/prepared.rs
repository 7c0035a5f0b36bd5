//! A model with its parameters set.

use super::{
    derived::Derived,
    params::{Kind, Setting},
    plan::Declarations,
    simulation::{AnyModel, Planned},
    timetable::Timetable,
};
use crate::{Model, Param, Params, Plan, store::recipe::SourceFile};
use anyhow::{Context, bail, ensure};
use rolecall_input::{InputError, unknown};
use rolecall_kernel::{Result, Time, shield};
use std::{any::TypeId, mem::take, sync::Arc};

/// Makes a model from the values of its parameters.
pub(crate) type Prepare = Arc<dyn Fn(Params) -> Result<Prepared, InputError> + Send + Sync>;

pub(crate) struct Prepared {
    pub name: String,
    pub about: String,
    /// The file that declares it, unless it is in Rust.
    pub source: Option<SourceFile>,
    pub setting: Setting,
    pub declarations: Declarations,
    pub timetable: Timetable,
    pub until: Time,
    pub every: Time,
    pub warm_up: Time,
    pub any_model: Box<dyn AnyModel>,
}

pub(crate) fn prepare<M: Model>(
    name: &str,
    mut params: Params,
    new: impl FnOnce(&mut Params) -> Result<M>,
) -> Result<Prepared, InputError> {
    let model = shield(|| new(&mut params));
    let setting = params.finish(model.as_ref().err())?;
    let declare = || {
        let (model, mut plan) = (model?, Plan::new());
        let world = Derived::of::<M>().and_then(|derived| (derived.world)());
        let is_empty = TypeId::of::<M::World>() == TypeId::of::<()>();
        plan.declarations
            .data_types
            .extend(world.filter(|_| !is_empty).map(|it| ("shared world", it)));
        model.declare(&mut plan);
        plan.complete()?;
        plan.declarations.describe_metrics()?;
        let declarations = take(&mut plan.declarations);
        let any_model = Box::new(Planned { model: Arc::new(model), plan: Arc::new(plan) });
        Prepared::check((name, super::about::<M>()), setting, declarations, any_model)
    };
    shield(declare).map_err(|error| InputError::new(format!("the model `{name}`: {error:#}")))
}

impl Prepared {
    fn check(
        (name, about): (&str, &str),
        mut setting: Setting,
        declarations: Declarations,
        any_model: Box<dyn AnyModel>,
    ) -> Result<Self> {
        let until = declarations.until.transpose()?.unwrap_or(Time::units(100));
        let every = declarations.every.transpose()?.unwrap_or(Time::units(1));
        let warm_up = declarations.warm_up.transpose()?.unwrap_or_default();
        let (unit, is_in_seconds) =
            (declarations.unit, |it: &&Param| matches!(it.kind, Kind::Seconds));
        if let Some(param) =
            setting.params.iter().find(is_in_seconds).filter(|_| unit.seconds() > Some(1))
        {
            bail!(
                "`{}` is in seconds, and the model in {}s; make it a number",
                param.name,
                unit.name()
            );
        }
        ensure!(every > Time::ZERO, "its sampling period is zero");
        for (number, metric) in declarations.metrics.iter().enumerate() {
            let taken = declarations.metrics[..number].iter().any(|it| it.name == metric.name);
            ensure!(!taken && metric.name != "time", "the metric name `{}` is taken", metric.name);
        }
        let names = Vec::from_iter(setting.params.iter().map(|param| param.name.clone()));
        for live in &declarations.adjusted_params {
            let param = setting.params.iter_mut().find(|param| param.name == *live);
            param.with_context(|| unknown("live parameter", live, &names))?.live = true;
        }
        let (name, about, timetable) = (name.into(), about.into(), Timetable::of(&declarations)?);
        Ok(Self {
            name,
            about,
            source: None,
            setting,
            declarations,
            timetable,
            until,
            every,
            warm_up,
            any_model,
        })
    }
}
