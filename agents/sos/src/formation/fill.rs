//! The ways to fill one group's roles.
//!
//! The search takes the first bound that fails, and branches on how many players of one sort help
//! it, so it lists each minimal way and few others.

use super::Lack;
use crate::{
    bounds::{About, Bound, barred},
    system::{Amounts, Fold, Formula, Group, Roles, Sort, Spec, members, reaches},
};

/// Interchangeable candidates.
pub(super) struct Source {
    pub sort: Sort,
    pub capacities: Amounts,
    pub count: usize,
    /// The first source of these same candidates. The others follow it, and offer other shares of them.
    pub pool: usize,
    /// The roles that they have in other groups.
    pub held: Roles,
    /// Whether it keeps a part of them for other groups, which only some roles allow.
    pub is_for_sharing: bool,
    /// The least that one more of them adds to the objective.
    pub price: f64,
}

/// Some candidates of one source, each in the same roles.
#[derive(Clone, Copy)]
pub(super) struct Seat {
    pub source: usize,
    pub roles: Roles,
    pub count: usize,
}

/// How far the seats that are taken go towards a bound.
struct Tally {
    bound: Bound,
    has: f64,
    /// What one player of each seat adds.
    gains: Vec<f64>,
}

/// Who is told of what a fill finds.
pub(super) trait Listener {
    /// Counts a step. False ends the search.
    fn goes_on(&mut self) -> bool;
    /// Whether a fill that adds at least this much to the objective is of any use.
    fn affords(&self, price: f64) -> bool;
    /// A bound cannot be reached. `progress` is the number of bounds before it, and its own share.
    fn failed(&mut self, progress: f64, lack: impl FnOnce() -> Lack);
    fn found(&mut self, fill: &Fill);
}

pub(super) struct Fill<'a> {
    spec: &'a Spec,
    group: &'a Group,
    path: &'a str,
    needs: &'a [f64],
    sources: &'a [Source],
    pub seats: Vec<Seat>,
    /// Seats whose counts are settled on this branch.
    closed: Vec<bool>,
    tallies: Vec<Tally>,
    /// How many components it must be able to lose.
    losses: usize,
    /// By pool.
    taken: Vec<usize>,
    /// For each role of any group, its players.
    players: Vec<usize>,
}

impl<'a> Fill<'a> {
    pub fn new(
        spec: &'a Spec,
        group: &'a Group,
        path: &'a str,
        needs: &'a [f64],
        sources: &'a [Source],
        losses: usize,
    ) -> Self {
        let (seats, closed, tallies, taken, players) =
            (Vec::new(), Vec::new(), Vec::new(), vec![0; sources.len()], vec![0; spec.roles.len()]);
        let mut fill = Self {
            spec,
            group,
            path,
            needs,
            sources,
            seats,
            closed,
            tallies,
            losses,
            taken,
            players,
        };
        for source in 0..sources.len() {
            let seats =
                fill.role_sets(source).into_iter().map(|roles| Seat { source, roles, count: 0 });
            fill.seats.extend(seats);
        }
        fill.closed = vec![false; fill.seats.len()];
        for bound in Bound::all(spec, group, needs) {
            let gain =
                |seat: &Seat| bound.gain(group, seat.roles, &sources[seat.source].capacities);
            fill.tallies.push(Tally {
                bound,
                has: 0.0,
                gains: fill.seats.iter().map(gain).collect(),
            });
        }
        fill
    }

