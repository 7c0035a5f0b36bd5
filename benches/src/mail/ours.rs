use super::{BURST, Goal, Measured, Token, Total, Work, measure, on_tokio};
use rolecall::prelude::*;
use std::sync::Arc;

enum Relayed {
    Link(Address<Relayed>),
    Token(Token),
}

struct Relay {
    number: u64,
    next: Option<Address<Relayed>>,
    goal: Arc<Goal>,
}

impl Agent for Relay {
    type Mail = Relayed;

    fn receive(&mut self, mail: Relayed, cx: &mut Context<Relayed>) -> Result {
        match mail {
            Relayed::Link(next) => self.next = Some(next),
            Relayed::Token(token) => {
                if let Some((token, next)) = token.visit(self.number, &self.goal).zip(self.next) {
                    cx.send(next, Relayed::Token(token));
                }
            }
        }
        Ok(())
    }
}

enum Counted {
    Add(u64),
    Ask(Address),
}

struct Counter(Total);

impl Agent for Counter {
    type Mail = Counted;

    fn receive(&mut self, mail: Counted, cx: &mut Context<Counted>) -> Result {
        match mail {
            Counted::Add(number) => self.0.add(number),
            Counted::Ask(sender) => cx.send(sender, ()),
        }
        Ok(())
    }
}

struct Sender {
    bursts: u64,
    counter: Address<Counted>,
}

impl Agent for Sender {
    type Mail = ();

    fn receive(&mut self, (): (), cx: &mut Context) -> Result {
        (0..BURST).for_each(|number| cx.send(self.counter, Counted::Add(number)));
        self.bursts -= 1;
        if self.bursts > 0 {
            cx.send(self.counter, Counted::Ask(cx.address()));
        }
        Ok(())
    }
}

struct Sleeper(u64, Arc<Goal>);

impl Agent for Sleeper {
    type Mail = ();

    fn start(&mut self, _: &mut Context) -> Result {
        self.1.report(self.0);
        Ok(())
    }

    fn receive(&mut self, (): (), cx: &mut Context) -> Result {
        self.start(cx)
    }
}

async fn set_up(work: Work, goal: Arc<Goal>) -> Result<Vec<Address>> {
    let (kernel, mut kept) = (Kernel::new(), Vec::new());
    match work {
        Work::Ring { size, hops } => {
            let mut ring = Vec::new();
            for number in 0..size {
                ring.push(
                    kernel.launch((), Relay { number, next: None, goal: goal.clone() }).await?,
                );
            }
            for (relay, next) in ring.iter().zip(ring.iter().cycle().skip(1)) {
                kernel.send(*relay, Relayed::Link(*next)).await?;
            }
            kernel.send(ring[0], Relayed::Token(Token::new(hops))).await?;
        }
        Work::Counter { senders, bursts } => {
            let counter = kernel.launch((), Counter(Total::new(senders * bursts, goal))).await?;
            for _ in 0..senders {
                kernel.send(kernel.launch((), Sender { bursts, counter }).await?, ()).await?;
            }
        }
        Work::Spawn { count, greet } => {
            for number in 0..count {
                kept.push(kernel.launch((), Sleeper(number, goal.clone())).await?);
            }
            for sleeper in kept.iter().filter(|_| greet) {
                kernel.send(*sleeper, ()).await?;
            }
            // The others' actors have had their first poll by the end, so these have their first step.
            tokio::task::yield_now().await;
        }
    }
    Ok(kept)
}

/// Free agents.
pub fn rolecall(work: Work, threads: usize) -> Measured {
    on_tokio(
        threads,
        measure(work, move |goal| async move { set_up(work, goal).await.expect("no refusal") }),
    )
}
