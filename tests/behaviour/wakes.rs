//! An agent gets no turn before it is due, under any policy.

use crate::toy::*;
use rolecall::prelude::*;

#[tokio::test]
async fn under_every_policy_no_turn_comes_early_and_a_sleeper_gets_none() {
    for policy in Policy::built_in() {
        for threads in [1, 2] {
            let mut run = under(policy.clone());
            run.set_threads(threads);
            for name in 1..=600 {
                let mut due = 0.0;
                let step = move |cx: &mut Context<(), Log>| {
                    assert!(cx.now().as_f64() >= due - 1e-6, "agent {name} is early");
                    due = cx.now().as_f64() + 2.5;
                    cx.influence(name);
                    if name % 3 == 0 { cx.sleep() } else { cx.wake_in(2.5) }
                };
                run.launch(A, toy(step)).unwrap();
            }
            let log = timed(&mut run, 30);
            assert_eq!(run.view().turns(), log.len() as u64, "{policy}");
            for name in 1..=600 {
                let times = Vec::from_iter(log.iter().filter(|it| it.1 == name).map(|it| it.0));
                let is_right = match name % 3 {
                    0 => times.len() == 1,
                    _ => times.len() > if policy.is_repeatable() { 2 } else { 0 },
                };
                assert!(is_right, "{policy}, agent {name}: {times:?}");
            }
        }
    }
}

#[tokio::test]
async fn a_periodic_policy_steps_an_agent_at_its_first_beat_from_the_time_that_it_asked_for() {
    for (delay, times) in [(0.1, [1.0, 2.0, 3.0]), (2.0, [1.0, 3.0, 5.0]), (2.5, [1.0, 4.0, 7.0])] {
        let mut run = under(Policy::buffered());
        let step = move |cx: &mut Context<(), Log>| {
            cx.influence(1);
            cx.wake_in(delay);
        };
        run.launch(A, toy(step)).unwrap();
        assert_eq!(timed(&mut run, times[2]), times.map(|time| (time, 1)));
    }
}

#[tokio::test]
async fn sleeping_in_one_role_leaves_the_turns_of_another() {
    let entries = [A, B].map(|role| Activator::new(role, Policy::sequential()));
    let mut run = scheduler(Log::default(), entries);
    let step = |cx: &mut Context<(), Log>| {
        cx.influence(if cx.acts_as(A) { 1 } else { 2 });
        cx.acts_as(A).then(|| cx.sleep());
    };
    run.launch((A, B), toy(step)).unwrap();
    assert_eq!(logged(&mut run, 3), [1, 2, 2, 2]);
}
