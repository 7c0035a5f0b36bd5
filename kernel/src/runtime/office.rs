//! The rules of mail, questions, timers and watches, written once for free and for held agents.

use crate::{
    AgentId, AskError, Envelope, Event, Exit, Kernel, MailId, Notice, Refusal, RoleId, Ticket,
    Time, Topic, Undelivered,
    id::Waiting,
    mail::{
        AnswerKind, Draft, Item, Letter, Links, OpenQuestion, Origin, Purpose, ServiceRequest,
        Signal, Timer, Timers,
    },
    organisation::Route,
    payload::{MailKind, Payload},
    role::Target,
};
use smallvec::SmallVec;

/// What an item asks of the agent's own code.
pub enum Opened {
    /// Holds the agent's own mail type.
    Mail(Origin, Option<Envelope>, Payload),
    /// What a ticket's agent has awaited: what closed its question, a reply, or an `AskError`.
    Answer(Origin, Ticket, Payload),
    Notice(Notice),
    Refused(Refusal),
    End(Exit, Ticket),
}

impl Opened {
    fn answer(ticket: Ticket, origin: Origin, envelope: Option<Envelope>, answer: Payload) -> Self {
        match ticket.waiting() {
            Waiting::ForMail => Self::Mail(origin, envelope, answer),
            _ => Self::Answer(origin, ticket, answer),
        }
    }
}

pub trait Office {
    fn kernel(&self) -> &Kernel;
    fn now(&self) -> Time;
    fn links(&mut self, agent: AgentId) -> &mut Links;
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

