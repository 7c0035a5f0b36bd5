//! An outside process as an agent, over UDP. `docs/bridge.md` describes the datagrams.
//!
//! One event is open at a time, and is sent again until its answer comes. So nothing is lost, done
//! twice or done out of order, whatever the network does.

use crate::{
    Guests, OpenWorld,
    engine::{Host, Verb},
    verbs::{Turn, unwrap},
};
use anyhow::{Context as _, ensure};
use rolecall_engine::{Agent, Context, GuestCode};
use rolecall_input::PACES;
use rolecall_kernel::{Data, Refusal, Result, Role, Time};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use std::{
    collections::VecDeque,
    io::ErrorKind,
    net::{Ipv4Addr, Ipv6Addr, SocketAddr, UdpSocket},
    time::{Duration, Instant},
};

const VERSION: u32 = 1;
const MAX_DATAGRAM: usize = 60_000;
const MAX_WAITING: usize = 10_000;
const RESEND: Duration = Duration::from_millis(50);
/// How long a process may be silent if its port is closed, or if the run goes on without it.
const SHORT_PATIENCE: Duration = Duration::from_secs(3);
/// In lock-step a pause must not change the result, so a process that may only be slow has longer.
const LONG_PATIENCE: Duration = Duration::from_secs(30);

/// What a [`Bridge`] has counted.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Datagrams {
    /// Events that were answered.
    pub answered: u64,
    /// Datagrams that were sent again, as no answer came in time.
    pub lost: u64,
    /// Answers to events that had one already.
    pub repeated: u64,
    /// Answers that took effect at a later time than their events. Only a paced bridge has any.
    pub late: u64,
    /// Datagrams that were no answer, and orders in answers that could not be carried out.
    pub malformed: u64,
}

#[derive(Deserialize)]
struct Reply {
    version: u32,
    number: u64,
    #[serde(default, rename = "do")]
    orders: Vec<Vec<Value>>,
}

/// An agent whose handlers run in another process. Its mail is [`Data`], so it can play any role.
///
/// It waits on its scheduler's thread, so launch it into a governed group. If the process falls silent,
/// the bridge leaves its role, which tells that role's watchers.
pub struct Bridge<W: OpenWorld = ()> {
    socket: UdpSocket,
    role: Role<Data>,
    patience: Option<Duration>,
    /// Units of time in a second, and the wall's time at the start.
    pace: Option<(f64, Instant, Time)>,
    /// Events with their times. The first has the number `counts.answered`.
    waiting: VecDeque<(Time, Vec<u8>)>,
    /// When the first of them was last sent, and how often before. A pause of the run adds just one.
    sent: Option<(Instant, u32)>,
    counts: Datagrams,
    /// `None` before it starts, and once the process is lost.
    guests: Option<Guests<W>>,
    lost_at: Option<Time>,
}

impl<W: OpenWorld> Bridge<W> {
    /// A bridge to the process that listens at an address, which is to be launched into `role`.
    /// It runs in lock-step: each handler waits for the process's answer.
    pub fn new(process: SocketAddr, role: Role<Data>) -> Result<Self> {
        let own = match process.ip() {
            ip if ip.is_loopback() => ip,
            ip if ip.is_ipv4() => Ipv4Addr::UNSPECIFIED.into(),
            _ => Ipv6Addr::UNSPECIFIED.into(),
        };
        let socket = UdpSocket::bind((own, 0))?;
        socket.connect(process).with_context(|| format!("cannot reach {process}"))?;
        let (patience, pace, waiting, sent, counts, guests, lost_at) = Default::default();
        Ok(Self { socket, role, patience, pace, waiting, sent, counts, guests, lost_at })
    }

    /// Lets so many units of time pass in a second of the wall's clock, and waits for no answer beyond that.
    pub fn pace(self, units_per_second: f64) -> Self {
        Self { pace: Some((units_per_second, Instant::now(), Time::ZERO)), ..self }
    }

    /// Gives the process up after this long without an answer, instead of 30 seconds, or 3 if its
    /// port is closed or the bridge is paced.
    pub fn patience(self, patience: Duration) -> Self {
        Self { patience: Some(patience), ..self }
    }

