//! A stored frame of version 1, whole and damaged.

#[path = "../../../../tests/support/random.rs"]
mod random;

use super::*;
use rolecall_kernel::{Address, Rng, Role};
use std::net::TcpListener;

/// From node 1 to node 2: a census with a role and a seat, a ping, a letter, a watch and a question.
const FRAME: &[u8] = include_bytes!("../../../samples/frame-1");
const CLERK: Role<u32> = Role::new("shop/clerk");

/// A gateway whose server never answers, with one agent that passes on what it gets.
async fn node(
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

#[tokio::test]
async fn the_stored_frame_is_what_a_node_writes_and_reads() -> Result<()> {
    let port = TcpListener::bind("127.0.0.1:0")?;
    let ((mut one, ours, _), (mut two, theirs, mut got)) =
        (node(1, &port).await?, node(2, &port).await?);
    one.depart(false);
    one.read(Head { node: 2, lives: [2, 0], ..Head::default() }, &[])?;
    let kernel = one.border.kernel().clone();
    kernel.send(theirs, 7).await?;
    let _watch = kernel.watch(theirs);
    kernel.ask::<u32, _>(theirs, 8, Duration::from_millis(1)).await.unwrap_err();
    one.depart(false);
    let peer = one.peers.get_mut(&2).unwrap();
    peer.seal();
    assert_eq!(peer.sealed, [FRAME]);

    frame::open(FRAME).and_then(|(head, body)| two.read(head, body))?;
    assert_eq!([got.recv().await, got.recv().await], [Some(7), Some(8)]);
    assert_eq!(two.border.kernel().players(CLERK)?, [theirs.id(), ours.id()]);
    Ok(())
}

#[tokio::test]
async fn damage_that_a_checksum_missed_leaves_the_node_working_and_its_mail_accounted_for()
-> Result<()> {
    let (port, mut refused) = (TcpListener::bind("127.0.0.1:0")?, 0);
    for seed in 0..random::rounds(50) {
        let ((mut node, ..), rng) = (node(2, &port).await?, &mut Rng::new(seed));
        for frames in 0..40 {
            let (head, body) = frame::open::<Head>(FRAME)?;
            let whole = frame::seal(&Head { frames, ..head }, body);
            let damaged = frame::seal(&(), &random::damage(&whole[12..], rng));
            refused += u64::from(
                frame::open(&damaged).and_then(|(head, body)| node.read(head, body)).is_err(),
            );
            node.depart(false);
            tokio::task::yield_now().await;
        }
        node.border.kernel().shutdown().await;
        node.depart(true);
        let tally = node.border.kernel().tally();
        assert_eq!((tally.sent, tally.waiting), (tally.handled + tally.dead, 0), "seed {seed}");
    }
    assert!((100..random::rounds(2000)).contains(&refused));
    Ok(())
}
