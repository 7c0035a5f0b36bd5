//! `cast` is ractor's plain send. Its actors have no names here, so they skip its registry.

use ractor::{Actor, ActorProcessingErr, ActorRef};
use rolecall_benches::mail::{BURST, Goal, Measured, Token, Total, Work, measure, on_tokio};
use std::sync::Arc;

type Outcome<T = ()> = Result<T, ActorProcessingErr>;

/// The part of an actor whose arguments are its state.
macro_rules! starts_with {
    ($state:ty) => {
        type State = $state;
        type Arguments = $state;

        async fn pre_start(&self, _: ActorRef<Self::Msg>, state: $state) -> Outcome<$state> {
            Ok(state)
        }
    };
}

enum Relayed {
    Link(ActorRef<Relayed>),
    Token(Token),
}

struct Relay(u64, Arc<Goal>);

impl Actor for Relay {
    type Msg = Relayed;
    starts_with!(Option<ActorRef<Relayed>>);

    async fn handle(&self, _: ActorRef<Relayed>, mail: Relayed, next: &mut Self::State) -> Outcome {
        match mail {
            Relayed::Link(link) => *next = Some(link),
            Relayed::Token(token) => {
                if let Some((token, next)) = token.visit(self.0, &self.1).zip(next.as_ref()) {
                    _ = next.cast(Relayed::Token(token));
                }
            }
        }
        Ok(())
    }
}

enum Counted {
    Add(u64),
    Ask(ActorRef<()>),
}

struct Counter;

impl Actor for Counter {
    type Msg = Counted;
    starts_with!(Total);

    async fn handle(&self, _: ActorRef<Counted>, mail: Counted, total: &mut Total) -> Outcome {
        match mail {
            Counted::Add(number) => total.add(number),
            Counted::Ask(sender) => _ = sender.cast(()),
        }
        Ok(())
    }
}

struct Sender(ActorRef<Counted>);

impl Actor for Sender {
    type Msg = ();
    starts_with!(u64);

    async fn handle(&self, own: ActorRef<()>, (): (), bursts: &mut u64) -> Outcome {
        (0..BURST).for_each(|number| _ = self.0.cast(Counted::Add(number)));
        *bursts -= 1;
        if *bursts > 0 {
            _ = self.0.cast(Counted::Ask(own));
        }
        Ok(())
    }
}

struct Sleeper(u64, Arc<Goal>);

impl Actor for Sleeper {
    type Msg = ();
    starts_with!(());

    async fn post_start(&self, _: ActorRef<()>, (): &mut ()) -> Outcome {
        self.1.report(self.0);
        Ok(())
    }

    async fn handle(&self, own: ActorRef<()>, (): (), state: &mut ()) -> Outcome {
        self.post_start(own, state).await
    }
}

async fn start<A: Actor>(actor: A, state: A::Arguments) -> ActorRef<A::Msg> {
    Actor::spawn(None, actor, state).await.expect("it starts").0
}

async fn set_up(work: Work, goal: Arc<Goal>) -> Vec<ActorRef<()>> {
    let mut kept = Vec::new();
    match work {
        Work::Ring { size, hops } => {
            let mut ring = Vec::new();
            for number in 0..size {
                ring.push(start(Relay(number, goal.clone()), None).await);
            }
            for (relay, next) in ring.iter().zip(ring.iter().cycle().skip(1)) {
                _ = relay.cast(Relayed::Link(next.clone()));
            }
            _ = ring[0].cast(Relayed::Token(Token::new(hops)));
        }
        Work::Counter { senders, bursts } => {
            let counter = start(Counter, Total::new(senders * bursts, goal)).await;
            for _ in 0..senders {
                _ = start(Sender(counter.clone()), bursts).await.cast(());
            }
        }
        Work::Spawn { count, greet } => {
            for number in 0..count {
                kept.push(start(Sleeper(number, goal.clone()), ()).await);
            }
            kept.iter().filter(|_| greet).for_each(|sleeper| _ = sleeper.cast(()));
        }
    }
    kept
}

pub fn run(work: Work, threads: usize) -> Measured {
    on_tokio(threads, measure(work, move |goal| set_up(work, goal)))
}
