use crate::toy::*;
use rolecall::{
    error::Failure,
    prelude::*,
    schedule::{Commit, OnFailure},
    space::{Network, Topology},
};
use serde::{Deserialize, Serialize};

type Cx<'a> = Context<'a, (), Log>;

#[tokio::test]
async fn a_hundred_agents_that_stop_on_their_second_turn_take_two_hundred() {
    for policy in Policy::built_in() {
        let mut run = under(policy.clone());
        for name in 0..100 {
            let mut turns = 0;
            let step = move |cx: &mut Cx| {
                turns += 1;
                cx.influence(name);
                (turns == 2).then(|| cx.stop());
            };
            run.launch(A, toy(step)).unwrap();
        }
        let mut log = logged(&mut run, 200);
        log.sort();
        assert_eq!(log, Vec::from_iter((0..200).map(|turn| turn / 2)), "{policy}");
    }
}

#[tokio::test]
async fn an_agent_that_is_killed_before_its_turn_is_skipped_and_its_place_is_not_stepped() {
    let mut run = under(Policy::reversed());
    let victim = run.launch(A, named(1)).unwrap().id();
    let mut first = Some(victim);
    run.launch(A, toy(|cx: &mut Cx| (cx.launch(A, named(2)), cx.stop()).0)).unwrap();
    run.launch(A, toy(move |cx: &mut Cx| first.take().into_iter().for_each(|it| cx.kill(it))))
        .unwrap();
    assert_eq!(timed(&mut run, 2), [(2.0, 2)]);
}

/// Logs its turns. Mail makes it leave `A`, join it, or do both.
struct Fickle(u64, bool, bool);

impl Agent<Log> for Fickle {
    type Mail = ();

    fn step(&mut self, cx: &mut Cx) -> Result {
        cx.influence(self.0);
        Ok(())
    }

    fn receive(&mut self, (): (), cx: &mut Cx) -> Result {
        std::mem::take(&mut self.1).then(|| cx.leave(A));
        std::mem::take(&mut self.2).then(|| cx.join(A));
        Ok(())
    }
}

#[tokio::test]
async fn leavers_are_skipped_and_joiners_wait_for_the_next_pass() {
    let mut run = under(Policy::sequential());
    run.launch(A, toy(|cx: &mut Cx| cx.broadcast(B, ()))).unwrap();
    run.launch((A, B), Fickle(1, true, false)).unwrap();
    run.launch((A, B), Fickle(2, true, true)).unwrap();
    run.launch(B, Fickle(3, false, true)).unwrap();
    run.launch((A, B), Fickle(4, false, false)).unwrap();
    assert_eq!((logged(&mut run, 1), logged(&mut run, 2)), (vec![4], vec![4, 2, 3]));
}

#[tokio::test]
async fn a_shuffle_leaves_another_activator_on_the_role_in_order() {
    let mut run = scheduler(
        Log::default(),
        [Policy::shuffled(), Policy::sequential()].map(|it| Activator::new(A, it)),
    );
    launch_named(&mut run, A, 0..20);
    let ordered: Vec<_> = logged(&mut run, 3).chunks(20).map(<[_]>::is_sorted).collect();
    assert_eq!(ordered, [false, true].repeat(3));
}

#[tokio::test]
async fn every_order_is_equally_likely_under_shuffled_whatever_the_types() {
    let mut run = under(Policy::shuffled());
    launch_named(&mut run, A, 0..3);
    run.launch(A, Fickle(3, false, false)).unwrap();
    let mut counts = std::collections::BTreeMap::<_, u32>::new();
    logged(&mut run, 24_000)
        .chunks(4)
        .for_each(|order| *counts.entry(order.to_vec()).or_default() += 1);
    assert!(
        counts.len() == 24 && counts.values().all(|count| count.abs_diff(1000) < 130),
        "{counts:?}"
    );
}

#[tokio::test]
async fn sampled_and_poisson_leave_a_share_of_one_in_e_without_a_turn() {
    for policy in [Policy::sampled(), Policy::poisson(1.0)] {
        let mut run = under(policy.clone());
        launch_named(&mut run, A, 0..50_000);
        let log = logged(&mut run, 1);
        let idle = 50_000 - std::collections::BTreeSet::from_iter(&log).len();
        assert!(
            idle.abs_diff(18_394) < 400 && log.len().abs_diff(50_000) < 900,
            "{policy}: {idle}"
        );
    }
}

#[tokio::test]
async fn infection_takes_one_link_a_step_if_buffered_and_the_whole_chain_in_sequence() {
    for (policy, expected) in [
        (Policy::buffered(), [2, 3]),
        (Policy::sequential(), [10, 10]),
        (Policy::reversed(), [2, 3]),
    ] {
        let chain =
            Network::<bool>::new(Topology::from_edges(10, (1..10).map(|n| (n - 1, n))).unwrap());
        let mut run = scheduler(chain, [Activator::new(A, policy)]);
        for node in 0..10 {
            let catch = toy(|cx: &mut Context<(), Network<bool>>| {
                (cx.world().count(cx.id(), 1, |ill| *ill) > 0)
                    .then(|| cx.influence(Act::Show(true)));
            });
            run.launch_at(A, catch, |chain, it| Ok(chain.put(it.id(), node, node == 0)?)).unwrap();
        }
        let ill =
            |_| run.step().map(|_| run.view().world().all().filter(|it| *it.mark).count()).unwrap();
        assert_eq!([(); 2].map(ill), expected);
    }
}

