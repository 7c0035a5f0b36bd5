//! Input past each limit is refused within little memory and time.
#![cfg(target_os = "linux")]

use super::*;
use std::fs;

/// `m.toml` holds the text. The program gets 300 MB, and ten seconds of the processor.
fn assert_refused_cheaply(file: &str, words: &str, cause: &str) {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("m.toml"), file).unwrap();
    fs::write(folder.path().join("a.luau"), "return {}").unwrap();
    let script = format!("ulimit -d 300000; ulimit -t 10; rolecall {words}");
    let output = shell(&folder, &script).output().unwrap();
    let error = text(&output.stderr);
    let is_refused = matches!(output.status.code(), Some(1 | 2)) && error.contains(cause);
    assert!(
        is_refused && error.len() < 2000,
        "{words} {file:.200}: {}, {error:.2000}",
        output.status
    );
}

#[test]
fn flags() {
    for (words, cause) in [
        ("run schelling --until 1e10", "9000000000"),
        ("run schelling --until 1e9 --out out", "limit"),
        ("run schelling --threads 1025", "1024"),
        ("run life --set width=1e5 --set height=1e5", "limit"),
        ("run wolf-sheep --set sheep=1e9", "20000000"),
        ("run schelling --activator poisson:1e12", "1000000"),
        ("run port --set quays=1e6", "must be"),
        ("compare schelling --activators shuffled,buffered --seeds 100001", "100000"),
        (
            "compare schelling --activators shuffled,buffered --until 1e8 --every 1 --out out",
            "limit",
        ),
        ("sweep flocking --vary sight=0..9:1e-9 --out out", "1000000"),
        ("sweep flocking --vary sight=0..9:1e-4 --vary birds=1..99999 --out out", "limit"),
        ("sweep flocking --vary sight=0..9 --lhs 1e9 --out out", "1000000"),
        ("sos resilience port --k 1001", "1000"),
        ("run /dev/zero", "16 MiB"),
        ("run life --set pattern=/dev/zero", "16 MiB"),
        ("run port --set ships=/dev/zero", "16 MiB"),
        ("resume /dev/zero", "not a checkpoint"),
    ] {
        assert_refused_cheaply("", words, cause);
    }
}

#[test]
fn scenarios_and_scripted_models() {
    let nested = |steps, depth| {
        let tables =
            (0..depth).map(|it| format!("[[schedule{}]]\nsteps = {steps}\n", ".inner".repeat(it)));
        let last = format!("[[schedule{}]]\nevolve = true", ".inner".repeat(depth));
        format!("model = 'wolf-sheep'\n{}{last}", String::from_iter(tables))
    };
    let agents = "[agents.a]\nrole = 'g/a'\n";
    let fields = String::from_iter((0..9).map(|it| format!("[fields.f{it}]\n")));
    for (file, cause) in [
        ("model = 'm.toml'".into(), "build on"),
        (nested(1, 9), "8 deep"),
        (nested(1001, 2), "from 1 to 999"),
        (format!("model = 'life'\nuntil = {}", "{a=".repeat(100_000)), "not valid TOML"),
        (format!("{agents}count = 3000000"), "2000000"),
        (format!("{agents}count = 2000000\nstate.a = '{}'", "a".repeat(9000)), "2 GiB"),
        (format!("{agents}[world]\nspace = 'grid'\nwidth = 9000\n{fields}"), "limit"),
        (
            format!(
                "{agents}[params]\n{}",
                String::from_iter((0..1001).map(|it| format!("p{it} = 1\n")))
            ),
            "1000 entries",
        ),
    ] {
        assert_refused_cheaply(&file, "run m.toml", cause);
    }
}

#[test]
fn patterns_and_systems() {
    for pattern in ["x = 9, y = 9\n99999999999999o!", "x = 999999999, y = 999999999\n999999999o!"] {
        assert_refused_cheaply(pattern, "run life --set pattern=m.toml", "m.toml");
    }
    let system = "goal = 'g0'\n[levels]\nlow = 1\nhigh = 2\n[capacities]\nc = 'x'\n[components.k]\ncount = 1\ncapacities = { c = 1 }\n\
        [groups.crew]\nlevel = 'high'\nroles.r = {}\n";
    let goals = |depth, fan| {
        let goals = (0..depth).map(|it| {
            format!("[goals.g{it}]\nlevel = 'high'\nparallel = {{ g{} = {fan} }}\n", it + 1)
        });
        format!(
            "{system}{}[goals.g{depth}]\nneeds = {{ c = 1 }}\ngroup = 'crew'",
            String::from_iter(goals)
        )
    };
    for (file, cause) in [
        (goals(0, 1).replace("count = 1", "count = 1000000000"), "100000"),
        (goals(1, 1_000_000_000), "20000"),
        (goals(5000, 1), "1000"),
    ] {
        assert_refused_cheaply(&file, "sos check m.toml", cause);
    }
}
