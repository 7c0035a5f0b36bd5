use super::{BURST, Goal, Measured, Token, Total, Work, measure, on_tokio};
use std::sync::Arc;
use tokio::{
    spawn,
    sync::mpsc::{UnboundedSender, unbounded_channel},
};

enum Counted {
    Add(u64),
    Ask(UnboundedSender<()>),
}

async fn set_up(work: Work, goal: Arc<Goal>) -> Vec<UnboundedSender<()>> {
    let mut kept = Vec::new();
    match work {
        Work::Ring { size, hops } => {
            let (ring, inboxes): (Vec<_>, Vec<_>) =
                (0..size).map(|_| unbounded_channel::<Token>()).unzip();
            for (number, mut inbox) in (0..).zip(inboxes) {
                let (next, goal) = (ring[((number + 1) % size) as usize].clone(), goal.clone());
                spawn(async move {
                    while let Some(token) = inbox.recv().await {
                        token.visit(number, &goal).map(|token| next.send(token));
                    }
                });
            }
            _ = ring[0].send(Token::new(hops));
        }
        Work::Counter { senders, bursts } => {
            let ((counter, mut inbox), mut total) =
                (unbounded_channel(), Total::new(senders * bursts, goal));
            spawn(async move {
                while let Some(mail) = inbox.recv().await {
                    match mail {
                        Counted::Add(number) => total.add(number),
                        Counted::Ask(sender) => _ = sender.send(()),
                    }
                }
            });
            for _ in 0..senders {
                let (counter, (own, mut inbox)) = (counter.clone(), unbounded_channel());
                spawn(async move {
                    for left in (0..bursts).rev() {
                        (0..BURST).for_each(|number| _ = counter.send(Counted::Add(number)));
                        if left > 0 && counter.send(Counted::Ask(own.clone())).is_ok() {
                            inbox.recv().await;
                        }
                    }
                });
            }
        }
        Work::Spawn { count, greet } => {
            for number in 0..count {
                let ((own, mut inbox), goal) = (unbounded_channel(), goal.clone());
                kept.push(own);
                spawn(async move {
                    goal.report(number);
                    while inbox.recv().await.is_some() {
                        goal.report(number);
                    }
                });
            }
            kept.iter().filter(|_| greet).for_each(|sleeper| _ = sleeper.send(()));
        }
    }
    kept
}

/// Bare tokio: a task and a channel for each actor.
pub fn channels(work: Work, threads: usize) -> Measured {
    on_tokio(threads, measure(work, move |goal| set_up(work, goal)))
}
