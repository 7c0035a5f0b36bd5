//! Servers, levels and stores.

use crate::{
    processes::{Log, MAIN, OTHER, run, scheduler},
    random::rounds,
};
use rolecall::{
    bail,
    mail::Answer,
    prelude::*,
    process::{Cause, Kind, Preemption, Resources, Response},
    schedule::OnFailure,
    world::json,
};
use std::sync::{Arc, Mutex};

const A: Resource = Resource::new("shop/a");
const B: Resource = Resource::new("shop/b");

fn with(a: impl Into<Kind>, b: impl Into<Kind>) -> Scheduler {
    scheduler(Policy::events(), Resources::default().with(A, a).unwrap().with(B, b).unwrap(), 0)
}

fn one_of_each() -> Scheduler {
    with(Servers::new(1), Servers::new(1))
}

#[derive(Clone, Copy, Debug)]
struct Job {
    arrival: u32,
    work: u32,
    priority: i32,
    patience: Option<u32>,
    units: u32,
}

#[derive(Debug)]
struct Shop {
    /// For each ten units of time, again and again.
    shifts: [u32; 3],
    room: Option<usize>,
    by_priority: Option<Preemption>,
    by_shift: Option<Preemption>,
    overtakes: bool,
    jobs: Vec<Job>,
}

const END: u32 = 400;

/// How and when each job has ended, and the servers' busy time within their shifts and after them.
type Fates = (Vec<Option<(u32, String)>>, [u32; 2]);

impl Shop {
    fn random(rng: &mut Rng) -> Self {
        let mut preemption = || {
            rng.choose([
                None,
                None,
                Some(Preemption::Resume),
                Some(Preemption::Restart),
                Some(Preemption::Drop),
            ])
            .flatten()
        };
        let (by_priority, by_shift) = (preemption(), preemption());
        let mut jobs = Vec::from_iter((0..25).map(|_| Job {
            arrival: rng.below(60) as u32,
            work: 1 + rng.below(8) as u32,
            priority: rng.below(3) as i32,
            patience: rng.chance(0.4).then(|| rng.below(8) as u32),
            units: 1 + u32::from(rng.chance(0.2)),
        }));
        jobs.sort_by_key(|job| job.arrival);
        let (shifts, room) =
            ([rng.below(3) as u32, 2, rng.below(4) as u32], rng.chance(0.3).then(|| rng.below(4)));
        Self { shifts, room, by_priority, by_shift, overtakes: rng.chance(0.3), jobs }
    }

