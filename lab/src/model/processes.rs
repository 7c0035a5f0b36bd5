//! Declaring processes, their arrivals, their resources and what they observe.

use super::natives::Native;
use crate::Plan;
use anyhow::Context;
use rolecall_activators::{AnyEntry, Policy, Work};
use rolecall_engine::{Agent, AsyncContext, Process, Summary};
use rolecall_hosts::{Guests, OpenWorld};
use rolecall_kernel::{AnyRole, Result, Rng, Role, Time};
use rolecall_observers::Probe;
use rolecall_resources::{
    Arrivals, Kind, Request, Resource, Resources, Response, Statistics, Timetable,
};
use rolecall_scheduler::Scheduler;
use std::sync::Arc;

type Figure = (&'static str, &'static str, fn(&Summary) -> Option<f64>);

const FIGURES: [Figure; 5] = [
    ("count", "how many", |it| Some(it.count())),
    ("mean", "the mean", Summary::mean),
    ("p50", "the median", |it| it.quantile(0.5)),
    ("p90", "the 90th percentile", |it| it.quantile(0.9)),
    ("max", "the greatest", |it| it.quantile(1.0)),
];

impl<W: OpenWorld> Plan<W> {
    /// Declares a kind of [`Process`], and launches `count` of it into a role at the start of each run.
    /// The roles of all processes are stepped by `events`, unless the model schedules them itself.
    pub fn processes<M: Send + 'static, F: Future<Output = Result> + Send + 'static>(
        &mut self,
        name: &'static str,
        role: Role<M>,
        count: usize,
        agent: impl Fn(AsyncContext<M, W>) -> F + Clone + Send + Sync + 'static,
    ) {
        self.declarations.note_type(name);
        self.note_processes(role);
        self.expect(move |stage| stage.expect_agents::<Process<M, W>, W>(role));
        let make = Arc::new(move || Process::new(agent.clone()));
        self.declarations.natives.push((name, Some(role.id()), count));
        self.natives.push(Native::stateless::<_, M>(make.clone()));
        let launch = move |scheduler: &mut Scheduler<W>, _: &Guests<W>, rng: &mut Rng| {
            scheduler.launch_all(role, (0..count).map(|_| Ok(make())), rng).map(drop)
        };
        self.add_launch(name, Box::new(launch));
    }

    /// Like [`processes`](Self::processes), for ones that arrive at random: so many in a unit of time
    /// on average, or as a [`Timetable`] says.
    pub fn arrivals<M: Send + 'static, F: Future<Output = Result> + Send + 'static>(
        &mut self,
        name: &'static str,
        role: Role<M>,
        rate: impl Into<Timetable>,
        agent: impl Fn(AsyncContext<M, W>) -> F + Clone + Send + Sync + 'static,
    ) {
        self.processes(name, role, 0, agent.clone());
        self.launch_at_random(name, role, rate.into(), move |_| Ok(Process::new(agent.clone())));
    }

    pub(crate) fn note_processes(&mut self, role: impl Into<AnyRole>) {
        let role = role.into();
        self.role(role);
        self.declarations.process_roles.push(role);
    }

    /// Adds the process that launches a type's arrivals, in the role `arrivals/NAME`.
    pub(crate) fn launch_at_random<A: Agent<W>>(
        &mut self,
        name: &str,
        role: Role<A::Mail>,
        rate: Timetable,
        make: impl Fn(&Guests<W>) -> Result<A> + Clone + Send + Sync + 'static,
    ) {
        let source = format!("arrivals/{}", name.replace('/', "-"));
        let own = self.role_named::<()>(&source).expect("it has one slash");
        self.note_processes(own);
        let launch = move |scheduler: &mut Scheduler<W>, guests: &Guests<W>, rng: &mut Rng| {
            let mut arrivals = Arrivals::new(rate.clone())?.since(Time::ZERO);
            let (make, guests) = (make.clone(), guests.clone());
            let process = Process::new(async move |cx: AsyncContext<(), W>| {
                while arrivals.next(&cx).await {
                    cx.launch(role, make(&guests)?).await?;
                }
                Ok(())
            });
            scheduler.launch_all(own, [Ok(process.without_place())], rng).map(drop)
        };
        self.add_launch(&source, Box::new(launch));
    }