    /// When it gave its process up, if it has.
    pub fn lost_at(&self) -> Option<Time> {
        self.lost_at
    }

    /// Gives its process up, and returns the role that it must leave, unless it has done so before.
    #[doc(hidden)]
    pub fn disconnect(&mut self, now: Time) -> Option<Role<Data>> {
        (self.waiting, self.guests) = Default::default();
        self.lost_at.is_none().then(|| {
            self.lost_at = Some(now);
            self.role
        })
    }

    /// Its counts so far.
    pub fn datagrams(&self) -> Datagrams {
        self.counts
    }

    fn tell(&mut self, event: &str, with: Value, cx: &mut Context<Data, W>) -> Result {
        if self.guests.is_none() {
            return Ok(());
        }
        let number = self.counts.answered + self.waiting.len() as u64;
        let from = cx.envelope().map(|envelope| envelope.from);
        let datagram = json!({"version": VERSION, "number": number, "event": event, "time": cx.now().as_f64(), "agent": cx.id(), "from": from, "with": with});
        let datagram = datagram.to_string().into_bytes();
        ensure!(
            datagram.len() <= MAX_DATAGRAM,
            "a message is larger than a datagram's {MAX_DATAGRAM} bytes"
        );
        self.waiting.push_back((cx.now(), datagram));
        // A paced process that is far behind holds the run up, rather than filling the memory.
        let is_due = self.pace.is_none() || number == 0 || self.waiting.len() >= MAX_WAITING;
        self.exchange((!is_due).then(Instant::now), cx)
    }

    /// Goes on until all events are answered, or until `end`.
    fn exchange(&mut self, end: Option<Instant>, cx: &mut Context<Data, W>) -> Result {
        let mut buffer = [0; 1 << 16];
        while let Some((_, datagram)) = self.waiting.front() {
            let now = Instant::now();
            if self.sent.is_none_or(|(last, _)| now - last >= RESEND) {
                self.counts.lost += u64::from(self.sent.is_some());
                self.sent = Some((now, self.sent.map_or(0, |(_, tries)| tries + 1)));
                // A datagram that cannot be sent is one that is lost.
                _ = self.socket.send(datagram);
            }
            let wait = end.map_or(RESEND, |end| end.saturating_duration_since(now).min(RESEND));
            self.socket.set_nonblocking(wait.is_zero())?;
            self.socket.set_read_timeout(Some(wait).filter(|wait| !wait.is_zero()))?;
            let mut is_awaited = self.pace.is_none();
            match self.socket.recv(&mut buffer) {
                Ok(length) if self.heed(&buffer[..length], cx) => continue,
                Err(error) if error.kind() == ErrorKind::ConnectionRefused => {
                    is_awaited = false;
                    std::thread::sleep(wait);
                }
                _ => {}
            }
            let usual = if is_awaited { LONG_PATIENCE } else { SHORT_PATIENCE };
            if self.sent.is_some_and(|(_, tries)| RESEND * tries > self.patience.unwrap_or(usual)) {
                return self.give_up(cx);
            } else if wait.is_zero() {
                break;
            }
        }
        Ok(())
    }

    fn give_up(&mut self, cx: &mut Context<Data, W>) -> Result {
        let process = self.socket.peer_addr()?;
        ensure!(self.counts.answered > 0, "no process answers at {process}; start it first");
        tracing::warn!("at time {}, the process at {process} has fallen silent", cx.now());
        self.disconnect(cx.now()).into_iter().for_each(|role| cx.leave(role));
        Ok(())
    }

