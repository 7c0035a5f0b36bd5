//! What each verb does, whichever engine a guest runs on.

use crate::{
    Guests, OpenWorld,
    engine::{Handler, Host, Place, Verb, log},
    process::{Awaited, Waiting},
};
use anyhow::{Context as _, anyhow, bail, ensure};
use rolecall_engine::{Context, Plain, PlainAct, PlainNeighbour, PlainQuery};
use rolecall_kernel::{AgentId, Data, Envelope, Result, Rng, Role, RoleId, Ticket, Time, To};
use rolecall_resources::Request;
use serde::Deserialize;
use serde_json::{Value, json};
use std::any::Any;

/// Refuses the name of a role that comes from outside the program, if it is too long.
pub fn check_role_name(name: &str) -> Result {
    const MOST: usize = 200;
    ensure!(name.len() <= MOST, "a role's name has up to {MOST} bytes");
    Ok(())
}

pub(crate) struct Turn<'t, 'c, W: OpenWorld> {
    pub cx: &'t mut Context<'c, Data, W>,
    pub guests: &'t Guests<W>,
    pub own_type: &'t str,
    /// The name of the type of the mail that is being handled.
    pub mail_type: Option<&'static str>,
    pub waiting: &'t mut Option<Box<Waiting>>,
    /// Whether it is in its `run`, where verbs wait.
    pub is_running: bool,
}

/// As text, a ticket is exact in every engine, and can be a table's key.
pub(crate) fn ticket_text(ticket: Ticket) -> Value {
    (ticket.number() + 1).to_string().into()
}

/// The handler for some mail, and its argument.
pub(crate) fn unwrap(mail: Data) -> (Handler, Value) {
    let (ticket, mut value) = (mail.ticket(), mail.into_value());
    let Some(ticket) = ticket else { return (Handler::Receive, value) };
    value["ticket"] = ticket_text(ticket);
    (Handler::Answer, value)
}

pub(crate) fn read<'v, T: Deserialize<'v>>(value: &'v Value, what: &str) -> Result<T> {
    T::deserialize(value).map_err(|_| anyhow!("it needs {what}, not {:.80}", value.to_string()))
}

fn delay(value: &Value) -> Result<Time> {
    Ok(Time::new(read(value, "a time")?)?)
}

fn agent(value: &Value) -> Result<AgentId> {
    let agent: AgentId = read(value, "an agent's id")?;
    ensure!(u64::from(agent) < 1 << 53 && !agent.is_service(), "{agent} is no agent of the model");
    Ok(agent)
}

impl<W: OpenWorld> Turn<'_, '_, W> {
    fn role(&self, value: &Value) -> Result<Role<Data>> {
        let name: &str = read(value, "a role, written \"group/role\"")?;
        check_role_name(name)?;
        Ok(self.cx.role(name)?)
    }

    fn role_name(&self, role: Option<RoleId>) -> Value {
        role.map_or(Value::Null, |role| (*self.cx.kernel().role_name(role)).into())
    }

    /// A role, an agent, or an agent in a role, which is how an `Address` reads as data.
    fn receiver(&self, to: &Value) -> Result<To<Data>> {
        Ok(match (to, &to["role"]) {
            (Value::String(_), _) => self.role(to)?.into(),
            (Value::Object(_), role @ Value::String(_)) => {
                self.role(role)?.at(agent(&to["agent"])?).into()
            }
            (Value::Object(_), _) => agent(&to["agent"])?.into(),
            _ => agent(to)?.into(),
        })
    }

    #[inline]
    fn query(&mut self, name: &str, argument: &Value) -> Result<Value> {
        self.cx.world().query(self.cx.id(), name, argument, self.cx.rng())
    }

    fn influence(&mut self, influence: &Value) -> Result {
        self.exert(Deserialize::deserialize(influence).context("malformed influence")?)
    }

    fn exert(&mut self, influence: W::Influence) -> Result {
        self.cx.world().check(&influence)?;
        self.cx.influence(influence);
        self.wait_for(Awaited::Outcome);
        Ok(())
    }