    /// Declares a resource, with metrics such as `NAME_wait`, `NAME_wait_p90` and `NAME_utilisation`.
    pub fn resource(&mut self, resource: Resource, kind: impl Into<Kind>) {
        let path = AnyRole::from(resource).constant_name().unwrap_or_default();
        self.role(resource);
        self.add_resource(path.split_once('/').map_or(path, |it| it.1), resource, kind.into());
    }

    pub(crate) fn add_resource(&mut self, name: &str, resource: Resource, kind: Kind) {
        for (figure, help, read) in Statistics::metrics(&kind) {
            self.metric(
                &format!("{name}_{figure}"),
                &format!("{help}, for `{name}`"),
                Self::figure(resource, read),
            );
            if ["wait", "wait_p90", "overtime", "put_wait"].contains(&figure) {
                self.declarations.units.push((format!("{name}_{figure}"), None));
            }
        }
        self.declarations.resources.push((name.into(), resource, kind));
    }

    /// A probe on a resource's statistics, for a metric of one's own.
    pub fn figure<V: Into<Option<f64>>>(
        resource: Resource,
        read: impl Fn(Statistics) -> V + Send + Sync + 'static,
    ) -> Probe<W> {
        Probe::new(move |view| {
            let resources = view.agents::<Resources>(resource).next()?;
            read(resources.statistics(resource, view.now())?).into()
        })
    }

    /// Declares what agents `observe`, with the metrics `NAME_count`, `_mean`, `_p50`, `_p90` and `_max`.
    pub fn observed(&mut self, name: &str, help: &str) {
        self.add_observed(name, help, false);
    }

    /// Declares what agents observe as 1 or 0. Its one metric has its name, and is the share of ones.
    pub fn observed_share(&mut self, name: &str, help: &str) {
        self.declarations.observed.push((name.into(), false));
        self.metric(name, help, Probe::observed(name, Summary::mean));
    }

    /// Declares a gauge. It has the same metrics but for the count, weighted by time.
    pub fn gauge(&mut self, name: &str, help: &str) {
        self.add_observed(name, help, true);
    }

    fn add_observed(&mut self, name: &str, help: &str, is_gauge: bool) {
        self.declarations.observed.push((name.into(), is_gauge));
        for (figure, meaning, read) in &FIGURES[usize::from(is_gauge)..] {
            self.metric(
                &format!("{name}_{figure}"),
                &format!("{help}: {meaning}"),
                Probe::observed(name, *read),
            );
        }
    }

    /// Adds what follows from all the declarations together.
    pub(crate) fn complete(&mut self) -> Result {
        let declarations = &mut self.declarations;
        let entries = declarations.entries.iter().flatten().flat_map(AnyEntry::flatten);
        let mut followed = Vec::from_iter(entries.flat_map(AnyEntry::roles).map(|role| role.id()));
        let mut roles = declarations.process_roles.clone();
        roles.retain(|role| {
            (!followed.contains(&role.id())).then(|| followed.push(role.id())).is_some()
        });
        if !roles.is_empty() {
            declarations.schedule(Ok(AnyEntry::new(Work::Activate(roles, Policy::events()))));
        }
        if declarations.resources.is_empty() {
            return Ok(());
        }
        let (declared, mut resources) = (declarations.resources.clone(), Resources::default());
        for (name, resource, kind) in &declared {
            resources = resources
                .with(*resource, kind.clone())
                .with_context(|| format!("the resource `{name}`"))?;
        }
        self.register::<Resources>("resources");
        self.register::<Request>("resource request");
        self.register::<Response>("resource response");
        let roles = resources.roles();
        self.expect(move |stage| stage.expect_agents::<Resources, W>(roles.clone()));
        let launch = move |scheduler: &mut Scheduler<W>, guests: &Guests<W>, _: &mut Rng| {
            declared
                .iter()
                .for_each(|(name, resource, _)| guests.types().name_resource(name, *resource));
            let resources = resources.clone().warm_up(scheduler.view().warm_up());
            scheduler.launch(resources.roles(), resources).map(drop)
        };
        self.declarations.launches.insert(0, "resources".into());
        self.launches.insert(0, Box::new(launch));
        Ok(())
    }
}
