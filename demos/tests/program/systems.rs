use crate::*;
use serde_json::json;
use tempfile::TempDir;

/// Two crews of two pumps, with one pump to spare.
const WORKS: &str = r#"goal = "works"
[levels]
pump = "1s"
crew = "10s"
works = "1m"
[capacities]
flow = "l/s"
[components.pump]
count = 5
capacities = { flow = 10 }
[groups.crew]
level = "crew"
forming = "5s"
roles.pumper = { min = 1, max = 3 }
[goals.works]
parallel = ["east", "west"]
[goals.east]
needs = { flow = 20 }
group = "crew"
[goals.west]
needs = { flow = "20 l/s" }
group = "crew"
"#;

/// A folder with `s.toml`: the works, with some text replaced and some added.
fn works(changes: &[(&str, &str)], more: &str) -> TempDir {
    let change = |text: String, (old, new): &(&str, &str)| {
        assert!(text.contains(old), "{old}");
        text.replacen(old, new, 1)
    };
    let folder = tempfile::tempdir().unwrap();
    let text = changes.iter().fold(WORKS.into(), change) + more;
    std::fs::write(folder.path().join("s.toml"), text).unwrap();
    folder
}

fn messages(report: &Value) -> Vec<String> {
    let line = |it: &Value| format!("{} {}", it["time"], it["text"].as_str().unwrap());
    report["messages"].as_array().unwrap().iter().map(line).collect()
}

/// The JSON of a check that exits with 1.
fn failed_check(folder: &TempDir) -> Value {
    let output = rolecall(folder, "sos check s.toml --json");
    assert_eq!(output.status.code(), Some(1), "{}", text(&output.stderr));
    serde_json::from_slice(&output.stdout).unwrap()
}

#[test]
fn the_bundled_systems_form_lose_parts_and_recover() {
    for name in ["port-fleet", "drone-search", "microgrid"] {
        let file = format!("@../systems/{name}.toml");
        assert_eq!(json(&format!("sos check {file}"))["status"], "formed");
        let [none, local, escalate] = ["none", "local", "escalate"]
            .map(|repair| json(&format!("run {file} --set repair={repair}"))["metrics"].take());
        assert!(escalate["met"] == 1 && escalate["outages"].as_u64() > Some(0), "{name}");
        for time in ["downtime_s", "infeasible_s"] {
            let [none, local, escalate] = [&none, &local, &escalate].map(|it| it[time].as_f64());
            assert!(none > escalate && local >= escalate, "{name}: {time}");
        }
    }
}

#[test]
fn a_system_is_compared_like_any_model() {
    let found = json("compare @../systems/microgrid.toml --activators events,shuffled --seeds 3");
    assert_eq!(found["activators"]["shuffled"]["infeasible_s"]["mean"], 10800.0);
}

#[test]
fn a_check_names_the_bound_that_fails_and_draws_it() {
    let folder = works(&[("count = 5", "count = 3")], "");
    assert_eq!(
        failed_check(&folder)["lack"],
        json!({"composite": "west", "bound": "flow", "needs": 20.0, "has": 10.0, "unit": "l/s"})
    );
    rolecall(&folder, "sos check s.toml --diagram d.svg");
    assert!(read(&folder, "d.svg").contains("LACKS flow: 10 of 20 l/s"));
    assert_refused(&folder, "sos check s.toml --diagram d.svg", "--force");
    let exhausted = works(&[("[levels]", "budget = 2\n[levels]")], "");
    assert_eq!(failed_check(&exhausted)["status"], "undecided");
}

#[test]
fn a_unit_stays_text_in_the_diagram() {
    let folder = works(&[("\"l/s\"", "\"<b>&\""), ("\"20 l/s\"", "20")], "");
    json_in(&folder, "sos check s.toml --diagram d.svg");
    assert!(read(&folder, "d.svg").contains("20 &lt;b&gt;&amp;"));
}

