//! The agent that keeps the resources.

mod deadlock;
mod granting;
mod pool;
mod statistics;

pub use statistics::Statistics;

use crate::{Action, Kind, Order, Request, Resource, Response};
use anyhow::{Context as _, bail, ensure};
use pool::{Place, Pool};
use rolecall_engine::{Agent, Context, World};
use rolecall_kernel::{
    AgentId, AgentMap, Data, Envelope, Notice, Result, Role, RoleId, Ticket, Time, Undelivered,
};
use serde::{Deserialize, Serialize, Serializer};
use smallvec::SmallVec;
use std::collections::BTreeSet;

#[derive(Clone, Serialize, Deserialize)]
enum Task {
    Hold,
    /// Its time in all, and what was left of that when it last began or stopped.
    Work(Time, Time),
    /// With the pattern of an item, and once that is granted the item in its place.
    Get(Option<Box<(Place, Data)>>),
    Put(Option<Box<Data>>),
}

/// A claim that waits, or holds what it was granted.
#[derive(Clone, Serialize, Deserialize)]
struct Entry {
    envelope: Envelope,
    number: Option<u32>,
    place: Place,
    task: Task,
    pools: SmallVec<[u16; 4]>,
    /// Of the first pool. It takes one server of each other.
    amount: f64,
    /// When it came, unless it has been granted before.
    since: Option<Time>,
    /// When it gives up, or its work is done.
    deadline: Time,
    is_granted: bool,
}

impl Entry {
    fn agent(&self) -> AgentId {
        self.envelope.from
    }

    fn needs(&self) -> impl Iterator<Item = (usize, f64)> {
        let amounts = std::iter::once(self.amount).chain(std::iter::repeat(1.0));
        self.pools.iter().map(|pool| usize::from(*pool)).zip(amounts)
    }
}

#[derive(Clone, Default, Serialize, Deserialize)]
struct State {
    pools: Vec<Pool>,
    entries: Vec<Option<Entry>>,
    vacant: Vec<u32>,
    of_agents: AgentMap<SmallVec<[u32; 2]>>,
    /// Each with whether it is the end of work, as giving up comes before that.
    deadlines: BTreeSet<(Time, bool, Place)>,
    timer: Option<(Time, Ticket)>,
    now: Time,
    claims: u64,
    /// Who has ended in this instant. That is heard of before the last that they sent.
    #[serde(skip)]
    ended: BTreeSet<AgentId>,
    /// Empty between two messages.
    #[serde(skip)]
    responses: Vec<(Envelope, Option<Response>)>,
}

/// Some resources, as one agent that plays a role for each. It runs free or held, and needs no activator.
#[derive(Clone, Default, Deserialize)]
pub struct Resources(State);

/// For people it is each resource's state and figures, and only its binary form reads back.
impl Serialize for Resources {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        match to.is_human_readable() {
            true => to.collect_map(self.0.pools.iter().map(|it| (&it.name, self.0.describe(it)))),
            false => self.0.serialize(to),
        }
    }
}

impl Resources {
    /// Adds a resource.
    pub fn with(mut self, resource: Resource, kind: impl Into<Kind>) -> Result<Self> {
        let kind = kind.into();
        ensure!(self.0.pool(resource.0.id()).is_none(), "a resource is declared twice");
        ensure!(
            self.0.pools.len() < u16::MAX.into(),
            "the limit of {} resources is reached",
            u16::MAX
        );
        kind.check()?;
        self.0.pools.push(Pool::new(resource, kind));
        Ok(self)
    }

    /// Leaves the time before this out of the statistics.
    #[must_use]
    pub fn warm_up(mut self, until: Time) -> Self {
        self.0.pools.iter_mut().for_each(|pool| pool.begin_statistics(until));
        self
    }

    /// The roles to launch it into.
    pub fn roles(&self) -> Vec<Role<Request>> {
        self.0.pools.iter().map(|pool| pool.resource.0).collect()
    }

    /// A resource's figures up to a time, which must be the present.
    pub fn statistics(&self, resource: Resource, now: Time) -> Option<Statistics<'_>> {
        Some(Statistics { pool: &self.0.pools[self.0.pool(resource.0.id())?], now })
    }
}

impl State {
    fn pool(&self, role: RoleId) -> Option<usize> {
        self.pools.iter().position(|pool| pool.resource.0.id() == role)
    }

    fn entry(&self, slot: u32) -> &Entry {
        self.entries[slot as usize].as_ref().expect("a place has its entry")
    }

