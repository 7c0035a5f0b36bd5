//! The agent that stands for a guest's code.

use crate::{
    Guests,
    engine::{Engine, Field, Handler, Host},
    guests::Kind,
    process::{Awaited, Waiting},
    resource_verbs::told,
    verbs::{Turn, ticket_text, unwrap},
};
use anyhow::Context as _;
use rolecall_engine::{Agent, Context, Custom, GuestCode, Reply, World};
use rolecall_kernel::{Data, Kernel, Refusal, Result, Ticket, Time, Undelivered, custody::Payload};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de::DeserializeOwned};
use serde_json::Value;
use std::sync::{Arc, atomic::Ordering::Relaxed};

/// A world whose influences and outcomes are data, so that guests can live in it.
#[diagnostic::on_unimplemented(
    note = "derive `Deserialize` for the world's `Influence`, and `Serialize` for its `Outcome`"
)]
pub trait OpenWorld: World<Influence: DeserializeOwned, Outcome: Serialize> {}

impl<W: World<Influence: DeserializeOwned, Outcome: Serialize>> OpenWorld for W {}

/// The key of mail that is a transfer. A process takes it at once, and never waits for it.
pub const GIFT: &str = "$gift";

enum Life {
    /// Its engine may be busy with its parent, so it takes its seat when it starts.
    Unborn(Box<Value>),
    Seated(usize),
    /// Its code has failed, and is not called again.
    Failed,
}

/// An agent of a type that was [injected](Guests::inject). Its mail is [`Data`], so it can play any role.
pub struct Guest<W: OpenWorld = ()> {
    guests: Guests<W>,
    own: GuestState,
}

/// All of a [`Guest`] that does not depend on the world's type.
pub struct GuestState {
    kind: Arc<Kind>,
    life: Life,
    waiting: Option<Box<Waiting>>,
}

impl<W: OpenWorld> std::ops::Deref for Guest<W> {
    type Target = GuestState;
    fn deref(&self) -> &GuestState {
        &self.own
    }
}

impl GuestState {
    pub(crate) fn new(kind: Arc<Kind>, state: Value) -> Self {
        kind.population.fetch_add(1, Relaxed);
        Self { kind, life: Life::Unborn(Box::new(state)), waiting: None }
    }

    /// The name of its type.
    pub fn type_name(&self) -> &str {
        &self.kind.name
    }

    /// Its state. Whatever is not data is shown as a word, such as `<function>`.
    pub fn state(&self) -> Value {
        match &self.life {
            Life::Unborn(state) => (**state).clone(),
            Life::Seated(seat) => self.kind.code.lock().engine.glance(*seat),
            Life::Failed => Value::Null,
        }
    }

    /// A field of its state, if that is a number. True counts as 1, and false as 0.
    pub fn number(&self, field: &str) -> Option<f64> {
        let value = self.field(field);
        let unbounded = || value["$number"].as_str()?.parse().ok();
        value.as_f64().or(value.as_bool().map(f64::from)).or_else(unbounded)
    }

    /// A field of its state, or null.
    #[doc(hidden)]
    pub fn field(&self, name: &str) -> Value {
        match self.life {
            Life::Seated(seat) => self.kind.code.lock().engine.field(seat, name),
            _ => self.state()[name].clone(),
        }
    }

    /// Shows a field of each of some guests, with its number among them. It goes by seats, as their states lie in that order.
    #[doc(hidden)]
    pub fn fields(guests: &[&Self], name: &str, look: &mut dyn FnMut(usize, Field)) -> Result {
        let mut kinds: Vec<(&Arc<Kind>, Vec<Option<usize>>)> = Vec::new();
        for (number, guest) in guests.iter().enumerate() {
            let Life::Seated(seat) = guest.life else {
                look(number, (&guest.field(name)).into());
                continue;
            };
            let at =
                kinds.iter().position(|it| Arc::ptr_eq(it.0, &guest.kind)).unwrap_or(kinds.len());
            kinds.extend((at == kinds.len()).then(|| (&guest.kind, Vec::new())));
            let numbers = &mut kinds[at].1;
            numbers.resize(numbers.len().max(seat + 1), None);
            numbers[seat] = Some(number);
        }
        kinds.into_iter().try_for_each(|(kind, numbers)| {
            let seats = Vec::from_iter((0..numbers.len()).filter(|seat| numbers[*seat].is_some()));
            let mut numbers = numbers.into_iter().flatten();
            kind.code.lock().engine.fields(&seats, name, &mut |value| {
                look(numbers.next().expect("one for each seat"), value)
            })
        })
    }

