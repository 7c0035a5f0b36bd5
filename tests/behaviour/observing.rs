use crate::{cast::Rig, cast::X, cast::Y, cast::Z, toy::*};
use rolecall::{
    observe::{Event, Filter, Recorder, Topic, Tracer},
    prelude::*,
};
use serde_json::{Value, json};
use std::sync::{Arc, Mutex, mpsc};

/// Counts its turns, and writes to another in each.
#[derive(serde::Serialize, serde::Deserialize)]
struct Counter(f64, u64);

impl Agent for Counter {
    type Mail = ();

    fn step(&mut self, cx: &mut Context) -> Result {
        (self.0, self.1) = (self.0 + 1.0, cx.rng().bits());
        cx.send(A, ());
        Ok(())
    }

    fn receive(&mut self, (): (), _: &mut Context) -> Result {
        Ok(())
    }
}

fn counters() -> Scheduler {
    let mut run = scheduler((), [Activator::new(A, Policy::shuffled())]);
    run.kernel().register::<Counter>("counter").unwrap();
    [0.0, 3.0, 9.0].into_iter().for_each(|start| _ = run.launch(A, Counter(start, 0)).unwrap());
    run
}

#[tokio::test]
async fn probes_sample_every_tenth_step_and_at_the_end_and_an_empty_role_has_no_mean() {
    let (run, value, (sink, rows)) = (counters(), |it: &Counter| it.0, mpsc::channel());
    let (kernel, handle) = (run.kernel().clone(), run.start().await.unwrap());
    let of = |role| {
        [
            Probe::count(role),
            Probe::sum(role, value),
            Probe::mean(role, value),
            Probe::min(role, value),
            Probe::max(role, value),
        ]
    };
    let recorder = Recorder::launch(&kernel, &handle, 10, [of(A), of(C)].concat(), move |it| {
        Ok(sink.send(it)?)
    });
    let recorder = recorder.await.unwrap();
    handle.run_until(25).await.unwrap();
    handle.stop().await.unwrap();
    recorder.finish().await.unwrap();
    let row = |t: f64| {
        let full = [3.0, 12.0 + 3.0 * t, 4.0 + t, t, 9.0 + t].map(Some);
        (t, [full, [Some(0.0), Some(0.0), None, None, None]].concat())
    };
    assert_eq!(
        Vec::from_iter(rows.iter().map(|it| (it.time.as_f64(), it.values))),
        [0.0, 10.0, 20.0, 25.0].map(row)
    );
}

#[tokio::test]
async fn observers_and_pauses_change_no_digest_and_a_slow_reader_only_loses_its_own_lines() {
    let (mut plain, watched) = (counters(), counters());
    plain.run_until(1000).unwrap();
    let (kernel, handle) = (watched.kernel().clone(), watched.start().await.unwrap());
    let file = tempfile::NamedTempFile::new().unwrap();
    let writer = Tracer::write(&kernel, Filter::all(), file.reopen().unwrap()).await.unwrap();
    let (_tracer, mut reader) = Tracer::follow(&kernel, Filter::all(), 10).await.unwrap();
    let _recorder =
        Recorder::launch(&kernel, &handle, 0.7, vec![Probe::count(A)], |_| Ok(())).await.unwrap();
    handle.run_until(33.3).await.unwrap();
    handle.pause().await.unwrap();
    handle.run_until(1000).await.unwrap();
    let digest = handle.with(|it| it.view().digest().unwrap()).await.unwrap();
    assert_eq!(digest, plain.view().digest().unwrap());
    assert_eq!((reader.dropped(), reader.next().await.unwrap().time), (2990, 1.0));
    writer.finish().await.unwrap();
    let lines = std::fs::read_to_string(file.path()).unwrap();
    let last: Value = serde_json::from_str(lines.lines().last().unwrap()).unwrap();
    assert_eq!(lines.lines().count(), 3000);
    assert_eq!(
        json!([last["time"], last["from_role"], last["cause"], last["outcome"]]),
        json!([1000.0, "toy/a", null, "handled"])
    );
}

