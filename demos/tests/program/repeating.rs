//! One seed gives one result for guests too, whether the run is resumed, swapped or suspended.

use super::{live::start, scripts::model, slips::assert_fails, *};
use rolecall::{
    guest::Program,
    lab::Scenario,
    live::{Change, Cohort, Live},
};
use serde_json::json;
use std::fs;

const THREE: &str =
    "until = 12\n[agents.a]\nrole = 'g/a'\ncount = 3\n[metrics]\nx = { sum = 'x' }\n";

fn stepping(top: &str, body: &str) -> String {
    format!("{top} return {{ step = function(self, cx)\n{body} end }}")
}

#[test]
fn a_resumed_script_ends_like_an_unbroken_one_whatever_it_keeps() {
    let class =
        "local Jar = {} Jar.__index = Jar function Jar:fill() self.n += 1 return self.n end";
    for (top, body, x) in [
        ("local n = 0", "n += 1 self.x = n", Some(105)),
        ("n = 0", "n += 1 self.x = n", Some(105)),
        (
            "",
            "self.a = self.a or { 0 } self.b = self.b or self.a self.a[1] += 1 self.x = self.b[1]",
            Some(36),
        ),
        (
            class,
            "self.jar = self.jar or setmetatable({ n = 0 }, Jar) self.x = self.jar:fill()",
            Some(36),
        ),
        (
            "",
            "local n = 0 self.f = self.f or function() n += 1 return n end self.x = self.f()",
            Some(36),
        ),
        ("", "self.x = if self.nothing == none then 1 else 0 self.nothing = none", Some(3)),
        (
            "",
            "self.d = self.d or {} self.d['k' .. math.random(99)] = math.random() self.x = self.x or 0 \
              for _, v in pairs(self.d) do self.x = self.x / 2 + v end",
            None,
        ),
        ("", "self.x = tonumber(`{self}`:sub(-6), 16)", None),
    ] {
        let body = body.replace("`{self}`", "(`{self}`)");
        let folder = &model(THREE, &stepping(top, &body));
        let whole = json_in(folder, "run m.toml");
        assert!(x.is_none_or(|x| whole["metrics"]["x"] == x), "{body}: {whole}");
        json_in(folder, "run m.toml --until 4 --save first");
        let output = rolecall(folder, "resume first --until 7.5 --save second");
        assert!(text(&output.stderr).contains("it is replayed"), "{}", text(&output.stderr));
        let resumed = json_in(folder, "resume second --until 12");
        assert_eq!(
            [&resumed["metrics"], &resumed["digest"]],
            [&whole["metrics"], &whole["digest"]],
            "{body}"
        );
    }
}

#[test]
fn a_resumed_module_has_its_statics() {
    let module = r#"(module
        (import "rolecall_1" "call" (func $call (param i32 i32) (result i32)))
        (memory (export "memory") 1)
        (data (i32.const 0) "[\"\",\"keep\",[{\"x\":0}]]")
        (func (export "rolecall_1") (param i32)
            (i32.store8 (i32.const 17) (i32.add (i32.load8_u (i32.const 17)) (i32.const 1)))
            (drop (call $call (i32.const 0) (i32.const 21)))))"#;
    let folder = &model(&THREE.replace("count = 3", "script = 'a.wasm'"), "");
    fs::write(folder.path().join("a.wasm"), wat::parse_str(module).unwrap()).unwrap();
    json_in(folder, "run m.toml --until 3 --save half");
    assert_eq!(json_in(folder, "resume half --until 6")["metrics"]["x"], 8);
}

#[test]
fn a_run_with_guests_that_does_not_repeat_is_not_saved() {
    let folder = model(THREE, &stepping("", "self.x = 1"));
    assert_refused(&folder, "run m.toml --activator free --save half", "does not repeat");
}

#[test]
fn going_through_keys_that_are_objects_is_an_error_with_its_line() {
    for use_of in [
        "for key in seen do end",
        "for key in pairs(seen) do end",
        "for key in next, seen do end",
        "local key = next(seen)",
        "table.foreach(seen, function() end)",
    ] {
        for key in ["{}", "print"] {
            let body = format!("local seen = {{ 1, name = 2, [{key}] = 3 }} {use_of}");
            assert_fails(
                THREE,
                &stepping("", &body),
                "",
                "a.luau:2: a table whose keys are tables",
            );
        }
    }
}

#[test]
fn ordinary_loops_and_look_ups_by_object_work() {
    let body = "local key, x = {}, 0 local seen = { [key] = 1 } x += seen[key] \
        for _, v in { a = 2 } do x += v end for _, v in pairs(setmetatable({ 4 }, { __iter = error })) do x += v end \
        for word in ('8 16'):gmatch('%d+') do x += word end \
        for _, v in setmetatable({ [key] = 0 }, { __iter = function() return ipairs({ 32 }) end }) do x += v end \
        local weak = setmetatable({ {} }, { __mode = 'v' }) for _ = 1, 2000 do table.create(99) end x += 64 * #weak \
        assert(tostring(key) == `{key}` and tostring(key) ~= tostring(seen) and next({}) == nil) self.x = x";
    assert_eq!(json_in(model(THREE, &stepping("", body)), "run m.toml")["metrics"]["x"], 3 * 127);
}