    /// It does nothing outside `run`.
    fn wait_for(&mut self, awaited: Awaited) {
        if self.is_running {
            self.waiting.get_or_insert_default().awaited = awaited;
        }
    }

    fn sleep(&mut self, delay: Time) {
        self.wait_for(Awaited::Turn(self.cx.now() + delay, Value::Null));
    }

    fn await_answer(&mut self, ticket: Ticket) -> Value {
        self.wait_for(Awaited::Answer(ticket));
        if self.is_running { Value::Null } else { ticket_text(ticket) }
    }

    fn envelope(&self) -> Option<Envelope> {
        self.cx.envelope().copied().or_else(|| self.waiting.as_ref()?.latest)
    }

    /// A question is kept from now on, so that it can be answered later.
    fn describe(&mut self, envelope: Envelope, mail_type: Option<&str>) -> Value {
        if envelope.is_question() {
            self.waiting.get_or_insert_default().keep(envelope);
        }
        json!({
            "from": envelope.from,
            "from_role": self.role_name(envelope.from_role),
            "to_role": self.role_name(envelope.to_role),
            "conversation": envelope.conversation,
            "type": mail_type,
            "id": envelope.id,
            "is_question": envelope.is_question(),
        })
    }

    fn reply_to(&mut self, envelope: Envelope, mail: Data) {
        self.waiting.iter_mut().for_each(|waiting| _ = waiting.questions.remove(&envelope.id));
        self.cx.reply_to(&envelope, mail);
    }

    /// The next message with its envelope, or else it waits for one up to a time.
    pub(crate) fn recv(&mut self, until: Option<Time>) -> Option<Value> {
        let waiting = self.waiting.get_or_insert_default();
        let Some((envelope, mail)) = waiting.unread.pop_front() else {
            waiting.awaited = Awaited::Mail(until);
            return None;
        };
        (waiting.latest, waiting.awaited) = (Some(envelope), Awaited::Nothing);
        let mut envelope = self.describe(envelope, mail.type_name());
        envelope["left"] = json!(until.map(|until| (until - self.cx.now()).as_f64()));
        Some(json!({"mail": unwrap(mail).1, "envelope": envelope}))
    }

    /// With no bounds from 0 up to 1, and otherwise a whole number within them, as in Luau.
    fn random(&mut self, bounds: &[Value]) -> Result<Value> {
        let whole = |value| read::<i32>(value, "a whole number").map(i64::from);
        let (low, high) = match bounds {
            [] => return Ok(self.cx.rng().unit().into()),
            [high] => (1, whole(high)?),
            [low, high, ..] => (whole(low)?, whole(high)?),
        };
        ensure!(low <= high, "there is no number from {low} to {high}");
        Ok((low + self.cx.rng().below((high - low + 1) as usize) as i64).into())
    }

    fn launch(&mut self, role: &Value, state: &Value, name: &Value) -> Result {
        let name = read::<Option<&str>>(name, "a type's name")?.unwrap_or(self.own_type);
        let typed = self.role(role)?;
        match self.guests.native(name) {
            Some(spawn) => spawn(self.cx, role.as_str().unwrap_or_default(), state),
            None => {
                self.guests.agent(name, state.clone()).map(|young| self.cx.launch(typed, young))
            }
        }
    }

