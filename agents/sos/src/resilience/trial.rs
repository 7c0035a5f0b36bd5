//! One run of a formed system's agents, in which some components fail.

use super::{Fate, phases};
use crate::{
    Journal, System,
    assessment::Assessor,
    formation::{Miss, form},
    organisation::Organisation,
    system::{Disturbance, Event, Spec, TOP, ancestry},
};
use anyhow::Context;
use rolecall_kernel::{Kernel, Result, Time};
use rolecall_scheduler::Scheduler;
use std::{cell::RefCell, collections::BTreeSet, sync::Arc};
use tokio::runtime::Runtime;

pub(super) struct Bench {
    /// With nothing that happens of itself.
    pub spec: Spec,
    pub formed: Organisation,
    phases: RefCell<phases::Known>,
    runtime: Option<Runtime>,
}

/// How a trial has ended.
pub(super) struct End {
    pub fate: Fate,
    pub organisation: Organisation,
    highest: usize,
}

impl Bench {
    /// All has formed at time 0, and sequences stay at their first steps.
    pub fn new(system: &System) -> Result<Result<Self, Miss>> {
        let (mut formed, result) = form(&system.0);
        if let Err(miss) = result {
            return Ok(Err(miss));
        }
        formed.root.for_each_mut(&mut |it| {
            (it.ready, it.from, it.step_ends) =
                (Time::ZERO, Time::ZERO, it.step_ends.and(Some(Time::MAX)))
        });
        formed
            .units
            .iter_mut()
            .flat_map(|unit| &mut unit.jobs)
            .for_each(|job| job.from = Time::ZERO);
        let mut spec = Spec { crews: Vec::new(), returns: false, ..(*system.0).clone() };
        spec.goals.iter_mut().for_each(|goal| (goal.deadline, goal.duration) = (None, Time::MAX));
        spec.kinds.iter_mut().for_each(|kind| kind.reliability = None);
        let runtime = Some(tokio::runtime::Builder::new_current_thread().enable_all().build()?);
        Ok(Ok(Self { spec, formed, phases: RefCell::default(), runtime }))
    }

    pub fn run(&self, components: &[u32], at: Time) -> Result<End> {
        let _inside = self.runtime.as_ref().map(Runtime::enter);
        let event = Event::Strike(components.into());
        let strike = Disturbance {
            event,
            at,
            every: None,
            count: 0,
            place: TOP.into(),
            working_only: false,
        };
        let system = System(Arc::new(Spec { disturbances: vec![strike], ..self.spec.clone() }));
        let mut scheduler = Scheduler::new(&Kernel::new(), system.world(), 0)?;
        system.entries().into_iter().try_for_each(|entry| scheduler.add(entry).map(drop))?;
        system.launch_as(self.formed.clone(), None, &mut scheduler)?;
        scheduler.run_until(Time::MAX - Time::TICK)?;

        let view = scheduler.view();
        let (end, journal) =
            system.snapshot(&view).zip(Journal::of(&view)).context("the top is gone")?;
        let lack =
            Assessor::new(&self.spec, &end.units).assess(&end.root).all_lacks().into_iter().next();
        let seconds = (journal.repaired - at).as_f64();
        let fate = match (lack, journal.highest) {
            (Some(_), _) if journal.is_undecided => Fate::Undecided,
            (Some(lack), _) => Fate::Defeated { lack },
            (None, Some(level)) => {
                let level = self.spec.levels[level].0.clone();
                Fate::Repaired { level, seconds, best_seconds: seconds, worst_seconds: seconds }
            }
            (None, None) => Fate::Absorbed,
        };
        Ok(End { fate, organisation: end, highest: journal.highest.unwrap_or(0) })
    }

    pub fn fate(&self, components: &[u32]) -> Result<Fate> {
        Ok(self.run(components, Time::ZERO)?.fate)
    }

    /// Like [`fate`](Self::fate), and a repair is also tried at the best and the worst of moments.
    pub fn timed(&self, components: &[u32]) -> Result<Fate> {
        let mut end = self.run(components, Time::ZERO)?;
        let climbs = self.climbs(&end);
        if let Fate::Repaired { best_seconds, worst_seconds, .. } = &mut end.fate {
            let moments =
                *self.phases.borrow_mut().entry(climbs).or_insert_with_key(phases::extremes);
            for at in moments.into_iter().filter(|at| *at > Time::ZERO) {
                if let Fate::Repaired { seconds, .. } = self.run(components, at)?.fate {
                    // The best moment is a tick before a reaction.
                    let seconds = (seconds * 1e6).round() / 1e6;
                    (*best_seconds, *worst_seconds) =
                        (best_seconds.min(seconds), worst_seconds.max(seconds));
                }
            }
        }
        Ok(end.fate)
    }

    /// For each place of a loss, the periods of the levels that its news has passed.
    fn climbs(&self, end: &End) -> phases::Climbs {
        let all = self.formed.root.all();
        let level = |path: &str| {
            all.iter().find(|it| *it.path == *path).map(|it| self.spec.level(path, it.goal))
        };
        let lost =
            self.formed.units.iter().zip(&end.organisation.units).filter(|it| it.1.health == 0.0);
        let places = BTreeSet::from_iter(lost.flat_map(|it| &it.0.jobs).map(|job| &job.composite));
        let climb = |place: &crate::system::Path| {
            let levels = ancestry(place).filter_map(level).take_while(|it| *it <= end.highest);
            Vec::from_iter(levels.map(|it| self.spec.levels[it].1))
        };
        places.into_iter().map(climb).filter(|it| !it.is_empty()).collect()
    }
}

impl Drop for Bench {
    /// A plain drop would panic inside another runtime.
    fn drop(&mut self) {
        self.runtime.take().into_iter().for_each(Runtime::shutdown_background);
    }
}
