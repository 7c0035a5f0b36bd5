//! Async agents that a scheduler holds.

use futures::{StreamExt, stream::FuturesUnordered};
use rolecall::{
    Exit, bail,
    error::{AskError, Undelivered},
    prelude::*,
    process::{Either, Resources},
    schedule::OnFailure,
};
use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

pub const MAIN: Role = Role::new("test/main");
pub const OTHER: Role<u32> = Role::new("test/other");

/// What agents note, each with its time.
#[derive(Clone, Default)]
pub struct Log(Arc<Mutex<Vec<String>>>);

impl Log {
    pub fn note<M: Send + 'static, W: World>(
        &self,
        cx: &AsyncContext<M, W>,
        what: impl std::fmt::Display,
    ) {
        self.0.lock().unwrap().push(format!("{} {what}", cx.now()));
    }

    pub fn lines(&self) -> Vec<String> {
        self.0.lock().unwrap().clone()
    }
}

pub fn scheduler(policy: Policy, resources: Resources, seed: u64) -> Scheduler {
    let mut scheduler = Scheduler::new(&Kernel::new(), (), seed).unwrap();
    scheduler.govern_all();
    scheduler.add(Activator::new(MAIN, policy).and(OTHER)).unwrap();
    scheduler.launch(resources.roles(), resources).unwrap();
    scheduler
}

/// Runs a process to time 1000, and returns what was noted.
pub fn run<F: Future<Output = Result> + Send + 'static>(
    mut scheduler: Scheduler,
    main: impl FnOnce(AsyncContext, Log) -> F + Send + 'static,
) -> Result<Vec<String>> {
    let log = Log::default();
    let same = log.clone();
    scheduler.launch(MAIN, Process::new(move |cx| main(cx, same)))?;
    scheduler.run_until(1000)?;
    Ok(log.lines())
}

fn on_events() -> Scheduler {
    scheduler(Policy::events(), Resources::default(), 0)
}

async fn doubler(cx: AsyncContext<u32>) -> Result {
    while let Some((number, envelope)) = cx.recv().await {
        cx.sleep(number).await;
        _ = cx.reply_to(&envelope, 2 * number).await;
    }
    Ok(())
}

