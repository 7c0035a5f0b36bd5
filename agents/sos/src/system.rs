//! What a user declares. Things refer to each other by their numbers, in order of declaration.

mod disturbances;
mod goals;
mod groups;
mod read;

use rolecall_input::Given;
use rolecall_kernel::Time;
use serde::{Deserialize, Serialize};
use std::{ops::Range, sync::Arc};

/// Roles of any groups, by their numbers.
pub(crate) type Roles = u128;
/// A quantity of each capacity.
pub(crate) type Amounts = Vec<f64>;
/// A composite's name: its goals from the top down, as in `quay#1.platoon#2`.
pub(crate) type Path = Arc<str>;

pub(crate) const TOP: &str = "top";
/// The role and the group of a plan that names no group.
pub(crate) const OPEN: usize = 0;
pub(crate) const MAX_COMPONENTS: usize = 100_000;

/// Whether a quantity reaches a bound, but for rounding.
pub(crate) fn reaches(has: f64, needs: f64) -> bool {
    has >= needs * (1.0 - 1e-9)
}

pub(crate) fn is_within(path: &str, scope: &str) -> bool {
    scope == TOP
        || path.strip_prefix(scope).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
}

pub(crate) fn parent(path: &str) -> Option<&str> {
    (path != TOP).then(|| path.rsplit_once('.').map_or(TOP, |(parent, _)| parent))
}

/// A path, and those of its ancestors.
pub(crate) fn ancestry(path: &str) -> impl Iterator<Item = &str> {
    std::iter::successors(Some(path), |path| parent(path))
}

pub(crate) fn members(roles: Roles) -> impl Iterator<Item = usize> {
    let rests = std::iter::successors(Some(roles), |rest| Some(rest & rest.wrapping_sub(1)));
    rests.take_while(|rest| *rest != 0).map(|rest| rest.trailing_zeros() as usize)
}

/// Components, groups and goals, checked and ready to use. Clones are cheap.
#[derive(Clone)]
pub struct System(pub(crate) Arc<Spec>);

