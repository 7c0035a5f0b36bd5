//! Each model against its known results. Those of the three comparison models are with the benchmarks.

use crate::*;
use std::collections::BTreeMap;

#[test]
fn the_dilemma_gives_its_exact_counts() {
    let buffered = series("run dilemma --until 217");
    assert_eq!(
        [1, 10, 30, 100, 217].map(|step| buffered[step]),
        [9792.0, 9548.0, 7364.0, 2620.0, 3920.0]
    );
    let sequential = series("run dilemma --until 10 --activator sequential");
    assert_eq!([1, 2, 10].map(|step| sequential[step]), [9554.0, 7414.0, 5998.0]);
}

#[test]
fn a_wrapped_dilemma_settles_at_the_known_share() {
    let counts =
        series("run dilemma --until 300 --set side=200 --set wrap=true --set defectors=0.1");
    let share = counts[201..].iter().sum::<f64>() / 100.0 / 40_000.0;
    assert!((0.31..0.322).contains(&share), "{share}");
}

#[test]
fn cooperation_dies_out_in_random_order_unless_temptation_is_lower() {
    for policy in ["sampled", "shuffled", "poisson"] {
        assert_eq!(
            metric(&format!("run dilemma --until 250 --activator {policy}"), "cooperators"),
            0.0
        );
    }
    assert!(metric("run dilemma --activator sampled --set temptation=1.7", "cooperators") > 1000.0);
}

#[test]
fn life_reads_plain_text_and_keeps_to_the_grid_that_a_file_declares() {
    let folder = tempfile::tempdir().unwrap();
    let alive = |pattern: &str, flags: &str| {
        std::fs::write(folder.path().join("p"), pattern).unwrap();
        json_in(&folder, &format!("run life --set pattern=p --until 60{flags}"))["metrics"]["alive"]
            .take()
    };
    // A glider ends as a block in the corner of a plane.
    let bounded = "x = 3, y = 3, rule = B3/S23:P10,10\n3o$o$bo!";
    assert_eq!([alive(bounded, ""), alive(bounded, " --set wrap=true")], [4, 5]);
    assert_eq!(alive("!Name: Glider\nOOO\nO\n.O\n", ""), 5);
}

#[test]
fn life_gives_the_counts_of_the_r_pentomino_and_diehard() {
    let pentomino = series("run @r-pentomino.toml --until 100 --set width=120 --set height=120");
    assert_eq!([10, 50, 100].map(|step| pentomino[step]), [11.0, 64.0, 121.0]);
    assert_eq!(
        series("run life --until 130 --set pattern=@patterns/diehard.rle")[129..],
        [2.0, 0.0]
    );
}

#[test]
#[ignore = "it takes 400 million turns"]
fn the_r_pentomino_settles_at_116_cells() {
    assert_eq!(metric("run @r-pentomino.toml", "alive"), 116.0);
}

#[test]
fn the_queue_agrees_with_erlangs_formula() {
    for (arrivals, rate, servers) in [(0.8, 1.0, 1), (2.4, 1.0, 3), (5.0, 0.75, 8)] {
        let load: f64 = arrivals / rate;
        let blocked = (1..=servers).fold(1.0, |b, n| load * b / (f64::from(n) + load * b));
        let waits = blocked / (1.0 - load / f64::from(servers) * (1.0 - blocked));
        let stay = 1.0 / rate + waits / (f64::from(servers) * rate - arrivals);
        let words = format!(
            "run queue --set arrival_rate={arrivals} --set service_rate={rate} --set servers={servers} --until {}",
            8e5 / arrivals
        );
        let measured = metric(&words, "mean_stay");
        assert!((measured / stay - 1.0).abs() < 0.03, "{measured} against {stay}");
    }
}

#[test]
fn the_order_alone_decides_whether_the_prey_is_caught() {
    assert_eq!(series("run pursuit --until 2 --activator sequential"), [0.0, 1.0, 1.0]);
    assert_eq!(series("run pursuit --activator reversed"), [0.0; 21]);
}

#[test]
fn termites_make_fewer_piles_and_lose_no_chip() {
    for policy in ["shuffled", "buffered"] {
        let [start, end] = [0, 2000].map(|time| {
            json(&format!("run termites --until {time} --activator {policy}"))["metrics"].clone()
        });
        let of = |metrics: &Value, name| metrics[name].as_u64().unwrap();
        assert!(3 * of(&end, "piles") < of(&start, "piles"), "{start} {end}");
        assert_eq!(of(&end, "lying") + of(&end, "carried"), of(&start, "lying"));
    }
}

