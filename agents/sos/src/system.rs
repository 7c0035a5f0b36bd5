//! What a user declares. Things refer to each other by their numbers, in order of declaration.
//!
//! Checkpoints hold the fields that are not skipped. A restored run gets the others from its model.

mod disturbances;
mod goals;
mod groups;
mod kinds;
mod params;
mod read;

pub use params::{Parameter, Usage};

use rolecall_input::{Given, Node};
use rolecall_kernel::Time;
use rolecall_resources::Distribution;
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
    /// The path of every composite that could ever be formed, parents first.
    #[serde(skip)]
    pub places: Vec<Path>,
    #[serde(skip)]
    pub crews: Vec<Crew>,
    /// The kinds that depend on others, each after those.
    #[serde(skip)]
    pub dependents: Vec<usize>,
    /// Whether heads go back to a better organisation when they can.
    #[serde(skip)]
    pub returns: bool,
    #[serde(skip)]
    pub params: Vec<Parameter>,
    #[serde(skip)]
    pub file: Option<Arc<Node>>,
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub(crate) enum Objective {
    #[default]
    Fewest,
    Cheapest,
    MostSpare,
    Robust,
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
    #[serde(skip)]
    pub reliability: Option<Reliability>,
    #[serde(skip)]
    pub is_fixed: bool,
    /// How long one takes to reach another site, and to begin work when it has been idle.
    #[serde(skip)]
    pub travel: Time,
    #[serde(skip)]
    pub start: Time,
    /// The kinds of which it needs one in order, at its home or above.
    #[serde(skip)]
    pub suppliers: Vec<usize>,
}

/// How each component of a kind fails, and is repaired.
#[derive(Clone)]
pub(crate) struct Reliability {
    pub uptime: Distribution,
    pub repair: Option<Distribution>,
    pub crew: Option<usize>,
}

/// Repair crews that are alike.
#[derive(Clone)]
pub(crate) struct Crew {
    pub name: String,
    pub count: u32,
    pub cost: f64,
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
    /// Whether spares play it too.
    #[serde(skip)]
    pub is_hot: bool,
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
    /// Fails all components of some kinds at one place.
    Cause {
        name: String,
        kinds: Vec<usize>,
        lasts: Option<Distribution>,
    },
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

    pub fn has_standby(&self) -> bool {
        self.roles.iter().any(|role| role.is_hot)
    }

    pub fn has_delays(&self) -> bool {
        self.kinds.iter().any(|kind| kind.travel + kind.start > Time::ZERO)
    }

    /// A plan in a few words: its group, and its subgoals if another plan has that group too.
    pub fn plan_name(&self, goal: usize, number: usize) -> String {
        let (plan, group) = self.plan(goal, number);
        let mut subgoals = Vec::from_iter(plan.subgoals.iter().map(|it| &*self.goals[it.0].name));
        subgoals.dedup();
        let subgoals = subgoals.join(if plan.is_sequence { " then " } else { " and " });
        let alike = self.goals[goal].plans.iter().filter(|it| it.group == plan.group).count();
        match plan.group {
            OPEN => subgoals,
            _ if alike == 1 || subgoals.is_empty() => group.name.clone(),
            _ => format!("{} with {subgoals}", group.name),
        }
    }

    pub fn role_names(&self, roles: Roles) -> Vec<String> {
        members(roles).map(|role| self.roles[role].name.clone()).collect()
    }
}

impl Spec {
    pub fn cost_of_crews(&self) -> f64 {
        self.crews.iter().fold(0.0, |sum, crew| sum + f64::from(crew.count) * crew.cost)
    }

    /// Whole days in which about 5,000 failures happen, and no more than a hundred years.
    fn time_for_failures(&self) -> Time {
        let own = self.kinds.iter().filter_map(|kind| {
            let count: usize = kind.stock.iter().map(|it| it.1).sum();
            Some(count as f64 / kind.reliability.as_ref()?.uptime.mean())
        });
        let causes = self.disturbances.iter().filter(|it| matches!(it.event, Event::Cause { .. }));
        let rate: f64 = own.chain(causes.filter_map(|it| Some(1.0 / it.every?.as_f64()))).sum();
        let days = if rate > 0.0 { (5000.0 / rate / 86_400.0).ceil().min(36_525.0) } else { 0.0 };
        Time::units(days as u32 * 86_400)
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

    /// The goals below the top that some plan has.
    #[doc(hidden)]
    pub fn subgoals(&self) -> impl Iterator<Item = &str> {
        let parts =
            self.0.places.iter().filter_map(|path| path.rsplit('.').next()?.split('#').next());
        let used = std::collections::BTreeSet::from_iter(parts);
        self.0.goals.iter().map(|goal| &*goal.name).filter(move |name| used.contains(name))
    }

    /// What all its components and crews cost, at the start.
    pub fn cost(&self) -> f64 {
        let counts =
            self.0.kinds.iter().flat_map(|kind| kind.stock.iter().map(|it| (it.1, kind.cost)));
        counts.fold(self.0.cost_of_crews(), |sum, (count, cost)| sum + count as f64 * cost)
    }

    /// The longest mean time, in seconds, for which something that happens at random keeps a component
    /// down. It is infinite if that may be for good, and `None` if nothing happens at random.
    #[doc(hidden)]
    pub fn longest_repair(&self) -> Option<f64> {
        let mean = |lasts: Option<&Distribution>| lasts.map_or(f64::INFINITY, Distribution::mean);
        let repairs = self.0.kinds.iter().flat_map(|kind| &kind.reliability);
        let outages = self.0.disturbances.iter().filter_map(|it| match (&it.event, it.every) {
            (Event::Cause { lasts, .. }, every) => (every.is_some()
                || lasts.iter().any(|it| !it.is_constant()))
            .then(|| mean(lasts.as_ref())),
            (Event::Harm { lasts, .. }, Some(_)) => Some(lasts.map_or(f64::INFINITY, Time::as_f64)),
            (_, every) => every.and(Some(0.0)),
        });
        repairs.map(|it| mean(it.repair.as_ref())).chain(outages).reduce(f64::max)
    }

    /// Whether a component may work in several groups at once.
    #[doc(hidden)]
    pub fn shares_components(&self) -> bool {
        self.0.roles.iter().any(|role| role.across != 0)
    }

    /// Like [`last_set_time`](Self::last_set_time), and long enough for components and common causes to
    /// fail often.
    #[doc(hidden)]
    pub fn horizon(&self) -> Time {
        self.last_set_time().max(self.0.time_for_failures())
    }

    /// A time by which all that happens at set times is over, and has had time to be repaired.
    #[doc(hidden)]
    pub fn last_set_time(&self) -> Time {
        let over = |it: &Disturbance| match it.event {
            Event::Harm { lasts: Some(lasts), .. } => it.at + lasts,
            Event::Cause { lasts: Some(ref lasts), .. } => {
                it.at + Time::new(lasts.mean()).unwrap_or(Time::MAX)
            }
            _ => it.at,
        };
        let Spec { disturbances, levels, groups, goals, kinds, .. } = &*self.0;
        let delays = levels.iter().map(|it| it.1).chain(groups.iter().map(|it| it.forming));
        let delays = delays.chain(kinds.iter().map(|it| it.travel + it.start));
        let delays = delays.chain(goals.iter().map(|it| it.duration)).flat_map(|it| [it; 2]);
        let last =
            disturbances.iter().map(over).chain(goals.iter().filter_map(|it| it.deadline)).max();
        delays.fold(last.unwrap_or_default(), |sum, delay| sum + delay).min(Time::MAX)
    }
}
