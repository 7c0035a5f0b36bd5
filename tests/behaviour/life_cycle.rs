use crate::cast::*;
use rolecall::{
    Exit, Notice, Restarts,
    error::{LifeError, Refusal, RoleError, Undelivered},
    prelude::*,
};
use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering::Relaxed},
};

free_and_held!(
    a_failed_start_fails_the_launch_and_frees_its_roles,
    a_panic_ends_one_agent_and_tells_its_watchers,
    an_agent_that_stops_still_hears_that_its_successor_was_refused,
    an_agent_that_fails_while_it_stops_has_failed_once,
    a_supervisor_restarts_up_to_its_limit,
    a_killed_agent_ends_once_with_its_roles_and_then_is_gone,
    killing_twice_or_each_other_is_refused_without_deadlock,
    an_address_never_reaches_a_newcomer,
    a_shutdown_ends_everybody_and_leaves_no_task,
);

async fn a_failed_start_fails_the_launch_and_frees_its_roles(rig: &Rig) {
    let faults: [fn() -> Result; 2] = [|| rolecall::bail!("no fuel"), || panic!("no fuel")];
    for on_start in faults {
        let (mut puppet, mut heard) = Puppet::new();
        puppet.on_start = on_start;
        let error = rig.kernel.launch(X, puppet).await.unwrap_err();
        assert!(matches!(error, LifeError::StartFailed(cause) if cause.contains("no fuel")));
        assert_eq!(heard.recv().await, None, "`end` must not run");
        assert_eq!(rig.kernel.players(X), Err(RoleError::UnknownGroup("a".into())));
    }
    let other_type = rig.actor(Role::<String>::new("a/x")).await;
    assert_eq!(rig.kernel.players(X), Ok(vec![other_type.id]));
}

async fn an_agent_that_stops_still_hears_that_its_successor_was_refused(rig: &Rig) {
    let mut parent = rig.actor(X).await;
    let hand_on = |cx: &mut Context<Note>| {
        let mut child = Puppet::new().0;
        child.on_start = || rolecall::bail!("no room");
        cx.stop();
        cx.launch(X, child);
    };
    parent.act(hand_on).await;
    let refusal = Refusal::Life(LifeError::StartFailed("no room".into()));
    assert_eq!(parent.all().await, [Heard::Refused(refusal), Heard::End]);
}

async fn an_agent_that_fails_while_it_stops_has_failed_once(rig: &Rig) {
    /// It has no `refused`, so a refusal is its error.
    struct Testator;
    impl Agent for Testator {
        type Mail = u32;

        fn receive(&mut self, heirs: u32, cx: &mut Context<u32>) -> Result {
            cx.stop();
            for _ in 0..heirs {
                let mut heir = Puppet::new().0;
                heir.on_start = || rolecall::bail!("no room");
                cx.launch(X, heir);
            }
            Ok(())
        }

        fn end(&mut self, _: &mut Context<u32>) -> Result {
            rolecall::bail!("no will")
        }
    }
    let testator = rig.kernel.launch(X, Testator).await.unwrap();
    let end = rig.kernel.watch(testator);
    rig.kernel.send(testator, 3u32).await.unwrap();
    let exit = end.await;
    assert!(matches!(&exit, Exit::Failed(cause) if cause.contains("no room")), "{exit:?}");
    if let Some(scheduler) = &rig.scheduler {
        assert_eq!(scheduler.with(|it| it.view().removals()).await.unwrap(), 1);
    }
}

async fn a_panic_ends_one_agent_and_tells_its_watchers(rig: &Rig) {
    let (mut victim, mut watcher) = (rig.actor((X, Z)).await, rig.actor(X).await);
    let id = victim.id;
    watcher.act(move |cx| cx.watch(id)).await;
    victim.act(|_| panic!("oops")).await;
    let exit = Exit::Failed("panicked: oops".into());
    assert_eq!(watcher.next().await, Heard::Notice(Notice::Ended(id, exit)));
    assert_eq!(victim.all().await, [Heard::End]);
    assert_eq!(rig.kernel.players(X), Ok(vec![watcher.id]));
    assert!(rig.kernel.players(Z).is_err());
    assert_eq!(rig.kernel.ask(X, 4, PATIENCE).await, Ok(8u32));
}

async fn a_supervisor_restarts_up_to_its_limit(rig: &Rig) {
    let (launched, mut lives) = tokio::sync::mpsc::unbounded_channel();
    let launch = move |kernel: Kernel| {
        let launched = launched.clone();
        async move { kernel.launch(X, Puppet::new().0).await.inspect(|it| _ = launched.send(*it)) }
    };
    let supervisor = rig.kernel.supervise(Restarts::at_most(2, PATIENCE), launch).await.unwrap();
    let (end, mut count) = (rig.kernel.watch(supervisor), 0);
    while let Some(address) = lives.recv().await {
        count += 1;
        rig.kernel.send(address, Note::Do(Box::new(|_| panic!("again")))).await.unwrap();
    }
    assert_eq!(count, 3);
    assert!(matches!(end.await, Exit::Failed(cause) if cause.starts_with("gave up after 2")));
}

