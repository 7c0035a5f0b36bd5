//! A slip in a scripted model is an error, and what the model computes reaches its results.

use super::{scripts::model, served::Served, *};
use serde_json::json;

const THREE: &str = "until = 5\n[params]\nrate = 2\n[agents.a]\nrole = 'g/a'\ncount = 3\n";

pub fn assert_fails(scenario: &str, script: &str, flags: &str, cause: &str) {
    let output = rolecall(model(scenario, script), format!("run m.toml {flags}").trim_end());
    let error = text(&output.stderr);
    assert!(output.status.code() == Some(1) && error.contains(cause), "{script}: {error}");
}

fn metrics(more: &str, script: &str) -> Value {
    json_in(model(&format!("{THREE}{more}"), script), "run m.toml")["metrics"].take()
}

#[test]
fn a_failure_in_any_handler_of_the_models_own_script_fails_the_run() {
    let others = "receive = function() end, refused = function() end";
    for handler in ["start", "step", "finish"] {
        let script = format!("return {{ {others},\n{handler} = function(self) self.a.b = 1 end }}");
        assert_fails(THREE, &script, "", "a.luau:2: attempt to index nil");
    }
    let parent = format!(
        "return {{ {others}, step = function(self, cx) cx:launch('g/a', {{ young = true }}) end,\n\
         start = function(self) assert(not self.young, 'a slip') end }}"
    );
    for policy in ["shuffled", "buffered", "events"] {
        assert_fails(THREE, &parent, &format!("--activator {policy}"), "a.luau:2: a slip");
    }
}

#[test]
fn a_misspelt_parameter_or_measured_field_gets_its_right_name() {
    let script = "return { step = function(self, cx)\nself.x = cx.params.rtae or 0 end }";
    assert_fails(THREE, script, "", "a.luau:2: unknown parameter `rtae`; did you mean `rate`?");
    let scenario = format!("{THREE}[metrics]\nm = {{ mean = 'welth' }}");
    for last in ["", "cx:stop()"] {
        let script = format!(
            "return {{ step = function(self, cx) local welth = 1 self.wealth = welth {last} end }}"
        );
        assert_fails(&scenario, &script, "", "unknown field `welth`; did you mean `wealth`?");
    }
}

#[test]
fn a_field_that_is_set_for_a_while_or_in_other_runs_is_no_slip() {
    for body in [
        "if cx:now() > 9 then self.n1 = 1 end",
        "self['n' .. 1] = if cx:now() == 2 then 1 else nil",
        "self['n' .. 1] = 1 cx:stop()",
    ] {
        let script = format!("return {{ step = function(self, cx) {body} end }}");
        assert_eq!(metrics("[metrics]\nm = { sum = 'n1' }", &script)["m"], 0, "{body}");
    }
}

#[test]
fn a_measured_value_that_is_no_finite_number_names_its_agent_and_field() {
    for (value, shown) in [("0/0", "NaN"), ("-math.huge", "-inf"), ("'7'", "\"7\"")] {
        let script = format!(
            "return {{ step = function(self, cx) self.v = if cx:id() == 1 then {value} else 2 end }}"
        );
        for fold in ["mean", "min"] {
            let scenario = format!("{THREE}[metrics]\nm = {{ {fold} = 'v' }}");
            assert_fails(&scenario, &script, "", &format!("agent 1 (a) has {shown} in `v`"));
        }
    }
}

#[test]
fn a_parameters_name_in_a_state_stands_for_its_value() {
    let more = "state = { v = 'rate', all = [{ w = 'rate' }, 'word'], best = inf }\n[metrics]\nv = { sum = 'v' }";
    let script = "return { start = function(self) assert(self.all[2] == 'word' and self.best == math.huge) \
        self.v += self.all[1].w end }";
    assert_eq!(
        json_in(model(&format!("{THREE}{more}"), script), "run m.toml --set rate=5")["metrics"]["v"],
        30
    );
    assert_refused(
        model(&format!("{THREE}state = {{ v = nan }}"), "return {}"),
        "run m.toml",
        "m.toml:7",
    );
}

#[test]
fn mail_without_a_handler_is_dead_and_the_run_warns_of_it() {
    let folder = &model(THREE, "return { step = function(self, cx) cx:send('g/a', 1) end }");
    let output = rolecall(folder, "run m.toml --trace mail --json");
    let run: Value = text(&output.stdout).parse().unwrap();
    assert_eq!(run["mail"], json!({"sent": 15, "handled": 0, "waiting": 0, "dead": 15}));
    let warning = text(&output.stderr);
    assert!(warning.contains("15 of 15 messages") && warning.contains("`receive`"), "{warning}");
    assert_eq!(read(folder, "mail").matches(r#""outcome":"dead""#).count(), 15);
    let asker = "return { step = function(self, cx) cx:ask('g/a', 1, 9) end, receive = function(self, _, cx) cx:reply(2) end }";
    assert_eq!(json_in(model(THREE, asker), "run m.toml")["mail"]["dead"], 15);
}

const FINISHER: &str = "return { step = function(self) self.turns = (self.turns or 0) + 1 end, \
    finish = function(self, cx) assert(cx:is_run_over()) self.x += self.turns end }";
const FINISHED: &str = "state = { x = 0 }\n[metrics]\nx = { sum = 'x' }\nn = { count = 'g/a' }";

#[test]
fn the_last_sample_sees_what_finish_computes_and_a_checkpoint_does_not() {
    let folder = &model(&format!("{THREE}{FINISHED}"), FINISHER);
    let half = json_in(folder, "run m.toml --until 2 --save half --out half-out");
    assert_eq!(half["metrics"], json!({"x": 6, "n": 3}));
    assert_eq!(read(folder, "half-out/metrics.csv"), "time,x,n\n0,0,3\n1,0,3\n2,6,3\n");
    assert_eq!(json_in(folder, "resume half --until 5")["metrics"]["x"], 15);
    assert_eq!(json_in(folder, "replay half-out")["matches"], true);
}

#[test]
fn a_served_run_finishes_its_agents_when_it_is_stopped() {
    let folder = model(&format!("{THREE}{FINISHED}"), FINISHER);
    let mut run =
        Served::start(&format!("{} --until 1 --paused", folder.path().join("m.toml").display()));
    for words in ["ctl step 9", "ctl until 2", "ctl step 9"] {
        run.json(words);
    }
    run.stop();
    assert_eq!(read(&run.folder, "metrics.csv"), "time,x,n\n0,0,3\n1,0,3\n2,6,3\n");
    assert_eq!(run.json("replay .")["matches"], true);
}