#[test]
fn the_audit_tells_coupled_members_from_free_ones() {
    let top = &json("sos check @../systems/port-fleet.toml")["organisation"];
    let holds = |it: &Value| {
        Value::from_iter(it["audit"].as_array().unwrap().iter().map(|it| it["holds"].clone()))
    };
    let quay = &top["children"][0];
    assert_eq!(holds(quay), json!([true, true, true, true, true]));
    assert_eq!(holds(&quay["members"][0]), json!([true, true, true, false, false]));
    assert_eq!(
        holds(&quay["children"][0]["members"][0]),
        json!([true, false, false, false, false])
    );
}

#[test]
fn one_relay_serves_both_valleys_within_a_step() {
    let search = &json("sos check @../systems/drone-search.toml")["organisation"]["children"][0];
    let relay = |valley: usize| &search["children"][valley]["members"][1];
    assert_eq!(
        (&relay(0)["kind"], &relay(0)["components"]),
        (&json!("relay"), &relay(1)["components"])
    );
    assert_eq!(relay(0)["audit"][0]["holds"], false);
    let link = |it: &Value| it["capacities"][1]["has"].as_f64();
    assert_eq!([search, &search["children"][0]].map(link), [Some(20.0), Some(10.0)]);
}

#[test]
fn a_sequence_gives_its_parent_more_than_its_own_goal_needs() {
    let changes = [
        ("works = \"1m\"", "shift = \"20s\"\nworks = \"1m\""),
        ("parallel = [\"east\", \"west\"]", "needs = { flow = 30 }\nparallel = [\"shift\"]"),
    ];
    let shift = "[goals.shift]\nsequence = [\"east\", \"west\"]";
    let top = &json_in(works(&changes, shift), "sos check s.toml")["organisation"];
    assert_eq!(top["capacities"][0]["has"], 30.0);
    let too_much = works(&[changes[0], changes[1], ("flow = 30", "flow = 31")], shift);
    assert_eq!(failed_check(&too_much)["status"], "impossible");
}

#[test]
fn resilience_says_how_high_a_repair_climbs_and_how_long_it_takes() {
    let found = json_in(works(&[], ""), "sos resilience s.toml --k 3");
    assert_eq!(found["smallest"], json!([[{"kind": "pump", "place": null, "count": 2}]]));
    let repaired =
        found["cases"].as_array().unwrap().iter().find(|it| it["fate"] == "repaired").unwrap();
    let figures = ["level", "seconds", "best_seconds", "worst_seconds"].map(|key| &repaired[key]);
    assert_eq!(json!(figures), json!(["works", 65.0, 15.0, 75.0]));
    let port = json("sos resilience @port-starter.toml --k 5");
    assert_eq!(
        (&port["smallest"][0][0]["count"], &port["tolerances"][0]["can_lose"]),
        (&json!(5), &json!(4))
    );
    let local = json("sos resilience @port-starter.toml --k 5 --set repair=local");
    let size = |losses: &Value| {
        losses.as_array().unwrap().iter().filter_map(|it| it["count"].as_u64()).sum::<u64>()
    };
    assert!(
        local["smallest"].as_array().unwrap().iter().all(|losses| size(losses) == 3),
        "{local}"
    );
}

#[test]
fn only_a_higher_priority_takes_what_a_sibling_needs() {
    let loss = "[[disturbances]]\nfail = \"pump\"\ncount = 2\nin = \"east\"\nat = 100";
    for (priority, short) in [(0, "east"), (1, "west")] {
        let east = format!("[goals.east]\npriority = {priority}");
        let report = json_in(works(&[("[goals.east]", &east)], loss), "run s.toml");
        assert_eq!(
            messages(&report).last().unwrap(),
            &format!(
                "120 the goal is not met: {short} lacks flow: it needs 20 l/s and can have 10 l/s, so it is short by 10 l/s"
            )
        );
    }
}

