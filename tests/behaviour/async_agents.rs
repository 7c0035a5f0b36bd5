//! What only agents with a task of their own can do: wait, fill up and outstay a stop.

use crate::cast::*;
use futures::FutureExt;
use rolecall::{
    Exit,
    error::{AskError, Undelivered},
    prelude::*,
};
use std::time::Duration;
use tokio::{sync::oneshot, time::Instant};

#[tokio::test(start_paused = true)]
async fn an_agent_that_ignores_a_stop_is_aborted_after_its_grace() {
    let (kernel, began) = (Kernel::new().with_grace(Duration::from_secs(7)), Instant::now());
    let agent =
        kernel.launch_async(X, |_: AsyncContext<u32>| std::future::pending()).await.unwrap();
    let watch = kernel.watch(agent);
    assert_eq!(kernel.stop(agent).await, Ok(Exit::Aborted));
    assert_eq!((watch.await, began.elapsed().as_secs()), (Exit::Aborted, 7));
    assert!(kernel.players(X).is_err());
}

#[tokio::test(start_paused = true)]
async fn a_full_mailbox_holds_up_async_senders_and_refuses_others() {
    let (rig, (open, gate), (tell, got)) =
        (Rig::new(false).await, oneshot::channel(), oneshot::channel());
    let slow = async move |cx: AsyncContext<u32>| {
        gate.await?;
        let numbers = [cx.recv().await, cx.recv().await, cx.recv().await].map(|it| it.unwrap().0);
        tell.send(numbers).unwrap();
        Ok(())
    };
    rig.kernel.with_mailbox(2).launch_async(X, slow).await.unwrap();
    rig.actor(Y).await.act(|cx| (1..=5).for_each(|number| cx.send(X, number))).await;
    assert_eq!((rig.kernel.tally().waiting, rig.kernel.tally().dead), (2, 3));
    assert_eq!(rig.kernel.dead_letters()[0].reason, Undelivered::MailboxFull);
    {
        let mut send = std::pin::pin!(rig.kernel.send(X, 6));
        assert!(tokio::time::timeout(PATIENCE, &mut send).await.is_err());
        open.send(()).unwrap();
        send.await.unwrap();
    }
    assert_eq!(got.await, Ok([1, 2, 6]));
    rig.finish().await;
}

#[tokio::test]
async fn stop_kill_and_custody_get_past_a_full_mailbox() {
    let kernel = Kernel::new().with_mailbox(3);
    let fill = async || {
        let (puppet, heard) = Puppet::new();
        let address = kernel.launch(X, puppet).await.unwrap();
        // On one thread, the puppet cannot run before the next real wait.
        let fits = |number| kernel.send(address, Note::Number(number)).now_or_never().is_some();
        assert_eq!([1, 2, 3, 4].map(fits), [true, true, true, false]);
        (address, heard)
    };
    let (address, mut heard) = fill().await;
    assert_eq!(
        (kernel.stop(address).await, heard.recv().await),
        (Ok(Exit::Stopped), Some(Heard::End))
    );
    let (address, mut heard) = fill().await;
    assert_eq!(
        (kernel.kill(address).await, heard.recv().await),
        (Ok(Exit::Killed), Some(Heard::End))
    );
    assert_eq!(kernel.tally().dead, 6);

    let (_, heard) = fill().await;
    let mut scheduler = Scheduler::new(&kernel, (), 0).unwrap();
    scheduler.govern("a").unwrap();
    while scheduler.view().population() == 0 {
        tokio::task::yield_now().await;
        scheduler.step().unwrap();
    }
    assert_eq!((scheduler.view().tally().handled, heard.len()), (3, 3));
}

#[tokio::test]
async fn mail_that_a_selective_receive_skips_keeps_its_order() {
    let (kernel, (tell, got)) = (Kernel::new(), oneshot::channel());
    let picky = async move |cx: AsyncContext<u32>| {
        let mut numbers = Vec::new();
        for divisor in [5, 2, 1, 1, 1, 1] {
            numbers.push(cx.recv_if(|number| number % divisor == 0).await.unwrap().0);
        }
        tell.send(numbers).unwrap();
        Ok(())
    };
    kernel.launch_async(X, picky).await.unwrap();
    for number in 1..=6 {
        kernel.send(X, number).await.unwrap();
    }
    assert_eq!(got.await.unwrap(), [5, 2, 1, 3, 4, 6]);
}

#[tokio::test]
async fn agents_that_would_wait_for_each_other_get_the_cycle() {
    let kernel = Kernel::new();
    let relay = |next: Role<u32>| {
        async move |cx: AsyncContext<u32>| {
            let (number, envelope) = cx.recv().await.unwrap();
            let answer =
                cx.ask(next, number, PATIENCE).await.unwrap_or_else(|error: AskError| error);
            Ok(cx.reply_to(&envelope, answer).await?)
        }
    };
    let a = kernel.launch_async(X, relay(Y)).await.unwrap().id();
    let b = kernel.launch_async(Y, relay(X)).await.unwrap().id();
    let error: AskError = kernel.ask(X, 1, PATIENCE).await.unwrap();
    assert_eq!(
        error.to_string(),
        format!("agents would wait for each other: {b} asks {a} asks {b}")
    );
}