async fn a_killed_agent_ends_once_with_its_roles_and_then_is_gone(rig: &Rig) {
    let mut heir = rig.actor(Y).await;
    let will = |puppet: &mut Puppet| puppet.on_end = Some(Box::new(|cx| cx.send(Y, 7)));
    let mut victim = rig.launch(X, will).await.unwrap();
    victim.act(|cx| _ = cx.after(1000, Note::Number(1))).await;
    assert_eq!(rig.kernel.kill(victim.id).await, Ok(Exit::Killed));
    assert_eq!(heir.number().await.1.from_role, Some(X.id()));
    assert_eq!(rig.kernel.players(X), Err(RoleError::UnknownRole("a/x".into())));
    rig.run_until(2000.0).await;
    assert_eq!(rig.kernel.dead_letters(), []);
    assert_eq!(victim.all().await, [Heard::End]);
}

async fn killing_twice_or_each_other_is_refused_without_deadlock(rig: &Rig) {
    let (mut killer, victim) = (rig.actor(X).await, rig.actor(X).await.id);
    let refusal =
        killer.refusal(move |cx| [victim; 2].into_iter().for_each(|it| cx.kill(it))).await;
    let Refusal::Life(LifeError::AlreadyEnding(id) | LifeError::NoSuchAgent(id)) = refusal else {
        panic!("{refusal}")
    };
    assert_eq!(id, victim);
    rig.kernel.watch(victim).await;
    assert_eq!(rig.kernel.kill(victim).await, Err(LifeError::NoSuchAgent(victim)));

    let first = killer.id;
    let revenge =
        move |puppet: &mut Puppet| puppet.on_end = Some(Box::new(move |cx| cx.kill(first)));
    let mut second = rig.launch(X, revenge).await.unwrap();
    let id = second.id;
    killer.act(move |cx| cx.kill(id)).await;
    assert_eq!((killer.next().await, second.next().await), (Heard::End, Heard::End));
}

async fn an_address_never_reaches_a_newcomer(rig: &Rig) {
    let (sender, old) = (rig.actor(Y).await, rig.actor(X).await.address);
    rig.kernel.stop(old).await.unwrap();
    let mut newcomer = rig.actor(X).await;
    sender.act(move |cx| cx.send(old, Note::Number(1))).await;
    assert_eq!(newcomer.all().await, []);
    assert_eq!(rig.kernel.dead_letters()[0].reason, Undelivered::Ended);
}

async fn a_shutdown_ends_everybody_and_leaves_no_task(rig: &Rig) {
    let mut actors = [rig.actor(X).await, rig.actor(X).await];
    for number in 1..=100 {
        rig.kernel.broadcast(X, number).await.unwrap();
    }
    rig.kernel.shutdown().await;
    for actor in &mut actors {
        let heard = actor.all().await;
        assert_eq!((heard.len(), heard.last()), (101, Some(&Heard::End)));
    }
    assert_eq!(rig.kernel.launch(X, Puppet::new().0).await, Err(LifeError::ShuttingDown));
    let tasks = || tokio::runtime::Handle::current().metrics().num_alive_tasks();
    let gone = async {
        while tasks() > 0 {
            tokio::task::yield_now().await;
        }
    };
    tokio::time::timeout(PATIENCE, gone).await.expect("a task is left");
}

struct Numbered(usize, Arc<AtomicUsize>);

impl Agent for Numbered {
    type Mail = u32;

    fn start(&mut self, _: &mut Context<u32>) -> Result {
        rolecall::ensure!(self.0 != 500_000, "unlucky");
        Ok(())
    }

    fn end(&mut self, _: &mut Context<u32>) -> Result {
        self.1.fetch_add(1, Relaxed);
        Ok(())
    }
}

#[tokio::test]
async fn a_million_are_launched_in_one_call_and_one_failure_spares_the_rest() {
    for held in [false, true] {
        let (rig, ends) = (Rig::new(held).await, Arc::new(AtomicUsize::new(0)));
        let launched =
            rig.kernel.launch_many(X, (0..1_000_000).map(|n| Numbered(n, ends.clone()))).await;
        assert_eq!(launched[500_000], Err(LifeError::StartFailed("unlucky".into())));
        let ids: Vec<_> = launched.into_iter().flatten().map(Address::id).collect();
        assert_eq!(ids.len(), 999_999);
        assert!(rig.kernel.players(X).unwrap() == ids);
        rig.kernel.shutdown().await;
        assert_eq!(ends.load(Relaxed), 999_999);
    }
}
