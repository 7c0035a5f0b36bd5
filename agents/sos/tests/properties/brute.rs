//! Every plan, with every set of roles for every player.

use crate::random::{Amounts, Design, Group, Part};
use rolecall_sos::Outline;
use std::collections::BTreeSet;

/// A component of a kind or else a composite, with its roles as bits.
#[derive(Clone, Copy)]
struct Player {
    kind: Option<usize>,
    has: Amounts,
    roles: usize,
}

/// For each component that works: the groups whose first role it may still take, as bits, into how
/// many shares it is divided, and how many of those are left.
type Jobs = Vec<Option<(u8, usize, usize)>>;

/// No design has more composites that could share a component.
const MOST_SHARES: usize = 6;

fn covers(has: Amounts, needs: Amounts) -> bool {
    has[0] + 1e-9 >= needs[0] && has[1] + 1e-9 >= needs[1]
}

fn sum(all: impl Iterator<Item = Amounts>) -> Amounts {
    all.fold([0.0; 2], |sum, it| [sum[0] + it[0], sum[1] + it[1]])
}

/// A composite's capacities, if its players keep to its group's bounds.
fn capacities(group: Option<&Group>, players: &[Player]) -> Option<Amounts> {
    let Some(group) = group else { return Some(sum(players.iter().map(|it| it.has))) };
    let playing = |role: Option<usize>| {
        players.iter().filter(move |it| it.roles & role.map_or(3, |role| 1 << role) != 0)
    };
    let keeps = group.roles.iter().enumerate().all(|(at, role)| {
        (role.min..=role.max).contains(&playing(Some(at)).count())
            && playing(Some(at)).all(|it| {
                covers(it.has, role.each) && role.kind.is_none_or(|kind| it.kind == Some(kind))
            })
            && covers(sum(playing(Some(at)).map(|it| it.has)), role.total)
    });
    let capacity = |at: usize| {
        let (fold, role, scale) = group.formulas[at];
        let values = playing(role).map(|it| it.has[at]);
        scale
            * match fold {
                "sum" => values.sum(),
                "min" => values.reduce(f64::min).unwrap_or(0.0),
                "max" => values.fold(0.0, f64::max),
                _ => values.count() as f64,
            }
    };
    (keeps && (group.is_compatible || players.iter().all(|it| it.roles != 3)))
        .then(|| [0, 1].map(capacity))
}

/// The least that a composite has after any so many of its own components are lost, if it always keeps its bounds.
fn sure_capacities(group: &Group, players: &[Player], losses: usize) -> Option<Amounts> {
    let can_fail = |at: usize| players[at].kind.is_some() && players[at].roles != 0;
    let all = (0..players.len()).filter(|at| can_fail(*at)).fold(0usize, |all, at| all | 1 << at);
    let sets = (0..=all * losses.min(1))
        .filter(|set| set & !all == 0 && set.count_ones() as usize <= losses);
    sets.into_iter().try_fold([f64::MAX; 2], |least, set| {
        let left = players.iter().enumerate().filter(|(at, _)| set >> at & 1 == 0);
        let has = capacities(Some(group), &Vec::from_iter(left.map(|it| *it.1)))?;
        Some([0, 1].map(|at| least[at].min(has[at])))
    })
}

fn player(design: &Design, part: Part, roles: usize, shares: usize) -> Player {
    Player {
        kind: Some(part.kind),
        has: design.kinds[part.kind].has.map(|it| it * part.health / shares as f64),
        roles,
    }
}

