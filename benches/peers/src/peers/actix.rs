//! `do_send` is actix's fastest way to send. An arbiter has one thread.

use actix::prelude::*;
use rolecall_benches::mail::{BURST, Goal, Measured, Token, Total, Work, measure};
use std::sync::Arc;

enum Relayed {
    Link(Addr<Relay>),
    Token(Token),
}

enum Counted {
    Add(u64),
    Ask(Addr<Sender>),
}

struct Go;

impl Message for Relayed {
    type Result = ();
}

impl Message for Counted {
    type Result = ();
}

impl Message for Go {
    type Result = ();
}

struct Relay(u64, Option<Addr<Relay>>, Arc<Goal>);

impl Actor for Relay {
    type Context = Context<Self>;
}

impl Handler<Relayed> for Relay {
    type Result = ();

    fn handle(&mut self, mail: Relayed, _: &mut Context<Self>) {
        match mail {
            Relayed::Link(next) => self.1 = Some(next),
            Relayed::Token(token) => {
                if let Some((token, next)) = token.visit(self.0, &self.2).zip(self.1.as_ref()) {
                    next.do_send(Relayed::Token(token));
                }
            }
        }
    }
}

struct Counter(Total);

impl Actor for Counter {
    type Context = Context<Self>;
}

impl Handler<Counted> for Counter {
    type Result = ();

    fn handle(&mut self, mail: Counted, _: &mut Context<Self>) {
        match mail {
            Counted::Add(number) => self.0.add(number),
            Counted::Ask(sender) => sender.do_send(Go),
        }
    }
}

struct Sender(u64, Addr<Counter>);

impl Actor for Sender {
    type Context = Context<Self>;
}

impl Handler<Go> for Sender {
    type Result = ();

    fn handle(&mut self, _: Go, cx: &mut Context<Self>) {
        (0..BURST).for_each(|number| self.1.do_send(Counted::Add(number)));
        self.0 -= 1;
        if self.0 > 0 {
            self.1.do_send(Counted::Ask(cx.address()));
        }
    }
}

struct Sleeper(u64, Arc<Goal>);

impl Actor for Sleeper {
    type Context = Context<Self>;

    fn started(&mut self, _: &mut Context<Self>) {
        self.1.report(self.0);
    }
}

impl Handler<Go> for Sleeper {
    type Result = ();

    fn handle(&mut self, _: Go, _: &mut Context<Self>) {
        self.1.report(self.0);
    }
}

/// Returns addresses, since an actor stops without one, even if it has mail.
async fn set_up(work: Work, goal: Arc<Goal>) -> impl Sized {
    let (mut kept, mut kept_counter) = (Vec::new(), None);
    match work {
        Work::Ring { size, hops } => {
            let ring =
                Vec::from_iter((0..size).map(|number| Relay(number, None, goal.clone()).start()));
            for (relay, next) in ring.iter().zip(ring.iter().cycle().skip(1)) {
                relay.do_send(Relayed::Link(next.clone()));
            }
            ring[0].do_send(Relayed::Token(Token::new(hops)));
        }
        Work::Counter { senders, bursts } => {
            let counter = Counter(Total::new(senders * bursts, goal)).start();
            (0..senders).for_each(|_| Sender(bursts, counter.clone()).start().do_send(Go));
            kept_counter = Some(counter);
        }
        Work::Spawn { count, greet } => {
            kept.extend((0..count).map(|number| Sleeper(number, goal.clone()).start()));
            kept.iter().filter(|_| greet).for_each(|sleeper| sleeper.do_send(Go));
        }
    }
    (kept, kept_counter)
}

pub fn run(work: Work, _: usize) -> Measured {
    System::new().block_on(measure(work, |goal| set_up(work, goal)))
}
