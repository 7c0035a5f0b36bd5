//! Whether an organisation meets its bounds.
//!
//! A composite counts on a child for no more than that child's mission. So a child that repairs
//! itself need tell nobody, and one that falls short of its mission must.

use crate::{
    Lack,
    organisation::{Composite, Job, Unit},
    system::{Amounts, Fold, Formula, Roles, Sort, Spec, members, reaches},
};
use rustc_hash::FxHashMap;

/// Finds each composite's players, and judges it by them.
pub(crate) struct Assessor<'a> {
    spec: &'a Spec,
    staff: FxHashMap<&'a str, Vec<(&'a Unit, &'a Job)>>,
    /// Whether a child counts with all that it has, instead of with its mission.
    generous: bool,
}

pub(crate) struct Assessment {
    pub capacities: Amounts,
    /// Its own bounds that fail.
    pub lacks: Vec<Lack>,
    pub children: Vec<Assessment>,
}

impl Assessment {
    pub fn is_met(&self) -> bool {
        self.lacks.is_empty() && self.children.iter().all(Self::is_met)
    }

    /// The deepest first, as those are the causes.
    pub fn all_lacks(&self) -> Vec<Lack> {
        self.children.iter().flat_map(Self::all_lacks).chain(self.lacks.iter().cloned()).collect()
    }

    /// Notes in each composite whether it is met.
    pub fn mark(&self, composite: &mut Composite) {
        self.children.iter().zip(&mut composite.children).for_each(|(it, child)| it.mark(child));
        composite.is_met =
            self.lacks.is_empty() && composite.children.iter().all(|child| child.is_met);
    }

    /// What a composite lacks of a capacity, or its children do between them if that is more.
    pub fn shortfall(&self, composite: &Composite, capacity: usize) -> f64 {
        let (has, needs) = (self.capacities[capacity], composite.mission[capacity]);
        let below = self
            .children
            .iter()
            .zip(&composite.children)
            .map(|(it, child)| it.shortfall(child, capacity));
        below.fold(0.0, |sum, lack| sum + lack).max(if reaches(has, needs) {
            0.0
        } else {
            needs - has
        })
    }
}

impl<'a> Assessor<'a> {
    pub fn new(spec: &'a Spec, units: &'a [Unit]) -> Self {
        let mut staff = FxHashMap::<_, Vec<_>>::default();
        for unit in units.iter().filter(|unit| unit.health > 0.0) {
            unit.jobs
                .iter()
                .for_each(|job| staff.entry(&*job.composite).or_default().push((unit, job)));
        }
        Self { spec, staff, generous: false }
    }

    pub fn generous(self) -> Self {
        Self { generous: true, ..self }
    }

    pub fn staff(&self, composite: &str) -> &[(&'a Unit, &'a Job)] {
        self.staff.get(composite).map_or(&[], Vec::as_slice)
    }

    /// What a parent counts on.
    pub fn counted(&self, child: &Composite, assessment: &Assessment) -> Amounts {
        let both = assessment.capacities.iter().zip(&child.mission);
        both.map(|(has, mission)| if self.generous { *has } else { has.min(*mission) }).collect()
    }

    pub fn assess(&self, composite: &Composite) -> Assessment {
        let children: Vec<_> = composite.children.iter().map(|child| self.assess(child)).collect();
        let below = composite.children.iter().zip(&children);
        let below = below.map(|(it, a)| (Sort::Goal(it.goal), self.counted(it, a), it.roles));
        let (capacities, lacks) = judge(self.spec, composite, self.staff(&composite.path), below);
        Assessment { capacities, lacks, children }
    }
}

/// One who may have roles in a group, with the capacities that it brings.
pub(crate) type Player = (Sort, Amounts, Roles);

/// A composite's children, if each meets its mission and no more.
pub(crate) fn missions(composite: &Composite) -> impl Iterator<Item = Player> {
    composite.children.iter().map(|it| (Sort::Goal(it.goal), it.mission.clone(), it.roles))
}

/// A composite's capacities, and its own bounds that fail. All of `staff` are in order.
pub(crate) fn judge(
    spec: &Spec,
    composite: &Composite,
    staff: &[(&Unit, &Job)],
    children: impl Iterator<Item = Player>,
) -> (Amounts, Vec<Lack>) {
    let (path, (plan, group), mut lacks) =
        (&composite.path, spec.plan(composite.goal, composite.plan), Vec::new());
    let units =
        staff.iter().map(|(unit, job)| (Sort::Kind(unit.kind), unit.share(spec), job.roles));
    let mut players: Vec<_> = units.chain(children).collect();
    let mut is_formed = !composite.dissolved;
    for (number, role) in members(group.roles).map(|number| (number, &spec.roles[number])) {
        let mut count = 0;
        let mut totals = vec![0.0; spec.capacities.len()];
        for (sort, amounts, roles) in
            players.iter_mut().filter(|player| player.2 >> number & 1 == 1)
        {
            if role.admits(*sort, amounts) {
                count += 1;
                totals.iter_mut().zip(&*amounts).for_each(|(total, amount)| *total += amount);
            } else if let Some(at) =
                (0..amounts.len()).find(|at| !reaches(amounts[*at], role.each[*at]))
            {
                lacks.push(Lack::each(spec, path, number, at, amounts[at]));
                *roles ^= 1 << number;
            }
        }
        let (before, short) =
            (lacks.len(), (0..totals.len()).filter(|at| !reaches(totals[*at], role.total[*at])));
        lacks.extend((count < role.min).then(|| Lack::players(spec, path, number, count as f64)));
        lacks.extend(short.map(|at| Lack::total(spec, path, number, at, totals[at])));
        is_formed &= lacks.len() == before;
    }
    let capacity = |formula: &Formula| {
        let values = players
            .iter()
            .filter(|it| it.2 & formula.roles != 0 && is_formed)
            .map(|it| it.1[formula.of]);
        formula.scale * formula.fold.apply(values.map(|value| (value, 1)))
    };
    let capacities: Amounts = group.formulas.iter().map(capacity).collect();
    let short =
        (0..capacities.len()).filter(|at| !reaches(capacities[*at], composite.mission[*at]));
    lacks.extend(
        short.map(|at| Lack::capacity(spec, path, at, composite.mission[at], capacities[at])),
    );
    let held = staff.iter().filter(|(_, job)| job.roles == 0).count();
    let subgoals = if plan.is_sequence { 1 } else { plan.subgoals.len() };
    let others = [
        (composite.dissolved, "a head"),
        (composite.children.len() < subgoals, "its subgoals"),
        (composite.held.is_none_or(|needed| held < needed), "components for its later steps"),
    ];
    lacks.extend(
        others.into_iter().filter(|(fails, _)| *fails).map(|(_, what)| Lack::other(path, what)),
    );
    (capacities, lacks)
}

impl Fold {
    /// Folds values, each of which is there some number of times.
    pub(crate) fn apply(self, values: impl Iterator<Item = (f64, usize)>) -> f64 {
        let values = values.filter(|(_, count)| *count > 0);
        match self {
            Self::Sum => values.fold(0.0, |sum, (value, count)| sum + value * count as f64),
            Self::Count => values.fold(0.0, |sum, (_, count)| sum + count as f64),
            Self::Min => values.map(|(value, _)| value).reduce(f64::min).unwrap_or(0.0),
            Self::Max => values.map(|(value, _)| value).fold(0.0, f64::max),
        }
    }
}
