//! What a service leans on: requests, supervision, and work that ends with its agent.

use rolecall::{
    Exit, Restarts, ensure,
    error::{AskError, LifeError, Undelivered},
    prelude::*,
    world::json,
};
use std::time::Duration;
use tokio::{
    sync::{mpsc, oneshot},
    time::Instant,
};

const DESK: Role<Double> = Role::new("shop/desk");
const CLERK: Role<u32> = Role::new("shop/clerk");
const PATIENCE: Duration = Duration::from_secs(60);

#[derive(Debug, PartialEq, serde::Serialize, serde::Deserialize)]
struct Double(u32);

impl Question for Double {
    type Reply = u32;
}

/// It fails on 0, a second after it has taken that.
async fn desk(cx: AsyncContext<Double>) -> Result {
    while let Some((question, envelope)) = cx.recv().await {
        cx.sleep(1).await;
        ensure!(question.0 > 0, "nothing to double");
        cx.answer(&envelope, &question, 2 * question.0).await?;
    }
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_request_comes_back_if_and_only_if_nobody_has_taken_it() -> Result {
    let kernel = Kernel::new();
    kernel.register::<Double>("double")?;
    let ask = async |number| {
        kernel.request(DESK, Double(number), PATIENCE).await.map_err(|it| (it.question, it.reason))
    };
    assert_eq!(ask(1).await, Err((Some(Double(1)), Undelivered::NoPlayer.into())));
    let agent = kernel.launch_async(DESK, desk).await?;
    let answers = tokio::join!(biased; ask(2), ask(0), ask(3));
    assert_eq!(
        answers,
        (
            Ok(4),
            Err((None, AskError::Abandoned)),
            Err((Some(Double(3)), Undelivered::Ended.into()))
        )
    );
    assert_eq!(
        Vec::from_iter(kernel.dead_letters().into_iter().map(|it| it.body)),
        [Some(json!(1)), Some(json!(3))]
    );
    assert_eq!(kernel.watch(agent).await, Exit::Failed("nothing to double".into()));
    Ok(())
}

struct Fetcher(Option<oneshot::Sender<()>>);

impl Agent for Fetcher {
    type Mail = u32;

    fn start(&mut self, cx: &mut Context<u32>) -> Result {
        let held = self.0.take();
        cx.spawn(async move {
            let _held = held;
            std::future::pending().await
        });
        Ok(())
    }
}

#[tokio::test(start_paused = true)]
async fn a_spawned_future_ends_with_its_agent() -> Result {
    let (kernel, (held, dropped)) = (Kernel::new(), oneshot::channel());
    let agent = kernel.launch(CLERK, Fetcher(Some(held))).await?;
    assert!(!kernel.drain(Duration::from_secs(1)).await);
    kernel.stop(agent).await?;
    assert!(kernel.drain(Duration::from_secs(1)).await && dropped.await.is_err());
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_clone_of_a_context_writes_as_its_agent_and_in_its_conversation() -> Result {
    let (kernel, (note, mut heard)) = (Kernel::new(), mpsc::unbounded_channel());
    let clerk = async move |cx: AsyncContext<u32>| Ok(note.send(cx.recv().await.map(|it| it.1))?);
    let front = async |cx: AsyncContext<Double>| {
        cx.recv().await;
        let handle = cx.clone();
        cx.recv().await;
        Ok(tokio::spawn(async move { handle.clone().send(CLERK, 1).await }).await??)
    };
    kernel.launch_async(CLERK, clerk).await?;
    let (agent, (caller, conversation)) =
        (kernel.launch_async(DESK, front).await?, kernel.new_conversation());
    caller.send(DESK, Double(1)).await?;
    kernel.send(DESK, Double(2)).await?;
    assert_eq!(
        heard.recv().await.flatten().map(|it| (it.from, it.conversation)),
        Some((agent.id(), conversation))
    );
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_group_is_restarted_together_after_pauses_that_double() -> Result {
    let (kernel, began, (note, mut launches)) =
        (Kernel::new(), Instant::now(), mpsc::unbounded_channel());
    let restarts =
        Restarts::at_most(4, PATIENCE).back_off(Duration::from_secs(2), Duration::from_secs(5));
    let supervisor = kernel.supervise_group(restarts, move |kernel, members| {
        let note = note.clone();
        async move {
            let clerk = kernel.launch(CLERK, Fetcher(None)).await?;
            members.add(clerk);
            members.add(kernel.launch_async(DESK, desk).await?);
            _ = note.send((began.elapsed().as_secs(), clerk.id()));
            Ok::<_, LifeError>(())
        }
    });
    let (supervisor, mut times) = (supervisor.await?, Vec::new());
    while let Some((time, clerk)) = launches.recv().await {
        assert_eq!(kernel.players(CLERK)?, [clerk]);
        times.push(time);
        kernel.send(DESK, Double(0)).await?;
    }
    assert_eq!(times, [0, 1, 4, 9, 15]);
    assert_eq!(
        kernel.watch(supervisor).await,
        Exit::Failed("gave up after 4 restarts: nothing to double".into())
    );
    assert!(kernel.players(CLERK).is_err());
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_drain_waits_for_a_request_that_an_agent_has_put_aside() -> Result {
    let kernel = Kernel::new();
    let desk = async |cx: AsyncContext<Double>| {
        while let Some((question, envelope)) = cx.recv().await {
            let agent = cx.clone();
            tokio::spawn(async move {
                tokio::time::sleep(PATIENCE / 2).await;
                agent.answer(&envelope, &question, 2 * question.0).await
            });
        }
        Ok(())
    };
    kernel.launch_async(DESK, desk).await?;
    let closing = async {
        tokio::task::yield_now().await;
        let is_drained = kernel.drain(PATIENCE).await;
        kernel.shutdown().await;
        is_drained
    };
    let (reply, is_drained) = tokio::join!(kernel.request(DESK, Double(4), PATIENCE), closing);
    assert_eq!((reply?, is_drained), (8, true));
    Ok(())
}
