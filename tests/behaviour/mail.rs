use crate::cast::*;
use rolecall::{
    error::{AskError, Undelivered},
    prelude::*,
};

free_and_held!(
    and_remote:
    a_role_gets_one_copy_or_all_and_never_the_sender,
    rotation_takes_the_players_in_turn,
    mail_without_a_receiver_is_a_dead_letter_with_its_reason,
    an_envelope_names_sender_roles_conversation_and_cause,
    one_senders_mail_keeps_its_order,
    asking_a_role_gives_the_answers_so_far_and_who_is_missing,
    asking_oneself_names_the_cycle,
    an_ask_fails_at_once_when_the_asked_agent_stops,
    an_answer_arrives_though_its_writer_stops_in_the_same_turn,
    timers_and_futures_come_back_as_mail_unless_cancelled,
);

async fn a_role_gets_one_copy_or_all_and_never_the_sender(rig: &Rig) {
    let [mut sender, mut one, mut other] =
        [rig.actor(X).await, rig.actor(X).await, rig.actor(X).await];
    sender.act(|cx| (1..=200).for_each(|number| cx.send(X, number))).await;
    let shares = [one.numbers().await, other.numbers().await];
    assert!(shares.iter().all(|share| share.len() > 60), "{shares:?}");
    let mut all = shares.concat();
    all.sort();
    assert_eq!(all, Vec::from_iter(1..=200));
    sender.act(|cx| cx.broadcast(X, 7)).await;
    assert_eq!(
        [sender.numbers().await, one.numbers().await, other.numbers().await],
        [vec![], vec![7], vec![7]]
    );
}

async fn rotation_takes_the_players_in_turn(rig: &Rig) {
    let [mut one, sender, mut other] = [rig.actor(X).await, rig.actor(X).await, rig.actor(X).await];
    sender.act(|cx| (1..=5).for_each(|number| cx.send(X.in_rotation(), number))).await;
    assert_eq!((one.numbers().await, other.numbers().await), (vec![1, 3, 5], vec![2, 4]));
}

async fn mail_without_a_receiver_is_a_dead_letter_with_its_reason(rig: &Rig) {
    let (sender, leaver) = (rig.actor(X).await, rig.actor(Y).await);
    leaver.act(|cx| cx.leave(Y)).await;
    let stale = Y.at(leaver.id);
    sender.act(move |cx| (cx.send(X, 1), cx.send(stale, 2)).0).await;
    let reasons: Vec<_> = rig.kernel.dead_letters().into_iter().map(|it| it.reason).collect();
    assert_eq!(reasons, [Undelivered::NoPlayer, Undelivered::RoleLeft]);
    let returned = [rig.kernel.send(Z, 3).await, rig.kernel.send(stale, 4).await];
    let returned = returned.map(Result::unwrap_err).map(|error| (error.mail, error.reason));
    assert_eq!(returned, [(3, Undelivered::NoPlayer), (4, Undelivered::RoleLeft)]);
}

async fn an_envelope_names_sender_roles_conversation_and_cause(rig: &Rig) {
    let (mut first, mut second) = (rig.actor((Z, X)).await, rig.actor(Y).await);
    let (tell, order) = tokio::sync::oneshot::channel();
    first.act(|cx| (tell.send(*cx.envelope().unwrap()), cx.send(Y, 1)).1).await;
    let (order, (_, letter)) = (order.await.unwrap(), second.number().await);
    assert_eq!((order.from, order.cause, order.conversation), (AgentId::HOST, None, order.id));
    assert_eq!((letter.from, letter.to), (first.id, second.id));
    assert_eq!((letter.from_role, letter.to_role), (Some(X.id()), Some(Y.id())));
    assert_eq!((letter.cause, letter.conversation), (Some(order.id), order.id));
    second.act(move |cx| cx.reply_to(&letter, 2u32)).await;
    let (_, reply) = first.number().await;
    assert_eq!((reply.from_role, reply.to_role), (Some(Y.id()), Some(X.id())));
    assert_eq!((reply.cause, reply.conversation), (Some(letter.id), order.id));
}

async fn one_senders_mail_keeps_its_order(rig: &Rig) {
    let (sender, mut receiver) = (rig.actor(X).await, rig.actor(Y).await);
    let address = receiver.address;
    let send = move |cx: &mut Context<Note>, number| match number % 3 {
        0 => cx.send(Y, number),
        1 => cx.broadcast(Y, number),
        _ => cx.send(address, Note::Number(number)),
    };
    sender.act(move |cx| (1..1000).for_each(|number| send(cx, number))).await;
    assert_eq!(receiver.numbers().await, Vec::from_iter(1..1000));
}

async fn asking_a_role_gives_the_answers_so_far_and_who_is_missing(rig: &Rig) {
    let (mut asker, quick) = (rig.actor(X).await, rig.actor(Y).await);
    let stay = async |cx: AsyncContext<u32>| {
        while cx.recv().await.is_some() {}
        Ok(())
    };
    let late = rig.kernel.launch_async(Y, stay).await.unwrap().id();
    asker.act(|cx| _ = cx.ask_all(Y, 4, 0.5)).await;
    if rig.scheduler.is_some() {
        rig.run_until(0.499).await;
        assert_eq!(asker.all().await, [], "a held agent waits in simulated time");
        rig.run_until(0.5).await;
    }
    assert_eq!(
        asker.next().await,
        Heard::Answers(vec![(quick.id, 8)], vec![(late, AskError::TimedOut)])
    );
}

async fn asking_oneself_names_the_cycle(rig: &Rig) {
    let mut actor = rig.actor(X).await;
    actor.act(|cx| _ = cx.ask(X.at(cx.id()), 1, 1000)).await;
    assert_eq!(actor.next().await, Heard::Answer(Err(AskError::Cycle(vec![actor.id; 2]))));
}

async fn an_ask_fails_at_once_when_the_asked_agent_stops(rig: &Rig) {
    let (mut asker, mut asked) = (rig.actor(X).await, rig.actor(Y).await);
    asker.act(|cx| _ = cx.ask(Y, IGNORED, 1000)).await;
    let stop = async {
        asked.number().await;
        asked.number().await;
        asked.act(|cx| cx.stop()).await;
    };
    let (answer, ()) = tokio::join!(rig.kernel.ask::<u32, _>(Y, IGNORED, PATIENCE), stop);
    assert_eq!(answer, Err(AskError::Abandoned));
    assert_eq!(asker.next().await, Heard::Answer(answer));
}

async fn an_answer_arrives_though_its_writer_stops_in_the_same_turn(rig: &Rig) {
    let (mut asker, mut asked) = (rig.actor(X).await, rig.actor(Y).await);
    asker.act(|cx| _ = cx.ask(Y, IGNORED, 1000)).await;
    let (_, question) = asked.number().await;
    asked.act(move |cx| (cx.reply_to(&question, 7u32), cx.stop()).1).await;
    assert_eq!(asker.next().await, Heard::Answer(Ok(7)));
}

async fn timers_and_futures_come_back_as_mail_unless_cancelled(rig: &Rig) {
    let mut actor = rig.actor(X).await;
    actor.act(|cx| cx.spawn(async { Note::Number(1) })).await;
    assert_eq!(actor.number().await.0, 1);
    let set = |cx: &mut Context<Note>| {
        let tickets = [(0.03, 4), (0.02, 3), (0.01, 2)]
            .map(|(delay, number)| cx.after(delay, Note::Number(number)));
        cx.cancel(tickets[1]);
    };
    actor.act(set).await;
    rig.run_until(1.0).await;
    assert_eq!([actor.number().await.0, actor.number().await.0], [2, 4]);
}