#[test]
fn a_scripts_mathematics_is_the_same_on_every_system() {
    type Function = fn(f64) -> f64;
    let functions: [(&str, Function); 6] = [
        ("math.sin(v)", libm::sin),
        ("math.tan(v)", libm::tan),
        ("math.exp(v)", libm::exp),
        ("math.log(v)", libm::log),
        ("math.sinh(v)", libm::sinh),
        ("v ^ 1.37", |v| libm::pow(v, 1.37)),
    ];
    for (luau, rust) in functions {
        let body = format!(
            "self.x = 0 for n = 1, 2000 do local v = n / 97 self.x += string.pack('<d', {luau}):byte() end"
        );
        let last_bytes = (1..=2000).map(|n| rust(f64::from(n) / 97.0).to_bits() & 255);
        let run = json_in(model(THREE, &stepping("", &body)), "run m.toml --until 1");
        assert_eq!(run["metrics"]["x"], 3 * last_bytes.sum::<u64>(), "{luau}");
    }
}

#[test]
fn a_swap_keeps_shared_tables_shared_and_gives_objects_their_new_class() {
    let code = |gain| {
        format!(
            "local Jar, board = {{}}, {{ n = 0 }} Jar.__index = Jar function Jar:fill() self.n += {gain} end \
             return {{ start = function(self, cx) self.jar = setmetatable({{ n = 0 }}, Jar) \
               self.alias, self.board, self.me, self.params = self.jar, board, self, cx.params end, \
             step = function(self) self.jar:fill() board.n += 1 self.seen = {{ self.me.alias.n, self.board.n }} end }}"
        )
    };
    let live = start(Scenario::new("market").set("clients", 0).activator("sequential"));
    let cohort = Some(Cohort::new("market/client", 2));
    let agents =
        live.change(Change::Inject(Program::new("a.luau", code(1)), cohort)).unwrap().agents;
    live.step(2).unwrap();
    live.change(Change::Inject(Program::new("a.luau", code(10)), None)).unwrap();
    live.step(1).unwrap();
    assert_eq!(live.inspect(agents[1]).unwrap().state["seen"], json!([12, 6]));
}

#[test]
fn guests_whose_new_code_has_a_step_are_stepped() {
    for role in ["market/client", "new/role"] {
        let live = start(Scenario::new("market").set("clients", 0));
        let cohort = Some(Cohort::new(role, 1));
        let guest = live
            .change(Change::Inject(Program::new("a.luau", "return {}"), cohort))
            .unwrap()
            .agents[0];
        live.step(2).unwrap();
        let code = stepping("", "self.turns = (self.turns or 0) + 1");
        live.change(Change::Inject(Program::new("a.luau", code), None)).unwrap();
        live.step(3).unwrap();
        assert_eq!(live.inspect(guest).unwrap().state, json!({"turns": 3}), "{role}");
    }
}

#[test]
fn a_refused_change_leaves_no_mark() {
    let counter = "local n = 0 return { start = function(self) n += 1 self.n = n end, step = function(self, cx) \
        cx:move(cx:vacancy()) if cx:now() == 4 then cx:launch('town/resident') end end }";
    let folder = model(
        "[world]\nspace = 'grid'\nwidth = 9\n[agents.a]\nrole = 'town/resident'\ncount = 9",
        counter,
    );
    let scripted = Scenario::open(folder.path().join("m.toml")).unwrap();
    let failing = "return { start = function(self, cx) cx:send('town/resident', 1) assert(cx:id() % 7 > 0) end }";
    for (scenario, name) in [(Scenario::new("schelling"), "resident"), (scripted, "a")] {
        for policy in ["shuffled", "poisson", "events"] {
            let run = |meddle: &dyn Fn(&Live)| {
                let live = start(scenario.clone().activator(policy).until(8));
                live.step(2).unwrap();
                meddle(&live);
                live.change(Change::Launch(name.into(), Cohort::new("town/resident", 3))).unwrap();
                live.step(u64::MAX).unwrap();
                let report = live.stop().unwrap();
                (report.digest.unwrap(), report.mail)
            };
            let meddled = run(&|live| {
                let cohort = |count| Cohort::new("town/resident", count);
                live.change(Change::Launch(name.into(), cohort(100_000))).unwrap_err();
                live.change(Change::Inject(Program::new("b.luau", failing), Some(cohort(9))))
                    .unwrap_err();
            });
            assert_eq!(meddled, run(&|_| {}), "{name}, {policy}");
        }
    }
}

#[cfg(unix)]
#[test]
#[ignore = "it suspends a run for longer than a script's call may take"]
fn suspending_the_process_changes_nothing() {
    let folder = model(THREE, &stepping("", "for n = 1, 4e6 do self.x = n end"));
    let script = "rolecall run m.toml --until 30 --out out --json & \
        until [ -s out/metrics.csv ]; do sleep 0.01; done; sleep 0.2; kill -STOP $!; sleep 11; kill -CONT $!; wait $!";
    let run: Value = text(&shell(&folder, script).output().unwrap().stdout).parse().unwrap();
    assert_eq!(run["digest"], json_in(&folder, "run m.toml --until 30")["digest"]);
    assert!(run["elapsed_ms"].as_f64() > Some(11e3), "it was over before it was suspended");
}
