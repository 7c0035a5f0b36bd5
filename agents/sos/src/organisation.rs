//! An organisation as a value: a tree of composites, and the components with their jobs.

use crate::system::{Amounts, OPEN, Path, Reach, Roles, Spec, TOP, ancestry, is_within};
use rolecall_kernel::{Address, Time};
use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};

/// A component's place in one group. Without roles, it is held for a later step of a sequence.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Job {
    pub composite: Path,
    pub level: usize,
    #[serde(with = "role_list")]
    pub roles: Roles,
    /// When the group has formed around it.
    pub from: Time,
    pub coupled: bool,
    /// The innermost sequence that it is in.
    pub sequence: Option<Path>,
    /// Within one decision: among how many groups the search that gave it has divided the component.
    #[serde(skip)]
    pub ways: Option<usize>,
}

impl Job {
    /// Whether it leaves room for a job in a sequence, or in none. Later steps need a sequence's
    /// components for themselves, so none of those works outside it.
    pub fn allows(&self, sequence: &Option<Path>) -> bool {
        !self.coupled && self.roles != 0 && self.sequence == *sequence
    }
}

/// An elementary component.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Unit {
    pub number: u32,
    pub kind: usize,
    /// The share of its kind's capacities that it has.
    pub health: f64,
    /// How often its health has changed, which tells old news from new.
    pub revision: u32,
    pub home: Path,
    /// Who keeps it, and at which level, while it has no job.
    pub keeper: Option<(Path, usize)>,
    pub jobs: Vec<Job>,
    pub address: Option<Address<()>>,
}

impl Unit {
    pub fn new(number: u32, kind: usize, home: Path) -> Self {
        Self {
            number,
            kind,
            health: 1.0,
            revision: 0,
            keeper: Some((home.clone(), 0)),
            home,
            jobs: Vec::new(),
            address: None,
        }
    }

    pub fn capacities(&self, spec: &Spec) -> Amounts {
        spec.kinds[self.kind].capacities.iter().map(|amount| amount * self.health).collect()
    }

    /// What each of its groups has of it.
    pub fn share(&self, spec: &Spec) -> Amounts {
        let mut share = self.capacities(spec);
        share.iter_mut().for_each(|amount| *amount /= self.jobs.len().max(1) as f64);
        share
    }

    /// The composites that know of it, with their levels.
    pub fn parents(&self) -> impl Iterator<Item = (&Path, usize)> {
        let jobs = self.jobs.iter().map(|job| (&job.composite, job.level));
        jobs.chain(self.keeper.iter().map(|(path, level)| (path, *level)))
    }

    /// Its home, if it cannot leave that.
    pub fn site(&self, spec: &Spec) -> Option<&Path> {
        spec.kinds[self.kind].is_fixed.then_some(&self.home)
    }

    /// The site that a composite is at, for one with its home: a composite as deep as that home.
    fn site_of<'a>(&self, path: &'a str) -> &'a str {
        let depth = self.home.matches('.').count();
        path.match_indices('.').nth(depth).map_or(path, |(end, _)| &path[..end])
    }

    /// The site where it is. One that is kept above its home waits at home.
    fn whereabouts(&self) -> &str {
        let keeper = self.keeper.iter().map(|it| &it.0).find(|it| !is_within(&self.home, it));
        self.site_of(self.jobs.first().map(|job| &job.composite).or(keeper).unwrap_or(&self.home))
    }

    /// How long it takes to get to a composite.
    pub fn travel_to(&self, spec: &Spec, composite: &str) -> Time {
        match spec.kinds[self.kind].travel {
            travel if travel > Time::ZERO && self.whereabouts() != self.site_of(composite) => {
                travel
            }
            _ => Time::ZERO,
        }
    }

    /// The same, and to start if it has been idle.
    pub fn delay(&self, spec: &Spec, composite: &str) -> Time {
        let start = if self.is_at_work() { Time::ZERO } else { spec.kinds[self.kind].start };
        self.travel_to(spec, composite) + start
    }

    pub fn is_at_work(&self) -> bool {
        self.jobs.iter().any(|job| job.roles != 0)
    }

    pub fn is_idle(&self) -> bool {
        self.health > 0.0 && self.jobs.is_empty()
    }

    /// Whether it works outside its home.
    pub fn is_lent(&self) -> bool {
        self.jobs.iter().any(|job| !is_within(&job.composite, &self.home))
    }

    pub fn is_virtual(&self) -> bool {
        self.jobs.iter().any(|job| job.coupled)
    }

    pub fn job_in(&self, composite: &str) -> Option<&Job> {
        self.jobs.iter().find(|job| *job.composite == *composite)
    }
}

/// A composite component system.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Composite {
    pub path: Path,
    pub goal: usize,
    pub plan: usize,
    /// Its goal's needs, or more if its parent counts on more.
    pub mission: Amounts,
    /// In its parent's group.
    #[serde(with = "role_list")]
    pub roles: Roles,
    /// When that group has formed with it, and counts on it.
    pub from: Time,
    pub children: Vec<Composite>,
    /// When all of it has formed.
    pub ready: Time,
    /// Whether it has been dissolved, and waits for its parent to replace it.
    pub dissolved: bool,
    /// The innermost sequence above it.
    pub sequence: Option<Path>,
    /// Of a sequence: the present step, and how many components the later ones need held.
    /// `None` if there are too few for them.
    pub step: usize,
    pub held: Option<usize>,
    /// When the present step has had its time, once it has begun.
    pub step_ends: Option<Time>,
    /// Whether it and all below it met their bounds, when that was last looked at.
    pub is_met: bool,
}