    /// A walk through whole units of time, with lists.
    fn plainly(&self) -> Fates {
        let jobs = &self.jobs;
        let (mut fates, mut left) =
            (vec![None; jobs.len()], Vec::from_iter(jobs.iter().map(|it| it.work)));
        let (mut waiting, mut served, mut was_served) =
            (Vec::new(), Vec::new(), vec![false; jobs.len()]);
        let (mut usage, rank) = ([0, 0], |job: &usize| (-jobs[*job].priority, *job));
        let units = |some: &[usize]| some.iter().map(|job| jobs[*job].units).sum::<u32>();
        for now in 0..END {
            let servers = self.shifts[(now / 10 % 3) as usize];
            let is_impatient = |job: usize, was_served: &[bool]| {
                !was_served[job]
                    && jobs[job].patience.is_some_and(|it| jobs[job].arrival + it <= now)
            };
            for job in Vec::from_iter(waiting.extract_if(.., |job| is_impatient(*job, &was_served)))
            {
                fates[job] = Some((now, "GaveUp".into()));
            }
            served
                .extract_if(.., |job: &mut usize| left[*job] == 0)
                .for_each(|job| fates[job] = Some((now, "Done".into())));
            let arrivals = (0..jobs.len()).filter(|job| jobs[*job].arrival == now);
            // After a job has left the line, those behind it have their chance.
            for (newcomer, is_judged) in [(None, false)]
                .into_iter()
                .chain(arrivals.flat_map(|it| [(Some(it), false), (Some(it), true)]))
            {
                match newcomer {
                    Some(job) if !is_judged => waiting.push(job),
                    Some(job) if waiting.contains(&job) && !was_served[job] => {
                        let is_crowded = self.room.is_some_and(|room| waiting.len() > room);
                        if is_crowded || is_impatient(job, &was_served) {
                            waiting.retain(|other| *other != job);
                            fates[job] = Some((
                                now,
                                if is_crowded { "TurnedAway" } else { "GaveUp" }.into(),
                            ));
                        }
                    }
                    _ => {}
                }
                loop {
                    waiting.sort_by_key(rank);
                    served.sort_by_key(rank);
                    let fits = |job: &usize, holders: &[usize]| {
                        units(holders) + jobs[*job].units <= servers
                    };
                    let next = waiting
                        .iter()
                        .take(if self.overtakes { 99 } else { 1 })
                        .position(|it| fits(it, &served));
                    let (kept, preemption, winner) =
                        match (self.by_shift, next, self.by_priority, waiting.first()) {
                            (Some(preemption), ..) if units(&served) > servers => {
                                (served.len() - 1, Some(preemption), None)
                            }
                            (_, Some(at), ..) => (served.len(), None, Some(waiting[at])),
                            (.., Some(preemption), Some(first)) => {
                                let safe = served
                                    .iter()
                                    .filter(|it| jobs[**it].priority >= jobs[*first].priority)
                                    .count();
                                let Some(kept) = (safe..served.len())
                                    .rev()
                                    .find(|kept| fits(first, &served[..*kept]))
                                else {
                                    break;
                                };
                                (kept, Some(preemption), Some(*first))
                            }
                            _ => break,
                        };
                    for victim in served.split_off(kept) {
                        match preemption {
                            Some(Preemption::Drop) => {
                                fates[victim] = Some((now, format!("{} left", left[victim])))
                            }
                            Some(Preemption::Restart) => {
                                (left[victim], ()) = (jobs[victim].work, waiting.push(victim))
                            }
                            _ => waiting.push(victim),
                        }
                    }
                    waiting.retain(|job| Some(*job) != winner);
                    served.extend(winner.inspect(|job| was_served[*job] = true));
                }
            }
            served.iter().for_each(|job| left[*job] -= 1);
            usage = [
                usage[0] + units(&served).min(servers),
                usage[1] + units(&served).saturating_sub(servers),
            ];
        }
        (fates, usage)
    }

    fn simulated(&self) -> Result<Fates> {
        let shifts = Timetable::new([0, 10, 20].into_iter().zip(self.shifts))?.every(30)?;
        let mut servers = self.room.into_iter().fold(Servers::new(shifts), Servers::room);
        servers = self.by_priority.into_iter().fold(servers, Servers::preempt);
        servers = self.by_shift.into_iter().fold(servers, Servers::preempt_at_shift_end);
        let mut scheduler =
            with(if self.overtakes { servers.overtaking() } else { servers }, Level::new(0.0));
        let fates = Arc::new(Mutex::new(vec![None; self.jobs.len()]));
        for (number, job) in self.jobs.iter().copied().enumerate() {
            let fates = fates.clone();
            scheduler.launch(
                MAIN,
                Process::new(async move |cx: AsyncContext| {
                    cx.sleep(job.arrival).await;
                    let claim = A.serve(job.work).priority(job.priority).units(job.units);
                    let fate = match job
                        .patience
                        .into_iter()
                        .fold(claim, |it, time| it.patience(time))
                        .wait(&cx)
                        .await?
                    {
                        Response::Interrupted(_, left) => format!("{left} left"),
                        other => format!("{other:?}"),
                    };
                    fates.lock().unwrap()[number] = Some((cx.now().as_f64() as u32, fate));
                    Ok(())
                }),
            )?;
        }
        scheduler.run_until(f64::from(END) - 0.5)?;
        let (view, fates) = (scheduler.view(), fates.lock().unwrap().clone());
        let figures =
            view.agents::<Resources>(A).next().unwrap().statistics(A, Time::units(END)).unwrap();
        let on_shift: u32 = (0..END).map(|now| self.shifts[(now / 10 % 3) as usize]).sum();
        let count = |fate: &str| fates.iter().flatten().filter(|it| it.1 == fate).count() as u64;
        assert_eq!(
            [figures.gave_up(), figures.turned_away()],
            [count("GaveUp"), count("TurnedAway")]
        );
        let busy = figures.utilisation().unwrap() * f64::from(on_shift);
        Ok((fates, [busy.round() as u32, figures.overtime() as u32]))
    }
}