    /// True if it is the answer to the open event.
    fn heed(&mut self, datagram: &[u8], cx: &mut Context<Data, W>) -> bool {
        let reply = serde_json::from_slice::<Reply>(datagram).ok();
        let Some(reply) =
            reply.filter(|it| it.version == VERSION && it.number <= self.counts.answered)
        else {
            self.counts.malformed += 1;
            return false;
        };
        let Some(guests) = self.guests.as_ref().filter(|_| reply.number == self.counts.answered)
        else {
            self.counts.repeated += 1;
            return false;
        };
        self.counts.late +=
            u64::from(self.waiting.pop_front().is_some_and(|(time, _)| time < cx.now()));
        (self.counts.answered, self.sent) = (self.counts.answered + 1, None);
        let (waiting, is_running) = (&mut None, false);
        let turn =
            &mut Turn { cx, guests, own_type: "bridge", mail_type: None, waiting, is_running };
        for order in reply.orders {
            let verb = order.first().and_then(|word| Verb::WORDS.iter().position(|it| word == it));
            let is_claim = |at: &usize| {
                matches!(Verb::ALL[*at], Verb::Acquire | Verb::Serve | Verb::Put | Verb::Get)
            };
            let done = verb
                .filter(|at| !is_claim(at))
                .context("it does not begin with a verb of a bridge");
            if let Err(error) = done
                .and_then(|at| turn.perform(Verb::ALL[at], &order[1..], &|| "the bridge".into()))
            {
                self.counts.malformed += 1;
                // A process that is wrong once is usually wrong in every step.
                if self.counts.malformed.is_power_of_two() {
                    tracing::warn!(
                        "the bridge skips an order: {}",
                        rolecall_input::printable(&error.to_string())
                    );
                }
            }
        }
        true
    }
}

impl<W: OpenWorld> Agent<W> for Bridge<W> {
    type Mail = Data;
    const IS_GUEST: bool = true;

    /// A process that only answers mail needs no turns.
    fn guest_code(&self) -> Option<GuestCode> {
        Some(GuestCode {
            number: 0,
            is_injected: false,
            has_step: false,
            has_receive: true,
            is_process: false,
        })
    }

    fn start(&mut self, cx: &mut Context<Data, W>) -> Result {
        let is_paced_well = self.pace.is_none_or(|(pace, ..)| PACES.contains(&pace));
        ensure!(is_paced_well, "a bridge's pace must be from {} to {}", PACES.start(), PACES.end());
        self.guests = Some(Guests::new(cx.kernel())?);
        self.tell("start", Value::Null, cx)?;
        // The process may have been starting up.
        self.counts.lost = 0;
        self.pace = self.pace.map(|(pace, ..)| (pace, Instant::now(), cx.now()));
        Ok(())
    }

    fn step(&mut self, cx: &mut Context<Data, W>) -> Result {
        if let Some((pace, began, from)) = self.pace {
            let due = began + Duration::from_secs_f64((cx.now() - from).as_f64() / pace);
            // A run that was paused does not rush to catch up.
            if due.elapsed() > Duration::from_secs(1) {
                self.pace = Some((pace, Instant::now(), cx.now()));
            }
            self.exchange(Some(due), cx)?;
            std::thread::sleep(due.saturating_duration_since(Instant::now()));
        }
        // Each event has its time, so one that is behind can skip steps.
        if self.waiting.is_empty() {
            self.tell("step", Value::Null, cx)?;
        }
        // Its answer is in time if it comes within a tenth of a unit.
        self.pace.map_or(Ok(()), |(pace, ..)| {
            self.exchange(Some(Instant::now() + Duration::from_secs_f64(0.1 / pace)), cx)
        })
    }

    fn outcome(&mut self, outcome: W::Outcome, cx: &mut Context<Data, W>) -> Result {
        self.tell("outcome", serde_json::to_value(outcome)?, cx)
    }

    fn receive(&mut self, mail: Data, cx: &mut Context<Data, W>) -> Result {
        let (handler, value) = unwrap(mail);
        self.tell(handler.word(), value, cx)
    }

    fn refused(&mut self, refusal: Refusal, cx: &mut Context<Data, W>) -> Result {
        self.tell("refused", refusal.to_string().into(), cx)
    }

    fn end(&mut self, cx: &mut Context<Data, W>) -> Result {
        let datagram = json!({"version": VERSION, "event": "finish", "time": cx.now().as_f64()});
        _ = self.socket.send(datagram.to_string().as_bytes());
        Ok(())
    }
}
