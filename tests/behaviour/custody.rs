use crate::cast::*;
use rolecall::{
    error::{Refusal, RoleError},
    prelude::*,
    schedule::SchedulerHandle,
};
use std::{
    collections::BTreeMap,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
};

async fn population(scheduler: &SchedulerHandle) -> usize {
    scheduler.with(|it| it.view().population()).await.unwrap()
}

#[tokio::test]
async fn joining_a_governed_group_holds_an_agent_and_leaving_frees_it() {
    let rig = Rig::new(false).await;
    let mut scheduler = Scheduler::new(&rig.kernel, (), 0).unwrap();
    scheduler.govern("a").unwrap();
    let (scheduler, mut actor) = (scheduler.start().await.unwrap(), rig.actor(Z).await);
    for round in 1..=3 {
        assert_eq!(population(&scheduler).await, 0);
        actor.act(move |cx| (cx.join(X), cx.send(Z.at(cx.id()), round)).0).await;
        assert_eq!(population(&scheduler).await, 1);
        actor.act(|cx| cx.leave(X)).await;
    }
    assert_eq!(actor.numbers().await, [1, 2, 3]);
    rig.finish().await;
}

#[tokio::test]
async fn a_second_schedulers_claim_is_an_error() {
    let rig = Rig::new(true).await;
    let mut second = Scheduler::new(&rig.kernel, (), 0).unwrap();
    assert!(matches!(second.govern("a"), Err(RoleError::Claimed(_))));
    second.govern("c").unwrap();
    let _second = second.start().await.unwrap();
    let refusal = rig.actor(X).await.refusal(|cx| cx.join(Role::<u32>::new("c/w"))).await;
    assert!(matches!(refusal, Refusal::Role(RoleError::Claimed(_))), "{refusal}");
    rig.finish().await;
}

#[tokio::test(start_paused = true)]
async fn the_mail_of_an_agent_that_arrives_as_its_scheduler_ends_still_goes_out() {
    let rig = Rig::new(false).await;
    let mut scheduler = Scheduler::new(&rig.kernel, (), 0).unwrap();
    scheduler.govern("a").unwrap();
    let (mut latecomer, mut reader) =
        (rig.actor(Role::<u32>::new("c/w")).await, rig.actor(Z).await);
    let deed = |cx: &mut Context<Note>| (cx.join(X), cx.send(Z, 7)).0;
    rig.kernel.send(latecomer.address, Note::Do(Box::new(deed))).await.unwrap();
    // The clock is paused, so this returns when every task is idle.
    tokio::time::sleep(PATIENCE).await;
    assert_eq!(reader.numbers().await, [0; 0]);
    drop(scheduler);
    assert_eq!(latecomer.next().await, Heard::End);
    assert_eq!(reader.numbers().await, [7]);
    rig.finish().await;
}

const ALL: Role<Numbered> = Role::new("all/member");
const INSIDE: Role<Numbered> = Role::new("inside/member");

#[derive(Clone)]
struct Numbered {
    number: u64,
    hops: u32,
}

#[derive(Default)]
struct Counts {
    sent: AtomicU64,
    received: AtomicU64,
    out_of_order: AtomicU64,
    ends: AtomicU64,
}

/// Passes numbered mail on, changes roles and kills at random, and checks each sender's order.
struct Gossip {
    counts: Arc<Counts>,
    latest: BTreeMap<AgentId, u64>,
    number: u64,
}

impl Agent for Gossip {
    type Mail = Numbered;

    fn receive(&mut self, mail: Numbered, cx: &mut Context<Numbered>) -> Result {
        let from = cx.envelope().unwrap().from;
        let latest = self.latest.insert(from, mail.number).unwrap_or(0);
        self.counts.out_of_order.fetch_add((latest >= mail.number).into(), Relaxed);
        self.counts.received.fetch_add(1, Relaxed);
        match cx.rng().below(1000) {
            0..100 => cx.join(INSIDE),
            100..200 => cx.leave(INSIDE),
            200 if mail.hops < 4 => cx.kill(from),
            _ => {}
        }
        for hops in mail.hops.checked_sub(1).into_iter().flat_map(|hops| [hops, 0]) {
            self.number += 1;
            self.counts.sent.fetch_add(1, Relaxed);
            let role = if cx.rng().chance(0.3) { INSIDE } else { ALL };
            cx.send(role, Numbered { number: self.number, hops });
        }
        Ok(())
    }

    fn refused(&mut self, _: Refusal, _: &mut Context<Numbered>) -> Result {
        Ok(())
    }

    fn end(&mut self, _: &mut Context<Numbered>) -> Result {
        self.counts.ends.fetch_add(1, Relaxed);
        Ok(())
    }
}

async fn stress(seed: u64) {
    let (kernel, counts, rng) =
        (Kernel::seeded(seed), Arc::new(Counts::default()), &mut Rng::new(seed));
    let scheduler = Scheduler::new(&kernel, (), seed).unwrap().start().await.unwrap();
    let (permits, tally) = (Arc::new(tokio::sync::Semaphore::new(0)), counts.clone());
    let (host, allowed) = (kernel.clone(), permits.clone());
    let sender = tokio::spawn(async move {
        for number in 1..=3000 {
            allowed.acquire().await.unwrap().forget();
            let sent = host.send(ALL, Numbered { number, hops: 4 }).await.is_ok();
            tally.sent.fetch_add(sent.into(), Relaxed);
        }
    });
    let (mut launched, mut most_held) = (0, 0);
    for _ in 0..200 {
        while kernel.players(ALL).map_or(0, |players| players.len()) < 8 {
            let gossip = Gossip { counts: counts.clone(), latest: BTreeMap::new(), number: 0 };
            kernel.launch(ALL, gossip).await.unwrap();
            launched += 1;
        }
        permits.add_permits(15);
        match rng.below(8) {
            0 | 1 => drop(scheduler.add(Activator::new(INSIDE, Policy::shuffled())).await.unwrap()),
            2 => drop(scheduler.add(Activator::new(ALL, Policy::buffered())).await.unwrap()),
            3 | 4 => drop(scheduler.let_go().await.unwrap()),
            5 => drop(scheduler.step(1).await.unwrap()),
            6 if let Some(victim) = rng.choose(kernel.players(ALL).unwrap_or_default()) => {
                drop(kernel.kill(victim).await)
            }
            _ => tokio::task::yield_now().await,
        }
        most_held = most_held.max(population(&scheduler).await);
    }
    sender.await.unwrap();
    kernel.shutdown().await;
    let tally = kernel.tally();
    assert_eq!((tally.sent, tally.waiting), (tally.handled + tally.dead, 0), "seed {seed}");
    assert_eq!(counts.out_of_order.load(Relaxed), 0, "seed {seed}");
    assert_eq!(
        counts.sent.load(Relaxed),
        counts.received.load(Relaxed) + tally.dead,
        "seed {seed}"
    );
    assert_eq!(counts.ends.load(Relaxed), launched, "seed {seed}");
    assert!(most_held >= 4 && counts.received.load(Relaxed) > 3000, "seed {seed} stressed nothing");
}

async fn stress_all() {
    for seed in 0..20 {
        tokio::time::timeout(PATIENCE, stress(seed))
            .await
            .unwrap_or_else(|_| panic!("seed {seed} hangs"));
    }
}

#[tokio::test]
async fn no_mail_is_lost_or_reordered_under_changes_of_custody_on_one_thread() {
    stress_all().await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 4)]
async fn no_mail_is_lost_or_reordered_under_changes_of_custody_on_several() {
    stress_all().await;
}