#[test]
fn a_deadline_is_kept_in_formation_and_watched_in_a_run() {
    let by = |time: &str| format!("[goals.works]\ndeadline = {time}");
    let early = failed_check(&works(&[("[goals.works]", &by("4"))], ""));
    assert_eq!(early["lack"]["bound"], "time before the deadline");
    let loss = "[[disturbances]]\nfail = \"pump\"\ncount = 2\nat = 100";
    for (more, is_late) in [("", false), (loss, true)] {
        let report = json_in(works(&[("[goals.works]", &by("300"))], more), "run s.toml");
        assert_eq!(report.to_string().contains("missed its deadline"), is_late);
    }
}

#[test]
fn a_mistake_is_refused_with_its_file_and_line() {
    for (old, new, line, cause) in [
        ("group = \"crew\"", "group = \"crow\"", 19, "`crew`"),
        ("\"east\", ", "\"eats\", ", 16, "`east`"),
        ("level = \"crew\"", "levle = \"crew\"", 12, "`level`"),
        ("20 l/s", "20 kW", 21, "mismatched units"),
        ("flow = 10", "flow = nan", 10, "flow"),
        ("needs = { flow = 20 }", "parallel = [\"works\"]", 15, "cycle"),
        ("min = 1", "min = 4", 14, "above the maximum"),
        ("count = 5", "count = 100001", 9, "100000"),
        ("[\"east\", \"west\"]", "{ east = 20000, west = 1 }", 16, "limit of 20000"),
        ("goal = ", "version = 2\ngoal = ", 1, "version"),
    ] {
        let folder = works(&[(old, new)], "");
        for command in ["sos check", "run"] {
            assert_refused(&folder, &format!("{command} s.toml"), &format!("s.toml:{line}"));
            assert_refused(&folder, &format!("{command} s.toml"), cause);
        }
    }
    assert_refused(".", "sos check schelling", "no system of systems");
}

/// Two crews take five minutes to form, and then a minute to go on the road together.
fn ambulances(medics: u32, more: &str) -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    let system = format!(
        "version = 1\ngoal = 'city'\n[levels]\nperson = '1s'\ncrew = '1s'\nstation = '1s'\n\
        [capacities]\ncare = ''\n[components.medic]\ncount = {medics}\ncapacities.care = 1\n\
        [groups.crew]\nlevel = 'crew'\nforming = '5m'\nroles.medic = {{ players = 'medic', max = 1 }}\n\
        [groups.road]\nlevel = 'station'\nforming = '1m'\nroles.unit = {{ players = 'crew', min = 2, each.care = 1 }}\n\
        [goals.city]\ngroup = 'road'\nparallel = {{ crew = 2 }}\n[goals.crew]\ngroup = 'crew'\n{more}"
    );
    std::fs::write(folder.path().join("s.toml"), system).unwrap();
    folder
}

fn is_met(folder: &tempfile::TempDir, until: u32) -> bool {
    json_in(folder, &format!("run s.toml --until {until}"))["metrics"]["met"] == 1
}

#[test]
fn a_group_of_groups_is_met_when_the_check_says_that_it_has_formed() {
    let folder = ambulances(2, "");
    assert_eq!(json_in(&folder, "sos check s.toml")["organisation"]["ready"], 360.0);
    assert_eq!(
        [299, 300, 359, 360].map(|until| is_met(&folder, until)),
        [false, false, false, true]
    );
}

#[test]
fn a_group_of_groups_takes_its_time_for_a_late_player_and_for_a_new_goal() {
    let late = ambulances(1, "[[disturbances]]\nat = 1000\narrive = 'medic'");
    assert_eq!([1355, 1380].map(|until| is_met(&late, until)), [false, true]);

    let fair = "[goals.fair]\ngroup = 'road'\nparallel = { crew = 2 }\n";
    let anew = ambulances(2, &format!("{fair}[[disturbances]]\nat = 1000\ngoal = 'fair'"));
    assert_eq!([999, 1055, 1080].map(|until| is_met(&anew, until)), [true, false, true]);
}
