//! Testing agents under many seeded orders.

use rolecall::{ensure, explore, prelude::*, process::Resources};
use serde::{Deserialize, Serialize};
use std::time::Duration;

const ACCOUNT: Role<Order> = Role::new("bank/account");
const HOUR: Duration = Duration::from_secs(3600);

#[derive(Serialize, Deserialize)]
enum Order {
    Read,
    Write(u32),
    Add(u32),
}

struct Account(u32);

impl Agent for Account {
    type Mail = Order;

    fn receive(&mut self, order: Order, cx: &mut Context<Order>) -> Result {
        match order {
            Order::Read => {}
            Order::Write(balance) => self.0 = balance,
            Order::Add(amount) => self.0 += amount,
        }
        cx.reply(self.0);
        Ok(())
    }
}

/// The second teller has some errands first, so that the two seldom meet.
async fn deposits(cx: AsyncContext, is_mended: bool) -> Result {
    cx.register::<Order>("order")?;
    cx.launch(ACCOUNT, Account(0)).await?;
    let mut ends = Vec::new();
    for errands in [0, 6] {
        let teller = async move |cx: AsyncContext| {
            cx.sleep_until(HOUR).await;
            let mut balance: u32 = 0;
            for _ in 0..=errands {
                balance = cx.ask(ACCOUNT, Order::Read, HOUR).await?;
            }
            let order = if is_mended { Order::Add(10) } else { Order::Write(balance + 10) };
            cx.ask::<u32, _>(ACCOUNT, order, HOUR).await?;
            Ok(())
        };
        ends.push(cx.watch(cx.launch_async((), teller).await?));
    }
    futures::future::join_all(ends).await;
    let balance: u32 = cx.ask(ACCOUNT, Order::Read, HOUR).await?;
    ensure!(balance == 20, "the balance is {balance}");
    Ok(())
}

#[test]
fn it_finds_a_lost_update_and_its_seed_repeats_it() {
    let found = explore(0..1000, |cx| deposits(cx, false)).unwrap_err();
    let again = explore([found.seed], |cx| deposits(cx, false)).unwrap_err();
    assert!(found.seed > 0 && explore(0..found.seed, |cx| deposits(cx, false)).is_ok());
    assert_eq!((&found.cause, &found.trace), (&again.cause, &again.trace));
    let text = found.to_string();
    assert!(
        text.contains("the balance is 10") && text.matches(r#"{"Write":10}"#).count() == 2,
        "{text}"
    );
    explore(0..1000, |cx| deposits(cx, true)).unwrap();
}

const LOCKS: [Role<bool>; 2] = [Role::new("locks/left"), Role::new("locks/right")];

/// True asks for the lock, and false gives it back.
async fn lock(cx: AsyncContext<bool>) -> Result {
    while let Some((_, envelope)) = cx.recv_if(|takes| *takes).await {
        cx.reply_to(&envelope, ()).await?;
        cx.recv_if(|takes| !takes).await;
    }
    Ok(())
}

async fn two_locks(cx: AsyncContext, is_mended: bool) -> Result {
    for role in LOCKS {
        cx.launch_async(role, lock).await?;
    }
    let mut ends = Vec::new();
    for order in [[0, 1], if is_mended { [0, 1] } else { [1, 0] }] {
        let user = async move |cx: AsyncContext| {
            for at in order {
                cx.send(LOCKS[at], true).await?;
                cx.recv().await;
            }
            for at in order {
                cx.send(LOCKS[at], false).await?;
            }
            Ok(())
        };
        ends.push(cx.watch(cx.launch_async(Role::<()>::new("locks/user"), user).await?));
    }
    futures::future::join_all(ends).await;
    Ok(())
}

#[tokio::test]
async fn it_finds_a_deadlock_and_says_who_waits_for_what() {
    let found = explore(0..1000, |cx| two_locks(cx, false)).unwrap_err().to_string();
    assert!(found.contains("a deadlock: the test waits for the end of agent 3"), "{found}");
    assert!(found.contains("agent 4 (locks/user) waits for mail"), "{found}");
    explore(0..1000, |cx| two_locks(cx, true)).unwrap();
}

#[test]
fn it_tries_timers_of_one_moment_in_either_order_and_resources_work_in_it() {
    const DOOR: Resource = Resource::new("house/door");
    let first_is = |expected: u32| {
        explore(0..100, move |cx: AsyncContext| async move {
            let resources = Resources::default().with(DOOR, Servers::new(1))?;
            cx.launch(resources.roles(), resources).await?;
            cx.launch(ACCOUNT, Account(0)).await?;
            for number in [1, 2] {
                let visitor = async move |cx: AsyncContext| {
                    cx.sleep(5).await;
                    DOOR.serve(1).wait(&cx).await?;
                    Ok(cx.ask::<u32, _>(ACCOUNT, Order::Add(number), 1).await.map(drop)?)
                };
                cx.launch_async((), visitor).await?;
            }
            cx.sleep(6.5).await;
            ensure!(
                cx.ask::<u32, _>(ACCOUNT, Order::Read, 1).await? & expected > 0,
                "another was first"
            );
            Ok(())
        })
    };
    assert!(first_is(1).is_err() && first_is(2).is_err());
    first_is(3).unwrap();
}
