//! The rules of mail, questions, timers and watches, written once for free and for held agents.
//!
//! All that an agent has to do with others is kept in its own [`Ties`], so a change of custody
//! moves one record.

use super::{
    Envelope, Finish, Inquiry, Item, Letter, MailKind, Payload, Signal, Timers, timers::Timer,
};
use crate::{
    AgentId, AskError, Event, Exit, Kernel, Loader, MailId, Notice, Refusal, RoleId, Saver, Ticket,
    Time, Topic, Undelivered,
    organisation::Route,
    outbox::{Draft, Errand, Origin, Purpose},
    role::Target,
};
use smallvec::SmallVec;
use std::collections::{BTreeMap, BTreeSet};

#[derive(Default)]
pub(crate) struct Ties {
    /// Whether it has been free, and so has a mailbox, before a stage came to hold it.
    pub adopted: bool,
    /// Roles that it plays in the kernel's directory, as opposed to a stage's own ledger.
    pub roles: Vec<RoleId>,
    pub watched_roles: Vec<RoleId>,
    pub watchers: Vec<Ticket>,
    /// Questions that it has received and not answered.
    pub owed: BTreeSet<Ticket>,
    inquiries: BTreeMap<Ticket, (Inquiry, Finish)>,
}

impl Ties {
    pub fn save(&self, to: &mut Saver) -> crate::Result {
        to.put(&(&self.watched_roles, &self.watchers, &self.owed, self.inquiries.len()))?;
        self.inquiries.values().try_for_each(|(inquiry, finish)| inquiry.save(finish, to))
    }

    pub fn load(from: &mut Loader, known: &[Finish]) -> crate::Result<Self> {
        let (watched_roles, watchers, owed, open): (_, _, _, usize) = from.get()?;
        let inquiries =
            (0..open).map(|_| Inquiry::load(from, known)).collect::<crate::Result<_>>()?;
        Ok(Self { watched_roles, watchers, owed, inquiries, ..Self::default() })
    }
}

/// What an item asks of the agent's own code.
pub(crate) enum Opened {
    /// Holds the agent's own mail type.
    Mail(Origin, Option<Envelope>, Payload),
    Notice(Notice),
    Refused(Refusal),
    End(Exit, Ticket),
}

pub(crate) trait Office {
    fn kernel(&self) -> &Kernel;
    fn now(&self) -> Time;
    fn ties(&mut self, agent: AgentId) -> &mut Ties;
    fn timers(&mut self) -> &mut Timers;
    /// Chooses the receivers of a message, and the roles on its envelope.
    fn route(&mut self, draft: &Draft) -> Route;
    /// Counts a message as sent.
    fn stamp(&mut self) -> MailId;
    fn count_handled(&mut self, change: i64);
    fn count_dead(&mut self, envelope: &Envelope, why: &Undelivered);
    fn post(&mut self, item: Item);
    /// Tells the hooks on mail.
    fn announce(&mut self, event: &Event);
    /// The roles of a message's receiver, for those hooks.
    fn plays(&self, receiver: AgentId, is_dead: bool) -> SmallVec<[RoleId; 4]>;

    #[inline]
    fn envelope(
        &mut self,
        origin: &Origin,
        route: &Route,
        to: AgentId,
        question: Option<Ticket>,
    ) -> Envelope {
        Envelope {
            question,
            ..Envelope::new(self.stamp(), origin, to, [route.from_role, route.to_role])
        }
    }

    #[inline]
    fn dispatch(&mut self, draft: Draft) {
        let route = self.route(&draft);
        let Draft { origin, payload, copy, purpose, .. } = draft;
        let (mut question, mut answers) = (None, None);
        match purpose {
            Purpose::Tell => {}
            Purpose::Answer(ticket) => {
                self.ties(origin.by).owed.remove(&ticket);
                answers = Some(Box::new(ticket));
            }
            Purpose::Ask(ask) => {
                let (ticket, timeout, finish) = *ask;
                let inquiry = Inquiry::new(ticket, &route.receivers);
                let asks_itself = route.refusal.is_none() && inquiry.awaits(origin.by);
                self.ties(origin.by).inquiries.insert(ticket, (inquiry, finish));
                let at = self.now() + timeout;
                self.timers().set(at, Timer { ticket, origin, mail: None });
                if asks_itself {
                    let cycle = AskError::Cycle(vec![origin.by; 2]);
                    return self.post(Signal::Unanswered(origin.by, cycle).to(ticket));
                }
                question = Some(ticket);
            }
        }
        let (last, others) = route.receivers.split_last().expect("a route names somebody");
        for &to in others {
            let payload = copy.expect("a broadcast can be copied")(&payload);
            let envelope = self.envelope(&origin, &route, to, question);
            self.post(Item::Letter(Letter { envelope, payload, answers: None }));
        }
        let letter =
            Letter { envelope: self.envelope(&origin, &route, *last, question), payload, answers };
        match route.refusal {
            None => self.post(Item::Letter(letter)),
            Some(why) => self.bounce(Item::Letter(letter), why, &Exit::Unknown),
        }
    }

