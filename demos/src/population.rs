//! Made-up people and their contacts, as the files that the scripted SEIR model reads.

use rolecall::Rng;
use std::collections::BTreeSet;

/// Each with its share of the people, and how many contacts outside the home each of them begins.
const AGE_GROUPS: [(&str, f64, usize); 4] =
    [("0-17", 0.2, 4), ("18-39", 0.3, 3), ("40-64", 0.32, 2), ("65+", 0.18, 1)];

/// Each person's age group and household.
fn persons(count: usize) -> Vec<(usize, usize)> {
    let (mut rng, mut household) = (Rng::new(1), 0);
    let person = |_| {
        let mut left = rng.unit();
        household += usize::from(rng.chance(0.4));
        let passes = |group: &(&str, f64, usize)| {
            left -= group.1;
            left < 0.0
        };
        (AGE_GROUPS.iter().position(passes).unwrap_or(0), household)
    };
    (0..count).map(person).collect()
}

pub fn people(count: usize) -> Vec<u8> {
    let rows = persons(count)
        .into_iter()
        .zip(1..)
        .map(|((group, _), id)| format!("{id},{}\n", AGE_GROUPS[group].0));
    ["id,age_group\n".to_string()].into_iter().chain(rows).collect::<String>().into()
}

/// A contact at home has the weight 1. Half of the others are within an age group.
pub fn contacts(count: usize) -> Vec<u8> {
    let (persons, mut rng, mut pairs) = (persons(count), Rng::new(2), BTreeSet::new());
    for (one, (group, household)) in persons.iter().enumerate() {
        pairs.extend(
            (one + 1..count).take_while(|it| persons[*it].1 == *household).map(|it| (one, it)),
        );
        for _ in 0..AGE_GROUPS[*group].2 {
            let is_peer = rng.chance(0.5);
            let other = std::iter::repeat_with(|| rng.below(count))
                .find(|it| *it != one && (!is_peer || persons[*it].0 == *group));
            pairs.extend(other.map(|other| (one.min(other), one.max(other))));
        }
    }
    let row = |(a, b): (usize, usize)| {
        format!("{},{},{}\n", a + 1, b + 1, if persons[a].1 == persons[b].1 { 1.0 } else { 0.5 })
    };
    ["source,target,weight\n".to_string()]
        .into_iter()
        .chain(pairs.into_iter().map(row))
        .collect::<String>()
        .into()
}
