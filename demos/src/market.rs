//! A market that is all mail: clients ask brokers, and brokers run auctions among providers.

use rolecall::{Ticket, mail::Answers, prelude::*};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// Those who want something.
pub const CLIENT: Role<Delivery> = Role::new("market/client");
/// Those who find the best offer.
pub const BROKER: Role<Request> = Role::new("market/broker");
/// Those who bid and deliver.
pub const PROVIDER: Role<Offer> = Role::new("market/provider");

/// From a client to a broker.
#[derive(Serialize, Deserialize)]
pub struct Request {
    client: AgentId,
}

/// From a broker to a provider.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Offer {
    /// Asks for a bid.
    Call,
    /// Accepts one.
    Award {
        /// To whom to deliver.
        client: AgentId,
        /// At which price.
        price: f64,
    },
}

#[derive(Serialize, Deserialize)]
#[doc(hidden)]
pub struct Bid {
    price: f64,
}

/// From a provider to a client.
#[derive(Serialize, Deserialize)]
pub struct Delivery {
    price: f64,
}

/// Registers the market's mail, for a kernel whose agents talk to other nodes.
pub fn register(kernel: &Kernel) -> Result {
    kernel.register::<Request>("request")?;
    kernel.register::<Offer>("offer")?;
    kernel.register::<Bid>("bid")?;
    kernel.register::<Delivery>("delivery")
}

/// Sends a request in each turn.
#[derive(Default, Serialize, Deserialize)]
pub struct Client {
    /// How long after a delivery it wants its next turn.
    pub pause: Time,
    /// The requests that it has sent.
    pub requests: u64,
    /// The deliveries that it has had.
    pub deals: u64,
}

impl Agent for Client {
    type Mail = Delivery;

    fn step(&mut self, cx: &mut Context<Delivery>) -> Result {
        self.requests += 1;
        cx.send(BROKER, Request { client: cx.id() });
        cx.sleep();
        Ok(())
    }

    fn receive(&mut self, _: Delivery, cx: &mut Context<Delivery>) -> Result {
        self.deals += 1;
        cx.wake_in(self.pause);
        Ok(())
    }
}

/// Awards each request to the lowest bidder.
#[derive(Default, Serialize, Deserialize)]
pub struct Broker {
    auctions: BTreeMap<Ticket, AgentId>,
}

/// What a broker receives.
#[derive(Serialize, Deserialize)]
pub enum Business {
    /// A new request.
    Request(Request),
    /// The bids of one auction.
    Bids(Answers<Bid>),
}

impl From<Request> for Business {
    fn from(request: Request) -> Self {
        Self::Request(request)
    }
}

impl From<Answers<Bid>> for Business {
    fn from(bids: Answers<Bid>) -> Self {
        Self::Bids(bids)
    }
}

impl Agent for Broker {
    type Mail = Business;

    fn receive(&mut self, mail: Business, cx: &mut Context<Business>) -> Result {
        match mail {
            Business::Request(Request { client }) => {
                self.auctions.insert(cx.ask_all(PROVIDER, Offer::Call, 60), client);
            }
            Business::Bids(Answers { ticket, replies, .. }) => {
                let lowest = replies.into_iter().min_by(|a, b| a.1.price.total_cmp(&b.1.price));
                if let (Some(client), Some((winner, Bid { price }))) =
                    (self.auctions.remove(&ticket), lowest)
                {
                    cx.send(PROVIDER.at(winner), Offer::Award { client, price });
                }
            }
        }
        Ok(())
    }
}

/// Bids a random price, and delivers if it wins.
#[derive(Serialize, Deserialize)]
pub struct Provider;

impl Agent for Provider {
    type Mail = Offer;

    fn receive(&mut self, offer: Offer, cx: &mut Context<Offer>) -> Result {
        match offer {
            Offer::Call => {
                let price = cx.rng().uniform(10.0..20.0);
                cx.reply(Bid { price });
            }
            Offer::Award { client, price } => cx.send(CLIENT.at(client), Delivery { price }),
        }
        Ok(())
    }
}

/// Clients, brokers and providers close deals by mail
#[derive(Params)]
pub(crate) struct Market {
    /// Each sends one request in a step
    #[param(100, 0..=1_000_000)]
    clients: usize,
    /// Each request goes to one of them
    #[param(2, 1..=1_000_000)]
    brokers: usize,
    /// All of them bid for each request
    #[param(10, 1..=100_000)]
    providers: usize,
}

impl Model for Market {
    type World = ();

    fn declare(&self, plan: &mut Plan<()>) {
        plan.agents("client", CLIENT, self.clients, |_, _| Client {
            pause: Time::units(1),
            ..Client::default()
        });
        plan.agents("broker", BROKER, self.brokers, |_, _| Broker::default());
        plan.agents("provider", PROVIDER, self.providers, |_, _| Provider);
        plan.register::<Request>("request");
        plan.register::<Offer>("offer");
        plan.register::<Bid>("bid");
        plan.register::<Delivery>("delivery");
        plan.register::<Business>("business");
        plan.asks_all::<Broker, Bid>();
        plan.place_on_nodes(|_, agent| u64::from(agent) as usize);
        plan.schedule(Activator::new(CLIENT, Policy::shuffled()));
        plan.metric(
            "deals",
            "Deliveries so far",
            Probe::sum(CLIENT, |client: &Client| client.deals as f64),
        );
    }

    fn world(&self, _: &mut Rng) -> Result {
        Ok(())
    }
}