#[tokio::test]
async fn a_trace_is_filtered_by_group_role_and_agent_and_shows_dead_letters() {
    let rig = Rig::new(false).await;
    rig.kernel.register::<u32>("number").unwrap();
    let [x, y, z] = [rig.actor(X).await, rig.actor(Y).await, rig.actor(Z).await];
    let all = Filter::all;
    let filters =
        [all().group("b"), all().role(Y), all().from_role(X), all().to_role(Z).agent(y.id)];
    let mut traces = Vec::new();
    for filter in filters {
        traces.push(Tracer::follow(&rig.kernel, filter, 100).await.unwrap());
    }
    x.act(|cx| (cx.send(Y, 1), cx.send(Z, 2), cx.send(X, 3)).0).await;
    y.act(|cx| cx.send(Z, 4)).await;
    z.act(|_| {}).await;
    for ((tracer, mut reader), expected) in
        traces.into_iter().zip([&[2, 4][..], &[1, 4], &[1, 2, 3], &[4]])
    {
        tracer.finish().await.unwrap();
        let mut numbers = Vec::new();
        while let Some(line) = reader.next().await {
            assert_eq!(line.reason.is_some(), line.body == Some(json!(3)));
            assert_eq!(line.to.is_none(), line.reason.is_some());
            numbers.extend(line.body.and_then(|body| body.as_u64()));
        }
        numbers.sort();
        assert_eq!(numbers, expected);
    }
}

#[tokio::test]
async fn mail_by_identity_is_to_each_role_that_its_receiver_plays() {
    for held in [false, true] {
        let rig = Rig::new(held).await;
        let [x, y] = [rig.actor(X).await, rig.actor(Y).await];
        y.act(|cx| cx.join(Z)).await;
        let mut traces = Vec::new();
        for role in [X, Y, Z] {
            traces
                .push(Tracer::follow(&rig.kernel, Filter::all().to_role(role), 100).await.unwrap());
        }
        let (sender, receiver) = (x.id, y.address);
        x.act(move |cx| cx.send(receiver, crate::cast::Note::Number(1))).await;
        y.act(|_| {}).await;
        for ((tracer, mut reader), expected) in
            traces.into_iter().zip([&[][..], &["a/y"], &["b/z"]])
        {
            tracer.finish().await.unwrap();
            let mut roles = Vec::new();
            while let Some(line) = reader.next().await {
                roles.extend(line.to_role.filter(|_| line.from == sender));
            }
            assert_eq!(roles, expected, "held: {held}");
        }
    }
}

#[tokio::test]
async fn hooks_hear_of_life_cycle_and_roles_until_they_are_dropped() {
    for held in [false, true] {
        let (rig, heard) = (Rig::new(held).await, Arc::new(Mutex::new(Vec::new())));
        let hooks = [Topic::LifeCycle, Topic::Organisation].map(|topic| {
            let heard = heard.clone();
            rig.kernel.hook(topic, move |_, _, event| {
                let word = match event {
                    Event::Launched { .. } => "launched",
                    Event::Joined { .. } => "joined",
                    Event::Left { .. } => "left",
                    _ => "ended",
                };
                heard.lock().unwrap().push(word);
            })
        });
        rig.kernel.kill(rig.actor(()).await.id).await.unwrap();
        drop(hooks);
        rig.actor(()).await;
        assert_eq!(*heard.lock().unwrap(), ["joined", "launched", "left", "ended"], "held: {held}");
    }
}

#[tokio::test]
async fn a_groups_filter_holds_among_many_roles_of_other_groups() {
    let rig = Rig::new(false).await;
    let (actor, filter) = (rig.actor(()).await, Filter::all().group("g7"));
    let (tracer, mut reader) = Tracer::follow(&rig.kernel, filter, 100).await.unwrap();
    for number in (0..100).chain(0..100) {
        let role = rig.kernel.role(&format!("g{}/r{number}", number % 50)).unwrap();
        actor.act(move |cx| cx.send(role, 1u32)).await;
    }
    tracer.finish().await.unwrap();
    for role in ["g7/r7", "g7/r57", "g7/r7", "g7/r57"] {
        assert_eq!(reader.next().await.unwrap().to_role.unwrap(), role);
    }
    assert_eq!(reader.next().await, None);
}

#[tokio::test(start_paused = true)]
async fn the_trace_of_a_failed_run_ends() {
    let mut run = counters();
    run.launch(A, toy(|_: &mut Context| panic!("boom"))).unwrap();
    run.replace("toy/a", Activator::new(A, Policy::sequential())).unwrap();
    let (tracer, mut reader) =
        Tracer::follow(run.kernel(), Filter::all(), usize::MAX).await.unwrap();
    run.step().unwrap_err();
    tracer.finish().await.unwrap();
    for is_line in [true, true, true, false] {
        let line = tokio::time::timeout(crate::cast::PATIENCE, reader.next()).await.unwrap();
        assert_eq!(line.is_some(), is_line);
    }
}