    /// The sets of roles that are worth giving to a source's candidates, the largest first.
    fn role_sets(&self, source: usize) -> Vec<Roles> {
        let (spec, Source { sort, capacities, held, is_for_sharing, .. }) =
            (self.spec, &self.sources[source]);
        let open = self.group.roles & !barred(self.group, self.needs, capacities);
        let open: Vec<_> = members(open)
            .filter(|role| {
                spec.roles[*role].admits(*sort, capacities)
                    && (*held == 0 || spec.may_share(*held, 1 << role))
            })
            .collect();
        let fits = |set: Roles, role: usize| set & !spec.roles[role].within == 0;
        let mut sets = vec![0];
        for &role in &open {
            let grown: Vec<_> =
                sets.iter().filter(|set| fits(**set, role)).map(|set| set | 1 << role).collect();
            sets.extend(grown);
        }
        // One more role does no harm if it has room for all, and does not keep a player from other groups.
        let everybody: usize = self.sources.iter().map(|source| source.count).sum();
        let is_harmless = |set: Roles, role: usize| {
            set >> role & 1 == 0
                && fits(set, role)
                && spec.roles[role].max >= everybody
                && !spec.is_shareable(set | held)
        };
        sets.retain(|set| *set != 0 && !open.iter().any(|role| is_harmless(*set, *role)));
        sets.retain(|set| !is_for_sharing || spec.is_shareable(*set));
        sets.sort_by_key(|set| std::cmp::Reverse(set.count_ones()));
        sets
    }

    /// How many more can take a seat.
    fn room(&self, Seat { source, roles, .. }: Seat) -> usize {
        let in_roles = members(roles).map(|role| self.spec.roles[role].max - self.players[role]);
        in_roles
            .fold(self.sources[source].count - self.taken[self.sources[source].pool], usize::min)
    }

    fn set(&mut self, seat: usize, count: usize) {
        let Seat { source, roles, count: old } = self.seats[seat];
        self.seats[seat].count = count;
        let taken = &mut self.taken[self.sources[source].pool];
        *taken = *taken + count - old;
        members(roles).for_each(|role| self.players[role] = self.players[role] + count - old);
        // Summed afresh, so that no rounding builds up.
        for at in 0..self.tallies.len() {
            let gains = &self.tallies[at].gains;
            if gains[seat] > 0.0 {
                self.tallies[at].has =
                    self.at_worst(Fold::Sum, gains.iter().copied().zip(&self.seats));
            }
        }
    }

