use crate::*;

#[test]
fn compare_says_that_the_dilemma_depends_on_the_schedule_and_draws_it() {
    let folder = tempfile::tempdir().unwrap();
    let words = "compare dilemma --activators buffered,sampled --seeds 10 --until 200 --out .";
    let summary = text(&rolecall(&folder, words).stdout);
    assert!(summary.contains("cooperators depends on the schedule"), "{summary}");
    let record: Value = serde_json::from_str(&read(&folder, "compare.json")).unwrap();
    assert_eq!(record["activators"]["buffered"]["cooperators"]["mean"], 2816.0);
    assert!(record["differences"]["sampled"]["cooperators"]["high"].as_f64() < Some(-2700.0));
    assert_eq!(read(&folder, "trajectories.csv").lines().count(), 1 + 2 * 201);
    assert!(read(&folder, "cooperators.svg").contains("sampled"));
}

#[test]
fn compare_pairs_the_seeds_of_plain_runs_on_any_number_of_threads() {
    let compare = |threads| {
        json(&format!(
            "compare schelling --activators sequential,events --seeds 3 --seed 7 --threads {threads}"
        ))
    };
    let (found, alike) = (compare(1), |seed| {
        metric(&format!("run schelling --seed {seed} --activator events"), "alike")
    });
    assert_eq!(found, compare(4));
    let mean = found["activators"]["events"]["alike"]["mean"].as_f64().unwrap();
    assert!((mean - (7..10).map(alike).sum::<f64>() / 3.0).abs() < 1e-12);
    assert!(
        found["verdicts"]["alike"]["text"]
            .as_str()
            .unwrap()
            .contains("no difference in alike was found at 3 seeds")
    );
}