const MAYFLY: Role<u64> = Role::new("pond/mayfly");

/// Moves, writes, breeds and dies at random.
#[derive(Serialize, Deserialize)]
struct Mayfly(u64);

impl Agent<Grid> for Mayfly {
    type Mail = u64;

    fn step(&mut self, cx: &mut Context<u64, Grid>) -> Result {
        let cell = cx.world().random_place(cx.rng());
        cx.influence(Act::Move(cell));
        cx.send(MAYFLY, self.0);
        match cx.rng().below(10) {
            0 => cx.stop(),
            1 => cx.launch(MAYFLY, Mayfly(self.0 + 1)),
            _ => {}
        }
        Ok(())
    }

    fn outcome(&mut self, moved: bool, cx: &mut Context<u64, Grid>) -> Result {
        self.receive(moved.into(), cx)
    }

    fn receive(&mut self, mail: u64, cx: &mut Context<u64, Grid>) -> Result {
        self.0 = (self.0.rotate_left(5) ^ mail ^ cx.rng().bits()) >> 1;
        Ok(())
    }
}

#[tokio::test]
async fn births_deaths_conflicts_and_mail_give_one_digest_on_any_number_of_threads() {
    let digest = |threads, first| {
        let mut run = scheduler(
            Grid::new(Lattice::wrapped(90, 90).unwrap()),
            [Activator::new(MAYFLY, Policy::buffered())],
        );
        run.kernel().register::<Mayfly>("mayfly").unwrap();
        run.kernel().register::<Grid>("pond").unwrap();
        run.set_threads(threads);
        (first..first + 2000).for_each(|state| _ = run.launch(MAYFLY, Mayfly(state)).unwrap());
        run.run_until(20).unwrap();
        assert!(run.view().conflicts() > 1000 && run.view().tally().handled > 10_000);
        run.view().digest().unwrap()
    };
    assert_eq!([digest(2, 0), digest(8, 0)], [digest(1, 0), digest(1, 0)]);
    assert_ne!(digest(1, 0), digest(1, 1));
}

#[tokio::test]
async fn an_idle_agent_or_an_unrelated_birth_changes_nobodys_draws() {
    let draws = |crowded: bool| {
        let mut run = under(Policy::shuffled());
        if crowded {
            run.launch(A, toy(|cx: &mut Cx| cx.launch(B, toy(|_: &mut Cx| {})))).unwrap();
        }
        for _ in 0..3 {
            run.launch(A, Drawer).unwrap();
        }
        let mut log = logged(&mut run, 4);
        log.sort();
        log
    };
    assert_eq!((draws(true).len(), draws(true)), (45, draws(false)));
}

struct Drawer;

impl Agent<Log> for Drawer {
    type Mail = ();

    fn step(&mut self, cx: &mut Cx) -> Result {
        let draw = cx.rng().bits();
        cx.influence(draw);
        cx.launch(A, Drawer);
        Ok(())
    }
}

#[tokio::test]
async fn an_agent_steps_once_for_each_of_its_roles_and_knows_which() {
    let mut run =
        scheduler(Log::default(), [B, A].map(|role| Activator::new(role, Policy::buffered())));
    run.launch((A, B), toy(|cx: &mut Cx| cx.influence(if cx.acts_as(A) { 1 } else { 2 }))).unwrap();
    assert_eq!(logged(&mut run, 2), [2, 1, 2, 1]);
}

#[tokio::test]
async fn a_held_agents_panic_stops_the_run_unless_the_agent_is_to_be_removed() {
    for policy in [Policy::sequential(), Policy::buffered(), Policy::events(), Policy::free()] {
        let start = |on_failure| {
            let mut run = under(policy.clone());
            run.set_on_failure(on_failure);
            let id = run
                .launch(A, toy(|cx: &mut Cx| assert!(cx.now() < Time::units(3), "too late")))
                .unwrap()
                .id();
            (run, id)
        };
        let (mut run, id) = start(OnFailure::Stop);
        let failure: Failure = run.run_until(9).unwrap_err().downcast().unwrap();
        assert_eq!((failure.agent.unwrap().0, failure.role.unwrap()), (id, "toy/a".into()));
        assert_eq!((failure.time, &*failure.cause), (Time::units(3), "panicked: too late"));

        let (mut run, _) = start(OnFailure::Remove);
        run.run_until(3).unwrap();
        run.launch(A, named(1)).unwrap();
        assert_eq!(
            (logged(&mut run, 5), run.view().removed().count()),
            (vec![1, 1], 1),
            "{policy}"
        );
    }
}

