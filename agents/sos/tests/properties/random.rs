//! Small systems as plain numbers, and as files.

use rolecall_kernel::Rng;
use rolecall_sos::Outline;
use serde_json::{Map, Value, json};

pub type Amounts = [f64; 2];

pub struct Kind {
    pub has: Amounts,
    pub cost: f64,
    count: usize,
    home: Option<usize>,
}

/// One component.
#[derive(Clone, Copy)]
pub struct Part {
    pub kind: usize,
    pub health: f64,
}

pub struct Role {
    /// The one kind that may play it, or else anything.
    pub kind: Option<usize>,
    pub min: usize,
    pub max: usize,
    pub each: Amounts,
    pub total: Amounts,
}

pub struct Group {
    pub roles: Vec<Role>,
    pub is_compatible: bool,
    /// For each capacity: how it is folded, over which role if not all, and the scale.
    pub formulas: [(&'static str, Option<usize>, f64); 2],
    forming: usize,
}

pub struct Plan {
    pub group: Option<usize>,
    pub subgoals: Vec<usize>,
    pub is_sequence: bool,
}

pub struct Goal {
    pub needs: Amounts,
    pub plans: Vec<Plan>,
    priority: usize,
}

pub struct Design {
    pub kinds: Vec<Kind>,
    pub groups: Vec<Group>,
    pub goals: Vec<Goal>,
    pub goal: usize,
    /// The groups whose first roles one component may have at once.
    pub shared: Option<[usize; 2]>,
}

fn bounds(rng: &mut Rng, chance: f64, most: usize) -> Amounts {
    [(); 2].map(|()| if rng.chance(chance) { 1.0 + rng.below(most) as f64 } else { 0.0 })
}

fn table(amounts: Amounts) -> Value {
    json!({"c0": amounts[0], "c1": amounts[1]})
}

fn named<T>(
    letter: char,
    items: &[T],
    describe: impl Fn(usize, &T) -> Value,
) -> Map<String, Value> {
    items
        .iter()
        .enumerate()
        .map(|(at, item)| (format!("{letter}{at}"), describe(at, item)))
        .collect()
}

impl Design {
    /// Goals 0 and 1 have groups 0 and 1, goal 2 has group 2, and the last is above them all.
    pub fn random(rng: &mut Rng) -> Self {
        let counts = *rng.choose(&[&[5][..], &[3, 2], &[2, 3], &[2, 2, 1], &[1, 2, 2]]).unwrap();
        let kind = |count: &usize| Kind {
            has: bounds(rng, 0.85, 4),
            cost: 1.0 + rng.below(3) as f64,
            count: *count,
            home: rng.chance(0.6).then(|| rng.below(9)),
        };
        let mut kinds: Vec<_> = counts.iter().map(kind).collect();
        let group = |number| {
            let role = |rng: &mut Rng| {
                let min = usize::from(rng.chance(0.6)) + usize::from(rng.chance(0.1));
                let kind = (number < 2 && rng.chance(0.2)).then(|| rng.below(kinds.len()));
                Role {
                    kind,
                    min,
                    max: min.max(1) + [0, 1, 9][rng.below(3)],
                    each: bounds(rng, 0.2, 3),
                    total: bounds(rng, 0.15, 5),
                }
            };
            let roles: Vec<_> = (0..1 + rng.below(2)).map(|_| role(rng)).collect();
            let formula = |()| {
                (
                    ["sum", "sum", "min", "max", "count"][rng.below(5)],
                    rng.chance(0.3).then(|| rng.below(roles.len())),
                    [1.0, 1.0, 0.5, 2.0][rng.below(4)],
                )
            };
            Group {
                formulas: [(); 2].map(formula),
                is_compatible: rng.chance(0.5),
                forming: rng.below(8),
                roles,
            }
        };
        let groups = (0..4).map(group).collect();
        let goal = |number: usize| {
            let plan = |rng: &mut Rng| {
                let subgoals: Vec<_> = (0..1 + rng.below(2))
                    .filter(|_| number >= 2)
                    .map(|_| rng.below(number))
                    .collect();
                let is_sequence = number == 3 && rng.chance(0.1);
                let group = if number < 2 {
                    Some(rng.below(2))
                } else {
                    (!is_sequence && rng.chance(0.5)).then_some(number)
                };
                Plan { group, subgoals, is_sequence }
            };
            Goal {
                plans: (0..1 + usize::from(rng.chance(0.3))).map(|_| plan(rng)).collect(),
                needs: bounds(rng, 0.3, 4),
                priority: rng.below(2),
            }
        };
        let goals = (0..4).map(goal).collect();
        let shared = rng.chance(0.25).then(|| [rng.below(3), rng.below(2)]);
        // Brute force also tries every way to divide a component, so it can take fewer.
        let most = if shared.is_some() { 3 / kinds.len() } else { usize::MAX };
        kinds.iter_mut().for_each(|kind| kind.count = kind.count.min(most));
        Self { kinds, groups, goals, goal: 3, shared }
    }

    pub fn has_sequence(&self) -> bool {
        self.goals.iter().flat_map(|goal| &goal.plans).any(|plan| plan.is_sequence)
    }

    pub fn parts(&self) -> Vec<Part> {
        self.kinds
            .iter()
            .enumerate()
            .flat_map(|(kind, it)| vec![Part { kind, health: 1.0 }; it.count])
            .collect()
    }

    /// The composites that the last goal may have.
    pub fn places(&self) -> Vec<String> {
        let below =
            |goal: usize| self.goals[goal].plans.iter().flat_map(|plan| plan.subgoals.clone());
        let goals = below(3).flat_map(|goal| below(goal).chain([goal]));
        goals.map(|goal| format!("g{goal}")).chain(["top".into()]).collect()
    }

    pub fn group_of(&self, composite: &Outline) -> Option<usize> {
        composite.group.as_ref().map(|name| name[1..].parse().unwrap())
    }

    pub fn maxima(&self, composite: &Outline) -> Vec<(String, usize)> {
        let roles =
            self.group_of(composite).into_iter().flat_map(|group| &self.groups[group].roles);
        roles.enumerate().map(|(at, role)| (format!("r{at}"), role.max)).collect()
    }

    pub fn file(&self) -> Value {
        let kind = |_, kind: &Kind| {
            // One of them has a home, if the goal that it names stands for one composite.
            let places = self.places();
            let home = kind
                .home
                .map(|at| &places[at % places.len()])
                .filter(|home| places.iter().filter(|it| it == home).count() == 1);
            let homes = Map::from_iter(home.map(|home| (home.clone(), 1.into())));
            json!({"count": kind.count - homes.len(), "homes": homes, "cost": kind.cost, "capacities": table(kind.has)})
        };
        let role = |_, role: &Role| {
            let mut it = json!({"min": role.min, "max": role.max, "each": table(role.each), "total": table(role.total)});
            role.kind.into_iter().for_each(|kind| it["players"] = format!("k{kind}").into());
            it
        };
        let group = |number: usize, group: &Group| {
            let roles = named('r', &group.roles, role);
            let some = |only: Option<usize>| {
                Vec::from_iter(
                    roles
                        .keys()
                        .enumerate()
                        .filter(|(at, _)| only.is_none_or(|only| only == *at))
                        .map(|it| it.1),
                )
            };
            let capacities = named(
                'c',
                &group.formulas,
                |_, (fold, only, scale)| json!({*fold: some(*only), "scale": scale}),
            );
            let compatible = some(Some(0).filter(|_| !group.is_compatible));
            json!({"level": format!("l{}", number.max(1)), "forming": group.forming, "compatible": compatible, "capacities": capacities, "roles": roles})
        };
        let plan = |plan: &Plan| {
            let subgoals = Vec::from_iter(plan.subgoals.iter().map(|goal| format!("g{goal}")));
            let mut it = json!({if plan.is_sequence { "sequence" } else { "parallel" }: subgoals});
            plan.group.into_iter().for_each(|group| it["group"] = format!("s{group}").into());
            it
        };
        let goal = |number: usize, goal: &Goal| {
            let plans = Value::from_iter(goal.plans.iter().map(plan));
            json!({"needs": table(goal.needs), "priority": goal.priority, "duration": 15, "level": format!("l{}", number.max(1)), "plans": plans})
        };
        json!({
            "goal": "g3",
            "objective": "cheapest",
            "levels": {"l0": 1, "l1": 2, "l2": 5, "l3": 3},
            "capacities": {"c0": "", "c1": ""},
            "compatible": Vec::from_iter(self.shared.iter().flatten().map(|group| format!("s{group}.r0"))),
            "components": named('k', &self.kinds, kind),
            "groups": named('s', &self.groups, group),
            "goals": named('g', &self.goals, goal),
        })
    }
}
