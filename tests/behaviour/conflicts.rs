use crate::toy::*;
use rolecall::{prelude::*, schedule::Conflict};
use std::collections::BTreeSet;

fn buffered(rule: Conflict) -> [Activator; 1] {
    [Activator::new(A, Policy::buffered().with_conflict(rule).unwrap())]
}

/// An influence claims some things, with a priority. Its outcome is whether it got them.
struct Table;

impl World for Table {
    type Influence = (Vec<u64>, i64);
    type Outcome = bool;

    fn react(&mut self, _: AgentId, _: Self::Influence, _: &mut Reaction<Self>) -> bool {
        true
    }

    fn claims(&self, _: AgentId, (things, priority): &Self::Influence, claims: &mut Claims) {
        things.iter().for_each(|thing| claims.claim("thing", *thing));
        claims.priority(*priority);
    }

    /// The last one wins.
    fn combine(
        &mut self,
        all: Vec<(AgentId, Self::Influence)>,
        _: &mut Reaction<Self>,
    ) -> Vec<bool> {
        (1..=all.len()).map(|number| number == all.len()).collect()
    }
}

struct Grabber((Vec<u64>, i64), Vec<bool>);

impl Agent<Table> for Grabber {
    type Mail = ();

    fn step(&mut self, cx: &mut Context<(), Table>) -> Result {
        cx.influence(self.0.clone());
        Ok(())
    }

    fn outcome(&mut self, won: bool, _: &mut Context<(), Table>) -> Result {
        self.1.push(won);
        Ok(())
    }
}

/// What each was told in each step, and the count of conflicts.
fn grab(rule: Conflict, bids: &[(Vec<u64>, i64)], steps: u32) -> (Vec<Vec<bool>>, u64) {
    let mut run = scheduler(Table, buffered(rule));
    bids.iter().for_each(|bid| _ = run.launch(A, Grabber(bid.clone(), Vec::new())).unwrap());
    run.run_until(steps).unwrap();
    (run.view().agents(A).map(|it: &Grabber| it.1.clone()).collect(), run.view().conflicts())
}

#[tokio::test]
async fn each_rule_agrees_with_its_plain_statement_and_losers_are_told_and_counted() {
    let rng = &mut Rng::new(3);
    for _ in 0..200 {
        let bid = |_| ((0..6).filter(|_| rng.chance(0.25)).collect(), rng.below(3) as i64);
        let bids: Vec<(Vec<u64>, i64)> = (0..5).map(bid).collect();
        let clash =
            |a: usize, b: usize| a != b && bids[a].0.iter().any(|it| bids[b].0.contains(it));
        let in_order = |order: [usize; 5]| {
            let mut won = [false; 5];
            order
                .into_iter()
                .for_each(|one| won[one] = !(0..5).any(|other| won[other] && clash(one, other)));
            won
        };
        let orders = (0..3125).map(|code| [1, 5, 25, 125, 625].map(|digit| code / digit % 5));
        let ranked = orders.filter(|order| {
            BTreeSet::from(*order).len() == 5 && order.is_sorted_by_key(|one| -bids[*one].1)
        });
        let alone = [0, 1, 2, 3, 4].map(|one| !(0..5).any(|other| clash(one, other)));
        let rules = [
            (Conflict::First, vec![in_order([0, 1, 2, 3, 4])]),
            (Conflict::Priority, ranked.map(in_order).collect()),
            (Conflict::Nobody, vec![alone]),
        ];
        for (rule, allowed) in rules {
            let (told, conflicts) = grab(rule, &bids, 1);
            let won = told.concat();
            assert!(allowed.iter().any(|it| it[..] == won), "{rule:?} {bids:?}");
            assert_eq!(conflicts as usize, won.iter().filter(|won| !**won).count());
        }
    }
}

#[tokio::test]
async fn chance_is_fair_and_the_worlds_own_rule_sees_all_at_once() {
    let bids = vec![(vec![1], 0); 3];
    for rule in [Conflict::Random, Conflict::Priority, Conflict::Combine] {
        let (told, conflicts) = grab(rule, &bids, 3000);
        let wins = Vec::from_iter(told.iter().map(|told| told.iter().filter(|won| **won).count()));
        assert!(conflicts == 6000 && wins.iter().all(|wins| wins.abs_diff(1000) < 100), "{wins:?}");
    }
    let unclaimed = grab(Conflict::Combine, &vec![(Vec::new(), 0); 3], 1).0.concat();
    assert_eq!(unclaimed.iter().filter(|won| **won).count(), 1);
}

/// Where two agents on the cells 0 and 1 end up, when they head for these.
fn moves(rule: Conflict, targets: [i32; 2]) -> [i32; 2] {
    let mut run = scheduler(Grid::<()>::new(Lattice::bounded(3, 1).unwrap()), buffered(rule));
    let ids = [0, 1].map(|x| {
        let go = toy(move |cx: &mut Context<(), Grid>| {
            cx.influence(Act::Move(Cell::new(targets[x], 0)))
        });
        run.launch_at(A, go, |grid, it| Ok(grid.put(it.id(), Cell::new(x as i32, 0), ())?))
            .unwrap()
            .id()
    });
    run.step().unwrap();
    ids.map(|id| run.view().world().position(id).unwrap().x)
}

#[tokio::test]
async fn one_cell_goes_to_one_agent_and_a_swap_is_refused() {
    assert_eq!((moves(Conflict::First, [2, 2]), moves(Conflict::Nobody, [2, 2])), ([2, 1], [0, 1]));
    let swaps: BTreeSet<_> = Conflict::ALL.iter().map(|rule| moves(*rule, [1, 0])).collect();
    assert_eq!(swaps, BTreeSet::from([[0, 1]]));
}

/// An influence kills an agent.
struct Arena;

impl World for Arena {
    type Influence = usize;
    type Outcome = ();

    fn react(&mut self, by: AgentId, _: usize, rx: &mut Reaction<Self>) {
        rx.launch(B, toy(|_: &mut Context<(), Arena>| {}));
        rx.kill(by);
    }
}

#[tokio::test]
async fn the_pending_influences_of_an_agent_that_a_reaction_kills_are_dropped() {
    for policy in [Policy::buffered(), Policy::sequential()] {
        let mut run = scheduler(Arena, [Activator::new(A, policy)]);
        run.launch(A, toy(|cx: &mut Context<(), Arena>| (0..3).for_each(|it| cx.influence(it))))
            .unwrap();
        run.step().unwrap();
        assert_eq!((run.view().count(A), run.view().count(B)), (0, 1));
    }
}