    /// Shows its engine and its seat there.
    #[doc(hidden)]
    pub fn with_engine<T>(&self, look: impl FnOnce(&dyn Engine, usize) -> Option<T>) -> Option<T> {
        let Life::Seated(seat) = self.life else { return None };
        look(&*self.kind.code.lock().engine, seat)
    }

    /// Does so for those of the first one's type.
    fn prefetch(guests: &mut dyn Iterator<Item = &Self>) {
        let mut guests = guests.peekable();
        let Some(kind) = guests.peek().map(|first| &first.kind) else { return };
        let seat = |guest: &Self| match guest.life {
            Life::Seated(seat) if Arc::ptr_eq(&guest.kind, kind) => Some(seat),
            _ => None,
        };
        kind.code.lock().engine.prefetch(&Vec::from_iter(guests.filter_map(seat)));
    }

    fn take_seat(&mut self) -> Result {
        if let Life::Unborn(state) = &self.life {
            self.life = Life::Seated(self.kind.code.lock().seat(state)?);
        }
        Ok(())
    }
}

impl<W: OpenWorld> Guest<W> {
    pub(crate) fn new(guests: Guests<W>, own: GuestState) -> Self {
        Self { guests, own }
    }

    /// False if the code has no such handler.
    #[inline]
    fn call(
        &mut self,
        handler: Handler,
        with: impl FnOnce() -> Result<Value>,
        cx: &mut Context<Data, W>,
        mail_type: Option<&'static str>,
    ) -> Result<bool> {
        let (Life::Seated(seat), mut code) = (&self.own.life, self.own.kind.code.lock()) else {
            return Ok(true);
        };
        let (own_type, waiting, is_running) =
            (&self.own.kind.name, &mut self.own.waiting, handler == Handler::Run);
        let turn = &mut Turn { cx, guests: &self.guests, own_type, mail_type, waiting, is_running };
        let called = match code.engine.has(handler) {
            true => with().and_then(|with| code.engine.call(*seat, handler, &with, turn)),
            false => Ok(false),
        };
        match called {
            Ok(_) => code.look_for_fields(*seat, cx.acting_role()),
            Err(_) => {
                code.vacate(*seat);
                self.own.life = Life::Failed;
            }
        }
        called
    }

    #[inline]
    fn call_plain(&mut self, handler: Handler, cx: &mut Context<Data, W>) -> Result {
        self.call(handler, || Ok(Value::Null), cx, None).map(drop)
    }

    /// What its `run` waits for, if it has one.
    #[inline]
    fn awaited(&mut self) -> Option<&mut Awaited> {
        let awaited = &mut self.own.waiting.as_mut()?.awaited;
        (!matches!(awaited, Awaited::Nothing)).then_some(awaited)
    }

    /// Lets its `run` go on with a value.
    fn resume(&mut self, value: Value, cx: &mut Context<Data, W>) -> Result {
        self.awaited().into_iter().for_each(|awaited| *awaited = Awaited::Nothing);
        self.call(Handler::Run, || Ok(value), cx, None)?;
        self.ask_for_turn(cx);
        Ok(())
    }

    fn ask_for_turn(&mut self, cx: &mut Context<Data, W>) {
        match self.awaited() {
            None => cx.stop(),
            Some(Awaited::Turn(time, _) | Awaited::Mail(Some(time)) | Awaited::Arrival(time)) => {
                cx.wake_at(cx.now().max(*time), 0)
            }
            Some(_) => cx.sleep(),
        }
    }