    #[inline]
    fn carry_out(&mut self, verb: Verb, arguments: &[Value], place: Place) -> Result<Value> {
        let [first, second, third] = [0, 1, 2].map(|at| arguments.get(at).unwrap_or(&Value::Null));
        let mail = |value: &Value| self.guests.types().1.mail(value, place(), verb == Verb::After);
        match verb {
            Verb::Id => return Ok(json!(self.cx.id())),
            Verb::Parent => return Ok(json!(self.cx.parent())),
            Verb::Now => return Ok(self.cx.now().as_f64().into()),
            Verb::IsRunOver => return Ok(self.cx.is_run_over().into()),
            Verb::ActingRole => return Ok(self.role_name(self.cx.acting_role())),
            Verb::Envelope => {
                let envelope = self.envelope().map(|it| self.describe(it, self.mail_type));
                return Ok(envelope.unwrap_or_default());
            }
            Verb::Random => return self.random(arguments),
            Verb::Log => {
                let who = format!("at time {}, agent {}, ", self.cx.now(), self.cx.id());
                self.guests.types().note_printed(log(&who, arguments, place));
            }
            Verb::Query => return self.query(read(first, "a query's name")?, second),
            Verb::Count if arguments.len() > 1 => return self.query("count", &arguments.into()),
            Verb::Position | Verb::Mark | Verb::Vacancy | Verb::Count | Verb::Neighbours => {
                return self.query(verb.word(), first);
            }
            Verb::Influence => self.influence(first)?,
            Verb::Move | Verb::Show => self.influence(&json!({verb.word(): first}))?,
            Verb::Travel => {
                self.influence(&json!({"travel": {"to": first, "by": second}}))?;
                self.wait_for(Awaited::Departure);
            }
            Verb::Send => self.cx.send(self.receiver(first)?, mail(second)?),
            Verb::Broadcast => self.cx.broadcast(self.role(first)?, mail(second)?),
            Verb::Reply => match (mail(first)?, self.envelope()) {
                (mail, Some(envelope)) => self.reply_to(envelope, mail),
                (mail, None) => self.cx.reply(mail),
            },
            Verb::ReplyTo => {
                let (id, mail) = (read(&first["id"], "what `envelope` has given")?, mail(second)?);
                match self.waiting.as_ref().and_then(|it| it.questions.get(&id)) {
                    Some(question) => self.reply_to(*question, mail),
                    None if first["is_question"] == true => bail!("the question has been answered"),
                    None => self.cx.send(agent(&first["from"])?, mail),
                }
            }
            Verb::Recv => {
                ensure!(self.is_running, "it waits, so it works only within `run`");
                let timeout = (!first.is_null()).then(|| delay(first)).transpose()?;
                return Ok(self
                    .recv(timeout.map(|timeout| self.cx.now() + timeout))
                    .unwrap_or_default());
            }
            Verb::Draw => return Ok(self.draw(first, second)?.into()),
            Verb::Observe | Verb::SetGauge | Verb::AddToGauge => {
                let name = read::<&str>(first, "a name")?.to_string();
                let value = second
                    .as_bool()
                    .map_or_else(|| read(second, "a finite number"), |it| Ok(it.into()))?;
                match verb {
                    Verb::Observe => self.cx.observe(name, value),
                    Verb::SetGauge => self.cx.set_gauge(name, value),
                    _ => self.cx.add_to_gauge(name, value),
                }
            }
            Verb::Acquire | Verb::Serve | Verb::Put | Verb::Get => {
                let ticket = self.claim(verb, [first, second, third])?;
                return Ok(self.await_answer(ticket));
            }
            Verb::Release => {
                self.cx.send(self.resource(first)?.in_rotation(), Request::Release(None))
            }
            Verb::Ask => {
                let (to, timeout) = (self.receiver(first)?, delay(third)?);
                let ticket = self.cx.ask::<Data, _>(to, mail(second)?, timeout);
                return Ok(self.await_answer(ticket));
            }
            Verb::AskAll => {
                let (role, timeout) = (self.role(first)?, delay(third)?);
                let ticket = self.cx.ask_all::<Data, _>(role, mail(second)?, timeout);
                return Ok(self.await_answer(ticket));
            }
            Verb::After => return Ok(ticket_text(self.cx.after(delay(first)?, mail(second)?))),
            Verb::Cancel => {
                let serial = read::<&str>(first, "a ticket")?.parse::<u64>().ok();
                self.cx
                    .cancel(read(&json!({"agent": self.cx.id(), "serial": serial}), "a ticket")?);
            }
            Verb::WakeIn => {
                ensure!(!self.is_running, "within `run`, wait with `cx:sleep(delay)`");
                let delay = delay(first)?;
                ensure!(delay > Time::ZERO, "it needs a delay above 0");
                self.cx.wake_in(delay);
            }
            Verb::Sleep if self.is_running => self.sleep(delay(first)?),
            Verb::Sleep if first.is_null() => self.cx.sleep(),
            Verb::Sleep => {
                bail!("it takes a delay only within `run`; a handler has `cx:wake_in(delay)`")
            }
            Verb::Join => self.cx.join(self.role(first)?),
            Verb::Leave => self.cx.leave(self.role(first)?),
            Verb::Launch => self.launch(first, second, third)?,
            Verb::Kill => self.cx.kill(agent(first)?),
            Verb::Stop => {
                self.wait_for(Awaited::End);
                self.cx.stop();
            }
        }
        Ok(Value::Null)
    }
}

