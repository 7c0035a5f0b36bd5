//! What follows from a decision: when each group will have formed, and who keeps the idle.

use super::repair::Repair;
use crate::{
    assessment::Assessor,
    organisation::{Composite, Job, Organisation, Unit},
    system::{Path, ancestry, is_within},
};
use rolecall_kernel::Time;
use rustc_hash::FxHashMap;

/// The groups with a newcomer, each with when the last of those is there.
type Arrivals = FxHashMap<Path, Time>;

impl Repair<'_> {
    /// Completes an organisation whose missions are settled.
    pub fn finish(&self, mut root: Composite, mut units: Vec<Unit>) -> Organisation {
        units.iter_mut().filter(|unit| unit.health == 0.0).for_each(|unit| unit.jobs.clear());
        self.overtake(&root, &mut units);
        self.enlist(&root, &mut units);
        Assessor::new(self.spec, &units).assess(&root).mark(&mut root);
        let mut arrivals = Arrivals::default();
        for (unit, before) in units.iter().zip(&self.before.units) {
            let is_new = |job: &&Job| {
                before.job_in(&job.composite).is_none_or(|old| job.roles & !old.roles != 0)
            };
            for job in unit.jobs.iter().filter(is_new) {
                let last = arrivals.entry(job.composite.clone()).or_default();
                *last = self.arrival(before, job).max(*last);
            }
        }
        self.time(&mut root, Some(&self.before.root), &arrivals);
        let all: FxHashMap<_, _> = root.all().into_iter().map(|it| (&*it.path, it)).collect();
        for (unit, before) in units.iter_mut().zip(&self.before.units) {
            for job in &mut unit.jobs {
                let old = before.job_in(&job.composite).filter(|old| {
                    old.roles & job.roles != 0
                        && !(job.coupled && arrivals.contains_key(&job.composite))
                });
                let joins = || Some(self.joining(all.get(&*job.composite)?, before, job));
                (job.from, job.ways) =
                    (old.map(|old| old.from).or_else(joins).unwrap_or(job.from), None);
            }
            // One whose home is out of reach stays here while it may be needed, and otherwise finds its own way.
            let is_near = before.travel_to(self.spec, &unit.home) == Time::ZERO;
            let home =
                || ancestry(&unit.home).find_map(|path| all.get(path).copied()).filter(|_| is_near);
            let stays = !root.is_met && (is_near || !is_within(&unit.home, &root.path));
            let keeper = unit.is_idle().then(|| home().or(Some(&root).filter(|_| stays))).flatten();
            unit.keeper = keeper.map(|it| (it.path.clone(), self.spec.level(&it.path, it.goal)));
        }
        Organisation { root, units }
    }

    /// When a component can be at a new job, and running.
    fn arrival(&self, before: &Unit, job: &Job) -> Time {
        match before.job_in(&job.composite) {
            _ if self.is_first() || job.roles == 0 => self.now,
            Some(old) if old.roles != 0 && self.is_on_its_way(before, old) => old.from,
            _ => self.now + before.delay(self.spec, &job.composite),
        }
    }

    fn is_on_its_way(&self, unit: &Unit, job: &Job) -> bool {
        let kind = &self.spec.kinds[unit.kind];
        job.from > self.now && kind.travel + kind.start > Time::ZERO
    }

    /// When it counts there. Only coupled members wait for each other.
    fn joining(&self, composite: &Composite, before: &Unit, job: &Job) -> Time {
        let forming = self.spec.plan(composite.goal, composite.plan).1.forming;
        let below = composite.children.iter().map(|child| child.ready);
        let alone = below.fold(self.arrival(before, job), Time::max) + forming;
        if job.coupled { composite.ready } else { composite.ready.min(alone) }
    }

    /// Gives the job of one that is still on its way to an idle one like it, which can be there sooner.
    fn overtake(&self, root: &Composite, units: &mut [Unit]) {
        let before = &self.before.units;
        for at in (0..units.len()).filter(|_| self.spec.has_delays()) {
            let ([job], [old]) = (&units[at].jobs[..], &before[at].jobs[..]) else { continue };
            if job.composite != old.composite || job.coupled || !self.is_on_its_way(&units[at], old)
            {
                continue;
            }
            let Some(composite) = root.all().into_iter().find(|it| it.path == job.composite) else {
                continue;
            };
            let forming = self.spec.plan(composite.goal, composite.plan).1.forming;
            let is_sooner = |other: &usize| {
                let it = &units[*other];
                it.is_idle()
                    && (it.kind, it.health) == (units[at].kind, units[at].health)
                    && it.site(self.spec).is_none_or(|site| is_within(&job.composite, site))
                    && self.arrival(&before[*other], job) + forming < old.from
            };
            if let Some(other) = (0..units.len()).find(is_sooner) {
                units[other].jobs = std::mem::take(&mut units[at].jobs);
            }
        }
    }

    fn time(&self, composite: &mut Composite, before: Option<&Composite>, arrivals: &Arrivals) {
        let old = before.map(Composite::children_by_path).unwrap_or_default();
        let is_same = |before: &Composite| {
            (before.goal, before.plan, before.dissolved)
                == (composite.goal, composite.plan, composite.dissolved)
        };
        let (is_same, arrival) = (before.is_some_and(is_same), arrivals.get(&composite.path));
        let mut forms = arrival.is_some() || !is_same;
        let (plan, group) = self.spec.plan(composite.goal, composite.plan);
        for child in &mut composite.children {
            let before = old.get(&*child.path).copied();
            forms |= before.is_none_or(|it| child.roles & !it.roles != 0);
            self.time(child, before, arrivals);
            let stays = |it: &&Composite| child.roles == 0 || child.roles & it.roles != 0;
            child.from = match before.filter(|_| is_same).filter(stays) {
                Some(before) => before.from,
                None if group.forming == Time::ZERO => Time::ZERO,
                None => child.ready.max(self.now) + group.forming,
            };
        }
        let below = composite.children.iter().map(|child| child.ready).fold(Time::ZERO, Time::max);
        composite.ready = match forms {
            true => below.max(arrival.copied().unwrap_or(self.now)) + group.forming,
            false => below.max(composite.ready),
        };
        if let Some(step) =
            composite.children.first().filter(|step| plan.is_sequence && step.is_met)
        {
            let duration = self.spec.goals[step.goal].duration;
            composite.step_ends.get_or_insert(step.ready.max(self.now) + duration);
        }
    }
}
