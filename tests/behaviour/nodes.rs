//! What is particular to groups that span nodes. The rules of mail are in `mail.rs`.

use crate::{cast::*, nats::Nats};
use rolecall::{
    Exit, Notice,
    error::{AskError, RoleError, Undelivered},
    group::Rules,
    prelude::*,
};
use rolecall_cluster::{Gateway, Server};

#[tokio::test]
#[ignore = "it needs nats-server"]
async fn a_node_that_leaves_takes_its_players_along_and_nobody_waits_for_them() {
    let nats = Nats::start(&[]);
    let rig = Rig::remote(&nats, false).await;
    let (mut watcher, victim, mut leaver) =
        (rig.actor(X).await, rig.actor(Y).await, rig.actor(Z).await);
    let ids = [victim.id, leaver.id];
    watcher.act(move |cx| ids.into_iter().for_each(|it| cx.watch(it))).await;
    assert_eq!(rig.kernel.kill(victim.id).await, Ok(Exit::Killed));
    assert_eq!(watcher.next().await, Heard::Notice(Notice::Ended(victim.id, Exit::Killed)));

    let leave = async {
        leaver.number().await;
        rig.nodes[2].kernel().shutdown().await;
    };
    let (answer, ()) = tokio::join!(rig.kernel.ask::<u32, _>(Z, IGNORED, PATIENCE), leave);
    assert_eq!(answer, Err(AskError::Abandoned));
    assert_eq!(watcher.next().await, Heard::Notice(Notice::Ended(leaver.id, Exit::Stopped)));
    rig.nodes[0].settle().await.unwrap();
    assert!(rig.kernel.players(Z).is_err());
    let asked = rig.kernel.ask::<u32, _>(leaver.address, Note::Number(1), PATIENCE).await;
    assert_eq!(asked, Err(Undelivered::NodeLost(999).into()));
    rig.finish().await;
}

#[tokio::test]
#[ignore = "it needs nats-server"]
async fn without_a_server_asks_fail_and_watchers_are_told_and_then_the_players_return() -> Result {
    let mut nats = Nats::start(&[]);
    let rig = Rig::remote(&nats, true).await;
    let (mut watcher, other) = (rig.actor(X).await, rig.actor(Y).await);
    let id = other.id;
    watcher.act(move |cx| (cx.watch(id), cx.watch_role(Y)).0).await;
    nats.kill();
    assert_eq!(
        rig.kernel.ask::<u32, _>(Y, 1, PATIENCE).await,
        Err(Undelivered::NodeLost(0).into())
    );
    let heard = [watcher.next().await, watcher.next().await];
    assert_eq!(heard, [Notice::Left(id, Y.id()), Notice::Ended(id, Exit::Lost)].map(Heard::Notice));
    assert_eq!(rig.nodes[0].traffic().unconfirmed, 1);

    nats.restart();
    assert_eq!(watcher.next().await, Heard::Notice(Notice::Joined(id, Y.id())));
    rig.nodes[0].meet(2).await?;
    assert_eq!(rig.kernel.ask(Y.at(id), 2, PATIENCE).await, Ok(4u32));
    let traffic = rig.nodes[1].traffic();
    assert_eq!(traffic.received + traffic.lost, 2);
    rig.finish().await;
    Ok(())
}

#[tokio::test]
#[ignore = "it needs nats-server"]
async fn what_cannot_cross_is_a_dead_letter_with_its_reason() -> Result {
    let nats = Nats::start(&[]);
    let rig = Rig::remote(&nats, false).await;
    let (_here, _there) = (rig.actor(X).await, rig.actor(Y).await);
    let why = async |question| match question {
        0 => rig.kernel.ask::<u32, _>(Role::new("a/y"), 1u8, PATIENCE).await,
        1 => rig.kernel.ask(Role::new("a/y"), 1i8, PATIENCE).await,
        2 => rig.kernel.ask(Role::new("a/y"), (1u8, 2u8), PATIENCE).await,
        _ => rig.kernel.ask(Role::new("a/y"), "x".repeat(2 << 20), PATIENCE).await,
    };
    rig.kernel.register::<i8>("small")?;
    rig.kernel.register::<(u8, u8)>("pair")?;
    rig.nodes[1].kernel().register::<u16>("pair")?;
    rig.kernel.register::<String>("text")?;
    let causes = [
        "`u8` is not registered",
        "`small` is not registered on the receiver's node",
        "it is no `pair`",
        "more than the limit",
    ];
    for (question, cause) in causes.into_iter().enumerate() {
        let Err(AskError::Undelivered(why)) = why(question).await else { panic!("{cause}") };
        assert!(why.to_string().contains(cause), "{why}");
    }
    assert_eq!([0, 1].map(|node| rig.nodes[node].kernel().tally().dead), [2, 2]);
    rig.finish().await;
    Ok(())
}

#[tokio::test]
#[ignore = "it needs nats-server"]
async fn latecomers_learn_the_players_deployments_stay_apart_and_rules_are_refused() -> Result {
    let nats = Nats::start(&[]);
    let (rig, server) = (Rig::remote(&nats, false).await, Server::new(&nats.url())?);
    let mut early = rig.actor(X).await;
    let stranger = Gateway::open(&server.clone().deployment("*")?, 7, &["a"]).await?;
    let late = Gateway::open(&server, 3, &["a"]).await?;
    late.meet(3).await?;
    assert_eq!(late.kernel().players(X)?, [early.id]);
    assert!(late.kernel().players(HOME).is_err() && stranger.traffic().nodes.is_empty());
    assert!(
        Gateway::open(&server, 3, &[])
            .await
            .is_err_and(|it| it.to_string().contains("has the number 3"))
    );

    assert_eq!(
        rig.kernel.declare_group("b", Rules::new()).await,
        Err(RoleError::Shared("b".into()))
    );
    let refusal = early.refusal(|cx| cx.create_group(Z, Rules::new().players(Z, ..=1))).await;
    assert_eq!(refusal, RoleError::Shared("b".into()).into());
    rig.finish().await;
    Ok(())
}

#[tokio::test]
#[ignore = "it needs nats-server"]
async fn a_restarted_nodes_scheduler_gives_out_other_identities() -> Result {
    let (nats, mut firsts) = (Nats::start(&[]), std::collections::BTreeSet::new());
    for _ in 0..3 {
        let gateway = Gateway::open(&Server::new(&nats.url())?, 4, &["a"]).await?;
        firsts.insert(Scheduler::new(gateway.kernel(), (), 0)?.launch(X, Puppet::new().0)?.id());
        gateway.kernel().shutdown().await;
    }
    assert!(firsts.len() > 1);
    Ok(())
}
