//! An organisation for people and programs to read.

use crate::{
    Characteristic, Lack, System,
    assessment::{Assessment, Assessor},
    audit::Auditor,
    formation::{Miss, form},
    organisation::{Composite, Job, Organisation, Unit},
    system::{Roles, Spec, TOP, ancestry},
};
use rustc_hash::FxHashMap;
use serde::Serialize;
use std::collections::BTreeMap;

/// A composite component system, with all below it.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Outline {
    /// Its goals from the top down, such as `quay#1.platoon#2`, or `top`.
    pub name: String,
    /// Its level.
    pub level: String,
    /// The goal that is its mission.
    pub goal: String,
    /// Its group specification, if its plan has one.
    pub group: Option<String>,
    /// Its roles in its parent's group.
    pub roles: Vec<String>,
    /// Whether it and all below it meet their bounds.
    pub is_met: bool,
    /// When it has formed, in seconds.
    pub ready: f64,
    /// What the components cost whose home is in it. The top's includes the repair crews.
    pub cost: f64,
    /// What those cost that work in it.
    pub cost_at_work: f64,
    /// The goals of a sequence's steps after the present one.
    pub later_steps: Vec<String>,
    /// The capacities that it has or needs, or that are short below it.
    pub capacities: Vec<Capacity>,
    /// Its own bounds that fail.
    pub lacks: Vec<Lack>,
    /// The components that work in it, or are held for later steps.
    pub members: Vec<Member>,
    /// The components that it keeps idle.
    pub spares: Vec<Member>,
    /// The five characteristics. It is empty in the outline of a run.
    pub audit: Vec<Characteristic>,
    /// The composites in it.
    pub children: Vec<Outline>,
}

/// How much of one capacity a composite has.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Capacity {
    /// The capacity's name.
    pub name: String,
    /// Its unit.
    pub unit: String,
    /// What the composite has.
    pub has: f64,
    /// What its mission needs.
    pub needs: f64,
    /// The difference.
    pub margin: f64,
    /// What it lacks, or what those below it lack between them if that is more.
    pub shortfall: f64,
}

/// Components of one kind in one place.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Member {
    /// Their kind.
    pub kind: String,
    /// Their numbers.
    pub components: Vec<u32>,
    /// Their roles.
    pub roles: Vec<String>,
    /// The share of their capacities that they have.
    pub health: f64,
    /// Whether they are coupled to others.
    pub is_virtual: bool,
    /// Whether another kind depends on them.
    pub is_supplier: bool,
    /// The five characteristics of each. It is empty in the outline of a run.
    pub audit: Vec<Characteristic>,
}

impl Outline {
    pub(crate) fn of(spec: &Spec, organisation: &Organisation) -> Self {
        Self::draw(spec, organisation, Some(Auditor::new(spec, organisation)))
    }

    /// Without the audit.
    pub(crate) fn bare(spec: &Spec, organisation: &Organisation) -> Self {
        Self::draw(spec, organisation, None)
    }

    fn draw(
        spec: &Spec,
        Organisation { root, units }: &Organisation,
        auditor: Option<Auditor>,
    ) -> Self {
        let mut spares = FxHashMap::<_, Vec<_>>::default();
        for unit in units.iter().filter(|unit| unit.health > 0.0) {
            unit.keeper
                .iter()
                .for_each(|(keeper, _)| spares.entry(&**keeper).or_default().push(unit));
        }
        let assessor = Assessor::new(spec, units).generous();
        let assessment = assessor.assess(root);
        OutlineBuilder { spec, assessor, spares, auditor, costs: costs(spec, units) }.composite(
            root,
            &assessment,
            None,
        )
    }

    /// It and all below it, parents first.
    pub fn all(&self) -> Vec<&Self> {
        std::iter::once(self).chain(self.children.iter().flat_map(Self::all)).collect()
    }

    /// Its [shortfall](Capacity::shortfall) of a capacity.
    pub fn shortfall(&self, capacity: &str) -> f64 {
        self.capacities.iter().find(|it| it.name == capacity).map_or(0.0, |it| it.shortfall)
    }
}

struct OutlineBuilder<'a> {
    spec: &'a Spec,
    assessor: Assessor<'a>,
    spares: FxHashMap<&'a str, Vec<&'a Unit>>,
    auditor: Option<Auditor<'a>>,
    costs: FxHashMap<&'a str, f64>,
}

/// What each composite owns.
pub(crate) fn costs<'a>(
    spec: &Spec,
    units: impl IntoIterator<Item = &'a Unit>,
) -> FxHashMap<&'a str, f64> {
    let mut costs = FxHashMap::from_iter([(TOP, spec.cost_of_crews())]);
    for unit in units {
        ancestry(&unit.home)
            .for_each(|path| *costs.entry(path).or_default() += spec.kinds[unit.kind].cost);
    }
    costs
}

