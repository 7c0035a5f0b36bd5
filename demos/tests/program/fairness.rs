//! No default favours an agent, a role or a direction, and every agent with a `step` has its turns.

use super::{scripts::model, *};
use serde_json::json;

const PASSES: [&str; 5] = ["sequential", "reversed", "shuffled", "buffered", "events"];

fn metrics(scenario: &str, script: &str, flags: &str) -> Value {
    json_in(model(scenario, script), format!("run m.toml {flags}").trim_end())["metrics"].take()
}

fn number(metrics: &Value, name: &str) -> f64 {
    metrics[name].as_f64().unwrap_or_else(|| panic!("no {name} in {metrics}"))
}

const RIVALS: &str = "until = 400\n[world]\nspace = 'grid'\nwidth = 1\nshared = true\n\
    [fields.food]\ninitial = 1\ngrow = 1\n[agents.a]\nrole = 'g/a'\n[agents.b]\nrole = 'g/b'\nscript = 'a.luau'\n\
    [metrics]\na = { sum = 'got', role = 'g/a' }\nb = { sum = 'got', role = 'g/b' }\n";
const EATER: &str = "return { step = function(self, cx) cx:influence({ take = { field = 'food' } }) end, \
    outcome = function(self, got) self.got = (self.got or 0) + got end }";

#[test]
fn like_roles_share_alike_unless_a_schedule_says_otherwise() {
    let each = "[activators]\n'g/a' = 'buffered'\n'g/b' = 'buffered:random'";
    for (more, flags) in [
        ("", ""),
        ("", "--activator buffered"),
        ("", "--activator buffered:priority"),
        ("", "--activator g/b=shuffled"),
        (each, ""),
        ("[[schedule]]\nevolve = true\nphase = 0.5", "--activator buffered:combine"),
    ] {
        let ends = metrics(&format!("{RIVALS}{more}"), EATER, flags);
        assert!((number(&ends, "a") - number(&ends, "b")).abs() < 80.0, "{more} {flags}: {ends}");
    }
    assert_eq!(metrics(RIVALS, EATER, "--activator buffered:first"), json!({"a": 400, "b": 0}));
    let ordered = format!("{RIVALS}[[schedule]]\nroles = 'g/b'\n[[schedule]]\nroles = 'g/a'");
    assert_eq!(metrics(&ordered, EATER, ""), json!({"a": 0, "b": 400}));
}

#[test]
fn under_buffered_the_older_agent_is_not_ahead_where_nothing_is_claimed() {
    let scenario =
        "until = 1\n[agents.a]\nrole = 'g/a'\ncount = 800\n[metrics]\nolder = { mean = 'older' }";
    let duel = "return { step = function(self, cx) self.older = cx:id() % 2 == 0 \
        cx:influence({ catch = bit32.bxor(cx:id(), 1) }) end }";
    assert!((number(&metrics(scenario, duel, "--activator buffered"), "older") - 0.5).abs() < 0.1);
}

#[test]
fn a_stored_buffered_keeps_the_rule_first_and_a_new_one_is_stored_with_its_rule() {
    let folder = &model(RIVALS, EATER);
    json_in(folder, "run m.toml --until 1 --save half");
    let forked = json_in(folder, "resume half --until 50 --activator buffered --out fork");
    assert!(number(&forked["metrics"], "b") > 10.0);
    assert_eq!(json_in(folder, "replay fork")["digest"], forked["digest"]);
    json_in(folder, "run m.toml --until 50 --activator buffered --out whole");
    for run in ["fork", "whole"] {
        let file = format!("{run}/run.json");
        let bare =
            read(folder, &file).replace(":random", "").replace("\"conflict\": \"random\",", "");
        std::fs::write(folder.path().join(file), bare).unwrap();
        let replayed: Value =
            text(&rolecall(folder, &format!("replay {run} --json")).stdout).parse().unwrap();
        assert!(number(&replayed["metrics"], "a") >= 49.0, "{replayed}");
    }
}

#[test]
fn walkers_who_go_uphill_on_an_even_field_drift_nowhere() {
    let walker = "local function way(from, to) return (to - from + 100) % 200 - 100 end return { \
        start = function(self, cx) self.dx, self.dy = 0, 0 end, step = function(self, cx) \
        local here, there = cx:position(), cx:query('uphill', 'flat') \
        if not there then return cx:influence({ take = { field = 'flat' } }) end \
        self.dx += way(here.x, there.x) self.dy += way(here.y, there.y) cx:move(there) end }";
    for space in ["'grid'\nshared = true", "'grid'\nneighbourhood = 'von-neumann'", "'continuous'"]
    {
        let scenario = format!(
            "until = 8\n[world]\nspace = {space}\nwidth = 200\nwrap = true\n[fields.flat]\ninitial = 1\n\
             [agents.a]\nrole = 'g/a'\ncount = 1000\n[metrics]\ndx = {{ mean = 'dx' }}\ndy = {{ mean = 'dy' }}"
        );
        let ends = metrics(&scenario, walker, "");
        assert!(number(&ends, "dx").hypot(number(&ends, "dy")) < 0.25, "{space}: {ends}");
    }
}

