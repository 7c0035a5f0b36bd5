//! A free agent's commit: its influences, then its requests, then its mail.

use super::Runner;
use crate::{
    any_agent::Call,
    any_world::{AnyWorld, ReactionSite},
    context::Occasion,
    errand::{Errand, send},
    free::{
        Launches,
        launch::{Newborn, start},
    },
    outbox::{Request, Unborn},
    reaction::{Actors, Census},
};
use rolecall_kernel::{
    AgentId, Exit, LifeError, Refusal, Result, RoleError, Ticket,
    custody::{Change, Claim, Office, Origin, Payload, Signal, Verdict},
};
use std::mem::take;

/// The longest chain of causes within one commit.
const MAX_DEPTH: u32 = 100_000;
const ENDLESS: &str = "its influences and requests go on without end";

impl Runner {
    pub fn commit(&mut self, world: &mut dyn AnyWorld) {
        for _ in 0..MAX_DEPTH {
            self.react(world);
            if self.out.requests.is_empty() {
                return self.send_mail();
            }
            let mut requests = take(&mut self.out.requests).into_iter();
            while !self.leaving
                && let Some((origin, request)) = requests.next()
            {
                if let Err(refusal) = self.serve(world, origin, request) {
                    self.refuse(world, origin, refusal);
                    self.react(world);
                }
            }
            if self.leaving {
                return self.out.requests.extend(requests);
            }
        }
        self.exit = Some(Exit::Failed(ENDLESS.into()));
    }

    /// Leaves no influence waiting.
    #[inline(always)]
    pub fn react(&mut self, world: &mut dyn AnyWorld) {
        if !self.out.origins.is_empty() {
            self.react_to_all(world);
        }
    }

    fn react_to_all(&mut self, world: &mut dyn AnyWorld) {
        for _ in 0..MAX_DEPTH {
            if self.out.origins.is_empty() {
                return;
            }
            let (origins, kernel) = (take(&mut self.out.origins), &self.agent.kernel);
            let mailbox = self.exit.is_none().then_some(&*self.agent.mailbox);
            let census = Census { kernel, actors: Actors::Free(mailbox) };
            let mut site =
                ReactionSite { now: kernel.now(), census, out: &mut self.out, origin: origins[0] };
            match world.react(&origins, Some(&[]), &mut site) {
                Err(error) => {
                    self.exit = Some(Exit::Failed(format!("the world's reaction {error:#}")))
                }
                Ok(()) if site.census.may_act(origins[0].by) => {}
                Ok(()) => self.exit = Some(Exit::Killed),
            }
            for (number, origin) in origins.into_iter().enumerate() {
                self.call(world, origin, Occasion::Other, Call::Outcome(number));
            }
        }
        self.out.origins.clear();
        world.retain(&mut || false);
        self.exit = Some(Exit::Failed(ENDLESS.into()));
    }

    fn serve(
        &mut self,
        world: &mut dyn AnyWorld,
        origin: Origin,
        request: Request,
    ) -> Result<(), Refusal> {
        match request {
            Request::Launch(unborn) => _ = self.launch(world, unborn)?,
            Request::Stop => _ = self.exit.get_or_insert(Exit::Stopped),
            Request::Kill(agent) => self
                .office()
                .post(Signal::End(Exit::Killed, Ticket::of(origin.by)).for_agent(agent)),
            Request::Organise(change) => self.organise(origin, change)?,
            Request::Wake(wake, _) => self.agent.record.wake = Some(wake),
            Request::Service(request) => self.office().serve_request(origin, request)?,
            Request::Observe(observation) => observation.log(origin.by),
            Request::Errand(ticket, errand) => self.run_errand(world, origin, ticket, *errand),
        }
        Ok(())
    }

    fn run_errand(
        &mut self,
        world: &mut dyn AnyWorld,
        origin: Origin,
        ticket: Option<u64>,
        errand: Errand,
    ) {
        let result = match errand {
            Errand::Mail(draft) if ticket.is_none() => return self.office().dispatch(draft),
            Errand::Mail(draft) => Payload::new(send(&mut self.office(), draft, |_, _, _| None)),
            Errand::Launch(unborn) => Payload::new(self.launch(world, unborn)),
            Errand::Organise(change) => Payload::new(self.organise(origin, Box::new(change))),
            Errand::Signal(item) => return self.office().post(item),
            Errand::Fail(error) => return self.exit = Some(Exit::Failed(format!("{error:#}"))),
        };
        if let Some(ticket) = ticket {
            self.call(world, origin, Occasion::Answer(ticket), Call::Answer(result));
        }
    }

    /// A child that a scheduler is to hold has no identity yet.
    fn launch(&mut self, world: &mut dyn AnyWorld, unborn: Unborn) -> Result<AgentId, LifeError> {
        let parent = Some(self.agent.record.id);
        match start(&self.agent.kernel, unborn, parent, &self.agent.home, world)? {
            Newborn::Free(child) => {
                let id = child.agent.record.id;
                child.spawn();
                Ok(id)
            }
            Newborn::Governed(inbox, unborn) => {
                let is_taken = inbox.order(Launches { agents: vec![unborn], parent, reply: None });
                is_taken.then_some(AgentId::NOBODY).ok_or(LifeError::ShuttingDown)
            }
        }
    }

    fn organise(&mut self, origin: Origin, change: Box<Change>) -> Result<(), RoleError> {
        let id = self.agent.record.id;
        let inbox = match self.agent.kernel.organise(id, &change) {
            Verdict::Done(result) => {
                return result.map(|()| change.note(&mut self.agent.record.links));
            }
            Verdict::Governed(_) if self.exit.is_some() => return Ok(()),
            Verdict::Governed(inbox) => inbox,
        };
        if let Change::Watch(..) = *change {
            change.note(&mut self.agent.record.links);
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
