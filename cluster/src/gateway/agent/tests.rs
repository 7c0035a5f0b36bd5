//! A stored frame of version 1, whole and damaged.

#[path = "../../../../tests/support/random.rs"]
mod random;

use super::{offline::*, *};
use rolecall_kernel::Rng;
use std::net::TcpListener;

/// From node 1 to node 2: a census with a role and a seat, a ping, a letter, a watch and a question.
const FRAME: &[u8] = include_bytes!("../../../samples/frame-1");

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
    let mut refused = 0;
    for seed in 0..random::rounds(50) {
        let rng = &mut Rng::new(seed);
        let damaged = |frames| {
            let (head, body) = frame::open::<Head>(FRAME).unwrap();
            let whole = frame::seal(&Head { frames, ..head }, body);
            let (preamble, rest) = whole.split_at(frame::PREAMBLE);
            [preamble, &random::damage(rest, rng)].concat()
        };
        refused += hear((0..40).map(damaged)).await?;
    }
    assert!((100..random::rounds(2000)).contains(&refused));
    Ok(())
}

#[test]
fn what_the_fuzzer_has_found_is_harmless() {
    for sample in std::fs::read_dir("samples").unwrap() {
        hear_frames(&std::fs::read(sample.unwrap().path()).unwrap());
    }
}
