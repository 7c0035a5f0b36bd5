//! A scripted model's files, parameters and metrics.

use super::{slips::assert_fails, *};
use serde_json::json;

const IDLE: &str = "return { step = function() end }";

#[test]
fn metrics_with_where_and_by_agree_with_a_plain_count_of_the_rows() {
    let model = r#"until = 1
        params.old = 65
        [metrics]
        ill = { count = "g/a", where = "ill and age >= old or town == 'Oil and gas'", by = "town" }
        well = { mean = "age", where = "not ill", by = "age", bins = [18, "old"] }
        towns = { distinct = "town", by = "ill" }"#;
    for seed in 0..5 {
        let (mut rng, towns) = (Rng::new(seed), ["Aix", "Oil and gas", "007"]);
        let rows =
            Vec::from_iter((0..200).map(|_| (towns[rng.below(3)], rng.below(90), rng.chance(0.5))));
        let file = String::from_iter(
            rows.iter().map(|(town, age, ill)| format!("{town};{age};{ill}\r\n")),
        );
        let folder = with_files(
            scripted_model(model, "from = 'p.csv'", IDLE),
            &[("p.csv", &format!("People\r\nTown;Age;Ill\r\n{file}"))],
        );
        let metrics = json_in(&folder, "run m.toml")["metrics"].take();
        let ill = || rows.iter().filter(|it| (it.2 && it.1 >= 65) || it.0 == towns[1]);
        assert_eq!(metrics["ill"], ill().count());
        for town in towns {
            assert_eq!(
                metrics[format!("ill_{}", town.replace(' ', "_"))],
                ill().filter(|it| it.0 == town).count()
            );
        }
        for (name, ages) in [("under_18", 0..18), ("18_to_65", 18..65), ("from_65", 65..99)] {
            let ages = Vec::from_iter(
                rows.iter().filter(|it| !it.2 && ages.contains(&it.1)).map(|it| it.1),
            );
            assert_eq!(
                metrics[format!("well_{name}")].as_f64(),
                Some(ages.iter().sum::<usize>() as f64 / ages.len() as f64)
            );
        }
        assert_eq!([&metrics["towns"], &metrics["towns_true"]], [3, 3]);
    }
}

#[test]
fn a_record_holds_its_inputs_and_modules_and_a_sweep_notices_their_change() {
    let model = "until = 2\nparams.people = { file = 'in/p.csv' }\nworld.space = 'grid'\nfields.h = { initial = 'in/h.asc', missing = 0 }\nmetrics.got.sum = 'got'";
    let script = "local rules = require('./lib/rules')\nreturn { step = function(self, cx) self.got = rules.scale * self.size * cx:query('field', 'h') end }";
    let files = [
        ("in/p.csv", "x,y,size\n0,0,1\n2,1,\n1,1,5"),
        ("in/h.asc", "ncols 3\nnrows 2\nNODATA_value -9\n1 2 3\n4 -9 -6"),
        ("lib/rules.luau", "return { scale = require('./scale') }"),
        ("lib/scale.luau", "return 10"),
        ("other.csv", "x,y,size\n1,0,1"),
    ];
    let folder =
        with_files(scripted_model(model, "from = 'people'\nstate.size = 2", script), &files);
    assert_eq!(json_in(&folder, "run m.toml --out run --save half")["metrics"]["got"], -110);
    let swept =
        json_in(&folder, "sweep m.toml --vary people=in/p.csv,other.csv --seeds 1 --out sweep");
    assert_eq!(swept["means"][1]["metrics"][0]["mean"], 20.0);
    let folder = with_files(folder, &[("in/h.asc", "ncols 3\nnrows 2\n1 2 3 4 5 6")]);
    assert_refused(
        &folder,
        "sweep m.toml --vary people=in/p.csv,other.csv --seeds 1 --out sweep",
        "differs in `files`",
    );
    ["in", "lib"].iter().for_each(|it| std::fs::remove_dir_all(folder.path().join(it)).unwrap());
    assert_eq!(json_in(&folder, "replay run")["matches"], true);
    assert_eq!(json_in(&folder, "resume half --until 3")["metrics"]["got"], -110);
}

#[test]
fn texts_lists_and_the_rows_of_a_file_reach_a_script() {
    let model = "until = 1\nparams = { town = 'Aix (old)', shares = [1, 2.5], prices = { file = 'prices.csv' } }\nmetrics.all.sum = 'all'";
    let script = "return { step = function(self, cx) print('hello') self.all = #cx.params.town + cx.params.shares[2] + cx.params.prices[2].unit_price end }";
    let files = [
        ("prices.csv", "Day,Unit price\n1,100\n2,200"),
        ("more.toml", "model = 'm.toml'\nparams.shares = [0, 30]"),
    ];
    let folder = with_files(scripted_model(model, "", script), &files);
    for (words, all) in
        [("m.toml", 211.5), ("m.toml --set shares=3,4 --set town=Ur", 206.0), ("more.toml", 239.0)]
    {
        json_in(&folder, &format!("run {words} --out run --force"));
        assert_eq!(json_in(&folder, "replay run")["metrics"]["all"].as_f64(), Some(all));
    }
    assert_refused(&folder, "run m.toml --set shares=1,b", "a list of numbers");
    assert!(
        text(&rolecall(&folder, "run m.toml").stderr)
            .contains("at time 1, agent 0, a.luau:1: hello")
    );
}