#[test]
fn an_agent_that_is_launched_into_another_role_or_moves_to_one_has_one_turn_in_each_step() {
    let scenario = "until = 11\n[agents.a]\nrole = 'g/parent'\n[metrics]\nturns = { sum = 'turns', role = 'g/young' }";
    for change in [
        "cx:launch('g/young', { turns = 0 })",
        "self.turns = 0 cx:join('g/young') cx:join('club/member') cx:leave('g/parent')",
    ] {
        let script = format!(
            "return {{ step = function(self, cx) if self.turns then self.turns += 1 \
             elseif cx:now() == 1 then {change} end end }}"
        );
        for policy in PASSES {
            let flags = format!("--activator {policy}");
            assert_eq!(metrics(scenario, &script, &flags)["turns"], 10, "{change}, {policy}");
        }
        let of_all = format!("{}\nall = {{ sum = 'turns' }}", scenario.trim_end());
        assert_eq!(metrics(&of_all, &script, "")["all"], 10, "{change}");
        let folder = &model(scenario, &script);
        json_in(folder, "run m.toml --until 4 --save half");
        let resumed = json_in(folder, "resume half --until 11 --out out");
        assert_eq!(resumed["digest"], json_in(folder, "run m.toml")["digest"]);
        assert_eq!(json_in(folder, "replay out")["matches"], true);
    }
    let member = "return { start = function(self, cx) self.turns = 0 cx:join('g/young') end, \
        step = function(self) self.turns += 1 end }";
    assert_eq!(metrics(scenario, member, "")["turns"], 11);
}

#[test]
fn no_start_runs_before_all_are_there_and_no_mail_comes_before_a_start() {
    let script = "return { start = function(self, cx) self.seen = cx:count(9) \
        if self.is_desk then self.free = 0 cx:join('ward/desk') else cx:send('ward/desk', 1) end end, \
        receive = function(self) self.free += 1 end }";
    let doctors = "[agents.a]\nrole = 'ward/doctor'\ncount = 3\n";
    let desk = "[agents.b]\nrole = 'office/clerk'\nscript = 'a.luau'\nstate = { is_desk = true }\n";
    for agents in [[doctors, desk], [desk, doctors]].map(|it| it.concat()) {
        let scenario = format!(
            "[world]\nspace = 'grid'\nwidth = 3\n{agents}[metrics]\n\
             free = {{ sum = 'free', role = 'office/clerk' }}\nseen = {{ min = 'seen', role = 'ward/doctor' }}"
        );
        assert_eq!(metrics(&scenario, script, "--until 0"), json!({"free": 3, "seen": 3}));
    }
}

#[test]
fn the_role_that_is_declared_first_does_not_start_first() {
    let folder = model(RIVALS, &EATER.replace("step", "start"));
    let wins = |seed| {
        json_in(&folder, &format!("run m.toml --until 0 --seed {seed}"))["metrics"]["a"] == 1
    };
    assert!((5..=25).contains(&(0..30).filter(|seed| wins(*seed)).count()));
}

#[test]
fn a_plane_has_its_exact_area_and_a_field_up_to_its_far_walls() {
    let script = "return { step = function(self, cx) local side = cx.params.side \
        cx:move({ x = side, y = side }) cx:influence({ take = { field = 'food', amount = 1e-3 } }) \
        self.corner = cx:query('field', { 'food', { x = side, y = 0 } }) end, \
        outcome = function(self, got) if got ~= true then self.meal = got end end }";
    let scenario = "until = 1\n[params]\nside = 1.0\n[world]\nspace = 'continuous'\nwidth = 'side'\n\
        [fields.food]\ninitial = 1\n[agents.a]\nrole = 'g/a'\ndensity = 4\n[metrics]\nn = { count = 'g/a' }\n\
        meal = { min = 'meal' }\ncorner = { min = 'corner' }";
    for (side, count) in [(10.0, 400), (10.5, 441), (2.25, 20)] {
        let ends = metrics(scenario, script, &format!("--set side={side}"));
        assert_eq!(ends, json!({"n": count, "meal": 1e-3, "corner": 1}));
    }
}

#[test]
fn two_halves_fill_a_grid_with_an_odd_number_of_cells() {
    let half = "role = 'g/a'\nscript = 'a.luau'\ndensity = 0.5";
    let scenario = format!(
        "[world]\nspace = 'grid'\nwidth = 3\n[agents.a]\n{half}\n[agents.b]\n{half}\n[metrics]\nn = {{ count = 'g/a' }}"
    );
    assert_eq!(metrics(&scenario, "return {}", "")["n"], 9);
}