    /// The entry for an order, which is yet to be given its place.
    fn read(&self, order: Order, envelope: Envelope) -> Result<Entry> {
        let first =
            envelope.to_role.and_then(|role| self.pool(role)).context("it names no resource")?;
        let (pool, mut pools) = (&self.pools[first], SmallVec::from_elem(first as u16, 1));
        let name = &pool.name;
        let amount = |data: &Data| {
            let amount = data.value().as_f64().filter(|it| *it >= 0.0);
            amount.with_context(|| format!("`{name}` is a level, which needs an amount from 0 up"))
        };
        let (task, amount) = match (order.action, &pool.kind) {
            (Action::Acquire, Kind::Servers(_)) if pool.kind.is_preemptive() => {
                bail!(
                    "`{name}` can be preempted, so it must know how long the work takes; use `serve`"
                )
            }
            (Action::Acquire, Kind::Servers(_)) => (Task::Hold, order.units.into()),
            (Action::Serve(time), Kind::Servers(_)) => {
                (Time::new(time).map(|time| Task::Work(time, time))?, order.units.into())
            }
            (Action::Get(data), Kind::Level(_)) => (Task::Get(None), amount(&data)?),
            (Action::Put(data), Kind::Level(_)) => (Task::Put(None), amount(&data)?),
            (Action::Get(data), Kind::Store(_)) => {
                (Task::Get(Some(Box::new((Place::default(), data)))), 1.0)
            }
            (Action::Put(data), Kind::Store(_)) => (Task::Put(Some(Box::new(data))), 1.0),
            (_, Kind::Servers(_)) => bail!("`{name}` is servers, which take `acquire` and `serve`"),
            _ => bail!("`{name}` is a level or a store, which takes `put` and `get`"),
        };
        let is_servers = pool.kind.servers().is_some();
        ensure!(
            order.units == 1 || (is_servers && order.units > 0),
            "`units` is a number of servers, from 1 up"
        );
        // Servers may be none, as one setting among others of a study.
        let most = pool.kind.capacity().max(is_servers.into());
        ensure!(
            amount <= most,
            "`{name}` has a capacity of {most}, so {amount} would wait for ever"
        );
        for other in order.also {
            let other = self
                .pool(other)
                .with_context(|| format!("what is to be taken with `{name}` is no resource"))?;
            let is_plain = |at: usize| {
                self.pools[at].kind.servers().is_some() && !self.pools[at].kind.is_preemptive()
            };
            ensure!(
                is_plain(first) && is_plain(other),
                "only servers that cannot be preempted are taken together"
            );
            ensure!(!pools.contains(&(other as u16)), "it names a resource twice; use `units`");
            pools.push(other as u16);
        }
        let patience = order.patience.filter(|it| it.is_nan() || *it < Time::MAX.as_f64());
        let deadline = patience.map(Time::new).transpose()?.map_or(Time::MAX, |it| self.now + it);
        let (place, number, since) =
            (Place::new(order.priority, self.claims), order.number, Some(self.now));
        Ok(Entry {
            envelope,
            number,
            place,
            task,
            pools,
            amount,
            since,
            deadline,
            is_granted: false,
        })
    }

    fn find(&self, envelope: &Envelope, number: Option<u32>) -> Option<u32> {
        let pool = number.is_none().then(|| self.pool(envelope.to_role?)).flatten();
        let is_meant = |slot: &&u32| {
            let entry = self.entry(**slot);
            entry.number == number
                && (number.is_some() || entry.needs().any(|it| Some(it.0) == pool))
        };
        let meant = self.of_agents.get(envelope.from)?.iter().filter(is_meant);
        meant.min_by_key(|slot| !self.entry(**slot).is_granted).copied()
    }

    fn finish<W: World>(&mut self, cx: &mut Context<Request, W>) {
        self.grant_all();
        for (envelope, response) in self.responses.drain(..) {
            match response {
                Some(response) => cx.reply_to(&envelope, response),
                None => cx.leave_unanswered(&envelope),
            }
        }
        if let Some(next) =
            self.next_change().filter(|next| self.timer.is_none_or(|it| *next < it.0))
        {
            self.timer.into_iter().for_each(|(_, ticket)| cx.cancel(ticket));
            self.timer = Some((next, cx.after(next - self.now, Request::Tick)));
        }
    }
}

impl<W: World> Agent<W> for Resources {
    type Mail = Request;

    fn takes_place(&self) -> bool {
        false
    }

    fn start(&mut self, cx: &mut Context<Request, W>) -> Result {
        self.0.now = cx.now();
        for pool in &mut self.0.pools {
            pool.name = cx.kernel().role_name(pool.resource).to_string();
            pool.begin_statistics(cx.now());
        }
        Ok(())
    }

    fn receive(&mut self, request: Request, cx: &mut Context<Request, W>) -> Result {
        let (state, envelope) = (&mut self.0, *cx.envelope().context("mail comes in an envelope")?);
        state.advance(cx.now());
        match request {
            Request::Claim(order) => match state.read(*order, envelope) {
                Ok(entry) => {
                    if entry.number.is_none() && state.of_agents.get(envelope.from).is_none() {
                        cx.watch(envelope.from);
                    }
                    state.admit(entry);
                }
                Err(why) => cx.reply(Response::Refused(format!("{why:#}").into())),
            },
            Request::Release(number) => match state.find(&envelope, number) {
                Some(slot) if number.is_none() => state.release(slot, envelope.to_role),
                Some(slot) => state.withdraw(slot),
                None if number.is_some() || state.ended.contains(&envelope.from) => {}
                None => cx.reject(
                    envelope,
                    request,
                    Undelivered::Rejected("it releases what it does not hold".into()),
                ),
            },
            Request::Confirm(number) => {
                state.find(&envelope, Some(number)).into_iter().for_each(|it| state.confirm(it))
            }
            Request::Tick if envelope.from == cx.id() => state.timer = None,
            Request::Tick => {}
        }
        state.finish(cx);
        Ok(())
    }

    fn notice(&mut self, notice: Notice, cx: &mut Context<Request, W>) -> Result {
        if let Notice::Ended(agent, _) = notice {
            self.0.advance(cx.now());
            self.0.ended.insert(agent);
            self.0.of_agents.remove(agent).into_iter().flatten().for_each(|it| self.0.withdraw(it));
            self.0.finish(cx);
        }
        Ok(())
    }
}
