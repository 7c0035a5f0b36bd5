//! The policy `free`, under which no agent waits for another.

use rolecall::prelude::*;
use std::{
    sync::mpsc::{Receiver, Sender, channel},
    time::Duration,
};

const WORKER: Role<u32> = Role::new("shop/worker");
const TURNS: u32 = 3000;

/// Its first turn lasts until the quick one has taken all of its own.
struct Slow {
    release: Option<Receiver<()>>,
    turns: u32,
    mail: Vec<u32>,
}

impl Agent<Grid> for Slow {
    type Mail = u32;

    fn step(&mut self, _: &mut Context<u32, Grid>) -> Result {
        self.turns += 1;
        Ok(self.release.take().map_or(Ok(()), |it| it.recv_timeout(Duration::from_secs(60)))?)
    }

    fn receive(&mut self, number: u32, _: &mut Context<u32, Grid>) -> Result {
        self.mail.push(number);
        Ok(())
    }
}

struct Quick {
    release: Sender<()>,
    turns: u32,
}

impl Agent<Grid> for Quick {
    type Mail = u32;

    fn step(&mut self, cx: &mut Context<u32, Grid>) -> Result {
        self.turns += 1;
        if self.turns <= TURNS {
            let cell = cx.world().random_vacancy(cx.rng());
            cx.influence(Act::Move(cell.unwrap()));
            cx.send(WORKER, self.turns);
        }
        Ok(if self.turns == TURNS { self.release.send(()) } else { Ok(()) }?)
    }
}

#[tokio::test]
async fn an_agent_that_blocks_holds_nobody_up_and_gets_its_mail_afterwards_in_order() -> Result {
    let mut run = Scheduler::new(&Kernel::new(), Grid::new(Lattice::bounded(5, 5)?), 1)?;
    let (release, released) = channel();
    run.add(Activator::new(WORKER, Policy::free()))?;
    let slow = run.launch(WORKER, Slow { release: Some(released), turns: 0, mail: Vec::new() })?;
    run.launch(WORKER, Quick { release, turns: 0 })?;
    run.run_until(2 * TURNS)?;
    let slow: &Slow = run.view().agent(slow).unwrap();
    assert!(slow.turns <= TURNS + 2, "it missed the turns in which it was away");
    assert_eq!(slow.mail, Vec::from_iter(1..=TURNS));
    Ok(())
}
