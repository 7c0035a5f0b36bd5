//! Guests in both engines: what they can do, and what becomes of bad ones.

use super::live::start;
use rolecall::{
    AgentId,
    guest::Program,
    lab::{Run, Scenario},
    live::{Change, Cohort, Live},
};
use serde_json::json;

fn inject(live: &Live, program: Program, role: &str, count: usize) -> Vec<AgentId> {
    live.change(Change::Inject(program, Some(Cohort::new(role, count)))).unwrap().agents
}

/// A type whose `step` has this body, on line 2.
fn luau(body: &str) -> Program {
    Program::new("bad.luau", format!("return {{\nstep = function(self, cx) {body}\nend }}"))
}

/// A type that makes a request in each step, from `lib.rs:2`, and then runs some instructions.
fn wasm(verb: &str, arguments: &str, then: &str) -> Program {
    let request = format!(r#"["lib.rs:2","{verb}",[{arguments}]]"#);
    let text = format!(
        r#"(module
            (import "rolecall_1" "read" (func $read (param i32)))
            (import "rolecall_1" "call" (func $call (param i32 i32) (result i32)))
            (memory (export "memory") 1)
            (data (i32.const 0) {request:?})
            (func $recur (call $recur))
            (func (export "rolecall_1") (param i32)
                (call $read (i32.const 4096))
                (if (i32.eq (i32.load8_u (i32.const 4100)) (i32.const 101))
                    (then (drop (call $call (i32.const 0) (i32.const {}))) {then}))))"#,
        request.len()
    );
    Program::new("bad.wasm", wat::parse_str(text).unwrap())
}

/// Two bad guests are removed with their place and `cause`, while the run and a good guest go on.
fn assert_removed(bad: Program, cause: &str) {
    let place = if bad.file() == "bad.luau" { "bad.luau:2" } else { "lib.rs:2" };
    let live = start(Scenario::new("market").set("clients", 5));
    let good = "return { step = function(self) self.turns = (self.turns or 0) + 1 end }";
    inject(&live, bad.clone(), "market/client", 2);
    let good = inject(&live, Program::new("good.luau", good), "market/client", 1)[0];
    live.step(3).unwrap();
    let status = live.status().unwrap();
    assert_eq!(
        (status.error, status.removals, &status.guests["bad"]),
        (None, 2, &json!(0)),
        "{cause}"
    );
    let is_told = |report: &String| [bad.file(), place, cause].iter().all(|it| report.contains(it));
    assert!(status.removed.iter().all(is_told), "{cause}: {:?}", status.removed);
    assert_eq!(
        (&status.metrics["deals"], live.inspect(good).unwrap().state),
        (&json!(15), json!({"turns": 3}))
    );
}

#[test]
fn a_guest_that_loops_is_removed() {
    for body in [
        "while true do end",
        "while true do pcall(function() while true do end end) end",
        "while true do xpcall(function() while true do end end, function() while true do end end) end",
        "string.rep('a', 4000):find(string.rep('a*', 40) .. 'b')",
        "table.sort(table.create(1000, 1), function() while true do end end)",
        "while true do cx:influence(none) end",
        "string.rep('a', 2e6):find(string.rep('a', 1e6) .. 'b', 1, true)",
    ] {
        assert_removed(luau(body), "limit");
    }
    assert_removed(wasm("now", "", "(loop (br 0))"), "limit");
}

#[test]
fn a_guest_that_hogs_memory_is_removed() {
    assert_removed(
        luau("local all = {} while true do table.insert(all, table.create(1e5, 0)) end"),
        "memory",
    );
    assert_removed(luau("local text = 'a' while true do text ..= text end"), "memory");
    assert_removed(luau("self[#self + 1] = string.rep('a', 3e7)"), "memory");
    assert_removed(wasm("now", "", "(loop (drop (memory.grow (i32.const 500))) (br 0))"), "memory");
}

#[test]
#[ignore = "it waits for the wall clock, and fills a gigabyte"]
fn a_guest_whose_steps_are_long_or_whose_timers_are_large_is_removed() {
    assert_removed(
        luau("local a = string.rep('a', 2e7) local b = a .. 'b' while a < b do end"),
        "10s",
    );
    let live = start(Scenario::new("market"));
    inject(
        &live,
        luau("local a = string.rep('a', 1e6) for _ = 1, 15 do cx:after(1e6, a) end"),
        "market/client",
        1,
    );
    live.step(99).unwrap();
    assert!(live.status().unwrap().removed[0].contains("1 GiB"));
}

#[test]
fn garbage_does_not_count_against_guests_that_hold_most_of_their_memory() {
    let live = start(Scenario::new("market").set("clients", 1));
    let body =
        "self.held = self.held or string.rep('a', 2e6) .. cx:id() local _ = self.held .. cx:now()";
    inject(&live, luau(body), "market/client", 115);
    live.step(6).unwrap();
    assert_eq!(live.status().unwrap().removed, [""; 0]);
}

