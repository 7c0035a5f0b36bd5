//! Processes and resources, from the command line and from Luau.

use super::{slips::assert_fails, *};

fn process(model: &str, agents: &str, body: &str) -> tempfile::TempDir {
    scripted_model(model, agents, &format!("return {{ run = function(self, cx)\n{body}\nend }}"))
}

#[test]
fn the_clinic_agrees_in_rust_and_as_a_script() {
    let [rust, script] = ["clinic", "@scripted/clinic.toml"]
        .map(|it| json(&format!("run {it} --until 300d --warm-up 1d")));
    assert_eq!([&rust["mail"]["dead"], &script["mail"]["dead"]], [0, 0]);
    for (name, value) in rust["metrics"].as_object().unwrap() {
        let [rust, script] = [value, &script["metrics"][name]].map(|it| it.as_f64().unwrap());
        let is_steady = !["waiting", "max", "overtime"].iter().any(|it| name.ends_with(it));
        assert!(!is_steady || (rust - script).abs() <= 0.12 * rust, "{name}: {rust} and {script}");
    }
    // 165 patients come in a day.
    let treated = rust["metrics"]["nurses_granted"].as_f64().unwrap() / 299.0;
    assert!((treated - 165.0).abs() < 3.0, "{treated}");
}

#[test]
fn a_run_of_processes_is_resumed_by_replay_with_its_statistics() {
    for model in ["clinic", "@scripted/clinic.toml"] {
        let (folder, run) = (tempfile::tempdir().unwrap(), format!("run {model} --warm-up 6h"));
        let whole = json_in(&folder, &format!("{run} --until 2d"));
        json_in(&folder, &format!("{run} --until 15h --save half"));
        let resumed = json_in(&folder, "resume half --until 2d");
        assert_eq!(
            [&whole["digest"], &whole["metrics"]],
            [&resumed["digest"], &resumed["metrics"]]
        );
        assert_refused(&folder, "resume half --warm-up 1h", "that of the saved run, 360");
        assert_refused(&folder, &format!("{run} --activator free --save other"), "does not repeat");
    }
}

#[test]
fn more_doctors_see_the_same_patients() {
    let nurses = |doctors| {
        let metrics = json(&format!("run clinic --set day_doctors={doctors}"))["metrics"].take();
        ["granted", "wait", "utilisation"].map(|it| metrics[format!("nurses_{it}")].clone())
    };
    assert_eq!(nurses(2), nurses(6));
}

#[test]
fn the_warm_up_counts_in_every_command() {
    let body = "while true do cx:observe('time', cx:now()) cx:set_gauge('clock', cx:now()) cx:sleep(1) end";
    let folder =
        &process("until = 10\nobserved = 'time'\ngauges = 'clock'\nparams.n = 1", "", body);
    let metrics = json_in(folder, "run m.toml --warm-up 6 --out run")["metrics"].take();
    assert_eq!(
        [&metrics["time_count"], &metrics["time_mean"], &metrics["clock_mean"]],
        [5.into(), 8.into(), Value::from(7.5)].each_ref()
    );
    assert_eq!(json_in(folder, "replay run")["metrics"], metrics);
    let compared =
        json_in(folder, "compare m.toml --warm-up 6 --seeds 6 --activators events,shuffled");
    assert_eq!(compared["activators"]["shuffled"]["time_mean"]["mean"], 8.0);
    json_in(folder, "sweep m.toml --warm-up 6 --vary n=1,2 --seeds 1 --out sweep");
    assert!(read(folder, "sweep/runs.csv").contains(",5,8,8,10,10,7.5,"));
}

#[test]
fn a_script_waits_for_servers_levels_stores_mail_and_outcomes() {
    let model = r#"until = 50
        observed = "done"
        world = { space = "grid", width = 3 }
        resources.desk = { servers = 1, preempt = "drop" }
        resources.tank = { level = 2, capacity = 5 }
        resources.shelf = { store = [{ size = 1 }, { size = 9 }] }"#;
    let body = r#"
        if self.is_child then
          local mail, envelope = cx:recv()
          cx:sleep(mail)
          cx:reply_to(envelope, "later")
          cx:serve("desk", 1, { priority = 1 })
          return cx:send(envelope.from, "bye")
        end
        assert(cx:move(cx:vacancy()) == true and cx:now() == 0)
        assert(cx:get("shelf", { size = { min = 5 } }).size == 9)
        assert(select(2, cx:get("tank", 3, { patience = 2 })) == "gave_up" and cx:now() == 2)
        assert(cx:put("tank", 1) and cx:get("tank", 3))
        cx:launch("g/child", { is_child = true })
        assert(cx:recv(1) == nil and cx:now() == 3)
        cx:send("g/child", 4)
        local is_done, why, left = cx:serve("desk", 10)
        assert(not is_done and why == "preempted" and left == 6)
        assert(cx:recv() == "later")
        local mail, envelope = cx:recv(5)
        assert(mail == "bye" and envelope.left == 4)
        assert(select(2, cx:ask("g/child", 1, 1)) ~= nil)
        cx:observe("done", cx:now())"#;
    assert_eq!(json_in(process(model, "", body), "run m.toml")["metrics"]["done_max"], 8);
}