impl std::fmt::Debug for System {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.debug_tuple("System").field(&self.0.name).finish()
    }
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Spec {
    #[serde(skip)]
    pub name: String,
    /// With their periods, from the components' up to the top's.
    pub levels: Vec<(String, Time)>,
    /// With their units.
    pub capacities: Vec<(String, String)>,
    pub kinds: Vec<Kind>,
    pub groups: Vec<Group>,
    pub roles: Vec<Role>,
    pub goals: Vec<Goal>,
    pub goal: usize,
    pub objective: Objective,
    pub reach: Reach,
    pub budget: u64,
    pub disturbances: Vec<Disturbance>,
    /// Where each random disturbance is written, and the numbers of those that it stands for.
    #[serde(skip)]
    pub random: Vec<(Given, Range<usize>)>,
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub(crate) enum Objective {
    #[default]
    Fewest,
    Cheapest,
    MostSpare,
}

/// How far a loss may be repaired.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub(crate) enum Reach {
    None,
    /// Anywhere below the top, and in the top's own roles.
    Local,
    #[default]
    Escalate,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Kind {
    pub name: String,
    pub capacities: Amounts,
    pub cost: f64,
    /// How many there are at the start, by home.
    pub stock: Vec<(Path, usize)>,
}

/// What can play a role: a component of a kind, or the composite that has a goal.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) enum Sort {
    Kind(usize),
    Goal(usize),
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Role {
    pub name: String,
    /// Anything, if there is no list.
    pub players: Option<Vec<Sort>>,
    pub min: usize,
    pub max: usize,
    pub each: Amounts,
    pub total: Amounts,
    /// The roles that a player may also have in this group, and in others.
    pub within: Roles,
    pub across: Roles,
}

impl Role {
    pub fn admits(&self, sort: Sort, capacities: &[f64]) -> bool {
        self.is_for(sort)
            && capacities.iter().zip(&self.each).all(|(has, needs)| reaches(*has, *needs))
    }

    pub fn is_for(&self, sort: Sort) -> bool {
        self.players.as_ref().is_none_or(|players| players.contains(&sort))
    }
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(crate) enum Fold {
    Sum,
    Min,
    Max,
    Count,
}

/// How one of a composite's capacities follows from the capacity `of` of some roles' players.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Formula {
    pub fold: Fold,
    pub roles: Roles,
    pub of: usize,
    pub scale: f64,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Group {
    pub name: String,
    pub level: usize,
    pub forming: Time,
    pub coupled: bool,
    pub roles: Roles,
    /// One for each capacity.
    pub formulas: Vec<Formula>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Goal {
    pub name: String,
    pub level: usize,
    pub needs: Amounts,
    pub priority: i32,
    pub duration: Time,
    pub deadline: Option<Time>,
    /// A choice.
    pub plans: Vec<Plan>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Plan {
    pub group: usize,
    /// Whether the subgoals come one after another, instead of side by side.
    pub is_sequence: bool,
    /// Each with its part of a path.
    pub subgoals: Vec<(usize, String)>,
}

impl Plan {
    /// The goals and paths of the children of `parent`.
    pub fn children<'a>(&'a self, parent: &'a str) -> impl Iterator<Item = (usize, Path)> + 'a {
        let path = move |part: &str| {
            if parent == TOP { part.into() } else { format!("{parent}.{part}").into() }
        };
        self.subgoals.iter().map(move |(goal, part)| (*goal, path(part)))
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum Event {
    /// Leaves some components of a kind with this share of their capacities, perhaps only for a time.
    Harm {
        kind: usize,
        left: f64,
        lasts: Option<Time>,
    },
    Recover(usize),
    Arrive(usize),
    Dissolve(Path),
    Goal(usize),
    /// Fails the components with these numbers.
    Strike(Vec<u32>),
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Disturbance {
    pub event: Event,
    /// When it happens, or when it begins to happen at random.
    pub at: Time,
    /// The mean time between random occurrences.
    pub every: Option<Time>,
    pub count: usize,
    /// Where it happens, or the home of what arrives.
    pub place: Path,
    /// Whether it spares the spares.
    pub working_only: bool,
}

impl Spec {
    pub fn plan(&self, goal: usize, plan: usize) -> (&Plan, &Group) {
        let plan = &self.goals[goal].plans[plan];
        (plan, &self.groups[plan.group])
    }

    /// The level of the composite that has a path and a goal.
    pub fn level(&self, path: &str, goal: usize) -> usize {
        if path == TOP { self.levels.len() - 1 } else { self.goals[goal].level }
    }

    /// Whether a component with some roles may take others in another group.
    pub fn may_share(&self, held: Roles, more: Roles) -> bool {
        members(more).all(|role| held & !self.roles[role].across == 0)
    }

    /// The most groups of a composite and below it that could share one component.
    pub fn sharers(&self, goal: usize) -> usize {
        let count = |plan: &Plan| {
            let mut roles = members(self.groups[plan.group].roles);
            let below = plan.subgoals.iter().map(|(goal, _)| self.sharers(*goal));
            usize::from(roles.any(|role| self.roles[role].across != 0)) + below.sum::<usize>()
        };
        self.goals[goal].plans.iter().map(count).max().unwrap_or(0)
    }

    pub fn is_shareable(&self, held: Roles) -> bool {
        held != 0 && self.roles.iter().any(|role| held & !role.across == 0)
    }

    /// Whether the composite at a path is told of its children's losses.
    pub fn hears_losses(&self, path: &str) -> bool {
        self.reach == Reach::Escalate || (self.reach == Reach::Local && path != TOP)
    }

    pub fn role_names(&self, roles: Roles) -> Vec<String> {
        members(roles).map(|role| self.roles[role].name.clone()).collect()
    }
}

impl System {
    /// Its name.
    pub fn name(&self) -> &str {
        &self.0.name
    }

    /// The names of its levels, from the components' up to the top's.
    pub fn levels(&self) -> impl Iterator<Item = &str> {
        self.0.levels.iter().map(|(name, _)| &**name)
    }

    /// The names and units of the capacities that some goal needs.
    pub fn needs(&self) -> impl Iterator<Item = (&str, &str)> {
        let is_needed =
            |(at, _): &(usize, _)| self.0.goals.iter().any(|goal| goal.needs[*at] > 0.0);
        self.0
            .capacities
            .iter()
            .enumerate()
            .filter(is_needed)
            .map(|(_, (name, unit))| (&**name, &**unit))
    }

    /// Whether a component may work in several groups at once.
    #[doc(hidden)]
    pub fn shares_components(&self) -> bool {
        self.0.roles.iter().any(|role| role.across != 0)
    }

    /// A time by which all that happens at set times is over, and has had time to be repaired.
    #[doc(hidden)]
    pub fn horizon(&self) -> Time {
        let over = |it: &Disturbance| match it.event {
            Event::Harm { lasts: Some(lasts), .. } => it.at + lasts,
            _ => it.at,
        };
        let Spec { disturbances, levels, groups, goals, .. } = &*self.0;
        let delays = levels.iter().map(|it| it.1).chain(groups.iter().map(|it| it.forming));
        let delays = delays.chain(goals.iter().map(|it| it.duration)).flat_map(|it| [it; 2]);
        let last =
            disturbances.iter().map(over).chain(goals.iter().filter_map(|it| it.deadline)).max();
        delays.fold(last.unwrap_or_default(), |sum, delay| sum + delay).min(Time::MAX)
    }
}
