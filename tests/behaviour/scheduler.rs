//! The scheduler as an agent that is driven by mail.

use crate::{cast::PATIENCE, toy::*};
use futures::FutureExt;
use rolecall::{
    error::{ScheduleError, SchedulerError},
    prelude::*,
    schedule::{Command, SchedulerHandle},
};

async fn take(handle: &SchedulerHandle<Log>) -> Vec<u64> {
    handle.with(|it| it.world_mut().0.drain(..).map(|(_, entry)| entry).collect()).await.unwrap()
}

#[tokio::test]
async fn activators_are_added_reordered_replaced_and_removed_between_steps() {
    let mut run = under(Policy::sequential());
    run.govern_all();
    launch_named(&mut run, A, [1, 2]);
    launch_named(&mut run, B, [3]);
    let handle = run.start().await.unwrap();
    let step = async || (handle.step(1).await.unwrap(), take(&handle).await).1;
    assert_eq!(step().await, [1, 2]);
    handle.add(Activator::new(B, Policy::events())).await.unwrap();
    assert_eq!(step().await, [1, 2, 3]);
    handle.reorder(&["toy/b"]).await.unwrap();
    handle.replace("toy/a", Activator::new(A, Policy::reversed())).await.unwrap();
    assert_eq!(step().await, [3, 2, 1]);
    handle.remove("toy/b").await.unwrap();
    assert_eq!(step().await, [2, 1]);
    assert_eq!(handle.remove("toy/c").await, Err(ScheduleError::Unknown("toy/c".into()).into()));
    assert_eq!(handle.stop().await, Ok(Time::units(4)));
    assert_eq!(handle.step(1).await, Err(SchedulerError::Ended));
}

#[tokio::test]
async fn an_activator_follows_a_role_that_fills_empties_and_fills_again() {
    let run = under(Policy::sequential());
    let (kernel, world) = (run.kernel().clone(), run.shared_world());
    let handle = run.start().await.unwrap();
    for name in [1, 2] {
        handle.step(2).await.unwrap();
        let agent = kernel.launch_in(&world, A, named(name)).await.unwrap();
        handle.step(2).await.unwrap();
        kernel.kill(agent).await.unwrap();
    }
    assert_eq!(take(&handle).await, [1, 1, 2, 2]);
}

#[tokio::test]
async fn dropping_the_future_that_drives_a_step_leaves_no_half_step() {
    let mut run = under(Policy::shuffled());
    launch_named(&mut run, A, 0..1000);
    let handle = run.start().await.unwrap();
    for _ in 0..20 {
        assert!(handle.step(1_000_000).now_or_never().is_none());
        while take(&handle)
            .await
            .len()
            .checked_sub(1)
            .map(|last| assert_eq!(last % 1000, 999))
            .is_none()
        {}
        handle.pause().await.unwrap();
    }
}

#[tokio::test(start_paused = true)]
async fn a_pace_ties_the_clock_to_the_wall_and_any_agent_can_command() {
    let run = under(Policy::sequential());
    let kernel = run.kernel().clone();
    let (handle, began) = (run.start().await.unwrap(), tokio::time::Instant::now());
    assert_eq!(handle.pace(Some(0.0)).await, Err(SchedulerError::Pace(0.0)));
    handle.pace(Some(4.0)).await.unwrap();
    let reached = kernel.ask(handle.address(), Command::RunUntil(Time::units(20)), PATIENCE).await;
    assert_eq!(
        (reached, began.elapsed().as_secs()),
        (Ok(Ok::<_, SchedulerError>(Time::units(20))), 5)
    );
}