    #[inline(never)]
    fn take_turn_of_run(&mut self, cx: &mut Context<Data, W>) -> Result {
        let value = match self.awaited() {
            Some(Awaited::Turn(time, value)) if *time <= cx.now() => Some(value.take()),
            Some(Awaited::Arrival(time)) => {
                let mut trip = cx.world().query(cx.id(), "trip", &Value::Null, cx.rng())?;
                let left = trip["time_left"].as_f64().unwrap_or(0.0);
                *time = cx.now() + Time::new(left)?;
                (left == 0.0).then(|| trip["has_arrived"].take())
            }
            Some(&mut Awaited::Mail(until)) => {
                let (own_type, waiting) = (&self.own.kind.name, &mut self.own.waiting);
                let mut turn = Turn {
                    cx,
                    guests: &self.guests,
                    own_type,
                    mail_type: None,
                    waiting,
                    is_running: true,
                };
                turn.recv(until).or(until.filter(|until| *until <= cx.now()).map(|_| Value::Null))
            }
            _ => None,
        };
        match value {
            Some(value) => self.resume(value, cx),
            None => {
                self.ask_for_turn(cx);
                Ok(())
            }
        }
    }

    /// True if its `run` has waited for this answer, which it then gets in its next turn.
    fn hand_to_run(
        &mut self,
        ticket: Option<Ticket>,
        value: impl FnOnce() -> Value,
        cx: &mut Context<Data, W>,
    ) -> bool {
        let awaited =
            self.awaited().filter(|it| matches!(it, Awaited::Answer(it) if Some(*it) == ticket));
        awaited
            .map(|it| *it = Awaited::Turn(cx.now(), value()))
            .inspect(|()| cx.wake_in(0))
            .is_some()
    }
}

impl<W: OpenWorld> Agent<W> for Guest<W> {
    type Mail = Data;
    const IS_GUEST: bool = true;

    fn takes_place(&self) -> bool {
        self.own.kind.takes_place
    }

    fn guest_code(&self) -> Option<GuestCode> {
        Some(self.own.kind.code.lock().traits)
    }

