//! An M/M/c queue. Each agent knows when it is next due, and asks to be woken then. A turn that
//! comes at another time does no harm, so the model also runs, more coarsely, in fixed steps.

use rolecall::prelude::*;
use serde::{Deserialize, Serialize};
use std::collections::VecDeque;

const CUSTOMER: Role = Role::new("bank/customer");
const SERVER: Role = Role::new("bank/server");

#[derive(Default, Serialize, Deserialize)]
pub struct Bank {
    /// Customers with their times of arrival.
    line: VecDeque<(AgentId, Time)>,
    idle: VecDeque<AgentId>,
    served: u64,
    total_stay: f64,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Visit {
    /// A customer joins the line.
    Arrive,
    /// A server lets its customer go, if it has one, and takes the next.
    Next(Option<(AgentId, Time)>),
}

impl World for Bank {
    type Influence = Visit;
    /// A server's next customer.
    type Outcome = Option<(AgentId, Time)>;

    fn react(&mut self, by: AgentId, visit: Visit, rx: &mut Reaction<Self>) -> Self::Outcome {
        let Visit::Next(finished) = visit else {
            self.line.push_back((by, rx.now()));
            self.idle.pop_front().into_iter().for_each(|server| rx.send(SERVER.at(server), ()));
            return None;
        };
        if let Some((customer, arrived)) = finished {
            self.served += 1;
            self.total_stay += (rx.now() - arrived).as_f64();
            rx.kill(customer);
        }
        self.idle.extend(self.line.is_empty().then_some(by));
        self.line.pop_front()
    }
}

/// Whether `due` has come. Until it has, the agent asks for a turn then.
fn is_due(due: Option<Time>, cx: &mut Context<(), Bank>) -> bool {
    match due {
        Some(due) if due > cx.now() => cx.wake_at(due, 0),
        _ => cx.sleep(),
    }
    due.is_some_and(|due| due <= cx.now())
}

/// An exponential wait. One that would outlast the clock never ends.
fn wait(rate: f64, cx: &mut Context<(), Bank>) -> Time {
    Time::new(cx.rng().exponential(rate)).unwrap_or(Time::MAX)
}

/// Each customer, on arriving, launches the next.
#[derive(Serialize, Deserialize)]
struct Customer {
    rate: f64,
    /// When the one before arrived, and from `start` on when this one does.
    arrival: Option<Time>,
}

impl Agent<Bank> for Customer {
    type Mail = ();

    fn start(&mut self, cx: &mut Context<(), Bank>) -> Result {
        let arrival = self.arrival.unwrap_or(cx.now()) + wait(self.rate, cx);
        self.arrival = Some(arrival);
        self.step(cx)
    }

    fn step(&mut self, cx: &mut Context<(), Bank>) -> Result {
        if is_due(self.arrival, cx) {
            cx.influence(Visit::Arrive);
            cx.launch(CUSTOMER, Customer { rate: self.rate, arrival: self.arrival.take() });
        }
        Ok(())
    }
}

#[derive(Serialize, Deserialize)]
struct Server {
    rate: f64,
    customer: Option<(AgentId, Time)>,
    done: Option<Time>,
}

impl Agent<Bank> for Server {
    type Mail = ();

    fn start(&mut self, cx: &mut Context<(), Bank>) -> Result {
        self.receive((), cx)
    }

    /// A customer has come while it was idle.
    fn receive(&mut self, (): (), cx: &mut Context<(), Bank>) -> Result {
        cx.influence(Visit::Next(None));
        Ok(())
    }

    fn step(&mut self, cx: &mut Context<(), Bank>) -> Result {
        if is_due(self.done, cx) {
            cx.influence(Visit::Next(self.customer.take()));
        }
        Ok(())
    }

    fn outcome(&mut self, customer: Option<(AgentId, Time)>, cx: &mut Context<(), Bank>) -> Result {
        self.customer = customer;
        self.done = customer.map(|_| cx.now() + wait(self.rate, cx).max(Time::TICK));
        is_due(self.done, cx);
        Ok(())
    }
}

/// Customers wait in one line for servers, in continuous time
#[derive(Params)]
pub struct Queue {
    /// How often customers come
    #[param(0.8, 1e-6..=1e4, unit = "a step")]
    arrival_rate: f64,
    /// How fast one server works
    #[param(1.0, 1e-6..=1e4, unit = "a step")]
    service_rate: f64,
    /// The number of servers
    #[param(1, 1..=1_000_000)]
    servers: usize,
}

impl Model for Queue {
    type World = Bank;

    fn declare(&self, plan: &mut Plan<Bank>) {
        let Self { arrival_rate, service_rate: rate, servers } = *self;
        plan.agents("server", SERVER, servers, move |_, _| Server {
            rate,
            customer: None,
            done: None,
        });
        plan.agents("customer", CUSTOMER, 1, move |_, _| Customer {
            rate: arrival_rate,
            arrival: None,
        });
        plan.schedule(Activator::new(CUSTOMER, Policy::events()));
        plan.schedule(Activator::new(SERVER, Policy::events()));
        plan.live("arrival_rate", move |run| {
            run.change_agents(|it: &mut Customer| it.rate = arrival_rate)
        });
        plan.live("service_rate", move |run| run.change_agents(|it: &mut Server| it.rate = rate));
        plan.until(1_000_000);
        plan.every(1000);
        let mean_stay = Probe::world(|bank: &Bank| bank.total_stay / bank.served as f64);
        plan.metric("mean_stay", "The mean time from arrival to the end of service", mean_stay);
        plan.unit_of(&["mean_stay"], "steps");
        plan.metric(
            "served",
            "Customers who have left",
            Probe::world(|bank: &Bank| bank.served as f64),
        );
        plan.metric(
            "waiting",
            "Customers in the line",
            Probe::world(|bank: &Bank| bank.line.len() as f64),
        );
    }

    fn world(&self, _: &mut Rng) -> Result<Bank> {
        Ok(Bank::default())
    }
}
