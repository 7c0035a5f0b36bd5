//! The loop that hands plain mail to a free agent, with its type known.
//!
//! A letter is plain if it is of the agent's own mail type, and is neither a question nor an answer.
//! The loop leaves all other mail to the post office, and both ways have the same result.

use crate::{
    Agent, Event, Kernel, Result, Topic, World,
    agent::invoke,
    context::{Clock, Occasion, Scene},
    mail::{Item, Letter, Mailbox},
    outbox::Outbox,
    rng::Dice,
};
use std::{cell::OnceCell, collections::VecDeque, sync::atomic::Ordering::Relaxed};

pub(crate) struct Reading<'a, W: World> {
    pub kernel: &'a Kernel,
    pub world: &'a W,
    pub mailbox: &'a Mailbox,
    pub plays: &'a [crate::RoleId],
    pub hand: &'a mut VecDeque<Item>,
    pub out: &'a mut Outbox<W>,
    /// How many more letters it may read.
    pub allowance: u32,
}

impl<W: World> Reading<'_, W> {
    /// Stops as soon as there is something to commit, or the mailbox has urgent word.
    #[inline(always)]
    pub fn read<A: Agent<W>>(&mut self, agent: &mut A, dice: &mut Dice) -> Result {
        let Self { kernel, world, mailbox, plays, .. } = *self;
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
            let event = || Event::Mail { envelope, content: &mail, dead: None, plays };
            kernel.announce(Topic::Mail, || (kernel.now(), event()));
            let (now, occasion) = (Clock::Real(&OnceCell::new()), Occasion::Mail(envelope));
            let scene = Scene { kernel, now, origin: envelope.handling(), occasion };
            result = invoke(dice, (world, &scene), out, |cx| agent.receive(mail, cx));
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