/// Every way to meet a goal, each with the jobs so far and with the bits of its capacities.
fn ways(
    design: &Design,
    parts: &[Part],
    goal: usize,
    jobs: &Jobs,
    losses: usize,
) -> BTreeSet<(Jobs, [u64; 2])> {
    let (goal, mut found) = (&design.goals[goal], BTreeSet::new());
    for plan in &goal.plans {
        let meets = |(_, has): &(Jobs, [u64; 2])| covers(has.map(f64::from_bits), goal.needs);
        if plan.is_sequence {
            let steps: Option<Vec<_>> = plan
                .subgoals
                .iter()
                .map(|step| ways(design, parts, *step, jobs, losses).into_iter().find(meets))
                .collect();
            found.extend(steps.into_iter().flatten());
            continue;
        }
        let mut families = vec![(jobs.clone(), Vec::new())];
        for subgoal in &plan.subgoals {
            let grow = |(jobs, children): (Jobs, Vec<_>)| {
                ways(design, parts, *subgoal, &jobs, losses)
                    .into_iter()
                    .map(move |(jobs, has)| (jobs, [&children[..], &[has]].concat()))
            };
            families = families.into_iter().flat_map(grow).collect();
        }
        for (jobs, children) in families {
            let Some(number) = plan.group else {
                let has = sum(children.iter().map(|has| has.map(f64::from_bits)));
                found.extend(Some((jobs, has.map(f64::to_bits))).filter(meets));
                continue;
            };
            let (group, sets) =
                (&design.groups[number], 1usize << design.groups[number].roles.len());
            let pairs = design.shared.iter().flat_map(|[a, b]| [(*a, *b), (*b, *a)]);
            let partners =
                pairs.filter(|(own, _)| *own == number).fold(0, |all, (_, other)| all | 1 << other);
            // Each is a set of roles and a number of shares.
            let whole = || Vec::from_iter((0..sets).map(|roles| (roles, 1)));
            let choices = |job: &Option<(u8, usize, usize)>| match *job {
                None if partners == 0 => whole(),
                None => whole().into_iter().chain((2..=MOST_SHARES).map(|of| (1, of))).collect(),
                Some((open, shares, 1..)) if open >> number & 1 == 1 => vec![(0, 1), (1, shares)],
                Some(_) => vec![(0, 1)],
            };
            let choices =
                Vec::from_iter(jobs.iter().map(choices).chain(children.iter().map(|_| whole())));
            for mut choice in 0..choices.iter().map(Vec::len).product::<usize>() {
                let (roles, shares): (Vec<_>, Vec<_>) =
                    choices.iter().map(|of| (of[choice % of.len()], choice /= of.len()).0).unzip();
                let units =
                    (0..parts.len()).map(|at| player(design, parts[at], roles[at], shares[at]));
                let composites = children.iter().zip(&roles[parts.len()..]).map(|(has, roles)| {
                    Player { kind: None, has: has.map(f64::from_bits), roles: *roles }
                });
                if let Some(has) =
                    sure_capacities(group, &Vec::from_iter(units.chain(composites)), losses)
                        .filter(|has| covers(*has, goal.needs))
                {
                    let mut jobs = jobs.clone();
                    for at in (0..parts.len()).filter(|at| roles[*at] != 0) {
                        let (open, of, left) =
                            jobs[at].unwrap_or((partners, shares[at], shares[at]));
                        let open = open & if roles[at] == 1 { partners } else { 0 };
                        jobs[at] = Some(if open == 0 || left == 1 {
                            (0, 0, 0)
                        } else {
                            (open, of, left - 1)
                        });
                    }
                    found.insert((jobs, has.map(f64::to_bits)));
                }
            }
        }
    }
    found
}

/// The least that an organisation costs, if there is one.
pub fn cheapest(design: &Design, parts: &[Part]) -> Option<f64> {
    let cost = |(jobs, _): (Jobs, _)| {
        parts
            .iter()
            .zip(jobs)
            .filter(|(_, job)| job.is_some())
            .map(|(part, _)| design.kinds[part.kind].cost)
            .sum()
    };
    ways(design, parts, design.goal, &vec![None; parts.len()], 0)
        .into_iter()
        .map(cost)
        .reduce(f64::min)
}

/// The most losses that any organisation survives with no repair.
pub fn most_losses(design: &Design, parts: &[Part]) -> Option<usize> {
    let is_possible = |losses: &usize| {
        !ways(design, parts, design.goal, &vec![None; parts.len()], *losses).is_empty()
    };
    (0..=parts.len()).take_while(is_possible).last()
}

/// Whether an organisation meets its goal, judged by who it says plays what.
pub fn is_met(design: &Design, top: &Outline) -> bool {
    fn has(design: &Design, top: &Outline, it: &Outline) -> Option<Amounts> {
        let bits =
            |roles: &[String]| roles.iter().map(|role| if role == "r1" { 2 } else { 1 }).sum();
        let mut players = Vec::new();
        for child in &it.children {
            players.push(Player {
                kind: None,
                has: has(design, top, child)?,
                roles: bits(&child.roles),
            });
        }
        for member in it.members.iter().filter(|member| !member.roles.is_empty()) {
            let part = Part { kind: member.kind[1..].parse().unwrap(), health: member.health };
            for number in &member.components {
                let members = top.all().into_iter().flat_map(|it| &it.members);
                let shares = members.filter(|it| it.components.contains(number)).count();
                players.push(player(design, part, bits(&member.roles), shares));
            }
        }
        let (goal, group) =
            (&design.goals[it.goal[1..].parse::<usize>().unwrap()], design.group_of(it));
        let subgoals = Vec::from_iter(
            it.children
                .iter()
                .map(|child| &child.goal)
                .chain(&it.later_steps)
                .map(|name| name[1..].parse().unwrap()),
        );
        let is_planned = goal.plans.iter().any(|plan| {
            plan.group == group
                && if plan.is_sequence {
                    plan.subgoals.ends_with(&subgoals)
                } else {
                    plan.subgoals == subgoals
                }
        });
        capacities(group.map(|group| &design.groups[group]), &players)
            .filter(|has| is_planned && covers(*has, goal.needs))
    }
    has(design, top, top).is_some()
}