    /// Deals with an item that cannot reach its receiver, which ended with `exit` if it did.
    fn bounce(&mut self, item: Item, why: Undelivered, exit: &Exit) {
        let word = match item {
            Item::Letter(Letter { envelope, payload, .. }) => {
                self.count_dead(&envelope, &why);
                self.kernel().core.dead_letter(
                    self.kernel(),
                    self.now(),
                    &envelope,
                    &self.plays(envelope.to, true),
                    payload.as_any(),
                    &why,
                );
                envelope
                    .question
                    .map(|ticket| Signal::Unanswered(envelope.to, why.into()).to(ticket))
            }
            Item::Signal(to, signal) => signal.bounce(to.agent, &why, exit),
            Item::Order(_) => None,
        };
        word.into_iter().for_each(|item| self.post(item));
    }

    #[inline]
    fn handled(&mut self, envelope: &Envelope, payload: &Payload) {
        self.count_handled(1);
        if self.kernel().core.hooks.wants(Topic::Mail) {
            let plays = &self.plays(envelope.to, false);
            self.announce(&Event::Mail { envelope, content: payload.as_any(), dead: None, plays });
        }
    }

    /// Notes that the receiver owes an answer, if the message is a question.
    #[inline]
    fn owe(&mut self, envelope: &Envelope) {
        if let Some(ticket) = envelope.question {
            self.ties(envelope.to).owed.insert(ticket);
        }
    }

    /// Opens an item for a steppable agent that takes `mail`.
    #[inline]
    fn open(&mut self, item: Item, mail: &MailKind) -> Option<Opened> {
        let mut letter = match item {
            Item::Letter(letter) => letter,
            Item::Signal(to, signal) => return self.heed(to, *signal),
            Item::Order(_) => return None,
        };
        let envelope = letter.envelope;
        if let Some(ticket) = letter.answered() {
            return self.take_answer(ticket, letter);
        }
        let translated = letter.translate(mail, self);
        let convert =
            match translated.and_then(|()| self.kernel().core.converter(&letter.payload, mail)) {
                Ok(convert) => convert,
                Err(why) => {
                    self.bounce(Item::Letter(letter), why, &Exit::Unknown);
                    return None;
                }
            };
        self.handled(&envelope, &letter.payload);
        self.owe(&envelope);
        let payload = match convert {
            Some(convert) => convert(letter.payload),
            None => letter.payload,
        };
        Some(Opened::Mail(envelope.handling(), Some(envelope), payload))
    }

    fn take_answer(&mut self, ticket: Ticket, letter: Letter) -> Option<Opened> {
        let envelope = letter.envelope;
        let inquiry = self.ties(ticket.agent).inquiries.get(&ticket);
        let Some(&(_, finish)) = inquiry.filter(|(inquiry, _)| inquiry.awaits(envelope.from))
        else {
            self.bounce(Item::Letter(letter), Undelivered::Late, &Exit::Unknown);
            return None;
        };
        let reply = self.read_reply(letter, finish.reply);
        let answer = self.hear(ticket, envelope.from, reply)?;
        Some(Opened::Mail(envelope.handling(), Some(envelope), answer))
    }

    /// Counts an awaited reply as handled, or as dead if it cannot be translated.
    #[inline]
    fn read_reply(&mut self, mut letter: Letter, wanted: &MailKind) -> Result<Payload, AskError> {
        if let Err(why) = letter.translate(wanted, self) {
            self.bounce(Item::Letter(letter), why.clone(), &Exit::Unknown);
            return Err(why.into());
        }
        self.handled(&letter.envelope, &letter.payload);
        Ok(letter.payload)
    }