/// What a composite's own players cost. One that works in several groups is divided among them.
pub(crate) fn cost_of_staff(spec: &Spec, staff: &[(&Unit, &Job)]) -> f64 {
    let players = staff.iter().filter(|(_, job)| job.roles != 0);
    players.fold(0.0, |sum, (unit, _)| sum + spec.kinds[unit.kind].cost / unit.jobs.len() as f64)
}

impl OutlineBuilder<'_> {
    fn composite(
        &self,
        composite: &Composite,
        assessment: &Assessment,
        parent: Option<&Composite>,
    ) -> Outline {
        let (spec, path) = (self.spec, &*composite.path);
        let (plan, group) = spec.plan(composite.goal, composite.plan);
        let capacities = spec.capacities.iter().cloned().enumerate().map(|(at, (name, unit))| {
            let (has, needs) = (assessment.capacities[at], composite.mission[at]);
            let margin = if (has - needs).abs() <= 1e-9 * needs { 0.0 } else { has - needs };
            Capacity {
                name,
                unit,
                has,
                needs,
                margin,
                shortfall: assessment.shortfall(composite, at),
            }
        });
        let later = plan.subgoals.iter().skip(composite.step + 1).filter(|_| plan.is_sequence);
        let children = composite.children.iter().zip(&assessment.children);
        let children =
            Vec::from_iter(children.map(|(child, it)| self.composite(child, it, Some(composite))));
        let own_cost = cost_of_staff(spec, self.assessor.staff(path));
        Outline {
            cost: self.costs.get(path).copied().unwrap_or(0.0),
            cost_at_work: children.iter().fold(own_cost, |sum, child| sum + child.cost_at_work),
            name: path.into(),
            level: spec.levels[spec.level(path, composite.goal)].0.clone(),
            goal: spec.goals[composite.goal].name.clone(),
            group: Some(group.name.clone()).filter(|name| !name.is_empty()),
            roles: spec.role_names(composite.roles),
            is_met: assessment.is_met(),
            ready: composite.ready.as_f64(),
            later_steps: later.map(|(goal, _)| spec.goals[*goal].name.clone()).collect(),
            capacities: capacities.filter(|it| it.has + it.needs + it.shortfall > 0.0).collect(),
            lacks: assessment.lacks.clone(),
            members: self
                .members(self.assessor.staff(path).iter().map(|(unit, job)| (*unit, job.roles))),
            spares: self
                .members(self.spares.get(path).into_iter().flatten().map(|unit| (*unit, 0))),
            audit: self.auditor.iter().flat_map(|it| it.composite(composite, parent)).collect(),
            children,
        }
    }

    fn members<'u>(&self, units: impl Iterator<Item = (&'u Unit, Roles)>) -> Vec<Member> {
        let mut alike = BTreeMap::new();
        for (unit, roles) in units {
            let places = Vec::from_iter(unit.jobs.iter().map(|job| &job.composite));
            let member = alike
                .entry((unit.kind, roles, unit.health.to_bits(), places))
                .or_insert_with(|| Member {
                    kind: self.spec.kinds[unit.kind].name.clone(),
                    components: Vec::new(),
                    roles: self.spec.role_names(roles),
                    health: unit.health,
                    is_virtual: unit.is_virtual(),
                    is_supplier: self.spec.kinds.iter().any(|it| it.suppliers.contains(&unit.kind)),
                    audit: self.auditor.iter().flat_map(|it| it.component(unit)).collect(),
                });
            member.components.push(unit.number);
        }
        alike.into_values().collect()
    }
}

/// What came of forming a system.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Formation {
    /// The goal can be met.
    #[non_exhaustive]
    Formed {
        /// How.
        organisation: Outline,
        /// False if the search budget ran out before all better ways were ruled out.
        is_best: bool,
        /// How many components it can lose, whichever they are, and still meet its goal with no repair.
        safe_losses: usize,
    },
    /// No organisation meets the goal.
    #[non_exhaustive]
    Impossible {
        /// The bound that fails, in the try that came closest.
        lack: Lack,
        /// The best partial organisation.
        partial: Outline,
    },
    /// The search budget ran out before an organisation was found, or all were ruled out.
    Undecided,
}

impl System {
    /// Forms the organisation that meets the goal best, by the system's objective.
    pub fn form(&self) -> Formation {
        let (organisation, result) = form(&self.0);
        let outline = || Outline::of(&self.0, &organisation);
        match result {
            Ok(is_best) => Formation::Formed {
                organisation: outline(),
                is_best,
                safe_losses: organisation.safe_losses(&self.0),
            },
            Err(Miss::Impossible(lack)) => Formation::Impossible { lack, partial: outline() },
            Err(Miss::OutOfBudget) => Formation::Undecided,
        }
    }
}
