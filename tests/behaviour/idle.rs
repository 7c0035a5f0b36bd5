//! Free agents that have nothing to do have no task, and read their mail in batches.

use crate::cast::*;
use rolecall::{error::Undelivered, prelude::*};
use std::sync::Arc;
use tokio::runtime::{Builder, Handle};

struct Holder(#[allow(dead_code)] Arc<()>);

impl Agent for Holder {
    type Mail = u32;

    fn receive(&mut self, _: u32, _: &mut Context<u32>) -> Result {
        Ok(())
    }
}

#[test]
fn idle_agents_have_no_task_and_end_with_the_runtime() {
    let (runtime, token) =
        (Builder::new_current_thread().enable_all().build().unwrap(), Arc::new(()));
    let _kernel = runtime.block_on(async {
        let kernel = Kernel::new();
        for _ in 0..100 {
            kernel.launch(X, Holder(token.clone())).await.unwrap();
        }
        kernel.broadcast(X, 1).await.unwrap();
        while kernel.tally().handled < 100 {
            tokio::task::yield_now().await;
        }
        assert_eq!(Handle::current().metrics().num_alive_tasks(), 1);
        kernel
    });
    assert_eq!(Arc::strong_count(&token), 101);
    drop(runtime);
    assert_eq!(Arc::strong_count(&token), 1);
}

#[tokio::test]
async fn mail_in_hand_takes_up_room_and_a_kill_overtakes_it() {
    let mut rig = Rig::new(false).await;
    let sender = rig.actor(Y).await;
    rig.kernel = rig.kernel.with_mailbox(5);
    let mut reader = rig.actor(X).await;
    let (id, address) = (reader.id, reader.address);
    let refill = move |cx: &mut Context<Note>| (6..10).for_each(|it| cx.send(address, it.into()));
    let die = move |cx: &mut Context<Note>| cx.kill(id);
    let notes = [Note::Do(Box::new(refill)), 1.into(), Note::Do(Box::new(die)), 2.into(), 3.into()];
    sender.act(move |cx| notes.into_iter().for_each(|note| cx.send(address, note))).await;
    assert_eq!((reader.number().await.0, reader.next().await), (1, Heard::End));
    let reasons = Vec::from_iter(rig.kernel.dead_letters().into_iter().map(|it| it.reason));
    assert_eq!(reasons[..3], [const { Undelivered::MailboxFull }; 3]);
    assert_eq!(reasons[3..], [const { Undelivered::Ended }; 3]);
    rig.finish().await;
}

#[test]
fn idle_agents_are_dropped_though_a_shutdown_is_cut_short_and_others_panic_in_that() {
    let (runtime, token) =
        (Builder::new_current_thread().enable_all().build().unwrap(), Arc::new(()));
    runtime.block_on(async {
        let kernel = Kernel::new();
        for _ in 0..3 {
            kernel.launch(X, Holder(token.clone())).await.unwrap();
            kernel.launch(X, Bomb).await.unwrap();
            tokio::task::yield_now().await;
        }
        assert!(futures::FutureExt::now_or_never(kernel.shutdown()).is_none());
    });
    drop(runtime);
    assert_eq!(Arc::strong_count(&token), 1);
}

struct Commuter(Option<tokio::sync::oneshot::Sender<()>>);

impl Agent for Commuter {
    type Mail = ();
}

impl Agent<crate::toy::Log> for Commuter {
    type Mail = ();

    fn step(&mut self, cx: &mut Context<(), crate::toy::Log>) -> Result {
        self.0.take().into_iter().for_each(|tell| _ = tell.send(()));
        cx.stop();
        Ok(())
    }
}

#[tokio::test(start_paused = true)]
async fn a_type_without_a_step_in_one_world_still_steps_in_another() {
    let (kernel, (tell, stepped)) = (Kernel::new(), tokio::sync::oneshot::channel());
    kernel.launch((), Commuter(None)).await.unwrap();
    tokio::task::yield_now().await;
    let world = rolecall::world::SharedWorld::new(crate::toy::Log::default(), 0);
    kernel.launch_in(&world, (), Commuter(Some(tell))).await.unwrap();
    assert!(tokio::time::timeout(PATIENCE, stepped).await.is_ok());
}
