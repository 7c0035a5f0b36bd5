//! The agents that turn the fleet's postings into orders for the vehicles.

use super::{
    quay_of,
    vehicle::{self, Order, Shift},
};
use rolecall::{
    prelude::*,
    sos::{Posting, World},
};
use serde::{Deserialize, Serialize};

/// For quays whose need is given. Spares stay parked.
#[derive(Serialize, Deserialize)]
pub struct Garage {}

impl Agent<World> for Garage {
    type Mail = Posting;

    fn receive(&mut self, posting: Posting, cx: &mut Context<Posting, World>) -> Result {
        Dispatcher { spares_work: false }.receive(posting, cx)
    }
}

/// For quays that do all that they can. Spares may work at their homes until the fleet has a job for them.
#[derive(Serialize, Deserialize)]
pub struct Dispatcher {
    pub spares_work: bool,
}

impl Agent<World> for Dispatcher {
    type Mail = Posting;

    fn receive(&mut self, posting: Posting, cx: &mut Context<Posting, World>) -> Result {
        let (vehicle, order) = order(&posting, self.spares_work, cx.kernel())?;
        cx.send(vehicle, order);
        Ok(())
    }
}

fn order(posting: &Posting, spares_work: bool, kernel: &Kernel) -> Result<(Role<Order>, Order)> {
    let berth = |place: &str| kernel.role(&format!("port/berth {}", quay_of(place).unwrap_or(1)));
    let carries =
        posting.duties.iter().find(|duty| duty.roles.iter().any(|role| role != "transmitter"));
    let order = match carries {
        _ if posting.health == 0.0 => Order::Fail,
        Some(duty) => {
            let platoon = posting.is_virtual.then(|| duty.composite.clone());
            Order::Work(Some(Shift { berth: berth(&duty.composite)?, platoon, from: duty.from }))
        }
        None if spares_work => {
            let berth = berth(&posting.home)?;
            Order::Work(Some(Shift { berth, platoon: None, from: Time::ZERO }))
        }
        None => Order::Work(None),
    };
    Ok((kernel.role(&vehicle::role_name(posting.component as usize))?, order))
}

/// Sends the spares of a running port to work, or parks them.
pub fn redeploy(run: &mut Scheduler<World>, spares_work: bool) {
    let mut changes = false;
    run.change_agents(|it: &mut Dispatcher| {
        changes = std::mem::replace(&mut it.spares_work, spares_work) != spares_work
    });
    let view = run.view();
    let postings = Posting::all(&view).filter(|_| changes);
    let orders = Vec::from_iter(postings.flat_map(|it| order(it, spares_work, run.kernel())));
    // The scheduler keeps a failure, and reports it at its next step.
    _ = run.intervene(|_, rx| orders.into_iter().for_each(|(to, order)| rx.send(to, order)));
}