    /// Folds a value for each seat, when the components that add the most are lost.
    fn at_worst<'s>(&self, fold: Fold, values: impl Iterator<Item = (f64, &'s Seat)>) -> f64 {
        if self.losses == 0 {
            return fold.apply(values.map(|(value, seat)| (value, seat.count)));
        }
        let (mut values, mut losses) = (Vec::from_iter(values), self.losses);
        values.sort_by(|a, b| b.0.total_cmp(&a.0));
        let whole = fold.apply(values.iter().map(|(value, seat)| (*value, seat.count)));
        let left = values.iter().map(|(value, seat)| {
            let is_component = matches!(self.sources[seat.source].sort, Sort::Kind(_));
            let lost = losses.min(seat.count * usize::from(is_component));
            losses -= lost;
            (*value, seat.count - lost)
        });
        whole.min(fold.apply(left))
    }

    fn helpers(&self, tally: &Tally) -> impl Iterator<Item = usize> {
        (0..self.seats.len()).filter(|at| {
            tally.gains[*at] > 0.0 && !self.closed[*at] && self.room(self.seats[*at]) > 0
        })
    }

    /// The most that a bound could come to, and the least that reaching it would add to the objective.
    fn outlook(&self, tally: &Tally) -> (f64, f64) {
        let Tally { bound, has, gains } = tally;
        let helper = |at: usize| (gains[at], self.sources[self.seats[at].source].pool);
        let mut sources: Vec<_> = self.helpers(tally).map(helper).collect();
        sources.dedup_by(|later, kept| {
            let is_same = later.1 == kept.1;
            kept.0 = if is_same { kept.0.max(later.0) } else { kept.0 };
            is_same
        });
        sources.sort_by(|a, b| b.0.total_cmp(&a.0));
        let rooms = members(bound.roles).map(|role| self.spec.roles[role].max - self.players[role]);
        let (mut room, mut most, mut rate) = (rooms.fold(0, usize::saturating_add), *has, f64::MAX);
        let (mut cheapest, largest) = (f64::MAX, sources.first().map_or(1.0, |(gain, _)| *gain));
        for (gain, source) in sources {
            let (count, price) = (
                room.min(self.sources[source].count - self.taken[source]),
                self.sources[source].price,
            );
            (room, most, rate, cheapest) = (
                room - count,
                most + gain * count as f64,
                rate.min(price / gain),
                cheapest.min(price),
            );
        }
        let missing = bound.needs * (1.0 - 1e-9) - has;
        (most, (missing * rate).max((missing / largest).ceil() * cheapest))
    }

    fn lack(&self, bound: &Bound, most: f64) -> Lack {
        match bound.about {
            About::Players(role) => Lack::players(self.spec, self.path, role, most),
            About::Total(role, capacity) => Lack::total(self.spec, self.path, role, capacity, most),
            About::Capacity(capacity) => {
                let formula = &self.group.formulas[capacity];
                let values =
                    self.sources.iter().map(|it| formula.scale * it.capacities[formula.of]);
                let nearest = values.filter(|value| *value < bound.needs).fold(0.0, f64::max);
                let most =
                    if matches!(formula.fold, Fold::Min | Fold::Max) { nearest } else { most };
                Lack::capacity(self.spec, self.path, capacity, bound.needs, most)
            }
        }
    }

    pub fn list(&mut self, listener: &mut impl Listener) {
        stacker::maybe_grow(64 << 10, 1 << 20, || self.branch(listener));
    }

    fn branch(&mut self, listener: &mut impl Listener) {
        let spent: f64 =
            self.sources.iter().zip(&self.taken).map(|(it, taken)| it.price * *taken as f64).sum();
        if !listener.goes_on() || !listener.affords(spent) {
            return;
        }
        let mut first = None;
        for (number, tally @ Tally { bound, has, gains }) in
            self.tallies.iter().enumerate().filter(|(_, it)| !reaches(it.has, it.bound.needs))
        {
            let (most, price) = self.outlook(tally);
            if !reaches(most, bound.needs) {
                return listener
                    .failed(number as f64 + most / bound.needs, || self.lack(bound, most));
            } else if !listener.affords(spent + price) {
                return;
            }
            first = first.or(self
                .helpers(tally)
                .next()
                .map(|seat| (seat, (bound.needs * (1.0 - 1e-9) - has) / gains[seat])));
        }
        let Some((seat, enough)) = first else { return listener.found(self) };
        let (before, enough) = (self.seats[seat].count, (enough.ceil() as usize).max(1));
        for more in (0..=enough.min(self.room(self.seats[seat]))).rev() {
            self.set(seat, before + more);
            self.closed[seat] = more < enough;
            self.list(listener);
            if !listener.goes_on() {
                break;
            }
        }
        self.set(seat, before);
        self.closed[seat] = false;
    }

    /// The seats that are taken. Of the first `children` sources, all get a role if there is room.
    pub fn result(&self, children: usize) -> Vec<Seat> {
        let (mut seats, mut taken, mut players) =
            (self.seats.clone(), self.taken.clone(), self.players.clone());
        for seat in seats.iter_mut().filter(|seat| seat.source < children) {
            let rooms = members(seat.roles).map(|role| self.spec.roles[role].max - players[role]);
            let more = rooms.fold(self.sources[seat.source].count - taken[seat.source], usize::min);
            (seat.count, taken[seat.source]) = (seat.count + more, taken[seat.source] + more);
            members(seat.roles).for_each(|role| players[role] += more);
        }
        seats.retain(|seat| seat.count > 0);
        seats
    }

    /// The capacities that the composite can be sure of with these seats.
    pub fn capacities(&self, seats: &[Seat]) -> Amounts {
        let capacity = |formula: &Formula| {
            let players = seats.iter().filter(|seat| seat.roles & formula.roles != 0);
            let values =
                players.map(|seat| (self.sources[seat.source].capacities[formula.of], seat));
            formula.scale * self.at_worst(formula.fold, values)
        };
        self.group.formulas.iter().map(capacity).collect()
    }
}
