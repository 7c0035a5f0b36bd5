use crate::cast::*;
use rolecall::{
    Notice,
    error::{LifeError, Refusal, RoleError, RoleError::*, Undelivered},
    group::Rules,
    prelude::*,
};

free_and_held!(
    a_creator_manages_its_group_which_cannot_be_created_again,
    an_empty_role_and_then_its_group_vanish_and_free_their_names,
    the_longest_standing_member_follows_the_manager,
    a_guarded_group_admits_by_its_gatekeeper_and_outsiders_reach_only_the_manager,
    four_mistakes_get_four_errors,
    maxima_and_incompatibilities_refuse_while_minima_only_judge,
    one_role_with_two_mail_types_is_an_error_that_names_both,
    players_are_listed_in_joining_order_after_any_changes,
    a_watcher_that_plays_the_role_and_dies_is_reported_once,
);

fn role(error: RoleError) -> Refusal {
    error.into()
}

async fn a_creator_manages_its_group_which_cannot_be_created_again(rig: &Rig) {
    let (creator, mut other) = (rig.actor(()).await, rig.actor(()).await);
    creator.act(|cx| cx.create_group(X, Rules::new())).await;
    assert_eq!(
        other.refusal(|cx| cx.create_group(Y, Rules::new())).await,
        role(GroupExists("a".into()))
    );
    other.act(|cx| cx.join((Y, Z))).await;
    assert_eq!([rig.kernel.manager("a"), rig.kernel.manager("b")], [Ok(creator.id), Ok(other.id)]);
}

async fn an_empty_role_and_then_its_group_vanish_and_free_their_names(rig: &Rig) {
    let mut actor = rig.actor((X, Y)).await;
    actor.act(|cx| cx.leave(X)).await;
    assert_eq!(rig.kernel.players(X), Err(UnknownRole("a/x".into())));
    actor.act(|cx| cx.leave(Y)).await;
    assert_eq!(rig.kernel.players(X), Err(UnknownGroup("a".into())));
    actor.act(|cx| cx.create_group(Role::<String>::new("a/x"), Rules::new())).await;
    assert_eq!((actor.all().await, rig.kernel.players(X)), (vec![], Ok(vec![actor.id])));
}

async fn the_longest_standing_member_follows_the_manager(rig: &Rig) {
    let [first, second, third] = [rig.actor(X).await, rig.actor(Y).await, rig.actor(X).await];
    second.act(|cx| cx.join(X)).await;
    second.act(|cx| cx.leave(Y)).await;
    first.act(|cx| cx.leave(X)).await;
    assert_eq!(rig.kernel.manager("a"), Ok(second.id));
    rig.kernel.kill(second.id).await.unwrap();
    assert_eq!(rig.kernel.manager("a"), Ok(third.id));
}

async fn a_guarded_group_admits_by_its_gatekeeper_and_outsiders_reach_only_the_manager(rig: &Rig) {
    let (manager, mut outsider) = (rig.actor(()).await, rig.actor(()).await);
    manager
        .act(|cx| cx.create_group(X, Rules::new().gatekeeper(|it| it.pass == Some("friend"))))
        .await;
    let mut member = rig.actor(Y.with_pass("friend")).await;
    assert_eq!(
        outsider.refusal(|cx| cx.join(Y.with_pass("foe"))).await,
        role(AccessDenied("a/y".into()))
    );
    outsider.act(|cx| _ = cx.ask(X.manager(), 4u32, 30)).await;
    assert_eq!(outsider.next().await, Heard::Answer(Ok(8)));
    let id = member.id;
    outsider.act(move |cx| (cx.send(Y, 1), cx.send(Y.at(id), 2), cx.broadcast(Y, 3)).0).await;
    manager.act(|cx| cx.send(Y, 4)).await;
    assert_eq!(member.numbers().await, [4]);
    let reasons: Vec<_> = rig.kernel.dead_letters().into_iter().map(|it| it.reason).collect();
    assert_eq!(reasons, vec![Undelivered::AccessDenied; 3]);
}

async fn four_mistakes_get_four_errors(rig: &Rig) {
    let (mut actor, _other) = (rig.actor(X).await, rig.actor(Y).await);
    assert_eq!(actor.refusal(|cx| cx.join(X)).await, role(AlreadyPlays("a/x".into())));
    assert_eq!(actor.refusal(|cx| cx.leave(Y)).await, role(NotPlaying("a/y".into())));
    assert_eq!(actor.refusal(|cx| cx.leave(Z)).await, role(UnknownGroup("b".into())));
    assert_eq!(
        actor.refusal(|cx| cx.leave(Role::<()>::new("a/w"))).await,
        role(UnknownRole("a/w".into()))
    );
}

async fn maxima_and_incompatibilities_refuse_while_minima_only_judge(rig: &Rig) {
    rig.kernel.declare_group("a", Rules::new().players(X, 2..=2).incompatible(X, Y)).await.unwrap();
    let mut first = rig.actor(X).await;
    assert_eq!(rig.kernel.is_well_formed("a"), Ok(false));
    let second = rig.actor(X).await;
    assert_eq!(rig.kernel.is_well_formed("a"), Ok(true));
    assert_eq!(rig.launch(X, |_| {}).await.err(), Some(LifeError::Role(Full("a/x".into(), 2))));
    assert_eq!(
        first.refusal(|cx| cx.join(Y)).await,
        role(Incompatible("a/y".into(), "a/x".into()))
    );
    second.act(|cx| cx.leave(X)).await;
    assert_eq!(rig.kernel.is_well_formed("a"), Ok(false));
}

async fn one_role_with_two_mail_types_is_an_error_that_names_both(rig: &Rig) {
    let (_first, mut second) = (rig.actor(X).await, rig.actor(()).await);
    let error = second.refusal(|cx| cx.join(Role::<String>::new("a/x"))).await.to_string();
    assert!(error.contains("`u32`") && error.contains("String`"), "{error}");
}

async fn players_are_listed_in_joining_order_after_any_changes(rig: &Rig) {
    let (rng, mut actors, mut plain) = (&mut Rng::new(1), Vec::new(), Vec::new());
    for _ in 0..300 {
        if actors.len() < 12 {
            actors.push(rig.actor(()).await);
        }
        let at = rng.below(actors.len());
        let (id, plays) = (actors[at].id, plain.contains(&actors[at].id));
        plain.retain(|other| *other != id);
        if rng.chance(0.1) {
            rig.kernel.kill(actors.remove(at).id).await.unwrap();
        } else if plays {
            actors[at].act(|cx| cx.leave(X)).await;
        } else {
            actors[at].act(|cx| cx.join(X)).await;
            plain.push(id);
        }
        assert_eq!(rig.kernel.players(X).unwrap_or_default(), plain);
    }
}

async fn a_watcher_that_plays_the_role_and_dies_is_reported_once(rig: &Rig) {
    let (victim, mut watcher) = (rig.actor(X).await, rig.actor(X).await);
    victim.act(|cx| cx.watch_role(X)).await;
    watcher.act(|cx| cx.watch_role(X)).await;
    let mut stream = rig.kernel.watch_role(X).await;
    rig.kernel.kill(victim.id).await.unwrap();
    let left = Notice::Left(victim.id, X.id());
    assert_eq!(watcher.all().await, [Heard::Notice(left.clone())]);
    let newcomer = rig.actor(X).await;
    assert_eq!(
        [stream.next().await, stream.next().await],
        [left, Notice::Joined(newcomer.id, X.id())]
    );
}
