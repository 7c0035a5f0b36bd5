//! A free agent's commit: its influences, then its requests, then its mail.

use super::Runner;
use crate::{
    Exit, Reaction, Refusal, Result, RoleError, Ticket, World,
    agent::Call,
    context::Occasion,
    error::shield,
    free::launch::Hatched,
    mail::{Claim, Office, Signal},
    organisation::{Change, Verdict},
    outbox::{Origin, Request, Seed},
    stage::{Limits, Order},
    world::Land,
};
use std::mem::take;

impl<W: World> Runner<W> {
    pub fn commit(&mut self, land: &mut Land<W>) {
        for _ in 0..Limits::default().depth {
            if !self.out.influences.is_empty() {
                self.influence(land);
            } else if !self.out.requests.is_empty() {
                let mut requests = take(&mut self.out.requests).into_iter();
                while !self.leaving
                    && let Some((origin, request)) = requests.next()
                {
                    if let Err(refusal) = self.serve(land, origin, request) {
                        self.refuse(land, origin, refusal);
                    }
                }
                if self.leaving {
                    return self.out.requests.extend(requests);
                }
            } else {
                return self.send_mail();
            }
        }
        self.exit = Some(Exit::Failed("its influences and requests go on without end".into()));
    }

    fn influence(&mut self, land: &mut Land<W>) {
        let (out, mut outcomes) = (&mut self.out, Vec::new());
        for (origin, influence) in take(&mut out.origins).into_iter().zip(take(&mut out.influences))
        {
            let mut rx = Reaction {
                now: self.agent.kernel.now(),
                origin: &origin,
                chance: &mut land.chance,
                census: &mut &self.agent.kernel,
                out,
            };
            match shield(|| Ok(land.world.react(origin.by, influence, &mut rx))) {
                Ok(outcome) => outcomes.push((origin, outcome)),
                Err(error) => {
                    self.exit = Some(Exit::Failed(format!("the world's reaction {error:#}")))
                }
            }
            if self.exit.is_none()
                && let Some(exit) = self.agent.mailbox.exit().filter(|exit| *exit == Exit::Killed)
            {
                self.exit = Some(exit);
                break;
            }
        }
        for (origin, outcome) in outcomes {
            self.call(land, origin, Occasion::Other, Call::Outcome(outcome));
        }
    }

    fn serve(
        &mut self,
        land: &mut Land<W>,
        origin: Origin,
        request: Request<W>,
    ) -> Result<(), Refusal> {
        match request {
            Request::Launch(seed) => self.launch(land, seed)?,
            Request::Stop => _ = self.exit.get_or_insert(Exit::Stopped),
            Request::Kill(agent) => {
                self.desk().post(Signal::End(Exit::Killed, Ticket::of(origin.by)).for_agent(agent))
            }
            Request::Organise(change) => self.organise(origin, change)?,
            Request::Wake(wake, _) => self.agent.person.wake = Some(wake),
            Request::Errand(errand) => self.desk().run_errand(origin, errand)?,
        }
        Ok(())
    }

    fn launch(&mut self, land: &mut Land<W>, seed: Seed<W>) -> Result<(), Refusal> {
        match self.agent.kernel.hatch(seed, Some(self.agent.person.id), &self.agent.home, land)? {
            Hatched::Free(child) => child.spawn(),
            Hatched::Governed(inbox, seed) => {
                if !Order::Launch(Box::new(vec![seed]), Some(self.agent.person.id), None)
                    .send(&inbox)
                {
                    return Err(crate::LifeError::ShuttingDown.into());
                }
            }
        }
        Ok(())
    }

    fn organise(&mut self, origin: Origin, change: Box<Change>) -> Result<(), RoleError> {
        let id = self.agent.person.id;
        let inbox = match self.agent.kernel.organise(id, &change) {
            Verdict::Done(result) => {
                return result.map(|()| change.note(&mut self.agent.person.ties));
            }
            Verdict::Governed(_) if self.exit.is_some() => return Ok(()),
            Verdict::Governed(inbox) => inbox,
        };
        if let Change::Watch(..) = *change {
            change.note(&mut self.agent.person.ties);
            self.agent.kernel.arrange(id, *change);
            return Ok(());
        }
        match self.agent.mailbox.claim(&inbox, true) {
            Claim::Taken => Err(RoleError::Claimed(format!("agent {id}"))),
            Claim::OtherWorld => {
                Err(RoleError::OtherWorld(self.agent.kernel.role_name(change.role()).to_string()))
            }
            Claim::Made | Claim::Async => {
                self.leaving = true;
                self.out.requests.push((origin, Request::Organise(change)));
                Ok(())
            }
        }
    }
}