#[test]
fn ants_bring_home_more_food_with_pheromones() {
    for seed in 0..3 {
        let [with, without] = [true, false]
            .map(|it| metric(&format!("run ants --seed {seed} --set pheromones={it}"), "food"));
        assert!(with > 1.5 * without, "{with} against {without}");
    }
}

#[test]
fn a_deal_takes_its_messages_and_each_delivery_leads_back_to_its_request() {
    for policy in ["shuffled", "buffered", "events", "free"] {
        let folder = tempfile::tempdir().unwrap();
        let run = json_in(
            &folder,
            &format!("run market --until 3 --set providers=7 --activator {policy} --trace t"),
        );
        let mail = serde_json::json!({"sent": 5100, "handled": 5100, "waiting": 0, "dead": 0});
        assert_eq!((&run["metrics"]["deals"], &run["mail"]), (&300.into(), &mail), "{policy}");
        let lines = read(&folder, "t");
        let lines = lines.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
        let by_id: BTreeMap<_, _> = lines.map(|line| (line["id"].as_u64(), line)).collect();
        let mut requests = Vec::new();
        for delivery in by_id.values().filter(|line| line["to_role"] == "market/client") {
            let causes: Vec<_> =
                std::iter::successors(Some(delivery), |it| by_id.get(&it["cause"].as_u64()))
                    .collect();
            let roles: Vec<_> =
                causes.iter().map(|it| &it["from_role"].as_str().unwrap()[7..]).collect();
            assert_eq!(roles, ["provider", "broker", "provider", "broker", "client"]);
            assert_eq!(causes[4]["from"], delivery["to"]);
            requests.push(causes[4]["id"].as_u64());
        }
        requests.sort();
        requests.dedup();
        assert_eq!((by_id.len(), requests.len()), (5100, 300));
    }
}

#[test]
fn every_model_runs_under_every_policy_and_threads_change_no_digest() {
    let catalogue = json("models");
    for model in catalogue["models"].as_array().unwrap() {
        let name = model["name"].as_str().unwrap();
        // Large enough to be shared out among threads.
        let size = match name {
            "wolf-sheep" => " --set sheep=900 --set wolves=600 --set side=50",
            "flocking" => " --set birds=9000 --set side=300",
            "schelling" => " --set side=160 --set agents=2e4 --set wants=5",
            "market" => " --set clients=600",
            "termites" => " --set termites=600",
            "ants" => " --set ants=600",
            "epidemic" => " --set people=2e4 --set first_cases=500",
            "queue" => " --set servers=600 --set arrival_rate=500",
            _ => "",
        };
        let run = |policy: &str, threads| {
            json(&format!("run {name}{size} --until 6 --activator {policy} --threads {threads}"))
        };
        for policy in
            catalogue["policies"].as_array().unwrap().iter().map(|it| it.as_str().unwrap())
        {
            if ["port", "ambulances"].contains(&name) && policy == "free" {
                assert_refused(".", "run port --activator free", "decision must be over");
                continue;
            }
            let report = run(policy, 1);
            assert_eq!(report["repeatable"], policy != "free");
            assert!(
                report["turns"].as_u64().max(report["mail"]["handled"].as_u64()) > Some(0)
                    && report["digest_omits"] == Value::Array(vec![]),
                "{report}"
            );
            for threads in if policy == "buffered" { &[2, 8][..] } else { &[] } {
                assert_eq!(run(policy, *threads)["digest"], report["digest"], "{name}");
            }
        }
    }
}

#[test]
fn the_epidemic_reaches_the_share_that_percolation_gives() {
    // An edge carries the illness with the chance `t`, and the share solves s = 1 - exp(-8 t s).
    let t: f64 = 0.05 / (1.0 - 0.95 * 0.8);
    let share = (0..200).fold(1.0, |share, _| 1.0 - (-8.0 * t * share).exp());
    let reached = metric(
        "run epidemic --set people=6e4 --set first_cases=60 --until 200 --every 200",
        "recovered",
    );
    assert!((reached - share).abs() < 0.015, "{reached} against {share}");
}
