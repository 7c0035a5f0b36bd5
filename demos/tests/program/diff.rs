//! `diff`, where two runs differ only for a while, or only in their metrics.

use super::*;
use rolecall::{
    lab::{Progress, Run, Scenario, diff},
    prelude::*,
};
use serde_json::json;

#[test]
fn a_difference_that_heals_at_once_is_found_whether_or_not_a_row_shows_it() {
    let model =
        "until = 9\n[params]\nk = 1\n[activators]\n'g/a' = 'events'\n[metrics]\nx = { sum = 'x' }";
    let script = "return { step = function(self, cx)
        if cx:id() > 0 then return cx:sleep() end
        self.x = if cx:now() == 5 then cx.params.k else 0
    end }";
    let folder = &scripted_model(model, "count = 200\nstate = { x = 0 }", script);
    for flags in ["", " --every 4"] {
        json_in(folder, &format!("run m.toml --out a --force{flags}"));
        json_in(folder, &format!("run m.toml --set k=7 --out b --force{flags}"));
        let parting: Value = text(&rolecall(folder, "diff a b --json").stdout).parse().unwrap();
        assert_eq!(json!([parting["same"], parting["time"]]), json!([false, 5]));
        assert_eq!(parting["in_metric"], json!({"path": "x", "values": [1, 7]}));
    }
    json_in(folder, "run m.toml --out c");
    assert_eq!(json_in(folder, "diff a c")["same"], true);
    let rows = read(folder, "c/metrics.csv").replace("8,0", "8,3");
    std::fs::write(folder.path().join("c/metrics.csv"), rows).unwrap();
    assert!(text(&rolecall(folder, "diff a c").stdout).contains("part at time 8"));
}

#[test]
fn runs_whose_seeds_tell_late_part_where_their_streams_do_and_their_first_unlike_row_is_named() {
    let script = "return { step = function(self, cx) if cx:now() == 90 then self.x = math.random() end end }";
    let folder = &scripted_model("[metrics]\nx = { sum = 'x' }", "state = { x = 0 }", script);
    (0..2).for_each(|seed| _ = json_in(folder, &format!("run m.toml --seed {seed} --out {seed}")));
    let said = text(&rolecall(folder, "diff 0 1").stdout);
    assert!(
        said.contains("part at time 0.") && said.contains("first differ at time 90, in x"),
        "{said}"
    );
}

/// A world that is not registered. It grows by `rate` from its third step on.
struct Pond {
    steps: u32,
    rate: u32,
}

impl World for Pond {
    type Influence = ();
    type Outcome = ();

    fn react(&mut self, _: AgentId, (): (), _: &mut Reaction<Self>) {}

    fn evolve(&mut self, _: &mut Reaction<Self>) {
        self.steps += 1;
    }
}

impl Model for Pond {
    type World = Self;
    const NAME: &str = "pond";
    const ABOUT: &str = "";

    fn new(params: &mut Params) -> Result<Self> {
        Ok(Self { steps: 0, rate: params.number("rate", 1, 0..=9, "", "") })
    }

    fn declare(&self, plan: &mut Plan<Self>) {
        plan.schedule(Entry::evolve());
        let size = |it: &Self| f64::from(it.steps.saturating_sub(2) * it.rate);
        plan.metric("size", "", Probe::world(size));
    }

    fn world(&self, _: &mut Rng) -> Result<Self> {
        Ok(Self { ..*self })
    }
}

#[test]
fn where_state_is_not_registered_the_metrics_are_compared_and_no_more_is_claimed() {
    let (catalogue, folder) = (Catalogue::new().model::<Pond>(), tempfile::tempdir().unwrap());
    let record = |name: &str, rate: u32, until: u32| {
        let scenario = Scenario::new("pond").set("rate", rate).until(until).every(10);
        let out = folder.path().join(name);
        Run::new(&catalogue, &scenario).unwrap().out(&out).execute().unwrap();
        out
    };
    let part = |a: &Path, b: &Path| diff(&catalogue, [a, b], &Progress::default()).unwrap();
    let late = part(&record("a", 1, 10), &record("b", 2, 10));
    assert_eq!((late.time, late.in_metric.unwrap().path), (Some(Time::units(3)), "size".into()));
    let early = part(&record("c", 1, 2), &record("d", 2, 2));
    assert_eq!((early.same, early.omitted), (true, vec!["Pond"]));
}
