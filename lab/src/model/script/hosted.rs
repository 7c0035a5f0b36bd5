//! What a model in another language is built from: the world and the declarations of a scripted one.
#![allow(missing_docs)]

pub use super::{
    action::{Action, Location},
    mark::Mark,
    place::Place,
    space::Edge,
    world::DynamicWorld,
};
pub use crate::model::plan::Scope;

use super::{
    Script,
    read::Declared,
    roads::Streets,
    space::{AnySpace, Edges, NO_SPACE, Shape},
    values::Values,
};
use crate::{Model, Params, Plan, store::recipe::SourceFile};
use anyhow::{bail, ensure};
use rolecall_activators::Policy;
use rolecall_engine::Agents;
use rolecall_hosts::{Guests, Program};
use rolecall_input::{Given, InputError, Node};
use rolecall_kernel::{Result, Rng, Time};
use rolecall_scheduler::Scheduler;
use rolecall_space::Space;
use std::{path::Path, sync::Arc};

pub use rolecall_space::RoadMap;

const FILE: &str = "<model>";

pub struct Outline {
    declared: Declared,
    until: Option<Time>,
    warm_up: Option<Time>,
    stop_when: Option<Given>,
}

impl Outline {
    /// `text` is a scripted model's file, which the user has never seen, so errors name no line of it.
    pub fn read(
        text: &str,
        programs: Vec<Program>,
        policies: Vec<(String, Policy)>,
    ) -> Result<Self> {
        let read = || {
            let file = Node::parse(Path::new(FILE), text)?;
            let fields = file.fields(
                &[&Script::KEYS[..], &["until", "every", "warm_up", "stop_when"]].concat(),
            )?;
            let source = SourceFile { file: FILE.into(), text: String::new(), programs };
            let (script, mut params) = (
                Script::read(Path::new(FILE), source, &fields)?,
                Params::new(&[], Default::default()),
            );
            let declared =
                script.declared(Values::new(&[], &mut params, &script.cache)?, policies)?;
            let time = |key| fields.value(key)?.map(|it| it.time(declared.unit)).transpose();
            let stop_when = fields.value("stop_when")?.map(|it| Given::new("stop_when", &it.text));
            Ok(Self { until: time("until")?, warm_up: time("warm_up")?, stop_when, declared })
        };
        read().map_err(|error: InputError| {
            let error = error.to_string();
            anyhow::anyhow!(
                "{}",
                error
                    .strip_prefix(FILE)
                    .and_then(|it| it.split_once(": "))
                    .map_or(&*error, |it| it.1)
            )
        })
    }

    /// `scope` is given each run's seed.
    pub fn declare(
        &self,
        plan: &mut Plan<DynamicWorld>,
        scope: fn(u64) -> Scope,
        launch: impl Fn(&mut Scheduler<DynamicWorld>, &Guests<DynamicWorld>, &mut Rng) -> Result
        + Send
        + Sync
        + 'static,
    ) {
        self.declared.declare(plan);
        self.until.into_iter().for_each(|time| plan.until(time));
        self.warm_up.into_iter().for_each(|time| plan.warm_up(time));
        (plan.declarations.scope, plan.declarations.stop_when) =
            (Some(scope), self.stop_when.clone());
        plan.add_launch("population", Box::new(launch));
    }

    /// No edge may be given twice.
    pub fn world(
        mut self,
        edges: Option<Vec<Edge>>,
        map: Option<Arc<RoadMap>>,
        rng: &mut Rng,
    ) -> Result<DynamicWorld> {
        if let Some(map) = map {
            self.declared.shape = Shape::Roads(Streets::Given(map));
        }
        if let (Shape::Network(graph), Some(edges)) = (&mut self.declared.shape, edges) {
            graph.edges = Edges::Given(edges.into());
        }
        self.declared.world(rng)
    }
}

impl DynamicWorld {
    /// For each agent, the sum of a value over its neighbours. `is_weighted` multiplies each by the weight of any edge to it.
    pub fn sums(
        &self,
        agents: Agents,
        radius: f64,
        is_weighted: bool,
        value: impl Fn(&Mark) -> f64 + Sync,
    ) -> Result<Vec<f64>> {
        let is_plane = matches!(self.space, AnySpace::Plane(..) | AnySpace::Roads(_));
        ensure!(
            radius >= 0.0 && (is_plane || radius.fract() == 0.0),
            "{radius} is no radius in this world"
        );
        let other = |_: &Mark, other: &Mark| value(other);
        Ok(match &self.space {
            AnySpace::None => bail!(NO_SPACE),
            AnySpace::Grid(grid) => grid.sums(agents, radius as u32, other).to_vec(),
            AnySpace::Plane(plane, _) => plane.sums(agents, radius, other).to_vec(),
            AnySpace::Roads(roads) => roads.sums(agents, radius, other).to_vec(),
            AnySpace::Network(network) if radius == 1.0 => {
                network.sums_over_edges(agents, &value, is_weighted)
            }
            AnySpace::Network(network) => network.sums(agents, radius as u32, other).to_vec(),
        })
    }
}
