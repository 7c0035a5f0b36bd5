//! Unbounded mailboxes and `try_send` are kameo's fastest way to send.

use kameo::{error::Infallible, mailbox::unbounded, prelude::*};
use rolecall_benches::mail::{BURST, Goal, Measured, Token, Total, Work, measure, on_tokio};
use std::sync::Arc;

macro_rules! plain_actors {
    ($($actor:ty),*) => {$(
        impl Actor for $actor {
            type Args = Self;
            type Error = Infallible;

            async fn on_start(state: Self, _: ActorRef<Self>) -> Result<Self, Infallible> {
                Ok(state)
            }
        }
    )*};
}
plain_actors!(Relay, Counter, Sender);

fn start<A: Actor<Args = A>>(actor: A) -> ActorRef<A> {
    A::spawn_with_mailbox(actor, unbounded())
}

struct Relay(u64, Option<ActorRef<Relay>>, Arc<Goal>);

impl Message<ActorRef<Relay>> for Relay {
    type Reply = ();

    async fn handle(&mut self, next: ActorRef<Relay>, _: &mut Context<Self, ()>) {
        self.1 = Some(next);
    }
}

impl Message<Token> for Relay {
    type Reply = ();

    async fn handle(&mut self, token: Token, _: &mut Context<Self, ()>) {
        if let Some((token, next)) = token.visit(self.0, &self.2).zip(self.1.as_ref()) {
            _ = next.tell(token).try_send();
        }
    }
}

struct Counter(Total);

impl Message<u64> for Counter {
    type Reply = ();

    async fn handle(&mut self, number: u64, _: &mut Context<Self, ()>) {
        self.0.add(number);
    }
}

impl Message<ActorRef<Sender>> for Counter {
    type Reply = ();

    async fn handle(&mut self, sender: ActorRef<Sender>, _: &mut Context<Self, ()>) {
        _ = sender.tell(()).try_send();
    }
}

struct Sender(u64, ActorRef<Counter>);

impl Message<()> for Sender {
    type Reply = ();

    async fn handle(&mut self, (): (), cx: &mut Context<Self, ()>) {
        (0..BURST).for_each(|number| _ = self.1.tell(number).try_send());
        self.0 -= 1;
        if self.0 > 0 {
            _ = self.1.tell(cx.actor_ref().clone()).try_send();
        }
    }
}

struct Sleeper(u64, Arc<Goal>);

impl Actor for Sleeper {
    type Args = Self;
    type Error = Infallible;

    async fn on_start(state: Self, _: ActorRef<Self>) -> Result<Self, Infallible> {
        state.1.report(state.0);
        Ok(state)
    }
}

impl Message<()> for Sleeper {
    type Reply = ();

    async fn handle(&mut self, (): (), _: &mut Context<Self, ()>) {
        self.1.report(self.0);
    }
}

async fn set_up(work: Work, goal: Arc<Goal>) -> (Vec<ActorRef<Sleeper>>, Vec<ActorRef<Sender>>) {
    let (mut sleepers, mut all_senders) = (Vec::new(), Vec::new());
    match work {
        Work::Ring { size, hops } => {
            let ring =
                Vec::from_iter((0..size).map(|number| start(Relay(number, None, goal.clone()))));
            for (relay, next) in ring.iter().zip(ring.iter().cycle().skip(1)) {
                _ = relay.tell(next.clone()).try_send();
            }
            _ = ring[0].tell(Token::new(hops)).try_send();
        }
        Work::Counter { senders, bursts } => {
            let counter = start(Counter(Total::new(senders * bursts, goal)));
            all_senders.extend((0..senders).map(|_| start(Sender(bursts, counter.clone()))));
            all_senders.iter().for_each(|sender| _ = sender.tell(()).try_send());
        }
        Work::Spawn { count, greet } => {
            sleepers.extend((0..count).map(|number| start(Sleeper(number, goal.clone()))));
            sleepers.iter().filter(|_| greet).for_each(|sleeper| _ = sleeper.tell(()).try_send());
        }
    }
    (sleepers, all_senders)
}

pub fn run(work: Work, threads: usize) -> Measured {
    on_tokio(threads, measure(work, move |goal| set_up(work, goal)))
}