#[test]
fn a_guest_that_traps_is_removed() {
    assert_removed(luau("error('oh dear')"), "oh dear");
    assert_removed(luau("local function f() return 1 + f() end f()"), "stack overflow");
    assert_removed(luau("self.a.b = 1"), "attempt to index nil");
    assert_removed(wasm("fail", r#""oh dear""#, ""), "oh dear");
    for then in ["(unreachable)", "(call $recur)", "(drop (i32.load (i32.const -1)))"] {
        assert_removed(wasm("now", "", then), "traps");
    }
}

#[test]
fn a_guest_that_sends_malformed_mail_or_influences_is_removed() {
    assert_removed(luau("cx:send('market/broker', { customer = 1 })"), "malformed mail");
    assert_removed(wasm("send", r#""market/broker", {"customer": 1}"#, ""), "malformed mail");
    assert_removed(luau("cx:influence({ fly = 1 })"), "malformed influence");
    assert_removed(wasm("influence", r#"{"fly": 1}"#, ""), "malformed influence");
    assert_removed(luau("local t = {} t.t = t cx:send('market/broker', t)"), "holds itself");
    assert_removed(luau("cx:after(-1, 0)"), "a time must be");
    assert_removed(wasm("sned", "", ""), "did you mean `send`?");
}

#[test]
fn a_guest_has_no_files_no_clock_and_no_other_code() {
    for name in ["os", "io", "debug", "loadstring", "getfenv"] {
        assert_removed(luau(&format!("assert({name}, 'it is not there')")), "it is not there");
    }
    assert_removed(luau("require('../secret')"), "`../secret` is not there");
    let wasi =
        r#"(module (import "wasi" "clock" (func)) (func (export "rolecall_1") (param i32)))"#;
    let error = Program::new("clock.wasm", wat::parse_str(wasi).unwrap()).verify().unwrap_err();
    assert!(error.to_string().contains("imports `clock` from `wasi`"));
}

#[test]
fn guests_that_keep_one_instant_going_for_ever_are_removed() {
    for code in [
        "return { step = function(self, cx) cx:send(cx:id(), 1) end, receive = function(self, n, cx) cx:send(cx:id(), n) end }",
        "return { step = function(self, cx) cx:influence(none) end, outcome = function(self, _, cx) cx:influence(none) end }",
        "return { step = function(self, cx) cx:after(0, 1) end, receive = function(self, n, cx) cx:after(0, n) end }",
    ] {
        let live = start(Scenario::new("market").set("clients", 5));
        inject(&live, Program::new("bad.luau", code), "market/client", 1);
        live.step(3).unwrap();
        let status = live.status().unwrap();
        assert_eq!((status.error, status.removals, status.time.as_f64()), (None, 1, 3.0), "{code}");
    }
}

#[test]
fn a_strict_run_fails_with_its_guest() {
    let run = Run::new(&rolecall_demos::catalogue(), &Scenario::new("market")).unwrap();
    let live = run.strict().start().unwrap();
    inject(&live, luau("error('oh dear')"), "market/client", 1);
    live.step(3).unwrap();
    assert!(live.status().unwrap().error.unwrap().contains("bad.luau:2: oh dear"));
}

#[test]
fn a_swap_that_fails_in_any_part_leaves_the_old_code_and_states() {
    let live = start(Scenario::new("market"));
    let counter = inject(&live, luau("self.n = (self.n or 0) + 1"), "market/client", 2);
    let new = |code: &str| Program::new("bad.luau", code);
    let once = "local calls = 0 return { migrate = function(self) self.n = 99 calls += 1 assert(calls < 2) end }";
    for (program, newcomers, cause) in [
        (new("return {"), None, "bad.luau:1"),
        (new("while true do end"), None, "limit"),
        (new("return { setp = print }"), None, "did you mean `step`?"),
        (new(once), None, "the migration failed"),
        (
            new("return { start = function() error('no') end }"),
            Some(Cohort::new("market/client", 1)),
            "bad.luau:1: no",
        ),
    ] {
        let error = live.change(Change::Inject(program, newcomers)).unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
        live.step(1).unwrap();
    }
    assert!(counter.iter().all(|it| live.inspect(*it).unwrap().state == json!({"n": 5})));
}

#[test]
fn a_guest_keeps_its_roles_and_its_timers_through_a_swap() {
    let live = start(Scenario::new("market"));
    let code = |word| {
        format!(
            "return {{ start = function(self, cx) cx:join('club/member') cx:after(2, 'ring') end, receive = function(self, mail) self.got = mail .. ' {word}' end }}"
        )
    };
    let guest = inject(&live, Program::new("a.luau", code("old")), "market/client", 1)[0];
    live.step(1).unwrap();
    live.change(Change::Inject(Program::new("a.luau", code("new")), None)).unwrap();
    live.step(1).unwrap();
    let guest = live.inspect(guest).unwrap();
    assert_eq!(
        (guest.roles.join(" "), guest.state),
        ("market/client club/member".into(), json!({"got": "ring new"}))
    );
}

#[test]
fn a_guest_launches_guests_and_natives_and_leaves_roles() {
    let live = start(Scenario::new("wolf-sheep").set("sheep", 0).set("wolves", 0));
    let body = "if not self.young then cx:launch('meadow/wolf', { young = true }) \
        cx:launch('meadow/sheep', { energy = 50 }, 'sheep') cx:leave('meadow/wolf') end";
    let parent = inject(&live, luau(body), "meadow/wolf", 1)[0];
    live.step(1).unwrap();
    let only = |role| live.inspect(live.players(role, 9).unwrap()[0]).unwrap();
    assert_eq!(
        [only("meadow/sheep").state, only("meadow/wolf").state],
        [json!({"energy": 50.0}), json!({"young": true})]
    );
    assert!(live.inspect(parent).unwrap().roles.is_empty());
}

#[test]
fn both_hunters_eat_under_every_policy_and_repeat_on_any_number_of_threads() {
    let catalogue = rolecall_demos::catalogue();
    for (policy, file) in catalogue.policies().iter().flat_map(|it| [(it, "luau"), (it, "wasm")]) {
        let [one, two] = [1, 2].map(|threads| {
            let scenario = Scenario::new("wolf-sheep").set("wolves", 0).set("sheep", 400).until(6);
            let run = Run::new(&catalogue, &scenario.activator(policy.name())).unwrap();
            let live = run.threads(threads).start().unwrap();
            let hunters = inject(
                &live,
                Program::open(format!("inject/hunter.{file}")).unwrap(),
                "meadow/wolf",
                20,
            );
            live.step(u64::MAX).unwrap();
            let mut states = hunters.iter().filter_map(|it| Some(live.inspect(*it).ok()?.state));
            assert!(states.any(|it| it["meals"].as_u64() > Some(0)), "{policy}, {file}");
            live.stop().unwrap()
        });
        assert_eq!(
            (one.removals, one.digest == two.digest || !one.repeatable),
            (0, true),
            "{policy}, {file}"
        );
    }
}

#[test]
fn a_function_that_goes_on_after_its_end_is_invalid() {
    let module =
        b"\0asm\x01\0\0\0\x01\x05\x01\x60\x01\x7f\0\x03\x02\x01\0\x0a\x07\x01\x05\0\x0b\x20\0\x0b";
    let error = Program::new("bad.wasm", module).verify().unwrap_err().to_string();
    assert!(error.contains("bad.wasm is not valid WebAssembly"), "{error}");
}

#[test]
fn the_work_of_a_guests_queries_counts_against_it() {
    let wide = [
        luau("for _ = 1, 2000 do cx:count(300, 7) end"),
        luau("for _ = 1, 2000 do cx:query('count', 300) end"),
        wasm(
            "query",
            r#""count", 300"#,
            "(loop (drop (call $call (i32.const 0) (i32.const 35))) (br 0))",
        ),
    ];
    for program in wide {
        let live = start(Scenario::new("schelling").set("side", 300));
        inject(&live, program, "town/resident", 1);
        live.step(1).unwrap();
        assert!(
            live.status().unwrap().removed[0].contains("steps of work"),
            "{:?}",
            live.status().unwrap().removed
        );
    }
}

#[test]
fn verbs_that_cross_as_numbers_give_what_queries_of_data_give() {
    let script = |calls: [&str; 7]| {
        let [position, mark, count, all, neighbours, vacancy, show] = calls;
        format!(
            "local function text(it)
               if type(it) ~= 'table' then return tostring(it) end
               local parts = {{}}
               for key, value in it do table.insert(parts, `{{key}}={{text(value)}}`) end
               return table.concat(parts, ' ')
             end
             return {{ step = function(self, cx)
               local marks = {{ 1, 2.5, true, 'red' }}
               local mark = marks[math.random(cx:now() < 3 and 3 or 4)]
               self.seen = text({{ self.seen, {position}, {mark}, {count}, {all}, {neighbours} }})
               local to = {vacancy}
               if to then cx:move(to) end
               {show}
             end }}"
        )
    };
    let plain = [
        "cx:position()",
        "cx:mark() or 0",
        "cx:count(2, mark)",
        "cx:count(1)",
        "cx:neighbours(2)",
        "cx:vacancy()",
        "cx:show(mark)",
    ];
    let data = [
        "cx:query('position')",
        "cx:query('mark') or 0",
        "cx:query('count', {2, mark})",
        "cx:query('count', 1)",
        "cx:query('neighbours', 2)",
        "cx:query('vacancy')",
        "cx:influence({show = mark})",
    ];
    for world in
        ["space = 'grid'", "space = 'grid'\nwrap = true\nshared = true", "space = 'continuous'"]
    {
        let model = format!("until = 5\n[world]\nwidth = 7\nheight = 6\n{world}");
        let [plain, data] = [plain, data].map(|calls| {
            let folder = crate::scripted_model(&model, "count = 20", &script(calls));
            crate::json_in(&folder, "run m.toml")["digest"].take()
        });
        assert_eq!(plain, data, "{world}");
    }
}
