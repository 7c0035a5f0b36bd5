//! Tables: their rows behave like any other agents, and bulk queries like single ones.

use crate::toy::{A, B, Log, logged, named, scheduler, under};
use rolecall::{
    prelude::*,
    schedule::{Commit, Conflict, OnFailure},
    table::{Batch, Row, Rows, Table},
};
use serde::{Deserialize, Serialize};

const NUMBERS: Role<u64> = Role::new("toy/numbers");

/// Logs its name, and then does what the name and its age say.
#[derive(Row, Clone, Serialize, Deserialize)]
struct Life {
    name: u64,
    age: u32,
}

fn live(
    name: u64,
    age: u32,
    cx: &mut Context<u64, Log>,
    launch: impl FnOnce(Life, &mut Context<u64, Log>),
) {
    match Rng::new(name).numbered(age.into()).below(12) {
        0 => cx.stop(),
        1 => launch(Life { name: name * 31 % 1_000_003 + u64::from(age), age: 0 }, cx),
        2 => cx.wake_in(3),
        3 => cx.send(NUMBERS.in_rotation(), name),
        4 => cx.influence(name + 1),
        _ => {}
    }
}

impl Table<Log> for Life {
    type Mail = u64;

    fn step(lives: Rows<Self>, cx: &mut Batch<u64, Log>) -> Result {
        for row in cx.rows().rev() {
            lives.age[row] += 1;
            cx.influence(row, lives.name[row]);
        }
        for row in cx.rows() {
            cx.act(row, |cx| {
                live(lives.name[row], lives.age[row], cx, |child, cx| cx.launch(NUMBERS, child))
            });
        }
        Ok(())
    }

    fn receive(&mut self, from: u64, _: &mut Context<u64, Log>) -> Result {
        self.name ^= from % 8;
        Ok(())
    }
}

/// The same as an ordinary agent.
struct Plain(Life);

impl Agent<Log> for Plain {
    type Mail = u64;

    fn step(&mut self, cx: &mut Context<u64, Log>) -> Result {
        self.0.age += 1;
        cx.influence(self.0.name);
        live(self.0.name, self.0.age, cx, |child, cx| cx.launch(NUMBERS, Plain(child)));
        Ok(())
    }

    fn receive(&mut self, from: u64, cx: &mut Context<u64, Log>) -> Result {
        Table::receive(&mut self.0, from, cx)
    }
}

#[tokio::test]
async fn rows_that_breed_die_sleep_and_write_do_what_ordinary_agents_do() {
    let first = Policy::buffered().with_conflict(Conflict::First).unwrap();
    let backwards =
        Policy::new("backwards", Commit::Together(Conflict::First), |pass| pass.turns().reverse());
    let policies = [
        Policy::sequential(),
        Policy::shuffled(),
        Policy::sampled(),
        Policy::poisson(1.0),
        Policy::events(),
        first,
        backwards,
    ];
    for (policy, seed) in policies.iter().flat_map(|policy| (0..6).map(move |seed| (policy, seed)))
    {
        let run = |is_row: &dyn Fn(u64) -> bool| {
            let mut run = scheduler(Log::default(), [Activator::new(NUMBERS, policy.clone())]);
            for name in (0..40).map(|it| 100 * seed + it) {
                let life = Life { name, age: 0 };
                if is_row(name) {
                    run.launch(NUMBERS, life)
                } else {
                    run.launch(NUMBERS, Plain(life))
                }
                .unwrap();
            }
            (
                logged(&mut run, 25),
                Vec::from_iter(run.view().players(NUMBERS)),
                run.view().turns(),
                run.view().tally(),
            )
        };
        let plain = run(&|_| false);
        assert!(plain.0.len() > 300);
        assert_eq!(run(&|_| true), plain, "{policy}, seed {seed}");
        assert_eq!(run(&|name| name % 3 > 0), plain, "{policy}, seed {seed}, mixed");
    }
}

#[derive(Row)]
struct Voice {
    name: u64,
    batch: usize,
}

impl Table<Log> for Voice {
    type Mail = ();

    fn step(voices: Rows<Self>, cx: &mut Batch<(), Log>) -> Result {
        voices.batch.fill(cx.rows().len());
        cx.rows().for_each(|row| cx.influence(row, voices.name[row]));
        rolecall::ensure!(!voices.name.contains(&13), "unlucky");
        Ok(())
    }
}

fn with_voices(policy: Policy, names: std::ops::Range<u64>) -> Scheduler<Log> {
    let mut run = under(policy);
    names.for_each(|name| _ = run.launch(A, Voice { name, batch: 0 }).unwrap());
    run
}

#[tokio::test(flavor = "multi_thread")]
async fn a_batch_is_the_whole_role_under_buffered_and_one_agent_under_every_other_policy() {
    for policy in Policy::built_in() {
        let size = if policy.name() == "buffered" { 10.0 } else { 1.0 };
        let mut run = with_voices(policy.clone(), 0..10);
        run.run_until(30).unwrap();
        let batch = Probe::mean(A, |it: &Voice| it.batch as f64).read(&run.view());
        assert_eq!(batch, Some(size), "{policy}");
    }
}

