//! The loop that hands plain mail to a free agent, with its type known.
//!
//! A letter is plain if it is of the agent's own mail type, and is neither a question nor an answer.
//! The loop leaves all other mail to the post office, and both ways have the same result.

use crate::{
    Agent, World,
    any_agent::invoke,
    any_world::WorldState,
    context::{CallSite, Clock, Occasion},
    outbox::Outbox,
};
use rolecall_kernel::{
    Event, Kernel, Result, RoleId, Topic,
    custody::{Item, Letter, Mailbox, RngState},
};
use std::{cell::OnceCell, collections::VecDeque, sync::atomic::Ordering::Relaxed};

pub(crate) struct Reading<'a> {
    pub kernel: &'a Kernel,
    pub mailbox: &'a Mailbox,
    pub plays: &'a [RoleId],
    pub hand: &'a mut VecDeque<Item>,
    pub out: &'a mut Outbox,
    /// How many more letters it may read.
    pub allowance: u32,
}

impl Reading<'_> {
    /// Stops as soon as there is something to commit, or the mailbox has urgent word.
    #[inline(always)]
    pub fn read<A: Agent<W>, W: World>(
        &mut self,
        agent: &mut A,
        rng_state: &mut RngState,
        world: &mut WorldState<W>,
    ) -> Result {
        let Self { kernel, mailbox, plays, .. } = *self;
        let (influences, world) = (world.influences.get_mut(), Some(&world.world));
        let (hand, out) = (&mut *self.hand, &mut *self.out);
        let (mut count, mut result) = (0, Ok(()));
        for item in hand.as_mut_slices().0 {
            let Item::Letter(Letter { envelope, payload, answers: None }) = item else { break };
            let Some(mail) = (!envelope.is_question()).then(|| payload.take_as()).flatten() else {
                break;
            };
            let envelope = &*envelope;
            count += 1;
            mailbox.note_read();
            kernel.core.counters.handled.fetch_add(1, Relaxed);
            kernel.announce(Topic::Mail, || (kernel.now(), Event::handled(envelope, &mail, plays)));
            let (now, occasion) = (Clock::Real(&OnceCell::new()), Occasion::Mail(envelope));
            let site = CallSite::new(kernel, &(), now, envelope.handling(), occasion);
            result =
                invoke(rng_state, (world, &site), (influences, out), |cx| agent.receive(mail, cx));
            if result.is_err() || count == self.allowance || !out.is_empty() || mailbox.is_urgent()
            {
                break;
            }
        }
        match count {
            1 => drop(hand.pop_front()),
            _ => drop(hand.drain(..count as usize)),
        }
        self.allowance -= count;
        result
    }
}
