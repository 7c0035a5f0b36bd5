//! Mail between two nodes, beside raw NATS messages with the same content. It needs `nats-server`.

#[path = "../tests/support/nats.rs"]
mod nats;

use futures::StreamExt;
use rolecall::prelude::*;
use rolecall_benches::timing::race;
use rolecall_cluster::{Gateway, Server};
use std::time::{Duration, Instant};

const SINK: Role<String> = Role::new("bench/sink");
const MESSAGES: usize = 200_000;
/// The sender waits for a word from the receiver after each batch, so that neither side drops anything.
const BATCH: usize = 10_000;

struct Sink;

impl Agent for Sink {
    type Mail = String;

    fn receive(&mut self, _: String, cx: &mut Context<String>) -> Result {
        cx.envelope().filter(|it| it.is_question()).inspect(|_| cx.reply(()));
        Ok(())
    }
}

async fn mail(url: &str, content: &str, batch: usize, messages: usize) -> Result<Duration> {
    let server = Server::new(url)?;
    let [here, there] = [
        Gateway::open(&server, 0, &["bench"]).await?,
        Gateway::open(&server, 1, &["bench"]).await?,
    ];
    [&here, &there].iter().try_for_each(|it| it.kernel().register::<String>("text"))?;
    there.kernel().launch(SINK, Sink).await?;
    here.meet(1).await?;
    let began = Instant::now();
    for number in 1..=messages {
        match number % batch {
            0 => here.kernel().ask(SINK, content.to_string(), Duration::from_secs(60)).await?,
            _ => here.kernel().send(SINK, content.to_string()).await?,
        }
    }
    let elapsed = began.elapsed();
    assert_eq!(there.kernel().tally().handled, messages as u64);
    tokio::join!(here.kernel().shutdown(), there.kernel().shutdown());
    Ok(elapsed)
}

async fn raw(url: &str, content: &str, batch: usize, messages: usize) -> Result<Duration> {
    let [here, there] = [async_nats::connect(url).await?, async_nats::connect(url).await?];
    let subject = async_nats::Subject::from(here.new_inbox());
    let mut sink = there.subscribe(subject.clone()).await?;
    // Once this is refused, the server has the subscription.
    _ = there.request("nobody", Vec::new().into()).await;
    let receiver = tokio::spawn(async move {
        while let Some(message) = sink.next().await {
            if let Some(reply) = message.reply {
                there.publish(reply, Vec::new().into()).await.unwrap();
            }
        }
    });
    let (content, began) = (content.as_bytes().to_vec(), Instant::now());
    for number in 1..=messages {
        match number % batch {
            0 => drop(here.request(subject.clone(), content.clone().into()).await?),
            _ => here.publish(subject.clone(), content.clone().into()).await?,
        }
    }
    receiver.abort();
    Ok(began.elapsed())
}

fn main() {
    let (nats, runtime) = (nats::Nats::start(&[]), tokio::runtime::Runtime::new().unwrap());
    let url = nats.url();
    println!(
        "{:30} {:>30} {:>30} {:>10}",
        "median (quartiles)", "remote mail", "raw NATS", "throughput"
    );
    for (row, size, batch, messages) in [
        ("200,000 of 64 bytes", 64, BATCH, MESSAGES),
        ("200,000 of 1,024 bytes", 1024, BATCH, MESSAGES),
        ("2,000 round trips", 64, 1, 2000),
    ] {
        let content = "x".repeat(size);
        let [ours, raw] = race(
            7,
            [
                &mut |_| runtime.block_on(mail(&url, &content, batch, messages)).unwrap(),
                &mut |_| runtime.block_on(raw(&url, &content, batch, messages)).unwrap(),
            ],
        );
        println!("{row:30} {ours:>30} {raw:>30} {:10.2}", raw.median() / ours.median());
    }
}
