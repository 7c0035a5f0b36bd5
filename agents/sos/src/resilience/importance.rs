//! How much the loss of each kind and each site matters.

use super::{
    Case, Fate, Tolerance,
    cases::{Places, owner},
    trial::Bench,
};
use crate::{
    assessment::Assessor,
    formation::score,
    organisation::Unit,
    system::{ancestry, is_within},
};
use rolecall_kernel::{Result, Time};
use rustc_hash::FxHashMap;
use serde::Serialize;

/// How much it matters to lose components of one kind, or in one site.
///
/// What defeats the goal with fewer losses comes first. Among equals, that comes first whose whole loss
/// leaves less of the goal, and then that whose single losses take longer to repair.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Importance {
    /// The kind, or the composites that are alike.
    pub names: Vec<String>,
    /// How many components that is, in one of them.
    pub count: usize,
    /// The fewest losses there that defeat the goal, if that is known.
    pub defeated_by: Option<usize>,
    /// The longest repair of one loss there, unless none needs or has a repair.
    pub worst_seconds: Option<f64>,
    /// What comes of losing them all.
    pub without: Fate,
    /// The mean share of its needs and subgoals that the goal then has.
    pub share_left: f64,
}

fn ranked(mut all: Vec<Importance>) -> Vec<Importance> {
    let is_safe = |it: &Importance| !matches!(it.without, Fate::Defeated { .. });
    let key = |it: &Importance| {
        (
            it.defeated_by.unwrap_or(usize::MAX),
            is_safe(it),
            it.share_left,
            -it.worst_seconds.unwrap_or(0.0),
        )
    };
    all.sort_by(|a, b| key(a).partial_cmp(&key(b)).expect("they are numbers"));
    all
}

impl Bench {
    /// `cases` are those with losses among these components alone, or among their likes.
    fn weigh<'c>(
        &self,
        names: Vec<String>,
        is_meant: impl Fn(&Unit) -> bool,
        cases: impl Iterator<Item = &'c Case> + Clone,
    ) -> Result<Importance> {
        let lost =
            Vec::from_iter(self.formed.units.iter().filter(|it| is_meant(it)).map(|it| it.number));
        let end = self.run(&lost, Time::ZERO)?;
        let (root, units) = (&end.organisation.root, &end.organisation.units);
        let share_left = score(root, &Assessor::new(&self.spec, units).assess(root));
        let seconds = |it: &Case| match it.fate {
            Fate::Repaired { worst_seconds, .. } if it.components.len() == 1 => Some(worst_seconds),
            _ => None,
        };
        Ok(Importance {
            names,
            count: lost.len(),
            defeated_by: cases
                .clone()
                .filter(|it| it.is_defeat())
                .map(|it| it.components.len())
                .min(),
            worst_seconds: cases.filter_map(seconds).reduce(f64::max),
            without: self.timed(&lost)?,
            share_left,
        })
    }

    pub fn rank_kinds(&self, cases: &[Case], tolerances: &[Tolerance]) -> Result<Vec<Importance>> {
        let mut all = Vec::new();
        for (number, kind) in self.spec.kinds.iter().enumerate() {
            let own = cases.iter().filter(|case| case.losses.iter().all(|it| it.kind == kind.name));
            let it = self.weigh(vec![kind.name.clone()], |unit| unit.kind == number, own)?;
            let limit = tolerances.get(number).filter(|it| it.is_exact && it.can_lose < it.count);
            let defeated_by = it.defeated_by.or(limit.map(|it| it.can_lose + 1));
            all.extend((it.count > 0).then_some(Importance { defeated_by, ..it }));
        }
        Ok(ranked(all))
    }

    pub fn rank_sites(&self, places: &Places, cases: &[Case]) -> Result<Vec<Importance>> {
        let (mut alike, mut numbers) = (Vec::<Vec<String>>::new(), FxHashMap::default());
        for composite in self.formed.root.all().into_iter().skip(1) {
            let number = *numbers.entry(places.likeness(&composite.path)).or_insert(alike.len());
            alike.resize(alike.len().max(number + 1), Vec::new());
            alike[number].push(composite.path.to_string());
        }
        let mut within = vec![Vec::new(); alike.len()];
        for case in cases {
            let owners = Vec::from_iter(
                case.components.iter().map(|it| owner(&self.formed.units[*it as usize])),
            );
            let common =
                ancestry(owners[0]).filter(|site| owners.iter().all(|it| is_within(it, site)));
            common
                .filter_map(|site| numbers.get(&places.likeness(site)))
                .for_each(|it| within[*it].push(case));
        }
        let weigh = |(names, cases): (Vec<String>, Vec<&Case>)| {
            let first = names[0].clone();
            self.weigh(names, |unit| is_within(owner(unit), &first), cases.into_iter())
        };
        let all = alike.into_iter().zip(within).map(weigh).collect::<Result<Vec<_>>>()?;
        Ok(ranked(all.into_iter().filter(|it| it.count > 0).collect()))
    }
}
