//! `report`, and the tables as pandas reads them.

use super::*;
use std::fs;

#[test]
fn each_kind_of_result_gets_a_self_contained_page_in_which_names_stay_text() {
    let folder = &tempfile::tempdir().unwrap();
    json_in(folder, "new . --script");
    let model = read(folder, "scenario.toml").replace("schelling-luau", "<script>x</script>");
    fs::write(folder.path().join("m.toml"), model.replace("alike = {", "'<b>&' = {")).unwrap();
    for (name, words, figure, says) in [
        ("run", "run", "happy.svg", "rolecall replay run"),
        (
            "compare",
            "compare --activators shuffled,buffered --seeds 3",
            "happy.svg",
            "--activators shuffled,buffered",
        ),
        (
            "curve",
            "sweep --vary side=3,9,12 --seeds 2 --series",
            "happy-over-time.svg",
            "--set side=3 --seed 1",
        ),
        (
            "map",
            "sweep --vary wants=1..3 --vary radius=1..3 --seeds 2",
            "happy-map.svg",
            "9 settings",
        ),
        (
            "cube",
            "sweep --vary wants=1..6 --vary activator=shuffled,buffered --lhs 4 --seeds 2",
            "happy-by-activator.svg",
            "hypercube",
        ),
        (
            "least",
            "threshold --vary radius=0..3 --goal happy>=0 --seeds 3",
            "threshold.svg",
            "The smallest radius",
        ),
    ] {
        rolecall(folder, &format!("{words} m.toml --set agents=50 --until 2 --out {name}"));
        json_in(folder, &format!("report {name}"));
        let page = read(folder, &format!("{name}/report.html"));
        assert!(
            page.contains(&read(folder, &format!("{name}/figures/{figure}")))
                && page.contains(says),
            "{name}"
        );
        assert!(page.contains("&lt;script&gt;x"));
        let page = page.replace("href=\"data:", "");
        assert!(
            ["<script", "<b>", "src=", "href=", "NaN"].iter().all(|it| !page.contains(it)),
            "{name}"
        );
    }
    json_in(folder, "report run");
    fs::write(folder.path().join("run/figures/happy.svg"), "retouched").unwrap();
    assert_refused(folder, "report run", "--force");
    assert_refused(folder, "report .", "holds no result");
}

const READ_BOTH: &str = r#"
import glob, pandas
files = glob.glob("[a-d]/*.csv")
assert len(files) == 8, files
for csv in files:
    parquet = pandas.read_parquet(csv.replace(".csv", ".parquet"))
    assert len(parquet) > 0
    pandas.testing.assert_frame_equal(pandas.read_csv(csv), parquet, check_dtype=False, rtol=1e-12, atol=0)
    pandas.testing.assert_frame_equal(pandas.read_csv(csv, float_precision="round_trip"), parquet, check_dtype=False, check_exact=True)
typed = pandas.read_parquet("e/runs.parquet")
assert list(typed.code) == ["007", "1e3", "-x", "'-x", "true"], typed.code
assert [str(typed[it].dtype) for it in ["seed", "n", "rate", "on", "-all"]] == ["uint64", "int64", "float64", "bool", "float64"]
"#;

#[test]
#[ignore = "it needs Python with pandas and pyarrow, named by PYTHON"]
fn pandas_reads_the_same_tables_from_csv_and_from_parquet() {
    let model = r#"until = 1
        params = { n = 1, rate = 0.5, on = true, code = { default = "007", choices = ["007", "1e3", "-x", "'-x", "true"] } }
        metrics = { "-all" = { count = "g/a" } }"#;
    let folder = &scripted_model(model, "", "return { step = function() end }");
    for words in [
        "sweep m.toml --vary code=007,1e3,-x,'-x,true --vary n=2 --vary rate=2 --vary on=true --seeds 1 --out e",
        "sweep schelling --vary side=5,50 --vary activator=shuffled,buffered --seeds 2 --series --agents --out a",
        "run port --until 1h --agents --out b",
        "compare queue --activators events,shuffled --seeds 3 --until 5000 --seed 18446744073709551610 --out c",
        "sweep dilemma --vary wrap=true,false --vary temptation=1.5..2:0.25 --until 2 --seeds 1 --out d",
    ] {
        rolecall(folder, words);
    }
    let python = std::env::var("PYTHON").unwrap_or("python3".into());
    let read = Command::new(python).current_dir(folder).args(["-c", READ_BOTH]).output().unwrap();
    assert!(read.status.success(), "{}", text(&read.stderr));
}