    /// Returns the asker's mail if nobody else is awaited.
    fn hear(
        &mut self,
        ticket: Ticket,
        from: AgentId,
        reply: Result<Payload, AskError>,
    ) -> Option<Payload> {
        let (inquiry, _) = self.ties(ticket.agent).inquiries.get_mut(&ticket)?;
        inquiry.hear(from, reply);
        if !inquiry.awaited.is_empty() {
            return None;
        }
        self.close(ticket).map(|(inquiry, finish)| (finish.close)(inquiry))
    }

    /// Ends a timer or a question.
    fn close(&mut self, ticket: Ticket) -> Option<(Inquiry, Finish)> {
        self.timers().cancel(ticket);
        let closed = self.ties(ticket.agent).inquiries.remove(&ticket)?;
        closed
            .0
            .awaited
            .iter()
            .for_each(|asked| self.post(Signal::Forget(ticket).for_agent(*asked)));
        Some(closed)
    }

    fn heed(&mut self, to: Ticket, signal: Signal) -> Option<Opened> {
        match signal {
            Signal::Watch(by) => {
                let watchers = &mut self.ties(to.agent).watchers;
                if !watchers.contains(&by) {
                    watchers.push(by);
                }
            }
            Signal::Forget(ticket) => {
                let ties = self.ties(to.agent);
                if !ties.owed.remove(&ticket) {
                    ties.watchers.retain(|watcher| *watcher != ticket);
                }
            }
            Signal::Unanswered(by, why) => {
                let answer = self.hear(to, by, Err(why))?;
                return Some(Opened::Mail(Origin::new(to.agent, None), None, answer));
            }
            Signal::Notice(notice) => return Some(Opened::Notice(notice)),
            Signal::Refused(refusal) => return Some(Opened::Refused(refusal)),
            Signal::End(exit, by) => return Some(Opened::End(exit, by)),
        }
        None
    }

    /// Fires a timer. Its mail is returned as a letter, to be opened like any other.
    #[allow(clippy::result_large_err)]
    fn ring(&mut self, Timer { ticket, origin, mail }: Timer) -> Result<Item, Option<Opened>> {
        let Some(payload) = mail else {
            let answer = self.close(ticket).map(|(inquiry, finish)| (finish.close)(inquiry));
            return Err(answer.map(|answer| Opened::Mail(origin, None, answer)));
        };
        let route = Route::direct(origin.role, Target::Reply(origin.by, origin.role));
        let envelope = self.envelope(&origin, &route, origin.by, None);
        Ok(Item::Letter(Letter { envelope, payload, answers: None }))
    }

    fn run_errand(&mut self, origin: Origin, errand: Errand) -> Result<(), Refusal> {
        match errand {
            Errand::Watch(agent) => {
                self.post(Signal::Watch(Ticket::of(origin.by)).for_agent(agent))
            }
            Errand::Timer(ticket, delay, mail) => {
                // An agent's timers are looked for only if it has ties.
                self.ties(origin.by);
                let at = self.now() + delay;
                self.timers().set(at, Timer { ticket, origin, mail: Some(mail) });
            }
            Errand::Cancel(ticket) if ticket.agent == origin.by => drop(self.close(ticket)),
            Errand::Cancel(_) => {}
            Errand::Spawn(work) => self.kernel().run_for(origin, work),
            Errand::Refuse(refusal) => return Err(*refusal),
            Errand::Unread(unread) => {
                let (envelope, payload) = *unread;
                self.count_handled(-1);
                envelope.question.iter().for_each(|it| _ = self.ties(origin.by).owed.remove(it));
                let letter = Item::Letter(Letter { envelope, payload, answers: None });
                self.bounce(letter, Undelivered::NoHandler, &Exit::Unknown);
            }
        }
        Ok(())
    }

    /// Cuts the ties of an agent that has ended. Its watchers hear last, when all else is done.
    fn farewell(&mut self, agent: AgentId, ties: Ties, exit: &Exit) {
        for role in ties.roles.into_iter().chain(ties.watched_roles) {
            self.kernel().vacate(agent, role);
        }
        for ticket in ties.owed {
            self.post(Signal::Unanswered(agent, AskError::Abandoned).to(ticket));
        }
        for (ticket, (inquiry, _)) in ties.inquiries {
            inquiry
                .awaited
                .iter()
                .for_each(|asked| self.post(Signal::Forget(ticket).for_agent(*asked)));
        }
        for watcher in ties.watchers {
            self.post(Signal::Notice(Notice::Ended(agent, exit.clone())).to(watcher));
        }
    }
}
