//! Asking for a resource.

use crate::{Action, Order, Request, Response};
use anyhow::{anyhow, bail};
use rolecall_engine::{AsyncContext, Context, Outlet, World};
use rolecall_kernel::{Answer, AnyRole, Data, IntoTime, Result, Role, Ticket, Time, TimeError};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::Value;

/// The name of a resource. It is a role, which [`Resources`](crate::Resources) plays.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Resource(#[doc(hidden)] pub Role<Request>);

impl From<Resource> for AnyRole {
    fn from(resource: Resource) -> Self {
        resource.0.into()
    }
}

/// The resource refuses a number that is no time.
fn units(time: impl IntoTime) -> f64 {
    match time.into_time() {
        Ok(time) => time.as_f64(),
        Err(TimeError::OutOfRange(units)) => units,
        Err(_) => f64::NAN,
    }
}

fn is_done(response: Response, _: Lease) -> Result<bool> {
    Ok(matches!(response, Response::Done))
}

impl Resource {
    /// The resource written `group/name`.
    ///
    /// # Panics
    /// If the name is not of that form. In a constant, that is a compile error.
    pub const fn new(name: &'static str) -> Self {
        Self(Role::new(name))
    }

    fn claim<T>(self, action: Action, read: fn(Response, Lease) -> Result<T>) -> Claim<T> {
        Claim { resource: self, order: Box::new(Order::new(action)), read }
    }

    /// For a server, which is held until its lease is dropped. There is none for a request that gives up or is turned away.
    pub fn acquire(self) -> Claim<Option<Lease>> {
        self.claim(Action::Acquire, |response, lease| {
            Ok(matches!(response, Response::Done).then_some(lease))
        })
    }

    /// For a server's work, which takes this long. Only such work can be preempted.
    pub fn serve(self, time: impl IntoTime) -> Claim<Response> {
        self.claim(Action::Serve(units(time)), |response, _| Ok(response))
    }

    /// To put an amount into a level, or an item into a store. False if it gives up.
    ///
    /// # Panics
    /// If the item has no form as JSON.
    pub fn put(self, what: impl Serialize) -> Claim<bool> {
        self.claim(Action::Put(Data::new(serde_json::json!(what))), is_done)
    }

    /// For an amount from a level. False if it gives up.
    pub fn get(self, amount: f64) -> Claim<bool> {
        self.claim(Action::Get(Data::new(amount.into())), is_done)
    }

    /// For a store's next item. There is none if it gives up.
    pub fn get_item<T: DeserializeOwned>(self) -> Claim<Option<T>> {
        self.get_matching(Value::Null)
    }

    /// For the next item that has the fields of a pattern, such as `{"colour": "red", "weight": {"min": 5}}`.
    pub fn get_matching<T: DeserializeOwned>(self, pattern: Value) -> Claim<Option<T>> {
        self.claim(Action::Get(Data::new(pattern)), |response, _| match response {
            Response::Item(item) => Ok(Some(T::deserialize(item.value())?)),
            _ => Ok(None),
        })
    }

    /// For an agent with handlers: gives back the server that it has held longest, or else withdraws its request.
    pub fn release<M: Send + 'static, W: World>(self, cx: &mut Context<M, W>) {
        cx.send(self.0.in_rotation(), Request::Release(None));
    }
}

/// A request for a resource, which an async agent [waits](Self::wait) for, and one with handlers [asks](Self::ask).
#[derive(Debug)]
#[must_use = "it does nothing unless `wait` or `ask` is called"]
pub struct Claim<T> {
    resource: Resource,
    order: Box<Order>,
    read: fn(Response, Lease) -> Result<T>,
}

impl<T> Claim<T> {
    /// The higher number goes first, and then the earlier request. It is 0 otherwise.
    pub fn priority(mut self, priority: i32) -> Self {
        self.order.priority = priority;
        self
    }

    /// Gives up after waiting this long, even if it could be granted at that very moment.
    pub fn patience(mut self, time: impl IntoTime) -> Self {
        self.order.patience = Some(units(time));
        self
    }

    /// Takes so many of the servers at once.
    pub fn units(mut self, servers: u32) -> Self {
        self.order.units = servers;
        self
    }

    /// Takes a server of another resource at the same moment, or else neither.
    pub fn and(mut self, other: Resource) -> Self {
        self.order.also.push(other.0.id());
        self
    }

    /// Waits for it. Dropping the future withdraws it. It fails if it can never be granted, as in a deadlock.
    pub async fn wait<M: Send + 'static, W: World>(self, cx: &AsyncContext<M, W>) -> Result<T> {
        let Self { resource, mut order, read } = self;
        let (number, is_lease) = (cx.next_number(), matches!(order.action, Action::Acquire));
        let is_provisional = matches!(order.action, Action::Get(_) | Action::Put(_));
        order.number = Some(number);
        let mut lease =
            Lease { outlet: cx.outlet(), resource, farewell: Some(Request::Release(Some(number))) };
        let response = lease.outlet.ask(resource.0, Request::Claim(order)).await;
        match response {
            Ok(Response::Done | Response::Item(_)) if is_provisional => {
                lease.farewell = Some(Request::Confirm(number))
            }
            Ok(Response::Done) if is_lease => {}
            _ => lease.farewell = None,
        }
        let name = || cx.role_name(resource);
        match response
            .map_err(|error| anyhow!("the resource `{}` does not answer: {error}", name()))?
        {
            Response::Refused(why) => bail!("{why}"),
            response => read(response, lease),
        }
    }

    /// Asks for it. One [`Answer`] comes back as mail, and a server is then held until [`Resource::release`] or the agent's end.
    pub fn ask<M: From<Answer<Response>> + Send + 'static, W: World>(
        self,
        cx: &mut Context<M, W>,
    ) -> Ticket {
        cx.ask::<Response, _>(self.resource.0.in_rotation(), Request::Claim(self.order), Time::MAX)
    }
}

/// Holds a server until its agent drops it, ends, fails or is killed.
#[derive(Debug)]
#[must_use = "the server is released when this is dropped"]
pub struct Lease {
    outlet: Outlet,
    resource: Resource,
    farewell: Option<Request>,
}

impl Drop for Lease {
    fn drop(&mut self) {
        self.farewell.take().into_iter().for_each(|it| self.outlet.send(self.resource.0, it));
    }
}
