//! Exchanges without end, at their full size.

use super::{live::start, scripts::model, slips::assert_fails, *};
use rolecall::{
    guest::Program,
    lab::Scenario,
    live::{Change, Cohort},
};

const ECHO: &str = "return { step = function(self, cx) cx:broadcast('g/a', 1) end, \
    receive = function(self, _, cx) cx:broadcast('g/a', 1) end }";

#[test]
#[ignore = "each storm takes some seconds"]
fn a_storm_in_a_models_own_script_fails_the_run() {
    let twice = |verb: &str| format!("function(self, a, cx) cx = cx or a {verb} {verb} end");
    let pair = |second, verb| format!("return {{ step = {0}, {second} = {0} }}", twice(verb));
    for (script, count) in [
        (ECHO.into(), 3),
        (ECHO.into(), 200),
        (ECHO.replace("broadcast", "send"), 300),
        (pair("receive", "cx:after(0, 1)"), 1),
        (pair("outcome", "cx:influence({ catch = 99 })"), 1),
    ] {
        let scenario = format!("[agents.a]\nrole = 'g/a'\ncount = {count}");
        assert_fails(&scenario, &script, "--activator buffered", "at time 1, agent");
    }
}

#[test]
#[ignore = "it sends millions of messages"]
fn all_may_write_to_all_up_to_the_stated_limit() {
    let script =
        "return { step = function(self, cx) cx:broadcast('g/a', 1) end, receive = function() end }";
    let folder = model("until = 1\n[agents.a]\nrole = 'g/a'\ncount = 1900", script);
    assert_eq!(json_in(folder, "run m.toml --activator buffered")["mail"]["handled"], 1900 * 1899);
}

#[test]
#[ignore = "the storm takes some seconds"]
fn an_injected_storm_removes_its_makers_and_no_bystander() {
    let live = start(Scenario::new("market").set("clients", 1));
    let inject = |name, code, count| {
        let change = Change::Inject(Program::new(name, code), Some(Cohort::new("g/a", count)));
        live.change(change).unwrap();
    };
    inject("echo.luau", ECHO, 3);
    inject("ear.luau", "return { receive = function() end }", 2);
    live.step(2).unwrap();
    let status = live.status().unwrap();
    assert_eq!(
        (status.error, &status.guests["ear"], &status.metrics["deals"]),
        (None, &2.into(), &2.into())
    );
    assert!(status.removals >= 2 && status.mail.sent == status.mail.handled + status.mail.dead);
}

#[test]
fn a_mistake_that_all_injected_agents_share_is_paid_for_twice_at_most() {
    for code in [
        "return { step = function() while true do end end }",
        "return { step = function(self, cx) cx:send(cx:id(), 1) end, receive = function(self, n, cx) cx:send(cx:id(), n) end }",
    ] {
        let live = start(Scenario::new("market").set("clients", 1));
        let cohort = Some(Cohort::new("market/client", 90));
        live.change(Change::Inject(Program::new("bad.luau", code), cohort)).unwrap();
        live.step(1).unwrap();
        let status = live.status().unwrap();
        let spared =
            status.removed.iter().filter(|it| it.contains("in others of its type")).count();
        assert_eq!((status.error, status.removals, spared), (None, 90, 88), "{code}");
    }
}