/// Answers each message with this many.
struct Echo(usize);

impl Agent for Echo {
    type Mail = ();

    fn step(&mut self, cx: &mut Context) -> Result {
        cx.send(A, ());
        Ok(())
    }

    fn receive(&mut self, (): (), cx: &mut Context) -> Result {
        (0..self.0).for_each(|_| cx.reply(()));
        Ok(())
    }
}

#[tokio::test]
async fn an_endless_or_exploding_exchange_is_an_error_that_names_its_agents() {
    let fail = |replies| {
        let mut run = scheduler((), [Activator::new(A, Policy::sequential())]);
        let ids = [(); 2].map(|()| run.launch(A, Echo(replies)).unwrap().id());
        (run.run_until(1).unwrap_err().to_string(), ids)
    };
    let (error, [a, b]) = fail(1);
    assert!(
        error.ends_with(&format!("agents {a}, {b}"))
            || error.ends_with(&format!("agents {b}, {a}")),
        "{error}"
    );
    assert!(fail(3).0.contains("(Echo) in the role toy/a: mail explodes"));
}

#[tokio::test]
async fn a_policy_of_ones_own_is_an_order_and_a_commit_rule() {
    let odd_first = Policy::new("odd-first", Commit::AfterEach, |pass| {
        pass.sort_by_key(|agent, _| u64::from(agent) % 2 == 0);
    });
    let mut run = under(odd_first);
    launch_named(&mut run, A, 0..5);
    assert_eq!(logged(&mut run, 1), [1, 3, 0, 2, 4]);
}

#[tokio::test]
async fn fused_roles_are_one_population() {
    let mut run = scheduler(Log::default(), [Activator::new(A, Policy::reversed()).and(B)]);
    launch_named(&mut run, B, [3, 4]);
    launch_named(&mut run, A, [1, 2]);
    assert_eq!(logged(&mut run, 1), [4, 3, 2, 1]);
}

#[tokio::test]
async fn one_scheduler_steps_another_with_a_world_and_a_clock_of_its_own() {
    let mut outer = under(Policy::sequential());
    let mut inner = Scheduler::new(outer.kernel(), Log::default(), 2).unwrap();
    inner.add(Activator::new(Role::<()>::new("inner/a"), Policy::events())).unwrap();
    inner.launch(Role::<()>::new("inner/a"), named(7)).unwrap();
    inner.set_time_per_turn(Time::units(3));
    let inner = outer.launch(A, inner).unwrap();
    outer.run_until(2).unwrap();
    let inner = outer.view().agent::<Scheduler<Log>>(inner).unwrap().view();
    assert_eq!(inner.world().0, Vec::from_iter((1..=6).map(|time| (Time::units(time), 7))));
}

/// Breeds and ends at random. Some fail to start, and some write a last letter.
#[derive(Serialize, Deserialize)]
struct Amoeba(u64);

impl Agent<Log> for Amoeba {
    type Mail = ();

    fn start(&mut self, cx: &mut Cx) -> Result {
        rolecall::ensure!(cx.parent().is_none() || cx.rng().chance(0.9), "stillborn");
        cx.rng().chance(0.2).then(|| cx.influence(1));
        Ok(())
    }

    fn step(&mut self, cx: &mut Cx) -> Result {
        cx.rng().chance(0.7).then(|| cx.influence(self.0));
        self.outcome((), cx)
    }

    fn outcome(&mut self, (): (), cx: &mut Cx) -> Result {
        self.0 = cx.rng().bits();
        match self.0 % 100 {
            0..15 => cx.stop(),
            15..33 => cx.launch(A, Amoeba(0)),
            33..35 => cx.launch(B, Amoeba(0)),
            35..37 => rolecall::bail!("poisoned"),
            _ => {}
        }
        Ok(())
    }

    fn refused(&mut self, _: rolecall::error::Refusal, _: &mut Cx) -> Result {
        self.0 = 2;
        Ok(())
    }

    fn end(&mut self, cx: &mut Cx) -> Result {
        cx.rng().chance(0.2).then(|| (cx.influence(3), cx.send(A, ())));
        Ok(())
    }
}

/// Without a hook, most births and ends take a shortcut.
#[tokio::test]
async fn a_hook_on_the_life_cycle_changes_no_digest() {
    let digest = |hooked: bool| {
        let mut run = under(Policy::shuffled());
        run.kernel().register::<Amoeba>("amoeba").unwrap();
        run.kernel().register::<Log>("log").unwrap();
        run.set_on_failure(OnFailure::Remove);
        let _hook =
            hooked.then(|| run.kernel().hook(rolecall::observe::Topic::LifeCycle, |_, _, _| {}));
        (0..500).for_each(|_| _ = run.launch(A, Amoeba(0)).unwrap());
        run.run_until(30).unwrap();
        assert!(run.view().turns() > 5000);
        (run.view().digest().unwrap(), run.view().tally())
    };
    assert_eq!(digest(false), digest(true));
}