    fn prefetch<'a>(guests: impl Iterator<Item = &'a Self>) {
        GuestState::prefetch(&mut guests.map(|guest| &guest.own));
    }

    fn start(&mut self, cx: &mut Context<Data, W>) -> Result {
        self.own.take_seat()?;
        self.call_plain(Handler::Start, cx)?;
        if self.own.kind.code.lock().traits.is_process {
            self.own.waiting.get_or_insert_default().awaited = Awaited::Turn(cx.now(), Value::Null);
            cx.wake_in(0);
        }
        Ok(())
    }

    fn step(&mut self, cx: &mut Context<Data, W>) -> Result {
        if self.awaited().is_some() {
            return self.take_turn_of_run(cx);
        } else if !self.call(Handler::Step, || Ok(Value::Null), cx, None)? {
            cx.sleep();
        }
        Ok(())
    }

    fn outcome(&mut self, outcome: W::Outcome, cx: &mut Context<Data, W>) -> Result {
        match self.awaited() {
            Some(Awaited::Outcome) => return self.resume(serde_json::to_value(outcome)?, cx),
            Some(awaited @ Awaited::Departure) => {
                *awaited = match serde_json::to_value(outcome)?.as_f64() {
                    Some(takes) => Awaited::Arrival(cx.now() + Time::new(takes)?),
                    None => Awaited::Turn(cx.now(), false.into()),
                };
                self.ask_for_turn(cx);
                return Ok(());
            }
            _ => {}
        }
        self.call(Handler::Outcome, || Ok(serde_json::to_value(outcome)?), cx, None).map(drop)
    }

    fn receive(&mut self, mail: Data, cx: &mut Context<Data, W>) -> Result {
        if self.hand_to_run(mail.ticket(), || mail.value().clone(), cx) {
            return Ok(());
        } else if let (Some(_), Some(waiting), Some(envelope)) = (
            self.awaited().map(drop).filter(|()| mail.value().get(GIFT).is_none()),
            &mut self.own.waiting,
            cx.envelope(),
        ) {
            match waiting.unread.len() < Kernel::MAILBOX {
                true => waiting.unread.push_back((*envelope, mail)),
                false => cx.reject(*envelope, mail, Undelivered::MailboxFull),
            }
            matches!(waiting.awaited, Awaited::Mail(_)).then(|| cx.wake_in(0));
            return Ok(());
        }
        let (mail_type, (handler, value)) = (mail.type_name(), unwrap(mail));
        if !self.call(handler, || Ok(value), cx, mail_type)? {
            cx.leave_unread(Data::default());
        }
        Ok(())
    }

    fn answer(&mut self, ticket: Ticket, answer: Payload, cx: &mut Context<Data, W>) -> Result {
        let mut value = told(Reply::open(answer));
        if self.hand_to_run(Some(ticket), || value.take(), cx) {
            return Ok(());
        } else if value.is_null() {
            value["reply"] = true.into();
        }
        value["ticket"] = ticket_text(ticket);
        let error = value["error"].as_str().map(String::from);
        let is_heard = self.call(Handler::Answer, || Ok(value), cx, None)?;
        error.filter(|_| !is_heard).map_or(Ok(()), |error| Err(anyhow::anyhow!(error)))
    }

    fn waits_for(&self) -> Vec<String> {
        Vec::from_iter(self.own.waiting.as_ref().and_then(|waiting| match waiting.awaited {
            Awaited::Turn(time, _) => Some(format!("time {time}")),
            Awaited::Arrival(time) => Some(format!("the end of its trip, at {time}")),
            Awaited::Mail(_) => Some("mail".into()),
            Awaited::Answer(_) => Some("an answer or a resource".into()),
            _ => None,
        }))
    }

    fn refused(&mut self, refusal: Refusal, cx: &mut Context<Data, W>) -> Result {
        match self.call(Handler::Refused, || Ok(refusal.to_string().into()), cx, None)? {
            true => Ok(()),
            false => Err(refusal).context(self.own.kind.code.lock().program.file().to_string()),
        }
    }

    fn end(&mut self, cx: &mut Context<Data, W>) -> Result {
        for (envelope, mail) in self.own.waiting.iter_mut().flat_map(|it| it.unread.drain(..)) {
            cx.reject(envelope, mail, Undelivered::Ended);
        }
        self.call_plain(Handler::Finish, cx)
    }
}

impl Drop for GuestState {
    fn drop(&mut self) {
        self.kind.population.fetch_sub(1, Relaxed);
        if let Life::Seated(seat) = self.life {
            self.kind.code.lock().vacate(seat);
        }
    }
}

impl<W: OpenWorld> Guests<W> {
    /// Gives another kind of agent the verbs of a guest.
    #[doc(hidden)]
    pub fn host<T>(&self, cx: &mut Context<Data, W>, act: impl FnOnce(&mut dyn Host) -> T) -> T {
        act(&mut Turn {
            cx,
            guests: self,
            own_type: "",
            mail_type: None,
            waiting: &mut None,
            is_running: false,
        })
    }

    /// Reads a guest from a checkpoint that holds its state. Its type must have been injected before.
    #[doc(hidden)]
    pub fn loader(&self) -> Custom {
        let guests = self.clone();
        Custom::new(move |from| {
            let (name, state): (String, Data) = from.get()?;
            let mut own = GuestState::new(guests.types().kind(&name)?, state.value().clone());
            own.take_seat().map(|()| Guest::new(guests.clone(), own))
        })
    }
}

impl<W: OpenWorld> Serialize for Guest<W> {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        (self.type_name(), Data::new(self.state())).serialize(to)
    }
}

/// Data alone makes no guest, which needs its code.
impl<'de, W: OpenWorld> Deserialize<'de> for Guest<W> {
    fn deserialize<D: Deserializer<'de>>(_: D) -> Result<Self, D::Error> {
        Err(serde::de::Error::custom("a guest is made by `Guests::agent`"))
    }
}