#[test]
fn servers_that_were_taken_together_are_released_apart() {
    let model = "until = 20\nresources.a.servers = 2\nresources.b.servers = 1";
    for (first, second, shares) in [("a", "b", [0.1, 0.5]), ("b", "a", [0.5, 0.1])] {
        let body = format!(
            "cx:acquire('a', {{ units = 2, also = 'b' }}) cx:sleep(2) cx:release('{first}')
            cx:sleep(8) cx:release('{second}') cx:sleep(99)"
        );
        let metrics = json_in(process(model, "", &body), "run m.toml")["metrics"].take();
        assert_eq!([&metrics["a_utilisation"], &metrics["b_utilisation"]], shares);
    }
}

#[test]
fn a_handler_uses_resources_by_mail_and_answers_a_question_later() {
    let script = r#"return {
      start = function(self, cx) if self.asks then cx:ask("g/a", "?", 99) else cx:launch("g/b", { asks = true }) end end,
      receive = function(self, mail, cx) self.question = cx:envelope() self.ticket = cx:serve("desk", 7) end,
      answer = function(self, answer, cx)
        if self.asks then return cx:observe("heard", answer.reply + cx:now()) end
        assert(answer.ticket == self.ticket and answer.reply)
        cx:reply_to(self.question, 100)
      end }"#;
    let folder = scripted_model("observed = 'heard'\nresources.desk.servers = 1", "", script);
    assert_eq!(json_in(folder, "run m.toml")["metrics"]["heard_mean"], 107);
}

#[test]
fn slips_in_a_process_fail_the_run_with_their_line() {
    let model = "observed = 'wait'\nresources.a.servers = 1\nresources.b.servers = 1\n\
        agents.a = { role = 'g/a', count = 2 }";
    for (body, cause) in [
        ("cx:sleep(1) cx:acquire('c')", "a.luau:2: `acquire`: unknown resource `c`"),
        ("cx:acquire('a', { patients = 1 })", "did you mean `patience`"),
        ("cx:sleep(-1)", "a.luau:2: `sleep`"),
        ("cx:sleep(1) local x = nil + 1", "a.luau:2: attempt to perform arithmetic"),
        ("cx:observe('wiat', 1)", "declares no observation `wiat`; it has wait"),
        ("cx:draw('exponential(5)')", "`exponential(mean=…)`"),
        ("cx:get('a', 1)", "a.luau:2: `get`: `resources/a` is servers"),
        ("while true do end", "more than the limit"),
        (
            "local own = cx:id() % 2 == 0 cx:acquire(own and 'a' or 'b') cx:sleep(1) cx:acquire(own and 'b' or 'a')",
            "a.luau:2: `acquire`: processes wait for each other for ever",
        ),
    ] {
        assert_fails(
            model,
            &format!("return {{ run = function(self, cx)\n{body} end }}"),
            "",
            cause,
        );
    }
    let both = scripted_model("", "", "return { run = function() end, step = function() end }");
    assert_refused(both, "run m.toml", "both `run` and `step`");
}

#[test]
fn arrivals_follow_their_timetable_in_the_models_unit() {
    let agents = "arrivals = { every = '1d', per = '1h', '06:00' = 50, '18:00' = 0 }";
    let folder = process(
        "unit = 'minutes'\nuntil = '20d'\nobserved = 'hour'",
        agents,
        "cx:observe('hour', cx:now() / 60 % 24)",
    );
    let metrics = json_in(folder, "run m.toml")["metrics"].take();
    let [count, mean, max] =
        ["count", "mean", "max"].map(|it| metrics[format!("hour_{it}")].as_f64().unwrap());
    assert!(
        (count - 12_000.0).abs() < 400.0 && (mean - 12.0).abs() < 0.15 && max < 18.0,
        "{metrics}"
    );
}
