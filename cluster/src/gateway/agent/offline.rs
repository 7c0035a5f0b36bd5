//! A node without a server, for the tests and the fuzzer.

use super::*;
use rolecall_kernel::{Address, Role};
use std::net::TcpListener;

pub(super) const CLERK: Role<u32> = Role::new("shop/clerk");

/// A gateway whose server never answers, with one agent that passes on what it gets.
pub(super) async fn node(
    number: u16,
    port: &TcpListener,
) -> Result<(Agent, Address<u32>, mpsc::UnboundedReceiver<u32>)> {
    let (url, border) =
        (format!("nats://{}", port.local_addr()?), Border::new(number, 0, &["shop"]));
    let client = async_nats::ConnectOptions::new().retry_on_initial_connect().connect(&url).await?;
    let (pass, got) = mpsc::unbounded_channel();
    let clerk = async move |cx: TaskContext<u32>| {
        while let Some((number, _)) = cx.recv().await {
            _ = pass.send(number);
        }
        Ok(())
    };
    border.kernel().register::<u32>("number")?;
    let clerk = border.kernel().launch_task(CLERK, clerk).await?;
    let counts = watch::channel(Traffic::default()).0;
    Ok((
        Agent::new(border, client, Server::new(&url)?, (number, number.into()), counts),
        clerk,
        got,
    ))
}

/// Makes the checksums of some frames fit, and lets a node hear them. It returns how many were refused,
/// and panics unless all mail is accounted for.
pub(super) async fn hear(frames: impl Iterator<Item = Vec<u8>>) -> Result<u64> {
    let (port, mut refused) = (TcpListener::bind("127.0.0.1:0")?, 0);
    let (mut node, ..) = node(2, &port).await?;
    for damaged in frames {
        let sealed = frame::seal(&(), damaged.get(frame::PREAMBLE..).unwrap_or_default());
        refused +=
            u64::from(frame::open(&sealed).and_then(|(head, body)| node.read(head, body)).is_err());
        node.depart(false);
        tokio::task::yield_now().await;
    }
    node.border.kernel().shutdown().await;
    node.depart(true);
    let tally = node.border.kernel().tally();
    assert_eq!((tally.sent, tally.waiting), (tally.handled + tally.dead, 0));
    Ok(refused)
}

/// Lets a node hear each part of the input that begins with an `R`, as a frame.
pub fn hear_frames(input: &[u8]) {
    let frames = input.chunk_by(|_, next| *next != b'R').map(<[u8]>::to_vec);
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    runtime.block_on(hear(frames)).unwrap();
}