#[tokio::test(start_paused = true)]
async fn the_host_asks_a_role_and_learns_who_is_late() {
    let rig = Rig::new(false).await;
    let quick = rig.actor(X).await.id;
    let late = async |cx: AsyncContext<u32>| {
        let (_, envelope) = cx.recv().await.unwrap();
        tokio::time::sleep(2 * PATIENCE).await;
        assert_eq!(cx.reply_to(&envelope, 0u32).await.unwrap_err().reason, Undelivered::Late);
        Ok(())
    };
    let late = rig.kernel.launch_async(X, late).await.unwrap().id();
    let answers = rig.kernel.ask_all::<u32, _>(X, 3, PATIENCE).await;
    assert_eq!(
        (answers.replies, answers.missing),
        (vec![(quick, 6)], vec![(late, AskError::TimedOut)])
    );
    assert_eq!(rig.kernel.watch(late).await, Exit::Stopped);
    rig.finish().await;
}

#[tokio::test]
async fn a_panic_in_dropping_a_killed_agent_is_its_exit() {
    let kernel = Kernel::new();
    let agent = async |_cx: AsyncContext<u32>| {
        let _bomb = Bomb;
        std::future::pending().await
    };
    let agent = kernel.launch_async(X, agent).await.unwrap();
    assert_eq!(kernel.kill(agent).await, Ok(Exit::Failed("panicked: boom".into())));
    assert!(kernel.players(X).is_err());
}

#[tokio::test]
async fn a_supervisor_knows_how_an_agent_ended_that_never_waited() {
    for (fails, expected) in [(false, 1), (true, 3)] {
        let (kernel, (note, runs)) = (Kernel::new(), std::sync::mpsc::channel());
        let launch = move |kernel: Kernel| {
            let note = note.clone();
            let job = async move |_: AsyncContext<u32>| {
                note.send(())?;
                rolecall::ensure!(!fails, "out of ink");
                Ok(())
            };
            async move { kernel.launch_async(X, job).await }
        };
        let (tell, exits) = std::sync::mpsc::channel();
        let _hook = kernel.hook(rolecall::observe::Topic::LifeCycle, move |_, _, event| {
            if let rolecall::observe::Event::Ended { exit, .. } = event {
                _ = tell.send(Exit::clone(exit));
            }
        });
        let supervisor = kernel.supervise(rolecall::Restarts::at_most(2, PATIENCE), launch);
        kernel.watch(supervisor.await.unwrap()).await;
        let failure = Exit::Failed("gave up after 2 restarts: out of ink".into());
        assert_eq!(exits.try_iter().last(), Some(if fails { failure } else { Exit::Stopped }));
        assert_eq!(runs.try_iter().count(), expected);
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 3)]
async fn a_drain_waits_for_work_that_passes_from_agent_to_agent() {
    for held in [false, true] {
        let rig = Rig::new(held).await;
        let intake = async |cx: AsyncContext<u32>| {
            while let Some((order, _)) = cx.recv().await {
                tokio::time::sleep(Duration::from_millis(8)).await;
                cx.send(Y, order).await?;
            }
            Ok(())
        };
        let mut ledger = rig.actor(Y).await;
        rig.kernel.launch_async(X, intake).await.unwrap();
        rig.kernel.launch_async(Z, |_: AsyncContext<u32>| std::future::pending()).await.unwrap();
        for order in 1..=5 {
            rig.kernel.send(X, order).await.unwrap();
        }
        assert!(rig.kernel.drain(PATIENCE).await);
        assert_eq!(ledger.numbers().await, [1, 2, 3, 4, 5]);
        rig.kernel.send(Z, 1).await.unwrap();
        assert!(!rig.kernel.drain(Duration::from_millis(20)).await);
        rig.kernel.kill(rig.kernel.players(Z).unwrap()[0]).await.unwrap();
        rig.finish().await;
    }
}

#[tokio::test]
async fn the_host_names_a_conversation_before_it_begins() {
    let rig = Rig::new(false).await;
    let (mut actor, (request, conversation)) = (rig.actor(X).await, rig.kernel.new_conversation());
    rig.kernel.send(X, 1).await.unwrap();
    request.send(X, 2).await.unwrap();
    assert_ne!(actor.number().await.1.conversation, conversation);
    assert_eq!(actor.number().await.1.conversation, conversation);
    rig.finish().await;
}

#[tokio::test]
async fn a_task_answers_for_its_agent_and_goes_on_with_the_conversation() {
    let rig = Rig::new(false).await;
    let desk = async |cx: AsyncContext<u32>| {
        while let Some((number, envelope)) = cx.recv().await {
            let handle = cx.in_conversation(envelope.conversation);
            tokio::spawn(async move {
                let double: u32 = handle.ask(Y, number, PATIENCE).await.unwrap();
                handle.reply_to(&envelope, double + 1).await.unwrap();
            });
        }
        Ok(())
    };
    let (mut doubler, (request, conversation)) =
        (rig.actor(Y).await, rig.kernel.new_conversation());
    rig.kernel.launch_async(X, desk).await.unwrap();
    assert_eq!(request.ask(X, 4, PATIENCE).await, Ok(9u32));
    assert_eq!(doubler.number().await.1.conversation, conversation);
    assert_eq!(rig.kernel.tally().dead, 0);
    rig.finish().await;
}

#[tokio::test]
async fn a_drain_waits_for_a_spawned_future_and_its_mail() {
    let rig = Rig::new(false).await;
    let (mut actor, (open, gate)) = (rig.actor(X).await, tokio::sync::oneshot::channel());
    actor.act(|cx| cx.spawn(async { Note::Number(gate.await.unwrap()) })).await;
    assert!(!rig.kernel.drain(Duration::from_millis(20)).await);
    open.send(7).unwrap();
    assert!(rig.kernel.drain(PATIENCE).await);
    assert_eq!(actor.numbers().await, [7]);
    rig.finish().await;
}
