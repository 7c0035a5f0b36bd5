//! The sets of losses that differ by more than a swap of interchangeable parts.

use super::Loss;
use crate::{
    organisation::{Composite, Organisation, Unit},
    system::{Spec, TOP, ancestry, is_within},
};
use rustc_hash::{FxHashMap, FxHashSet};
use std::{
    collections::BTreeMap,
    hash::{DefaultHasher, Hash, Hasher},
};

/// Components of one kind with the same jobs and the same home.
struct Place<'a> {
    units: Vec<&'a Unit>,
    /// What it is and what it is in, up to the top, each as an identity and a likeness.
    lineage: Vec<((&'a str, usize), u64)>,
}

/// A set of losses is a sorted list of the numbers of places, with one entry for each component.
pub(super) struct Places<'a> {
    spec: &'a Spec,
    places: Vec<Place<'a>>,
    composites: FxHashMap<&'a str, u64>,
}

/// The composite that it works in, or that keeps it.
pub(super) fn owner(unit: &Unit) -> &str {
    unit.parents().next().map_or(TOP, |(path, _)| path)
}

fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

impl<'a> Places<'a> {
    pub fn of(spec: &'a Spec, formed: &'a Organisation) -> Self {
        let mut alike = BTreeMap::<_, Vec<_>>::new();
        for unit in formed.units.iter().filter(|it| it.health > 0.0) {
            let jobs = Vec::from_iter(unit.jobs.iter().map(|job| (&*job.composite, job.roles)));
            alike.entry((owner(unit), unit.kind, jobs, &*unit.home)).or_default().push(unit);
        }
        // A tie to another branch, by a job or a home there, makes both ends unlike any other.
        let (mut contents, mut likenesses) = (FxHashMap::<_, Vec<_>>::default(), Vec::new());
        for ((owner, kind, jobs, home), units) in &alike {
            let (ties, roles) = (
                jobs.iter().skip(1).map(|job| job.0),
                Vec::from_iter(jobs.iter().map(|job| job.1)),
            );
            let ties =
                Vec::from_iter(ties.chain(Some(*home).filter(|home| !is_within(owner, home))));
            let likeness = hash((
                kind,
                roles,
                units.len(),
                &ties,
                ancestry(owner).position(|path| path == *home),
            ));
            ties.iter()
                .for_each(|other| contents.entry(*other).or_default().push(hash((owner, other))));
            contents.entry(*owner).or_default().push(*likenesses.push_mut(likeness));
        }
        let mut composites = FxHashMap::default();
        liken(&formed.root, &contents, &mut composites);
        let places = alike.into_iter().zip(likenesses).zip(1..).map(
            |((((owner, ..), units), likeness), number)| {
                let above = ancestry(owner).map(|path| ((path, 0), composites[path]));
                Place {
                    units,
                    lineage: std::iter::once(((owner, number), likeness)).chain(above).collect(),
                }
            },
        );
        Self { spec, places: places.collect(), composites }
    }

    /// With no kinds, all stay.
    pub fn of_kinds(mut self, kinds: &[String]) -> Self {
        let all = &self.spec.kinds;
        self.places.retain(|it| kinds.is_empty() || kinds.contains(&all[it.units[0].kind].name));
        self
    }

    pub fn components(&self) -> usize {
        self.places.iter().map(|it| it.units.len()).sum()
    }

    /// Equal for two composites exactly if a swap turns one into the other.
    pub fn likeness(&self, composite: &str) -> u64 {
        hash(Vec::from_iter(ancestry(composite).map(|path| self.composites[path])))
    }

    /// Equal for two sets exactly if a swap turns one into the other.
    pub fn shape(&self, set: &[usize]) -> u64 {
        fn below(mut lineages: Vec<&[((&str, usize), u64)]>) -> u64 {
            lineages.sort_by_key(|lineage| lineage.last());
            let branch = |all: &[&[((&str, usize), u64)]]| match all[0].last() {
                Some((_, likeness)) => {
                    hash((likeness, below(all.iter().map(|it| &it[..it.len() - 1]).collect())))
                }
                None => all.len() as u64,
            };
            let mut branches =
                Vec::from_iter(lineages.chunk_by(|a, b| a.last() == b.last()).map(branch));
            branches.sort();
            hash(branches)
        }
        below(set.iter().map(|place| &*self.places[*place].lineage).collect())
    }

    /// One set of each shape that has one more loss than one of these, unless there are more than `limit`.
    pub fn grow(&self, sets: &[Vec<usize>], limit: usize) -> Option<Vec<Vec<usize>>> {
        let (mut seen, mut larger) = (FxHashSet::default(), Vec::new());
        for set in sets {
            for (number, place) in self.places.iter().enumerate() {
                let mut set = set.clone();
                set.insert(set.partition_point(|other| *other < number), number);
                if set.iter().filter(|other| **other == number).count() <= place.units.len()
                    && seen.insert(self.shape(&set))
                {
                    larger.push(set);
                }
            }
            (larger.len() <= limit).then_some(())?;
        }
        Some(larger)
    }

    /// A set in words, and as the numbers of components.
    pub fn describe(&self, set: &[usize]) -> (Vec<Loss>, Vec<u32>) {
        let (mut losses, mut components) = (Vec::new(), Vec::new());
        for same in set.chunk_by(|a, b| a == b) {
            let units = &self.places[same[0]].units[..same.len()];
            let job = |job: &crate::organisation::Job| match job.roles {
                0 => format!("{} in reserve", job.composite),
                roles => {
                    format!("{} as {}", job.composite, self.spec.role_names(roles).join(" and "))
                }
            };
            let is_supplier =
                self.spec.kinds.iter().any(|it| it.suppliers.contains(&units[0].kind));
            let spare = units[0].keeper.iter().map(|(keeper, _)| {
                format!("{keeper}{}", if is_supplier { "" } else { " as spare" })
            });
            let place = Some(Vec::from_iter(units[0].jobs.iter().map(job).chain(spare)).join(", "));
            losses.push(Loss {
                kind: self.spec.kinds[units[0].kind].name.clone(),
                place,
                count: same.len(),
            });
            components.extend(units.iter().map(|unit| unit.number));
        }
        (losses, components)
    }
}

/// Gives composites that are alike, with all in them, the same number.
fn liken<'a>(
    composite: &'a Composite,
    contents: &FxHashMap<&str, Vec<u64>>,
    likenesses: &mut FxHashMap<&'a str, u64>,
) -> u64 {
    let mut parts = contents.get(&*composite.path).cloned().unwrap_or_default();
    parts.extend(composite.children.iter().map(|child| liken(child, contents, likenesses)));
    parts.sort();
    let mission = Vec::from_iter(composite.mission.iter().map(|amount| amount.to_bits()));
    let likeness = hash((composite.goal, composite.plan, composite.roles, mission, parts));
    likenesses.insert(&composite.path, likeness);
    likeness
}