#[test]
fn values_that_span_decades_stand_evenly_spaced() {
    let folder = tempfile::tempdir().unwrap();
    json_in(
        &folder,
        "sweep queue --until 9 --vary service_rate=1,0.001,0.1,0.01 --seeds 2 --out .",
    );
    json_in(&folder, "report .");
    let figure = read(&folder, "figures/served-by-service_rate.svg");
    let x = |label: &str| {
        let (before, _) = figure.rsplit_once(&format!(">\n{label}\n<")).unwrap();
        before.rsplit_once(" x=\"").unwrap().1.split('"').next().unwrap().parse::<i32>().unwrap()
    };
    let gaps = [x("0.01") - x("0.001"), x("0.1") - x("0.01")];
    assert!(gaps[0] > 50 && gaps[0].abs_diff(gaps[1]) < 3, "{gaps:?}");
}

#[test]
fn a_sweeps_page_counts_the_seeds_behind_each_mean_and_draws_runs_that_end_with_no_value() {
    let script =
        "return { step = function(self, cx) if math.random() < 0.5 then cx:stop() end end }";
    let folder =
        &scripted_model("until = 1\n[metrics]\nx = { mean = 'x' }", "state = { x = 1 }", script);
    json_in(folder, "sweep m.toml --vary activator=shuffled --seeds 12 --series --out .");
    json_in(folder, "report .");
    let left = sweeps::rows(folder, "runs.csv").iter().filter(|it| it["x"] == "1").count();
    let page = read(folder, "report.html");
    for words in [" seeds, with", " to 12 seeds, with", " of 12 seeds)"] {
        assert!(left < 12 && page.contains(&format!("{left}{words}")), "{words}");
    }
}

/// The text of each file that a report offers.
fn downloads(page: &str, kind: &str) -> Vec<String> {
    let decoded = |rest: &str| {
        let mut decoder = shell(".", "printf %s \"$0\" | base64 -d");
        text(&decoder.arg(rest.split('"').next().unwrap()).output().unwrap().stdout)
    };
    page.split(&format!("href=\"data:{kind};base64,")).skip(1).map(decoded).collect()
}

#[test]
fn a_sweeps_report_answers_first_explains_its_axes_and_varies_one_at_a_time() {
    let folder = &tempfile::tempdir().unwrap();
    json_in(
        folder,
        "sweep schelling --vary wants=1..5 --vary activator=shuffled,buffered --until 3 --seeds 2 --series --out .",
    );
    json_in(folder, "report .");
    let page = read(folder, "report.html");
    assert!(page.contains(
        "</h1><p class=\"answer\">At the end, the mean of <code>happy</code> ranges from"
    ));
    let figure = read(folder, "figures/alike-over-time-by-activator.svg");
    assert!(
        ["alike: The mean number of", "wants: Neighbours", "All curves have wants=3."]
            .iter()
            .all(|it| figure.contains(it))
    );
    assert!(
        read(folder, "figures/alike-over-time-by-wants.svg")
            .contains("All curves have activator=shuffled.")
    );
    assert!(downloads(&page, "image/svg+xml").contains(&figure));
    let runs = sweeps::rows(folder, "runs.csv");
    let alike = runs.iter().filter(|it| it["wants"] == "3" && it["activator"] == "buffered");
    let mean = alike.map(|it| it["alike"].parse::<f64>().unwrap() / 2.0).sum::<f64>();
    let data = downloads(&page, "text/csv").pop().unwrap();
    let last = Vec::from_iter(data.lines().last().unwrap().split(','));
    assert!(
        data.starts_with("activator,time (steps),alike,low,high\n")
            && last[..2] == ["buffered", "3"],
        "{data}"
    );
    assert!((last[2].parse::<f64>().unwrap() - mean).abs() < 1e-9);
}

#[test]
fn a_runs_report_has_units_and_marks_and_the_ports_rate_is_the_present_one() {
    let folder = &tempfile::tempdir().unwrap();
    json_in(
        folder,
        "run port --set lose=8 --set quays=1 --set vehicles_per_quay=8 --until 150m --out .",
    );
    json_in(folder, "report .");
    assert!(read(folder, "report.html").contains("After 9000 s with seed 0, <code>shortfall</code> is 60 containers/h, <code>rate</code> is 0 containers/h and"));
    let figure = read(folder, "figures/rate.svg");
    assert!(
        ["rate (containers/h)", "time (h)", "Triangles mark disturbances"]
            .iter()
            .all(|it| figure.contains(it))
    );
    assert_eq!(metric("run port --until 1h", "rate"), 120.0);
}

#[test]
fn the_ports_last_sample_accounts_for_every_container() {
    let [arrived, waiting, carried, delivered] =
        ["arrived", "waiting", "carried", "delivered"].map(|it| metric("run port --until 1h", it));
    assert!(carried > 0.0 && arrived - waiting - carried - delivered <= 4.0, "one for each crane");
}