#[test]
fn only_nil_takes_an_agent_that_lacks_the_field() {
    for (condition, count) in [
        ("pay != 100", 1),
        ("town != Aix", 1),
        ("town == nil", 1),
        ("pay ~= nil", 2),
        ("ill != true", 2),
    ] {
        let model = format!("until = 1\nmetrics.n = {{ count = 'g/a', where = '{condition}' }}");
        let file = [("f.csv", "n,pay,town,ill\n1,100,Aix,true\n2,NA,,\n3,7,Ur,false")];
        let folder = with_files(scripted_model(&model, "from = 'f.csv'", IDLE), &file);
        assert_eq!(json_in(folder, "run m.toml")["metrics"]["n"], count, "{condition}");
    }
}

#[test]
fn a_bad_cell_or_a_full_world_is_refused_in_the_models_words() {
    let grid = "world = { space = 'grid', width = 2 }";
    for (model, agents, file, cause) in [
        (
            "",
            "from = 'f.csv'",
            "age,n\n1,1\n2,2\n3x,3",
            "f.csv:4: column `age`: `3x` is not a number",
        ),
        (grid, "from = 'f.csv'", "x,y\n0,0\n0,2", "f.csv:3: column `y`: must be within the world"),
        (
            grid,
            "from = 'f.csv'",
            "x,y\n0,1\n0,1",
            "f.csv:3: column `x`: an earlier row has the cell 0, 1",
        ),
        (grid, "count = 5", "", "the world is full: it has 4 places"),
        (grid, "from = 'f.csv'\ncount = 1", "n\n1", "only one of"),
        (
            &format!("{grid}\nfields.h.initial = 'f.csv'"),
            "",
            "1,2\n3,",
            "f.csv:2: column 2: has no value",
        ),
        (
            &format!("{grid}\nfields.h.initial = 'f.csv'"),
            "",
            "1,2,3",
            "3 columns and 1 rows, and the world is 2 by 2",
        ),
        ("metrics.n = { count = 'g/a', where = 'town == Aix & ill' }", "", "", "joined by `and`"),
        ("metrics.n = { count = 'g/a', by = 'stage' }", "", "", "list its values in `groups`"),
        (
            "metrics.n = { count = 'g/a', where = 'age > sixty' }",
            "",
            "",
            "unknown parameter `sixty`",
        ),
    ] {
        assert_refused(
            with_files(scripted_model(model, agents, IDLE), &[("f.csv", file)]),
            "run m.toml",
            cause,
        );
    }
    let script = "return { step = function(self) self.age = 1 end }";
    let assert_fails = |model: &str, script, flags, cause| {
        assert_fails(&format!("{model}\nagents.a.role = 'g/a'"), script, flags, cause)
    };
    assert_fails(
        "metrics.n = { count = 'g/a', where = 'age == old' }",
        script,
        "",
        "cannot be compared with `old`",
    );
    assert_fails(
        "metrics.n = { count = 'g/a', where = 'aeg > 0' }",
        script,
        "",
        "unknown field `aeg`",
    );
    assert_fails(
        grid,
        "return { step = function(_, cx) cx:move('up') end }",
        "",
        "`move` takes a place",
    );
}

#[test]
fn an_agent_without_a_place_sees_all_of_a_full_grid() {
    let model = "until = 1\nworld = { space = 'grid', width = 2 }\nmetrics.seen = { sum = 'seen', role = 'g/a' }\n\
        agents.b = { role = 'g/b', count = 4, script = 'a.luau' }";
    let script =
        "return { step = function(self, cx) self.seen = cx:position() or #cx:query('all') end }";
    assert_eq!(
        json_in(scripted_model(model, "place = false", script), "run m.toml")["metrics"],
        json!({"seen": 4})
    );
}

#[test]
fn the_seir_model_reaches_fewer_with_its_lockdown_and_reports_by_age() {
    let folder = tempfile::tempdir().unwrap();
    json_in(&folder, "examples .");
    let run = "run scenarios/scripted/seir.toml --set people=scenarios/scripted/data/few-people.csv \
        --set contacts=scenarios/scripted/data/few-contacts.csv";
    let [with, without] = [0.9, 0.0]
        .map(|it| json_in(&folder, &format!("{run} --set lockdown={it}"))["metrics"].take());
    let reached = |it: &Value, group: &str| it[format!("reached{group}")].as_f64().unwrap();
    assert!(2.0 * reached(&with, "") < reached(&without, ""), "{with} {without}");
    assert_eq!(
        ["_0-17", "_18-39", "_40-64", "_65+"].map(|it| reached(&with, it)).iter().sum::<f64>(),
        reached(&with, "")
    );
}

#[test]
fn axelrods_villages_end_in_more_cultures_when_there_are_more_traits() {
    let run = |traits| {
        json(&format!("run @scripted/axelrod.toml --set features=3 --set traits={traits}"))
    };
    let (few, many) = (run(2), run(20));
    assert!(few["stopped_by"] == "active == 0" && few["time"] == few["metrics"]["stop_time"]);
    assert!(
        few["metrics"]["cultures"].as_u64() <= Some(2)
            && many["metrics"]["cultures"].as_u64() > Some(30)
    );
}
