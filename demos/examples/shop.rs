//! A shop's web service, made of agents. It listens on loopback, and prints its address.
//!
//! ```text
//! curl ADDRESS/quote/tea          # a price, with the mail that led to it
//! curl ADDRESS/discount --data 'return { receive = function(self, price, cx) cx:reply(price // 2) end }'
//! curl ADDRESS/quote/coffee       # it fails the pricer, which is then restarted
//! curl ADDRESS/stop --data ''
//! ```

use axum::{
    Json, Router,
    extract::{Path, State},
    http::StatusCode,
    routing::{get, post},
};
use rolecall::{
    Restarts, ensure,
    guest::{Guests, Program},
    mail::Data,
    observe::{Filter, Tracer},
    prelude::*,
    world::{Value, json},
};
use serde::{Deserialize, Serialize};
use std::{sync::Arc, time::Duration};
use tokio::{net::TcpListener, sync::Notify};

const DESK: Role<Quote> = Role::new("shop/desk");
const PRICER: Role<Quote> = Role::new("shop/pricer");
const DISCOUNT: Role<Data> = Role::new("shop/discount");
const PATIENCE: Duration = Duration::from_secs(5);

/// What an item costs, in cents.
#[derive(Serialize, Deserialize)]
struct Quote(String);

impl Question for Quote {
    type Reply = Option<u64>;
}

struct Pricer;

impl Agent for Pricer {
    type Mail = Quote;

    fn receive(&mut self, quote: Quote, cx: &mut Context<Quote>) -> Result {
        ensure!(quote.0 != "coffee", "the price of coffee is not to be had");
        cx.answer(&quote, Some(100 * quote.0.len() as u64));
        Ok(())
    }
}

/// A question that has reached nobody comes back, as it does while the pricer is being restarted.
async fn list_price(cx: &AsyncContext<Quote>, mut quote: Quote) -> Option<u64> {
    for _ in 0..20 {
        match cx.request(PRICER, quote, PATIENCE).await {
            Ok(price) => return price,
            Err(unanswered) => quote = unanswered.question?,
        }
        cx.sleep(Duration::from_millis(100)).await;
    }
    None
}

async fn desk(cx: AsyncContext<Quote>) -> Result {
    while let Some((quote, envelope)) = cx.recv().await {
        let mut price = list_price(&cx, Quote(quote.0.clone())).await;
        if price.is_some()
            && let Ok(lower) = cx.ask::<Data, _>(DISCOUNT, Data::new(json!(price)), PATIENCE).await
        {
            price = lower.into_value().as_u64().or(price);
        }
        // The customer may have stopped waiting.
        _ = cx.answer(&envelope, &quote, price).await;
    }
    Ok(())
}

#[derive(Clone)]
struct Shop {
    kernel: Kernel,
    guests: Guests,
    closing: Arc<Notify>,
}

type Response = Result<Json<Value>, (StatusCode, String)>;

async fn respond(work: impl Future<Output = Result<Value>>) -> Response {
    work.await.map(Json).map_err(|error| (StatusCode::SERVICE_UNAVAILABLE, format!("{error:#}")))
}

async fn quote(State(shop): State<Shop>, Path(item): Path<String>) -> Response {
    respond(async {
        let (caller, conversation) = shop.kernel.new_conversation();
        let (tracer, mut reader) =
            Tracer::follow(&shop.kernel, Filter::all().conversation(conversation), 100).await?;
        let price = caller.request(DESK, Quote(item), PATIENCE).await?;
        tracer.finish().await?;
        let mut trace = Vec::new();
        while let Some(line) = reader.next().await {
            trace.push(json!({"to": line.to_role, "body": line.body, "outcome": line.outcome}));
        }
        Ok(json!({"price": price, "trace": trace}))
    })
    .await
}

/// The first script is launched, and later ones take the place of its code.
async fn discount(State(shop): State<Shop>, script: String) -> Response {
    respond(async {
        shop.guests.inject(&Program::new("discount.luau", script))?;
        if shop.kernel.players(DISCOUNT).is_err() {
            shop.kernel.launch(DISCOUNT, shop.guests.agent("discount", Value::Null)?).await?;
        }
        Ok(json!("injected"))
    })
    .await
}

async fn serve(listener: TcpListener) -> Result {
    let (kernel, closing) = (Kernel::new(), Arc::new(Notify::new()));
    kernel.register::<Quote>("quote")?;
    kernel.register::<Option<u64>>("price")?;
    let restarts = Restarts::at_most(5, Duration::from_secs(60));
    kernel.supervise(restarts, |kernel| async move { kernel.launch(PRICER, Pricer).await }).await?;
    kernel
        .supervise(restarts, |kernel| async move { kernel.launch_async(DESK, desk).await })
        .await?;
    let routes = Router::new()
        .route("/quote/{item}", get(quote))
        .route("/discount", post(discount))
        .route("/stop", post(|State(shop): State<Shop>| async move { shop.closing.notify_one() }))
        .with_state(Shop {
            kernel: kernel.clone(),
            guests: Guests::new(&kernel)?,
            closing: closing.clone(),
        });
    axum::serve(listener, routes)
        .with_graceful_shutdown(async move { closing.notified().await })
        .await?;
    let is_drained = kernel.drain(PATIENCE).await;
    kernel.shutdown().await;
    ensure!(is_drained, "some work is left undone");
    Ok(())
}

#[tokio::main]
async fn main() -> Result {
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    println!("http://{}", listener.local_addr()?);
    serve(listener).await
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_customer_gets_a_price_in_whatever_order_the_desk_and_the_pricer_start() {
        let found = rolecall::explore(0..300, async |cx: AsyncContext| {
            cx.launch_async(DESK, desk).await?;
            cx.launch_async((), async |cx: AsyncContext| {
                cx.sleep(cx.rng().below(15) as f64 / 10.0).await;
                Ok(cx.launch(PRICER, Pricer).await.map(drop)?)
            })
            .await?;
            ensure!(cx.request(DESK, Quote("tea".into()), PATIENCE).await? == Some(300));
            Ok(())
        });
        found.unwrap();
    }

    #[tokio::test(flavor = "multi_thread")]
    async fn it_quotes_takes_a_script_outlives_a_failure_and_stops() -> Result {
        let listener = TcpListener::bind("127.0.0.1:0").await?;
        let (url, service) =
            (format!("http://{}", listener.local_addr()?), tokio::spawn(serve(listener)));
        let client = ureq::Agent::config_builder().proxy(None).build().new_agent();
        let quote = |item: &str| -> Result<Value> {
            Ok(client
                .get(format!("{url}/quote/{item}"))
                .call()?
                .body_mut()
                .read_to_string()?
                .parse()?)
        };
        assert_eq!(
            [&quote("tea")?["price"], &quote("coffee")?["price"]],
            [&json!(300), &Value::Null]
        );
        client
            .post(format!("{url}/discount"))
            .send("return { receive = function(self, price, cx) cx:reply(price // 2) end }")?;
        let quoted = quote("tea")?;
        assert_eq!(
            (&quoted["price"], &quoted["trace"][0]["to"]),
            (&json!(150), &json!("shop/desk"))
        );
        client.post(format!("{url}/stop")).send("")?;
        service.await?
    }
}
