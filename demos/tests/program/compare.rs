use crate::*;
use rolecall::{
    lab::{Compare, Finding, Scenario},
    schedule::{Commit, Policy},
};
use serde_json::json;

/// Whether a metric depends on the schedule, and in what words.
fn verdict<'a>(found: &'a Value, metric: &str) -> (bool, &'a str) {
    let verdict = &found["verdicts"][metric];
    (verdict["depends_on_schedule"].as_bool().unwrap(), verdict["text"].as_str().unwrap())
}

#[test]
fn compare_says_that_the_dilemma_depends_on_the_schedule_and_draws_it() {
    let folder = tempfile::tempdir().unwrap();
    let words = "compare dilemma --activators buffered,sampled --seeds 10 --until 200 --out .";
    let summary = text(&rolecall(&folder, words).stdout);
    assert!(summary.contains("cooperators depends on the schedule"), "{summary}");
    let record: Value = serde_json::from_str(&read(&folder, "compare.json")).unwrap();
    assert_eq!(record["activators"]["buffered"]["cooperators"]["mean"], 2816.0);
    assert!(record["differences"]["sampled"]["cooperators"]["high"].as_f64() < Some(-2700.0));
    assert_eq!(read(&folder, "trajectories.csv").lines().count(), 1 + 2 * 201);
    assert!(read(&folder, "cooperators.svg").contains("sampled"));
}

#[test]
fn compare_pairs_the_seeds_of_plain_runs_on_any_number_of_threads() {
    let compare = |threads| {
        json(&format!(
            "compare schelling --activators sequential,events --seeds 3 --seed 7 --threads {threads}"
        ))
    };
    let (found, alike) = (compare(1), |seed| {
        metric(&format!("run schelling --seed {seed} --activator events"), "alike")
    });
    assert_eq!(found, compare(4));
    let mean = found["activators"]["events"]["alike"]["mean"].as_f64().unwrap();
    assert!((mean - (7..10).map(alike).sum::<f64>() / 3.0).abs() < 1e-12);
    assert!(
        found["verdicts"]["alike"]["text"]
            .as_str()
            .unwrap()
            .contains("no difference in alike was found at 3 seeds")
    );
}

#[test]
fn seeds_without_a_value_are_counted_and_losing_more_of_them_is_a_difference() {
    let model = "until = 2\n[metrics]\nluck = { mean = 'luck' }";
    let script = "return { step = function(self, cx)
        self.luck = math.random()
        if self.luck < 0.25 then cx:stop() end
    end }";
    let folder = &scripted_model(model, "count = 1", script);
    let has_value = |seed: &u32| {
        json_in(folder, &format!("run m.toml --seed {seed}"))["metrics"]["luck"].is_number()
    };
    let count = (0..16).filter(has_value).count();
    let found = json_in(folder, "compare m.toml --activators shuffled,buffered --seeds 16 --out o");
    let (depends, words) = verdict(&found, "luck");
    assert!(count < 16 && !depends && !words.contains("at 16 seeds"), "{words}");
    assert!(words.contains(&format!("{count} of 16 seeds have a value")), "{words}");
    assert_eq!(found["differences"]["buffered"]["luck"]["missing"]["seeds"], 16 - count);
    assert!(read(folder, "o/luck.svg").contains(&format!("mean of {count} to ")));

    // Whoever sees that another has moved leaves, and with it the only value of its role.
    let model = "until = 1\n[world]\nspace = 'grid'\nwidth = 1\nshared = true\n\
        [activators]\n'g/a+g/b' = 'shuffled'\n[metrics]\nx = { mean = 'x', role = 'g/a' }\n\
        [agents.b]\nrole = 'g/b'\nscript = 'a.luau'";
    let script = "return { step = function(self, cx)
        if self.x and cx:count(1, true) > 0 then cx:stop() else cx:show(true) end
    end }";
    let folder = &scripted_model(model, "state = { x = 1 }", script);
    let found = json_in(folder, "compare m.toml --activators buffered,shuffled --seeds 30");
    let difference = &found["differences"]["shuffled"]["x"];
    assert_eq!(json!([difference["mean"], difference["missing"]["differs"]]), json!([0.0, true]));
    assert!(verdict(&found, "x").0 && difference["differs"] == true);
}