#[tokio::test]
async fn servers_agree_with_a_plain_walk_through_time() {
    for seed in 0..rounds(400) {
        let shop = Shop::random(&mut Rng::new(seed));
        assert_eq!(shop.simulated().unwrap(), shop.plainly(), "seed {seed}: {shop:?}");
    }
}

#[tokio::test]
async fn a_server_is_released_at_its_holders_end_failure_panic_or_kill() {
    let mut scheduler = one_of_each();
    scheduler.set_on_failure(OnFailure::Remove);
    let lines = run(scheduler, async |cx, log| {
        for way in 0..4 {
            let holder = async move |cx: AsyncContext<u32>| {
                let _lease = A.acquire().wait(&cx).await?;
                cx.sleep(if way == 3 { 100 } else { 2 }).await;
                assert!(way != 2, "as planned");
                if way == 1 { bail!("as planned") } else { Ok(()) }
            };
            let holder = cx.launch_async(OTHER, holder).await?;
            cx.sleep(1).await;
            if way == 3 {
                cx.kill(holder).await?;
            }
            log.note(&cx, A.acquire().patience(50).wait(&cx).await?.is_some());
        }
        Ok(())
    });
    assert_eq!(lines.unwrap(), ["2 true", "4 true", "6 true", "7 true"]);
}