impl<W: OpenWorld> Host for Turn<'_, '_, W> {
    fn world(&self) -> Option<(&dyn Any, AgentId)> {
        Some((self.cx.world(), self.cx.id()))
    }

    fn take_influence(&mut self, influence: &mut dyn Any) -> Result {
        influence.downcast_mut().and_then(Option::take).map_or(Ok(()), |it| self.exert(it))
    }

    fn draw_from(&mut self, stream: Option<&str>, draw: &mut dyn FnMut(&mut Rng)) -> bool {
        draw(stream.map(|it| self.cx.stream(it)).as_mut().unwrap_or(self.cx.rng()));
        true
    }

    fn perform(&mut self, verb: Verb, arguments: &[Value], place: Place) -> Result<Value> {
        self.carry_out(verb, arguments, place)
            .map_err(|error| anyhow!("`{}`: {error:#}", verb.word()))
    }

    fn perform_plainly(
        &mut self,
        verb: Verb,
        arguments: &[Plain],
        neighbours: &mut Vec<PlainNeighbour>,
    ) -> Option<Plain> {
        use Plain::Number;
        match (self.is_running, verb, arguments) {
            (true, Verb::Sleep, &[Number(delay)]) => {
                return Time::new(delay).ok().map(|it| self.sleep(it)).map(|()| Plain::Nil);
            }
            (true, Verb::Move | Verb::Show, _) => return None,
            _ => {}
        }
        let cx = &mut *self.cx;
        let mut act =
            |act| cx.world().plain_influence(act).map(|it| cx.influence(it)).map(|()| Plain::Nil);
        let whole = |number: f64| Some(number as i32).filter(|it| f64::from(*it) == number);
        let query = match (verb, arguments) {
            (Verb::Count, &[Number(radius), mark]) => PlainQuery::Count(radius, Some(mark)),
            (Verb::Count, &[Number(radius)]) => PlainQuery::Count(radius, None),
            (Verb::Neighbours, &[Number(radius)]) => PlainQuery::Neighbours(radius),
            (Verb::Position, []) => PlainQuery::Position,
            (Verb::Mark, []) => PlainQuery::Mark,
            (Verb::Vacancy, []) => PlainQuery::Vacancy,
            (Verb::Move, &[Plain::Place(place)]) => return act(PlainAct::Move(place)),
            (Verb::Show, &[mark]) => return act(PlainAct::Show(mark)),
            (Verb::Id, []) => return Some(Number(u64::from(cx.id()) as f64)),
            (Verb::Now, []) => return Some(Number(cx.now().as_f64())),
            (Verb::Random, []) => return Some(Number(cx.rng().unit())),
            (Verb::Random, &[ref low @ .., Number(high)]) => {
                let low = if let [low] = *low { low } else { Number(1.0) };
                let (Number(low), high) = (low, whole(high)?) else { return None };
                let choices = usize::try_from(i64::from(high) - i64::from(whole(low)?)).ok()? + 1;
                return Some(Number(low + cx.rng().below(choices) as f64));
            }
            _ => return None,
        };
        cx.world().plain_query(cx.id(), query, cx.rng(), neighbours)
    }
}
