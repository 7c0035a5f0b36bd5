use crate::toy::*;
use rolecall::prelude::*;

type Cx<'a> = Context<'a, (), Log>;

/// Asks for one turn, and logs its name then. Mail cancels the turn.
struct Alarm(u64, f64, i32);

impl Agent<Log> for Alarm {
    type Mail = ();

    fn start(&mut self, cx: &mut Cx) -> Result {
        cx.wake_at(self.1, self.2);
        Ok(())
    }

    fn step(&mut self, cx: &mut Cx) -> Result {
        (self.0 > 0).then(|| cx.influence(self.0));
        self.receive((), cx)
    }

    fn receive(&mut self, (): (), cx: &mut Cx) -> Result {
        cx.sleep();
        Ok(())
    }
}

#[tokio::test]
async fn events_fire_by_time_then_priority_then_order_whatever_idle_ones_are_added() {
    let rng = &mut Rng::new(1);
    for _ in 0..50 {
        let (mut run, mut plain) = (under(Policy::events()), Vec::new());
        for name in 1..40 {
            let (time, priority) = (rng.below(4) as f64 / 2.0, rng.below(3) as i32 - 1);
            let name = if rng.chance(0.3) { 0 } else { name };
            run.launch(A, Alarm(name, time, priority)).unwrap();
            plain.extend((name > 0).then_some((time, -priority, name)));
        }
        plain.sort_by(|a, b| a.partial_cmp(b).unwrap());
        assert_eq!(timed(&mut run, 9), Vec::from_iter(plain.iter().map(|it| (it.0, it.2))));
    }
}

#[tokio::test]
async fn periods_of_a_tenth_and_of_one_coincide_for_a_million_steps() {
    let mut run = scheduler(
        Log::default(),
        [Activator::new(A, Policy::sequential()).every(0.1), Entry::evolve()],
    );
    run.launch(A, named(1)).unwrap();
    run.run_until(100_000).unwrap();
    let log = &run.view().world().0;
    assert_eq!(log.len(), 1_100_000);
    assert!(
        log.chunks(11)
            .zip(1..)
            .all(|(unit, time)| unit[9..] == [1, 0].map(|it| (Time::units(time), it)))
    );
}

#[tokio::test]
async fn periods_phases_and_events_share_one_clock_that_jumps() {
    let periodic = Activator::new(B, Policy::sequential()).every(2).phase(0.5);
    let mut run = scheduler(Log::default(), [periodic, Activator::new(A, Policy::events()).into()]);
    run.launch(B, named(1)).unwrap();
    run.launch(A, Alarm(2, 3.25, 0)).unwrap();
    run.launch(A, Alarm(3, 4.5, 0)).unwrap();
    assert_eq!(run.step(), Ok(Some(Time::new(2.5).unwrap())));
    assert_eq!(timed(&mut run, 4.5), [(2.5, 1), (3.25, 2), (4.5, 1), (4.5, 3)]);
}

#[tokio::test]
async fn an_agent_that_neither_asks_nor_sleeps_wakes_a_period_later() {
    let mut run = under(Policy::events());
    run.launch(
        A,
        toy(|cx: &mut Cx| {
            (cx.influence(1), (cx.now() == Time::units(2)).then(|| cx.wake_in(0.25))).0
        }),
    )
    .unwrap();
    assert_eq!(timed(&mut run, 4), [1.0, 2.0, 2.25, 3.25].map(|time| (time, 1)));
}

#[tokio::test]
async fn the_past_and_bad_delays_are_errors_and_time_never_falls() {
    type Wish = fn(&mut Cx);
    let wishes: [(Wish, &str); 4] = [
        (|cx| cx.wake_at(0.5, 0), "time 0.5 is in the past"),
        (|cx| cx.wake_in(-1.0), "not -1"),
        (|cx| cx.wake_in(f64::NAN), "not NaN"),
        (|cx| _ = cx.after(f64::INFINITY, ()), "not inf"),
    ];
    for (wish, cause) in wishes {
        let mut run = under(Policy::events());
        run.launch(A, toy(wish)).unwrap();
        let error = run.run_until(5).unwrap_err().to_string();
        assert!(error.starts_with("at time 1, agent") && error.ends_with(cause), "{error}");
    }
    let mut run = under(Policy::events());
    [7, 3].into_iter().for_each(|time| run.run_until(time).unwrap());
    assert_eq!(run.view().now(), Time::units(7));
}

#[tokio::test]
async fn a_cancelled_event_or_a_dead_agents_does_not_fire() {
    let mut run = under(Policy::events());
    let [cancelled, killed, _] =
        [1, 2, 3].map(|name| run.launch(A, Alarm(name, 5.0 + (name % 3) as f64, 0)).unwrap());
    run.launch(A, toy(move |cx: &mut Cx| (cx.send(cancelled, ()), cx.kill(killed), cx.stop()).0))
        .unwrap();
    assert_eq!((timed(&mut run, 5), run.step()), (vec![(5.0, 3)], Ok(None)));
}

#[tokio::test]
async fn an_agent_that_wakes_itself_now_for_ever_is_named() {
    let mut run = under(Policy::events());
    let id = run.launch(A, toy(|cx: &mut Cx| cx.wake_in(0))).unwrap().id();
    let error = run.run_until(2).unwrap_err().to_string();
    assert!(
        error.starts_with(&format!("at time 1, agent {id} ")) && error.contains("woken again"),
        "{error}"
    );
}

#[tokio::test]
async fn a_condition_that_turns_true_schedules_its_event_each_time() {
    let rule = Entry::when(
        "full",
        |log: &Log| log.0.len() % 4 >= 2,
        0.5,
        |log, rx| {
            log.0.push((rx.now(), 9));
            Ok(())
        },
    );
    let mut run = scheduler(Log::default(), [Entry::evolve(), rule]);
    let fired: Vec<_> =
        timed(&mut run, 7).into_iter().filter(|it| it.1 == 9).map(|it| it.0).collect();
    assert_eq!(fired, [2.5, 5.5]);
}

#[tokio::test]
async fn events_are_the_same_in_one_go_as_step_by_step() {
    let begin = |seed: u64| {
        let slow = Activator::new(B, Policy::sequential()).every(2.5);
        let mut run = scheduler(Log::default(), [slow, Activator::new(A, Policy::events()).into()]);
        run.launch(B, named(0)).unwrap();
        for name in 1..=seed + 1 {
            let step = move |cx: &mut Cx| match (cx.rng().below(20), cx.rng().below(40) as f64) {
                (0, _) => cx.launch(A, named(name + 100)),
                (1, _) => cx.stop(),
                (2, delay) => _ = cx.after(delay / 8.0, ()),
                (3, _) => cx.send(A, ()),
                (4..8, _) => cx.influence(name),
                (_, delay) => cx.wake_in(delay / 16.0),
            };
            run.launch(A, toy(step)).unwrap();
        }
        run
    };
    for seed in 0..30 {
        let (mut whole, mut stepped) = (begin(seed), begin(seed));
        while let (stage, schedule) = stepped.parts_mut()
            && schedule.next(stage).unwrap().is_some_and(|due| due <= Time::units(40))
        {
            stepped.step().unwrap();
        }
        assert_eq!(timed(&mut whole, 40), timed(&mut stepped, 40), "seed {seed}");
        assert_eq!(whole.view().digest().unwrap(), stepped.view().digest().unwrap());
    }
}
