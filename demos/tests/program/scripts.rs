//! Models that are a scenario and some Luau.

use super::{slips::assert_fails, *};
use std::fs;
use tempfile::TempDir;

fn town() -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    json_in(&folder, "new . --script");
    folder
}

pub fn model(scenario: &str, script: &str) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("m.toml"), scenario).unwrap();
    fs::write(folder.path().join("a.luau"), script).unwrap();
    folder
}

#[test]
fn the_new_script_is_schelling_and_agrees_with_the_published_outcome() {
    let compared =
        json_in(town(), "compare scenario.toml --activators shuffled,buffered --seeds 30");
    let alike = compared["activators"]["shuffled"]["alike"]["mean"].as_f64().unwrap();
    assert!((alike - 5.22).abs() < 0.75 * 0.09, "{alike}");
}

#[test]
fn a_scripted_run_repeats_and_records_its_files() {
    let (folder, run) = (town(), "run scenario.toml --set side=12 --set agents=99");
    let digest = |more| json_in(&folder, &format!("{run} {more}"))["digest"].take();
    assert_eq!(digest("--seed 1"), digest("--seed 1 --out out"));
    assert_ne!(digest("--seed 1"), digest("--seed 2"));
    let record: Value = read(&folder, "out/run.json").parse().unwrap();
    assert_eq!(record["source"]["programs"][0]["text"], read(&folder, "resident.luau"));
    assert_refused(&folder, "new . --script", "exists already");
    assert_refused(
        &folder,
        "run scenario.toml --set side=5",
        "agents.resident.count: the world is full: it has 25 places",
    );
}

#[test]
fn what_is_taken_from_a_field_is_what_the_agents_get_under_any_policy() {
    let scenario = "[world]\nspace = 'continuous'\nwidth = 6\nwrap = true\n[fields.food]\ninitial = 2\ndiffuse = 0.5\n\
        [agents.a]\nrole = 'g/a'\ncount = 50\nstate = { got = 0 }\n[metrics]\nleft = { sum = 'food' }\ngot = { sum = 'got' }";
    let script = "return { step = function(self, cx) local at = cx:position() cx:move({ x = at.x + math.random(), y = at.y }) \
        cx:influence({ take = { field = 'food', amount = 0.1 } }) end, \
        outcome = function(self, got) if type(got) == 'number' then self.got += got end end }";
    let folder = model(scenario, script);
    for policy in ["shuffled", "buffered", "events", "poisson", "free"] {
        let run = json_in(&folder, &format!("run m.toml --until 5 --activator {policy}"));
        let [left, got] = ["left", "got"].map(|name| run["metrics"][name].as_f64().unwrap());
        assert!(got > 5.0 && (left + got - 72.0).abs() < 1e-9, "{policy}: {run}");
    }
    assert!(metric("run @scripted/sugar.toml --until 30", "foragers") > 100.0);
}

#[test]
fn a_mistake_in_a_scripted_model_is_named_with_its_line() {
    let agents = "[agents.a]\nrole = 'g/a'\n";
    for (more, cause) in [
        ("count = 'many'", "m.toml:3: agents.a.count: unknown parameter `many`"),
        ("script = 'b.luau'", "m.toml:3: agents.a.script: cannot read b.luau"),
        (
            "[world]\nspace = 'gird'\nwidth = 3",
            "m.toml:4: world.space: unknown space `gird`; did you mean `grid`?",
        ),
        ("[world]\nspace = 'grid'\nwidth = 1e6", "m.toml:3: world:"),
        ("[fields.f]", "m.toml:3: fields: a field needs a [world]"),
        ("[metrics]\nn = { count = 'g/b' }", "m.toml:4: metrics.n.count: unknown role `g/b`"),
        ("[metrics]\nn = { role = 'g/a' }", "needs exactly one of count, mean"),
        ("[params]\np = { default = 3, max = 2 }", "m.toml:4: params.p.default: must be"),
    ] {
        assert_refused(model(&format!("{agents}{more}"), "return {}"), "run m.toml", cause);
    }
    assert_refused(model(agents, "return {\nstep = }"), "run m.toml", "a.luau:2:");

    let script = "return { step = function(self, cx)\ncx:influence({ add = { field = 'x', amount = 1 } }) end }";
    assert_fails(agents, script, "", "a.luau:2: `influence`: unknown field `x`");
}

#[test]
fn print_shows_a_table_and_its_line() {
    let script =
        "return { start = function(self)\nself.me = self print(1, { 2, { x = 3 } }, self) end }";
    let output = rolecall(model("[agents.a]\nrole = 'g/a'", script), "run m.toml");
    let logged = text(&output.stderr);
    assert!(logged.contains("a.luau:2: 1 {2, {x = 3}} {me = {me = {me = table}}}"), "{logged}");
}

#[test]
fn a_density_is_a_share_of_the_cells() {
    let scenario = "[params]\nd = 0.5\n[world]\nspace = 'grid'\nwidth = 7\nheight = 3\n\
        [metrics]\nn = { count = 'g/a' }\n[agents.a]\nrole = 'g/a'\ndensity = 'd'\n";
    let folder = model(scenario, "return {}");
    for (density, count) in [(0.0, 0), (0.3, 6), (0.9, 19), (1.0, 21)] {
        assert_eq!(
            json_in(&folder, &format!("run m.toml --set d={density}"))["metrics"]["n"],
            count
        );
    }
    assert_refused(
        &folder,
        "run m.toml --set d=1.2",
        "m.toml:11: agents.a.density: the world is full",
    );
    let both = model(&format!("{scenario}count = 1"), "return {}");
    assert_refused(both, "run m.toml", "only one of `from`, `count` and `density`");
}

#[test]
fn a_misspelt_verb_gets_its_right_name() {
    let script = "return { step = function(self, cx)\ncx:neighbors(1) end }";
    let cause = "a.luau:2: unknown verb `neighbors`; did you mean `neighbours`?";
    assert_fails("[agents.a]\nrole = 'g/a'", script, "", cause);
}

#[test]
fn a_flag_that_was_never_set_counts_as_false_and_a_missing_number_not_at_all() {
    let scenario = "[agents.a]\nrole = 'g/a'\ncount = 4\n[metrics]\nflag = { mean = 'flag' }\nsize = { mean = 'size' }";
    let script = "return { start = function(self, cx) if cx:id() == 2 then self.flag, self.size = true, 7 end end }";
    let run = json_in(model(scenario, script), "run m.toml");
    assert_eq!(run["metrics"], serde_json::json!({"flag": 0.25, "size": 7}));
}