    /// The agents that would wait for each other if one asked another.
    fn cycle(&self, asker: Ticket, asked: AgentId) -> Option<Vec<AgentId>> {
        (asker.agent == asked).then(|| vec![asked; 2])
    }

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
        self.dispatch_along(draft, route);
    }

    #[inline(always)]
    fn dispatch_along(&mut self, draft: Draft, mut route: Route) {
        let Draft { origin, payload, copy, purpose, .. } = draft;
        let (mut question, mut answers) = (None, None);
        match purpose {
            Purpose::Tell => {}
            Purpose::Await(ticket) => question = Some(ticket),
            Purpose::Answer(ticket) => {
                self.links(origin.by).owed.remove(&ticket);
                answers = Some(Box::new(ticket));
            }
            Purpose::Ask(ask) => {
                let (ticket, timeout, finish) = *ask;
                let open_question = OpenQuestion::new(ticket, &route.receivers);
                self.links(origin.by).questions.insert(ticket, (open_question, finish));
                let at = self.now() + timeout;
                self.timers().set(at, Timer { ticket, origin, mail: None });
                route.receivers.retain(|asked| {
                    let cycle = route.refusal.is_none().then(|| self.cycle(ticket, *asked));
                    let word =
                        cycle.flatten().map(|it| Signal::Unanswered(*asked, AskError::Cycle(it)));
                    word.map(|word| self.post(word.to(ticket))).is_none()
                });
                question = Some(ticket);
            }
        }
        let Some((last, others)) = route.receivers.split_last() else { return };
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
                envelope.question.map(|ticket| {
                    self.kernel().core.returns.put(ticket, payload);
                    Signal::Unanswered(envelope.to, why.into()).to(ticket)
                })
            }
            Item::Signal(to, signal) => {
                let is_late_watch = matches!((&*signal, exit), (Signal::Watch(_), Exit::Unknown));
                let earlier = is_late_watch.then(|| self.kernel().core.exit_of(to.agent)).flatten();
                signal.bounce(to.agent, &why, earlier.as_ref().unwrap_or(exit))
            }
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
            self.links(envelope.to).owed.insert(ticket);
        }
    }

    /// Opens an item for a steppable agent that takes `mail`.
    #[inline]
    fn open(&mut self, item: Item, mail: &MailKind) -> Option<Opened> {
        let mut letter = match item {
            Item::Letter(letter) => letter,
            Item::Signal(to, signal) => return self.take_signal(to, *signal),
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
        if ticket.waiting() >= Waiting::ForEver {
            self.handled(&envelope, &letter.payload);
            return Some(Opened::Answer(envelope.handling(), ticket, letter.payload));
        }
        let open_question = self.links(ticket.agent).questions.get(&ticket);
        let Some(&(_, finish)) =
            open_question.filter(|(open_question, _)| open_question.awaits(envelope.from))
        else {
            self.bounce(Item::Letter(letter), Undelivered::Late, &Exit::Unknown);
            return None;
        };
        let reply = self.read_reply(letter, finish.reply);
        let answer = self.hear(ticket, envelope.from, reply)?;
        Some(Opened::answer(ticket, envelope.handling(), Some(envelope), answer))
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
        let (open_question, _) = self.links(ticket.agent).questions.get_mut(&ticket)?;
        open_question.hear(from, reply);
        if !open_question.awaited.is_empty() {
            return None;
        }
        self.close(ticket).map(|(open_question, finish)| (finish.close)(open_question))
    }

    /// Ends a timer or a question.
    fn close(&mut self, ticket: Ticket) -> Option<(OpenQuestion, AnswerKind)> {
        self.timers().cancel(ticket);
        let closed = self.links(ticket.agent).questions.remove(&ticket)?;
        closed
            .0
            .awaited
            .iter()
            .for_each(|asked| self.post(Signal::Forget(ticket).for_agent(*asked)));
        Some(closed)
    }

    fn take_signal(&mut self, to: Ticket, signal: Signal) -> Option<Opened> {
        match signal {
            Signal::Watch(by) => {
                let watchers = &mut self.links(to.agent).watchers;
                if !watchers.contains(&by) {
                    watchers.push(by);
                }
            }
            Signal::Forget(ticket) => {
                let links = self.links(to.agent);
                if !links.owed.remove(&ticket) {
                    links.watchers.retain(|watcher| *watcher != ticket);
                }
            }
            Signal::Unanswered(by, why) => {
                let answer = match to.waiting() >= Waiting::ForEver {
                    true => Payload::new(why),
                    false => self.hear(to, by, Err(why))?,
                };
                return Some(Opened::answer(to, Origin::new(to.agent, None), None, answer));
            }
            Signal::Notice(notice) => return Some(Opened::Notice(notice)),
            Signal::Refused(refusal) => return Some(Opened::Refused(refusal)),
            Signal::End(exit, by) => return Some(Opened::End(exit, by)),
        }
        None
    }

    /// Fires a timer. Its mail is returned as a letter, to be opened like any other.
    #[allow(clippy::result_large_err)]
    fn fire(&mut self, Timer { ticket, origin, mail }: Timer) -> Result<Item, Option<Opened>> {
        let Some(payload) = mail else {
            let answer =
                self.close(ticket).map(|(open_question, finish)| (finish.close)(open_question));
            return Err(answer.map(|answer| Opened::answer(ticket, origin, None, answer)));
        };
        let route = Route::direct(origin.role, Target::Reply(origin.by, origin.role));
        let envelope = self.envelope(&origin, &route, origin.by, None);
        Ok(Item::Letter(Letter { envelope, payload, answers: None }))
    }

    fn serve_request(&mut self, origin: Origin, request: ServiceRequest) -> Result<(), Refusal> {
        match request {
            ServiceRequest::Watch(agent) => {
                self.post(Signal::Watch(Ticket::of(origin.by)).for_agent(agent))
            }
            ServiceRequest::Timer(ticket, delay, mail) => {
                // An agent's timers are looked for only if it has links.
                self.links(origin.by);
                let at = self.now() + delay;
                self.timers().set(at, Timer { ticket, origin, mail: Some(mail) });
            }
            ServiceRequest::Cancel(ticket) if ticket.agent == origin.by => drop(self.close(ticket)),
            ServiceRequest::Cancel(_) => {}
            ServiceRequest::Spawn(work) => {
                let closing = self.kernel().core.closing.clone();
                let guard = self
                    .links(origin.by)
                    .spawned
                    .get_or_insert_with(|| closing.child_token().drop_guard());
                let ended = guard.token().clone();
                self.kernel().run_for(origin, work, ended)
            }
            ServiceRequest::Refuse(refusal) => return Err(*refusal),
            ServiceRequest::Unread(unread) => {
                let (envelope, payload, why) = *unread;
                self.count_handled(-1);
                envelope.question.iter().for_each(|it| _ = self.links(origin.by).owed.remove(it));
                let letter = Item::Letter(Letter { envelope, payload, answers: None });
                self.bounce(letter, why, &Exit::Unknown);
            }
            ServiceRequest::Link => _ = self.links(origin.by),
        }
        Ok(())
    }

    /// Cuts the links of an agent that has ended. Its watchers hear last, when all else is done.
    fn close_links(&mut self, agent: AgentId, links: Links, exit: &Exit) {
        self.kernel().core.streams.remove(&agent);
        for role in links.roles.into_iter().chain(links.watched_roles) {
            self.kernel().vacate(agent, role);
        }
        for ticket in links.owed {
            self.post(Signal::Unanswered(agent, AskError::Abandoned).to(ticket));
        }
        for (ticket, (open_question, _)) in links.questions {
            open_question
                .awaited
                .iter()
                .for_each(|asked| self.post(Signal::Forget(ticket).for_agent(*asked)));
        }
        for watcher in links.watchers {
            self.post(Signal::Notice(Notice::Ended(agent, exit.clone())).to(watcher));
        }
    }
}