#[tokio::test]
async fn under_buffered_no_row_and_no_kind_of_population_comes_first_more_often() {
    for others in [0, 2] {
        let mut run = with_voices(Policy::buffered(), 0..4 - others);
        (4 - others..4).for_each(|name| _ = run.launch(A, named(name)).unwrap());
        let log = logged(&mut run, 4000);
        for name in 0..4 {
            let first = log.chunks(4).filter(|pass| pass[0] == name).count();
            assert!((880..1120).contains(&first), "{name} is first {first} times");
        }
    }
}

#[tokio::test]
async fn the_error_of_a_batch_is_that_of_all_its_rows_and_their_influences_are_dropped() {
    let failure = with_voices(Policy::buffered(), 10..20).run_until(1).unwrap_err().to_string();
    assert!(failure.contains("unlucky") && failure.contains("toy/a"), "{failure}");
    for (policy, left) in [(Policy::buffered(), 0), (Policy::sequential(), 9)] {
        let mut run = with_voices(policy, 10..20);
        run.set_on_failure(OnFailure::Remove);
        assert_eq!((logged(&mut run, 1).len(), run.view().count(A)), (left, left));
    }
}

#[tokio::test]
async fn rows_are_in_the_directory_take_second_roles_and_leave_it_with_their_scheduler() {
    let mut run = with_voices(Policy::buffered(), 0..5);
    run.add(Activator::new(B, Policy::buffered().with_conflict(Conflict::First).unwrap())).unwrap();
    run.run_until(1).unwrap();
    let (kernel, players) = (run.kernel().clone(), Vec::from_iter(run.view().players(A)));
    assert_eq!(kernel.players(A).unwrap(), players);
    run.intervene(|_, rx| [3, 1].into_iter().for_each(|at| rx.join(players[at], B))).unwrap();
    assert_eq!(logged(&mut run, 2)[10..], [3, 1]);
    assert_eq!(Vec::from_iter(run.view().players(A)), players);
    drop(run);
    let untouched = with_voices(Policy::buffered(), 0..5).kernel().clone();
    for kernel in [kernel, untouched] {
        assert_eq!(kernel.players(A).unwrap_or_default(), []);
    }
}

#[tokio::test]
#[should_panic(expected = "View::for_each")]
async fn a_reference_to_a_row_is_refused_and_not_taken_for_nobody() {
    with_voices(Policy::buffered(), 0..1).view().agents::<Voice>(A).count();
}

fn check_bulk<S: Space<Mark = u8, Distance = u32> + World>(space: S, count: usize, rng: &mut Rng) {
    struct Marked(u8);
    impl<W: World> Agent<W> for Marked {
        type Mail = ();
        fn mark(&self) -> impl Mark {
            self.0
        }
    }
    let mut run = Scheduler::new(&Kernel::new(), space, rng.bits()).unwrap();
    run.govern_all();
    let mut agents =
        Vec::from_iter((0..count).map(|_| run.launch(A, Marked(rng.below(3) as u8)).unwrap().id()));
    agents.push(AgentId::HOST);
    let (space, radius) = (run.view().world(), [1, 1, 0, 2, 7, 9][rng.below(6)]);
    for agents in [&agents[..], &agents[..1]] {
        let counts = space.counts(agents.into(), radius, |own, other| own >= other);
        let sums = space.sums(agents.into(), radius, |own, other| f64::from(3 * own + other));
        for (at, &agent) in agents.iter().enumerate() {
            let pairs =
                space.neighbours(agent, radius).map(|it| (*space.mark(agent).unwrap(), *it.mark));
            assert_eq!(
                counts[at] as usize,
                pairs.clone().filter(|(own, other)| own >= other).count()
            );
            assert_eq!(sums[at], pairs.map(|(own, other)| f64::from(3 * own + other)).sum::<f64>());
        }
    }
}

#[tokio::test]
async fn queries_for_many_agents_give_what_each_would_be_told_alone() {
    for seed in 0..60 {
        let rng = &mut Rng::new(seed);
        let [width, height] = [(); 2].map(|()| 4 + 2 * rng.below(12) as u32);
        let lattice = [Lattice::bounded, Lattice::wrapped][rng.below(2)](width, height).unwrap();
        let lattice =
            [lattice, lattice, lattice, lattice.von_neumann(), lattice.hexagonal().unwrap()]
                [rng.below(5)];
        let (size, is_shared) = (lattice.size(), rng.chance(0.2));
        let count = if rng.chance(0.3) { size } else { 1 + rng.below(size) };
        check_bulk(if is_shared { Grid::shared(lattice) } else { Grid::new(lattice) }, count, rng);
        let edges =
            Topology::from_edges(size, (0..size).map(|_| (rng.below(size), rng.below(size))))
                .unwrap();
        check_bulk(
            if is_shared { Network::shared(edges) } else { Network::new(edges) },
            count,
            rng,
        );
    }
}
