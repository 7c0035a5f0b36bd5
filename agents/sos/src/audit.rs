//! The five characteristics of a system of systems, for each component system.

use crate::{
    assessment::Assessor,
    formation::Attempt,
    formation::repair::Repair,
    organisation::{Composite, Organisation, Unit},
    system::{Sort, Spec, ancestry, is_within, members},
};
use rolecall_kernel::Time;
use rustc_hash::FxHashMap;
use serde::Serialize;

const NAMES: [&str; 5] = [
    "operational independence",
    "managerial independence",
    "geographic distribution",
    "emergent behaviour",
    "evolutionary development",
];

/// Whether a component system has one of the five characteristics.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
#[non_exhaustive]
pub struct Characteristic {
    /// Which.
    pub name: &'static str,
    /// Whether it has it.
    pub holds: bool,
    /// Why.
    pub reason: String,
}

/// Why a characteristic holds, or why not.
type Finding = Result<String, String>;

fn named(findings: [Finding; 5]) -> impl Iterator<Item = Characteristic> {
    let name = |(name, it): (_, Finding)| Characteristic {
        name,
        holds: it.is_ok(),
        reason: it.unwrap_or_else(|why| why),
    };
    NAMES.into_iter().zip(findings).map(name)
}

pub(crate) struct Auditor<'a> {
    spec: &'a Spec,
    assessor: Assessor<'a>,
    /// The components that work in each composite or below it.
    within: FxHashMap<&'a str, Vec<&'a Unit>>,
    counts: Vec<usize>,
}

impl<'a> Auditor<'a> {
    pub fn new(spec: &'a Spec, organisation: &'a Organisation) -> Self {
        let (mut within, mut counts) =
            (FxHashMap::<_, Vec<&Unit>>::default(), vec![0; spec.kinds.len()]);
        for unit in &organisation.units {
            counts[unit.kind] += 1;
            for path in unit.jobs.iter().flat_map(|job| ancestry(&job.composite)) {
                let units = within.entry(path).or_default();
                units.extend(
                    units.last().is_none_or(|last| last.number != unit.number).then_some(unit),
                );
            }
        }
        Self { spec, assessor: Assessor::new(spec, &organisation.units).generous(), within, counts }
    }

    pub fn component(&self, unit: &Unit) -> impl Iterator<Item = Characteristic> {
        let operational = match unit.jobs.len() {
            0 | 1 => Ok("it serves no more than one group".into()),
            groups => Err(format!("its capacities are shared among {groups} groups")),
        };
        let mission = match unit.jobs.iter().any(|job| job.roles != 0) {
            true => Ok("its roles are a mission of its own".into()),
            false => Err("it is kept idle, without a mission".into()),
        };
        let [managerial, geographic] = unless_coupled(unit.is_virtual(), mission);
        named([
            operational,
            managerial,
            geographic,
            Err("it has no children".into()),
            Err("it has no members".into()),
        ])
    }

    pub fn composite(
        &self,
        composite: &Composite,
        parent: Option<&Composite>,
    ) -> impl Iterator<Item = Characteristic> {
        let units = self.within.get(&*composite.path).map_or(&[][..], Vec::as_slice);
        let mut jobs =
            units.iter().flat_map(|unit| unit.jobs.iter().map(move |job| (unit, &job.composite)));
        let operational = match jobs.find(|(_, other)| !is_within(other, &composite.path)) {
            Some((unit, other)) => {
                Err(format!("it shares one {} with {other}", self.spec.kinds[unit.kind].name))
            }
            None => Ok("none of its components works outside it".into()),
        };
        let is_coupled = parent.is_some_and(|it| self.spec.plan(it.goal, it.plan).1.coupled);
        let mission =
            Ok(format!("its mission is the goal {}", self.spec.goals[composite.goal].name));
        let [managerial, geographic] = unless_coupled(is_coupled, mission);
        named([
            operational,
            managerial,
            geographic,
            self.emergence(composite, units),
            self.evolution(composite, units),
        ])
    }

    fn emergence(&self, composite: &Composite, units: &[&Unit]) -> Finding {
        let spec = self.spec;
        let mut kinds: Vec<_> =
            self.assessor.staff(&composite.path).iter().map(|(unit, _)| unit.kind).collect();
        kinds.sort();
        kinds.dedup();
        for kind in kinds {
            let root = Composite {
                mission: composite.mission.clone(),
                ..Composite::new(spec, composite.path.clone(), composite.goal)
            };
            let before =
                Organisation { root, units: vec![Unit::new(0, kind, composite.path.clone())] };
            let (repair, mut alone) =
                (Repair { spec, before: &before, now: Time::ZERO }, before.clone());
            if Attempt::FREE.make(&repair, &mut alone.root, &mut alone.units).is_ok() {
                return Err(format!("one {} could meet its goal alone", spec.kinds[kind].name));
            }
        }
        let below = |unit: &&Unit| {
            let jobs =
                unit.jobs.iter().filter(|job| job.composite != composite.path).cloned().collect();
            Unit { jobs, ..(*unit).clone() }
        };
        match &composite.children[..] {
            [child]
                if !composite.has_later_steps(spec)
                    && Assessor::new(spec, &Vec::from_iter(units.iter().map(below)))
                        .generous()
                        .assess(composite)
                        .is_met() =>
            {
                Err(format!("its child {} meets its goal alone", spec.goals[child.goal].name))
            }
            _ => Ok("no child could meet its goal alone".into()),
        }
    }

    fn evolution(&self, composite: &Composite, units: &[&Unit]) -> Finding {
        let (spec, mut outside) = (self.spec, self.counts.clone());
        let roles = |it: &Composite| spec.plan(it.goal, it.plan).1.roles;
        let roles = composite.all().into_iter().fold(0, |all, it| all | roles(it));
        units.iter().for_each(|unit| outside[unit.kind] -= 1);
        let fits = |kind: usize| {
            members(roles)
                .any(|role| spec.roles[role].admits(Sort::Kind(kind), &spec.kinds[kind].capacities))
        };
        let newcomer = (0..outside.len()).find(|kind| outside[*kind] > 0 && fits(*kind));
        let is_loose = |role: usize| {
            spec.roles[role].min < spec.roles[role].max
                && (0..outside.len()).any(|kind| spec.roles[role].is_for(Sort::Kind(kind)))
        };
        match newcomer {
            _ if composite.has_later_steps(spec) => Ok("its members change with each step".into()),
            _ if spec.reach == crate::system::Reach::None => Err("nothing is ever repaired".into()),
            Some(kind) => {
                Ok(format!("any {} from outside it could take a role", spec.kinds[kind].name))
            }
            None if spec.goals[composite.goal].plans.len() > 1 => Ok("it has another plan".into()),
            None if members(roles).any(is_loose) => {
                Ok("a role can have more or fewer players".into())
            }
            None => {
                Err("its roles have fixed numbers of players, and nothing else could play them"
                    .into())
            }
        }
    }
}

/// Managerial independence and geographic distribution, both of which coupling takes away.
fn unless_coupled(is_coupled: bool, mission: Finding) -> [Finding; 2] {
    match is_coupled {
        true => [
            Err("it is virtual, and takes no mission of its own".into()),
            Err("its coupling fixes its position".into()),
        ],
        false => [mission, Ok("no other system fixes its position".into())],
    }
}