#[tokio::test]
async fn the_loser_of_a_race_swallows_nothing() {
    let lines = run(with(Store::new().items(["x"]), Store::new().items(["y"])), async |cx, log| {
        let get = |store: Resource| store.get_item::<String>().wait(&cx);
        log.note(&cx, cx.race(get(A), get(B)).await.into_inner()?.unwrap());
        log.note(&cx, cx.timeout(3, get(A)).await.is_none());
        A.put("z").wait(&cx).await?;
        log.note(&cx, format!("{:?}", [get(A).await?, get(B).await?]));
        Ok(())
    });
    assert_eq!(lines.unwrap(), ["0 x", "3 true", r#"3 [Some("z"), Some("y")]"#]);
}

#[tokio::test]
async fn items_come_by_priority_then_in_order_or_by_a_pattern_and_a_put_waits_for_room() {
    let lines = run(with(Store::new().capacity(3), Level::new(0.0)), async |cx, log| {
        let same = log.clone();
        cx.launch_async(OTHER, async move |cx: AsyncContext<u32>| {
            for (weight, priority) in [(1, 0), (7, 0), (2, 5), (3, 0)] {
                A.put(json!({"weight": weight})).priority(priority).wait(&cx).await?;
            }
            same.note(&cx, "all are in");
            Ok(())
        })
        .await?;
        for pattern in [
            json!({"weight": {"min": 5}}),
            json!(null),
            json!({"weight": 3.0}),
            json!({"weight": 9}),
            json!(null),
        ] {
            cx.sleep(1).await;
            let item =
                A.get_matching::<rolecall::world::Value>(pattern).patience(1).wait(&cx).await?;
            log.note(&cx, item.unwrap_or_default()["weight"].take());
        }
        Ok(())
    });
    assert_eq!(lines.unwrap(), ["1 7", "1 all are in", "2 2", "3 3", "5 null", "6 1"]);
}

#[tokio::test]
async fn small_requests_overtake_only_where_that_is_set() {
    let tank = || Level::new(0.3).capacity(10.0);
    for (level, expected) in [(tank(), ["5 4", "5 0.3"]), (tank().overtaking(), ["0 0.3", "5 4"])] {
        let lines = run(with(level, Level::new(0.0)), async |cx, log| {
            for amount in [4.0, 0.1 + 0.2] {
                let log = log.clone();
                let get = async move |cx: AsyncContext<u32>| {
                    A.get(amount).wait(&cx).await?;
                    log.note(&cx, amount as f32);
                    Ok(())
                };
                cx.launch_async(OTHER, get).await?;
            }
            cx.sleep(5).await;
            A.put(4).wait(&cx).await.map(drop)
        });
        assert_eq!(lines.unwrap(), expected);
    }
}

#[tokio::test]
async fn several_resources_are_taken_at_once_or_none() {
    let lines = run(with(Servers::new(1).overtaking(), Servers::new(1)), async |cx, log| {
        let (b, same) = (B.acquire().wait(&cx).await?, log.clone());
        cx.launch_async(OTHER, async move |cx: AsyncContext<u32>| {
            same.note(&cx, A.acquire().and(B).wait(&cx).await?.is_some());
            Ok(())
        })
        .await?;
        cx.sleep(1).await;
        log.note(&cx, format!("{:?}", A.serve(2).wait(&cx).await?));
        cx.sleep(4).await;
        drop(b);
        Ok(())
    });
    assert_eq!(lines.unwrap(), ["3 Done", "7 true"]);
}

/// Takes one resource and then the other.
fn crossing(scheduler: Scheduler, may_give_up: bool) -> Result<Vec<String>> {
    run(scheduler, async move |cx, log: Log| {
        for [first, second] in [[A, B], [B, A]] {
            let log = log.clone();
            let user = async move |cx: AsyncContext<u32>| {
                let _first = first.acquire().wait(&cx).await?;
                cx.sleep(1).await;
                let claim = second.acquire().wait(&cx);
                let second = if may_give_up && first == A {
                    cx.timeout(5, claim).await.transpose()?.flatten()
                } else {
                    claim.await?
                };
                log.note(&cx, second.is_some());
                Ok(())
            };
            cx.launch_async(OTHER, user).await?;
        }
        Ok(())
    })
}

#[tokio::test]
async fn a_deadlock_is_reported_with_its_cycle_and_a_wait_that_can_end_is_not() {
    let error = crossing(one_of_each(), false).unwrap_err().to_string();
    let cycle = "agent 3 waits for `shop/a`, which agent 2 holds; agent 2 waits for `shop/b`, which agent 3 holds";
    assert!(error.starts_with("at time 1") && error.ends_with(cycle), "{error}");
    assert_eq!(crossing(one_of_each(), true).unwrap(), ["6 false", "6 true"]);
    assert_eq!(
        crossing(with(Servers::new(2), Servers::new(1)), false).unwrap(),
        ["1 true", "1 true"]
    );
}

#[tokio::test]
async fn a_deadlock_is_reported_exactly_when_processes_would_be_left_waiting() -> Result {
    let (all, mut reported) = ([A, B, Resource::new("shop/c")], 0);
    for seed in 0..rounds(300) {
        let mut rng = Rng::new(seed);
        let sizes = all.map(|it| (it, Servers::new(2 + rng.below(2))));
        let resources =
            sizes.into_iter().try_fold(Resources::default(), |all, it| all.with(it.0, it.1))?;
        let wish = |rng: &mut Rng| {
            (
                rng.below(3),
                1 + rng.below(2) as u32,
                rng.chance(0.2),
                rng.below(2) as i32,
                rng.unit(),
            )
        };
        let plans = Vec::from_iter((0..3).map(|_| [wish(&mut rng), wish(&mut rng)]));
        // With a time-out after the end, a process does not count as blocked.
        let [blocked, timed] = [false, true].map(|is_timed| {
            let mut scheduler = scheduler(Policy::events(), resources.clone(), 0);
            for plan in plans.clone() {
                scheduler.launch(
                    MAIN,
                    Process::new(async move |cx: AsyncContext| {
                        let mut leases = Vec::new();
                        for (which, units, takes_two, priority, time) in plan {
                            let claim = all[which].acquire().units(units).priority(priority);
                            let claim =
                                if takes_two { claim.and(all[(which + 1) % 3]) } else { claim }
                                    .wait(&cx);
                            leases.push(if is_timed {
                                cx.timeout(999, claim).await.unwrap()?
                            } else {
                                claim.await?
                            });
                            cx.sleep(time).await;
                        }
                        Ok(())
                    }),
                )?;
            }
            scheduler.run_until(100).map(|()| scheduler.view().count(MAIN))
        });
        assert_eq!(
            blocked.as_ref().ok(),
            Some(&timed?).filter(|left| **left == 0),
            "seed {seed}: {blocked:?}"
        );
        reported += u32::from(blocked.is_err());
    }
    assert!(reported > 30);
    Ok(())
}

#[tokio::test]
async fn what_can_never_be_granted_is_an_error() {
    let error = |claim: fn() -> rolecall::process::Claim<bool>| {
        let shop = with(Servers::new(1).preempt(Preemption::Drop), Level::new(0.0).capacity(5.0));
        run(shop, async move |cx, _| claim().wait(&cx).await.map(drop)).unwrap_err().to_string()
    };
    assert!(error(|| B.get(6.0)).contains("`shop/b` has a capacity of 5"));
    assert!(error(|| B.put(-1)).contains("an amount from 0 up"));
    assert!(error(|| A.get(1.0)).contains("`shop/a` is servers"));
    assert!(error(|| B.get(1.0).patience(-1)).contains("not -1"));
    assert!(error(|| Resource::new("shop/z").get(1.0)).contains("`shop/z` does not answer"));
    let shop = with(Servers::new(1).preempt(Preemption::Drop), Store::new());
    let held = run(shop, async |cx, _| A.acquire().wait(&cx).await.map(drop));
    assert!(held.unwrap_err().to_string().contains("use `serve`"));
}

#[tokio::test]
async fn dropped_work_is_told_who_preempted_it() {
    let lines = run(
        with(Servers::new(1).preempt(Preemption::Drop), Store::new()),
        async |cx, log| {
            let urgent = async |cx: AsyncContext<u32>| {
                cx.sleep(3).await;
                A.serve(1).priority(1).wait(&cx).await.map(drop)
            };
            let urgent = cx.launch_async(OTHER, urgent).await?.id();
            let response = A.serve(10).wait(&cx).await?;
            log.note(&cx, matches!(response, Response::Interrupted(Cause::Preempted(by), 7.0) if by == urgent));
            Ok(())
        },
    );
    assert_eq!(lines.unwrap(), ["3 true"]);
}

/// Takes a server, and gives it back or just ends.
struct Borrower(bool);

enum Mail {
    Answer(Answer<Response>),
    Over,
}

impl From<Answer<Response>> for Mail {
    fn from(answer: Answer<Response>) -> Self {
        Self::Answer(answer)
    }
}

impl Agent for Borrower {
    type Mail = Mail;

    fn start(&mut self, cx: &mut Context<Mail>) -> Result {
        A.acquire().ask(cx);
        Ok(())
    }

    fn receive(&mut self, mail: Mail, cx: &mut Context<Mail>) -> Result {
        match mail {
            Mail::Answer(answer) => answer.reply.map(|_| _ = cx.after(5, Mail::Over))?,
            Mail::Over if self.0 => A.release(cx),
            Mail::Over => cx.stop(),
        }
        Ok(())
    }
}

async fn after_two_borrowers(cx: AsyncContext, log: Log) -> Result {
    cx.launch((), Borrower(true)).await?;
    cx.launch((), Borrower(false)).await?;
    cx.sleep(1).await;
    for _ in 0..2 {
        let _lease = A.acquire().wait(&cx).await?;
        log.note(&cx, "granted");
        cx.sleep(1).await;
    }
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn agents_with_handlers_and_free_agents_use_them_too() -> Result {
    assert_eq!(run(one_of_each(), after_two_borrowers)?, ["10 granted", "11 granted"]);
    let (kernel, log, resources) =
        (Kernel::new(), Log::default(), Resources::default().with(A, Servers::new(1))?);
    kernel.launch(resources.roles(), resources).await?;
    let same = log.clone();
    kernel.watch(kernel.launch_async(MAIN, |cx| after_two_borrowers(cx, same)).await?).await;
    assert_eq!(log.lines(), ["10 granted", "11 granted"]);
    Ok(())
}