impl Composite {
    pub fn new(spec: &Spec, path: Path, goal: usize) -> Self {
        Self {
            path,
            goal,
            plan: 0,
            mission: spec.goals[goal].needs.clone(),
            roles: 0,
            from: Time::ZERO,
            children: Vec::new(),
            ready: Time::ZERO,
            dissolved: false,
            sequence: None,
            step: 0,
            held: Some(0),
            step_ends: None,
            is_met: false,
        }
    }

    /// It and all below it, parents first.
    pub fn all(&self) -> Vec<&Self> {
        std::iter::once(self).chain(self.children.iter().flat_map(Self::all)).collect()
    }

    /// Calls `visit` for it and all below it.
    pub fn for_each_mut(&mut self, visit: &mut impl FnMut(&mut Self)) {
        visit(self);
        self.children.iter_mut().for_each(|child| child.for_each_mut(visit));
    }

    /// A place in its group.
    pub fn job(&self, spec: &Spec, roles: Roles) -> Job {
        Job {
            composite: self.path.clone(),
            level: spec.level(&self.path, self.goal),
            roles,
            from: Time::ZERO,
            coupled: spec.plan(self.goal, self.plan).1.coupled,
            sequence: self.sequence.clone(),
            ways: None,
        }
    }

    /// Whether it is a sequence with steps still to come.
    pub fn has_later_steps(&self, spec: &Spec) -> bool {
        let (plan, _) = spec.plan(self.goal, self.plan);
        plan.is_sequence && self.step + 1 < plan.subgoals.len()
    }

    /// Whether its head may use the whole repair ladder.
    pub fn may_repair(&self, spec: &Spec) -> bool {
        spec.hears_losses(&self.path) || (spec.reach == Reach::Local && self.children.is_empty())
    }

    /// Whether its head may at least fill its own roles with its own spares.
    pub fn may_use_spares(&self, spec: &Spec) -> bool {
        let has_group = spec.plan(self.goal, self.plan).0.group != OPEN;
        self.may_repair(spec) || (spec.reach == Reach::Local && has_group)
    }

    pub fn children_by_path(&self) -> FxHashMap<&str, &Self> {
        self.children.iter().map(|child| (&*child.path, child)).collect()
    }
}

/// A composite with all below it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Organisation {
    pub root: Composite,
    pub units: Vec<Unit>,
}

impl Organisation {
    /// The top and the components, before anything is formed.
    pub fn unformed(spec: &Spec) -> Self {
        let kinds = spec.kinds.iter().enumerate();
        let stock = kinds
            .flat_map(|(kind, it)| it.stock.iter().map(move |(home, count)| (kind, home, *count)));
        let units = stock.flat_map(|(kind, home, count)| std::iter::repeat_n((kind, home), count));
        let units = units
            .zip(0..)
            .map(|((kind, home), number)| Unit::new(number, kind, home.clone()))
            .collect();
        let mut it = Self { root: Composite::new(spec, TOP.into(), spec.goal), units };
        it.cut_off(spec);
        it
    }

    /// Fails the components that lack one which they depend on.
    pub fn cut_off(&mut self, spec: &Spec) {
        let mut all = Vec::from_iter(self.units.iter().map(|it| (it.kind, &*it.home, it.health)));
        spec.cut_off(&mut all);
        let healths = Vec::from_iter(all.into_iter().map(|it| it.2));
        self.units.iter_mut().zip(healths).for_each(|(unit, health)| unit.health = health);
    }

    /// As it is at a time, when players that are still on their way count for nothing.
    pub fn formed_by(mut self, now: Time) -> Self {
        self.root.for_each_mut(&mut |it| it.roles *= u128::from(it.from <= now));
        self.units.iter_mut().for_each(|unit| unit.jobs.retain(|job| job.from <= now));
        self
    }

    /// Splits it into the root's own components, and the organisation of each child.
    pub fn split(mut self) -> (Self, Vec<Self>) {
        let shallow = |child: &Composite| Composite { children: Vec::new(), ..child.clone() };
        let children = std::mem::take(&mut self.root.children);
        self.root.children = children.iter().map(shallow).collect();
        let mut parts: Vec<_> =
            children.into_iter().map(|root| Self { root, units: Vec::new() }).collect();
        let numbers: FxHashMap<_, _> =
            self.root.children.iter().map(|child| &*child.path).zip(0..).collect();
        for unit in &self.units {
            let under =
                |(path, _): (&Path, _)| ancestry(path).find_map(|path| numbers.get(path).copied());
            let owners: FxHashSet<usize> = unit.parents().filter_map(under).collect();
            owners.into_iter().for_each(|owner| parts[owner].units.push(unit.clone()));
        }
        self.units.retain(|unit| unit.parents().any(|(path, _)| *path == self.root.path));
        (self, parts)
    }

    /// The reverse of `split`. Where two tell of one component, the later news counts.
    pub fn join(mut self, parts: Vec<Self>) -> Self {
        let mut roots = FxHashMap::default();
        for part in parts {
            self.units.extend(part.units);
            roots.insert(part.root.path.clone(), part.root);
        }
        for child in &mut self.root.children {
            roots.remove(&child.path).into_iter().for_each(|root| *child = root);
        }
        self.units.sort_by(|a, b| a.number.cmp(&b.number).then(b.revision.cmp(&a.revision)));
        self.units.dedup_by_key(|unit| unit.number);
        self
    }
}

/// JSON has no numbers of 128 bits.
mod role_list {
    use crate::system::{Roles, members};
    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    pub fn serialize<S: Serializer>(roles: &Roles, serializer: S) -> Result<S::Ok, S::Error> {
        Vec::from_iter(members(*roles)).serialize(serializer)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Roles, D::Error> {
        Ok(Vec::<u32>::deserialize(deserializer)?
            .into_iter()
            .fold(0, |all, role| all | 1u128.unbounded_shl(role)))
    }
}