/// Uses every kind of wait, in whole seconds.
async fn errands(cx: AsyncContext, log: Log) -> Result {
    let nobody = cx.send(OTHER, 7).await.unwrap_err();
    log.note(&cx, format!("{} came back: {}", nobody.mail, nobody.reason));
    let other = cx.launch_async(OTHER, doubler).await?;
    log.note(&cx, cx.ask::<u32, _>(OTHER, 3, 5).await?);
    log.note(&cx, cx.ask::<u32, _>(OTHER, 3, 2).await.unwrap_err());
    cx.sleep(4).await;
    log.note(&cx, format!("{:?}", cx.ask_all::<u32, _>(OTHER, 1, 9).await.replies[0].1));
    log.note(&cx, cx.ask::<String, _>(other, 0, 1).await.unwrap_err());
    log.note(&cx, format!("{:?}", cx.timeout(2, cx.recv()).await));
    log.note(&cx, format!("{} {:?}", cx.broadcast(OTHER, 0).await?, cx.join(MAIN).await.is_err()));
    cx.sleep(1).await;
    log.note(&cx, format!("{:?}", cx.stop(other).await));
    log.note(&cx, cx.send(other, 1).await.unwrap_err());
    log.note(&cx, cx.kill(other).await.is_err());
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn one_function_does_the_same_free_and_held() {
    let (kernel, log) = (Kernel::new(), Log::default());
    let same = log.clone();
    let free = kernel.launch_async(MAIN, |cx| errands(cx, same)).await.unwrap();
    assert_eq!(kernel.watch(free).await, Exit::Stopped);
    let held = run(on_events(), errands).unwrap();
    assert_eq!(held, log.lines());
    assert_eq!(
        held[..4],
        ["0 7 came back: nobody else plays the role", "3 6", "5 no answer came in time", "10 2"]
    );
    assert_eq!(held.len(), 10);
}

#[tokio::test]
async fn under_a_periodic_policy_it_goes_on_at_its_next_turn() {
    for policy in [Policy::sequential(), Policy::shuffled(), Policy::buffered(), Policy::free()] {
        let lines = run(scheduler(policy, Resources::default(), 0), async |cx, log| {
            log.note(&cx, "begins");
            cx.sleep(1.5).await;
            log.note(&cx, "wakes");
            // Both are over by its next turn, and the earlier one wins.
            let late = cx.race(cx.sleep(0.7), cx.sleep(0.2)).await;
            log.note(&cx, matches!(late, Either::Right(())));
            Ok(())
        });
        assert_eq!(lines.unwrap(), ["1 begins", "3 wakes", "4 true"]);
    }
}

#[tokio::test]
async fn it_perceives_a_world_and_awaits_the_outcome_of_its_influence() -> Result {
    for policy in [Policy::events(), Policy::buffered()] {
        let mut scheduler =
            Scheduler::new(&Kernel::new(), Grid::<()>::new(Lattice::bounded(3, 1)?), 1)?;
        scheduler.add(Activator::new(MAIN, policy))?;
        let log = Log::default();
        for _ in 0..2 {
            let log = log.clone();
            let walker = async move |cx: AsyncContext<(), Grid<()>>| {
                let vacancy = cx.perceive(|grid| grid.random_vacancy(&mut cx.rng())).unwrap();
                let has_moved = cx.influence(Act::Move(vacancy)).await;
                assert_eq!(has_moved, cx.perceive(|grid| grid.position(cx.id())) == Some(vacancy));
                log.note(&cx, has_moved);
                cx.sleep(9).await;
                Ok(())
            };
            scheduler.launch(MAIN, Process::new(walker))?;
        }
        scheduler.run_until(1)?;
        let mut lines = log.lines();
        lines.sort();
        assert!(lines == ["0 true", "0 true"] || lines == ["1 false", "1 true"], "{lines:?}");
        assert_eq!(scheduler.view().conflicts() == 1, lines[0] == "1 false");
    }
    Ok(())
}

#[tokio::test]
async fn awaiting_anything_real_is_an_error_that_names_the_agent() {
    let errors = [
        run(on_events(), async |_, _| {
            tokio::time::sleep(Duration::from_secs(1)).await;
            Ok(())
        }),
        run(on_events(), async |_, _| std::future::pending().await),
        run(on_events(), async |cx, _| {
            let (_sender, receiver) = tokio::sync::oneshot::channel::<()>();
            cx.timeout(5, receiver).await;
            Ok(())
        }),
    ];
    let without_runtime = on_events();
    let thread = std::thread::spawn(|| {
        run(without_runtime, async |_, _| {
            tokio::time::sleep(Duration::from_secs(1)).await;
            Ok(())
        })
    });
    for error in errors.into_iter().chain([thread.join().unwrap()]) {
        let error = error.unwrap_err().to_string();
        assert!(
            error.contains("agent 1 (process) in the role test/main: it awaits something outside"),
            "{error}"
        );
    }
}

#[tokio::test]
async fn combinators_with_wakers_of_their_own_work() {
    let lines = run(on_events(), async |cx, log| {
        let mut naps = FuturesUnordered::from_iter([3, 1, 2].map(async |delay| {
            cx.sleep(delay).await;
            delay
        }));
        while let Some(delay) = naps.next().await {
            log.note(&cx, delay);
            cx.sleep(1.5).await;
        }
        futures::future::join_all((0..100).map(|it| cx.sleep(it))).await;
        log.note(&cx, "all");
        Ok(())
    });
    assert_eq!(lines.unwrap(), ["1 1", "2.5 2", "4 3", "104.5 all"]);
}

#[tokio::test]
async fn a_select_that_polls_in_a_random_order_still_repeats() {
    for _ in 0..20 {
        let lines = run(on_events(), async |cx, log| {
            tokio::select! {
                () = cx.sleep(2) => log.note(&cx, "first"),
                () = cx.sleep(2) => log.note(&cx, "second"),
            }
            Ok(())
        });
        assert_eq!(lines.unwrap(), ["2 first"]);
    }
}

#[tokio::test]
async fn mail_interrupts_a_sleep_with_its_cause_and_the_time_left() {
    let lines = run(on_events(), async |cx, log| {
        let worker = cx.launch_async(OTHER, async move |cx: AsyncContext<u32>| {
            let interrupt = cx.sleep_or_recv(10).await.unwrap();
            log.note(&cx, format!("{} with {} left", interrupt.cause, interrupt.left));
            log.note(&cx, cx.recv_if(|it| *it == 3).await.unwrap().0);
            log.note(&cx, cx.recv().await.unwrap().0);
            log.note(&cx, cx.sleep_or_recv(interrupt.left).await.is_none());
            Ok(())
        });
        let worker = worker.await?;
        cx.sleep(4).await;
        for number in 1..=3 {
            cx.send(worker, number).await?;
        }
        Ok(())
    });
    assert_eq!(lines.unwrap(), ["4 1 with 6 left", "4 3", "4 2", "10 true"]);
}

#[tokio::test]
async fn questions_that_would_wait_for_each_other_fail_at_once() {
    let lines = run(on_events(), async |cx, log| {
        let asks_back = async move |cx: AsyncContext<u32>| {
            let (_, envelope) = cx.recv().await.unwrap();
            let answer = cx.ask::<(), _>(MAIN, (), 50).await;
            log.note(&cx, matches!(answer, Err(AskError::Cycle(agents)) if agents.len() == 3));
            Ok(cx.reply_to(&envelope, ()).await?)
        };
        Ok(cx.ask(cx.launch_async(OTHER, asks_back).await?, 0, 50).await?)
    });
    assert_eq!(lines.unwrap(), ["0 true"]);
}

#[tokio::test]
async fn what_it_sent_before_it_failed_arrives_and_what_it_never_read_is_dead() -> Result {
    let mut scheduler = on_events();
    scheduler.set_on_failure(OnFailure::Remove);
    let kernel = scheduler.kernel().clone();
    let lines = run(scheduler, async |cx, log| {
        let fails = async |cx: AsyncContext<u32>| {
            cx.sleep(1).await;
            cx.send(MAIN, ()).await?;
            bail!("broken")
        };
        let child = cx.launch_async(OTHER, fails).await?;
        cx.send(child, 5).await?;
        log.note(&cx, format!("{:?}", cx.watch(child).await));
        log.note(&cx, cx.recv().await.is_some());
        Ok(())
    })?;
    assert_eq!(lines, ["1 Failed(\"broken\")", "1 true"]);
    let tally = kernel.tally();
    assert_eq!([tally.sent, tally.handled, tally.dead], [2, 1, 1]);
    assert_eq!(kernel.dead_letters()[0].reason, Undelivered::Ended);
    Ok(())
}

#[tokio::test]
async fn it_may_launch_more_in_one_instant_than_a_chain_of_causes_is_long() {
    let lines = run(on_events(), async |cx, log| {
        for _ in 0..120_000 {
            cx.launch_async(MAIN, async |_: AsyncContext| Ok(())).await?;
        }
        log.note(&cx, "done");
        Ok(())
    });
    assert_eq!(lines.unwrap(), ["0 done"]);
}

#[tokio::test]
async fn one_that_never_lets_time_pass_is_an_error() {
    let mut scheduler = on_events();
    let mut limits = rolecall::schedule::Limits::default();
    limits.queued = 10_000;
    scheduler.set_limits(limits);
    let ran = run(scheduler, async |cx, _| {
        loop {
            cx.sleep(0).await;
        }
    });
    assert!(ran.unwrap_err().to_string().contains("time cannot go on"));
}

#[tokio::test(start_paused = true)]
async fn a_process_that_is_let_go_goes_on_by_the_wall_clock() -> Result {
    let mut scheduler = on_events();
    scheduler.launch(OTHER, Process::new(doubler))?;
    scheduler.run_until(5)?;
    scheduler.let_go()?;
    let kernel = scheduler.kernel().clone();
    assert_eq!(kernel.ask(OTHER, 3, Duration::from_secs(9)).await, Ok(6u32));
    assert_eq!(kernel.now(), Time::units(3));
    Ok(())
}

/// Draws from a named stream in each turn, after other draws that its scenario decides.
struct Drawer(usize, Arc<Mutex<Vec<u64>>>);

impl Agent for Drawer {
    type Mail = ();

    fn step(&mut self, cx: &mut Context) -> Result {
        (0..self.0).for_each(|_| cx.send(cx.address(), ()));
        self.1.lock().unwrap().push(cx.stream("arrivals").bits());
        Ok(())
    }

    fn receive(&mut self, (): (), cx: &mut Context) -> Result {
        cx.stream("other").bits();
        cx.rng().bits();
        Ok(())
    }
}

#[tokio::test]
async fn a_named_stream_is_the_same_whatever_else_its_agent_does() -> Result {
    let draws = |mail: usize, seed| -> Result<_> {
        let (mut scheduler, drawn) =
            (scheduler(Policy::shuffled(), Resources::default(), seed), Arc::default());
        scheduler.launch(MAIN, Drawer(mail, Arc::clone(&drawn)))?;
        let of_process = run(scheduler, async move |cx, log| {
            for _ in 0..3 {
                (0..mail).for_each(|_| _ = cx.rng().bits());
                cx.sleep(mail).await;
                log.0.lock().unwrap().push(cx.stream("arrivals").bits().to_string());
            }
            Ok(())
        })?;
        let drawn = drawn.lock().unwrap().clone();
        assert_eq!(std::collections::HashSet::<_>::from_iter(&drawn).len(), 1000);
        Ok((drawn, of_process))
    };
    assert_eq!(draws(0, 1)?, draws(3, 1)?);
    assert_ne!(draws(0, 1)?.0, draws(0, 2)?.0);
    Ok(())
}

#[tokio::test]
async fn observations_agree_with_a_sorted_list_and_begin_after_the_warm_up() -> Result {
    for seed in 0..20 {
        let (mut scheduler, mut rng) = (on_events(), Rng::new(seed));
        let draw = |_| (rng.normal(0.0, 3.0).powi(3) * 8.0).round() / 8.0;
        let values = Vec::from_iter((0..300).map(draw));
        let mut counted = values[100..].to_vec();
        scheduler.set_warm_up(Time::units(100));
        scheduler.launch(
            MAIN,
            Process::new(async move |cx: AsyncContext| {
                for value in values {
                    cx.observe("value", value);
                    cx.set_gauge("gauge", value);
                    cx.sleep(1).await;
                }
                Ok(())
            }),
        )?;
        scheduler.run_until(300)?;
        counted.sort_by(f64::total_cmp);
        for name in ["value", "gauge"] {
            let summary = scheduler.view().observed(name).unwrap();
            assert_eq!(
                (summary.count(), summary.mean()),
                (200.0, Some(counted.iter().sum::<f64>() / 200.0))
            );
            assert_eq!(summary.quantile(1.0), Some(counted[199]));
            for rank in [1, 20, 100, 180, 198] {
                let (exact, got) =
                    (counted[rank - 1], summary.quantile(rank as f64 / 200.0).unwrap());
                assert!((exact..=exact + 0.004 * exact.abs()).contains(&got), "{got} for {exact}");
            }
        }
    }
    Ok(())
}