#[test]
fn adding_in_another_order_is_no_difference() {
    let model = "until = 4\n[world]\nspace = 'grid'\nwidth = 1\nshared = true\n\
        [fields.till]\ninitial = 0\n[metrics]\ntill = { sum = 'till' }";
    let script = "return { step = function(self, cx)
        cx:influence({ add = { field = 'till', amount = 1e6 / (cx:id() + 3) } })
    end }";
    let folder = &scripted_model(model, "count = 9", script);
    let found = json_in(folder, "compare m.toml --activators sequential,reversed --seeds 10");
    let [a, b] = ["sequential", "reversed"].map(|it| &found["activators"][it]["till"]["mean"]);
    assert!(a != b && !verdict(&found, "till").0, "{found}");
}

#[test]
fn a_course_that_differs_only_at_first_is_found_with_its_times() {
    let model =
        "until = 1200\n[world]\nspace = 'grid'\nwidth = 4\n[metrics]\nlit = { sum = 'lit' }";
    let script = "return {
        start = function(self, cx) self.lit = cx:id() == 0; cx:show(self.lit) end,
        step = function(self, cx)
            if not self.lit and cx:count(1, true) > 0 then self.lit = true; cx:show(true) end
        end,
    }";
    let folder = &scripted_model(model, "density = 1", script);
    let found = json_in(folder, "compare m.toml --activators shuffled,buffered --seeds 12 --out o");
    let difference = &found["differences"]["buffered"]["lit"];
    let course = ["differs", "from"].map(|key| &difference["course"][key]);
    assert_eq!(json!([difference["differs"], course]), json!([false, [true, 1]]));
    assert!(difference["course"]["to"].as_u64() < Some(3));
    assert!(matches!(verdict(&found, "lit"), (true, words) if words.contains("time 1")));
    assert_eq!(read(folder, "o/trajectories.csv").lines().count(), 1 + 2 * 401);
}

#[test]
fn the_standard_set_sees_the_order_of_entries_and_a_narrow_one_says_that_it_does_not() {
    let model = "until = 30\n[world]\nspace = 'grid'\nwidth = 1\nshared = true\n\
        [fields.seat]\ninitial = 1\ngrow = 1\nmax = 1\n\
        [[schedule]]\nroles = 'g/a'\npolicy = 'shuffled'\n[[schedule]]\nroles = 'g/b'\npolicy = 'shuffled'\n\
        [metrics]\nsat = { sum = 'sat', role = 'g/a' }\nall = { count = 'g/a' }\n\
        [agents.b]\nrole = 'g/b'\nscript = 'a.luau'\nstate = { sat = 0 }";
    let script = "return {
        step = function(self, cx) cx:influence({ take = { field = 'seat' } }) end,
        outcome = function(self, taken) self.sat += tonumber(taken) or 0 end,
    }";
    let folder = &scripted_model(model, "state = { sat = 0 }", script);
    let found = json_in(folder, "compare m.toml --seeds 8 --out o");
    let differing = found["differences"].as_object().unwrap().iter();
    let differing = differing.filter(|it| it.1["sat"]["differs"] == true).map(|it| it.0);
    assert_eq!(Vec::from_iter(differing), ["entries-reversed", "fused"]);
    assert_eq!(found["schedules"]["fused"], json!(["g/a+g/b shuffled", "evolve"]));
    let varied = "between shuffled and sequential, reversed, buffered, entries-reversed or fused";
    assert!(matches!(verdict(&found, "all"), (false, words) if words.contains(varied)));

    let record: Value = read(folder, "o/compare.json").parse().unwrap();
    let again = record["command"].as_str().unwrap().strip_prefix("rolecall ").unwrap();
    assert_eq!(json_in(folder, again), found);
    let narrow = json_in(folder, "compare m.toml --activators default,buffered --seeds 3");
    assert!(verdict(&narrow, "sat").1.contains("not tried with its entries reversed"));
}

#[test]
fn two_ways_to_shuffle_raise_an_alarm_about_once_in_twenty_at_most() {
    let twice = Policy::new("twice", Commit::AfterEach, |pass| (0..2).for_each(|_| pass.shuffle()));
    let catalogue = rolecall_demos::catalogue().policy(twice);
    let town = Scenario::new("schelling").set("side", 6).set("agents", 24).until(6);
    let alarm = |number: &u64| {
        let scenario = town.clone().seed(10 * number);
        let compare = Compare::new(&catalogue, &scenario, &["shuffled", "twice"], 10).unwrap();
        compare.threads(1).execute().unwrap().findings.iter().any(Finding::differs)
    };
    let alarms = (0..200).filter(alarm).count();
    assert!(alarms <= 14, "{alarms}");
}
