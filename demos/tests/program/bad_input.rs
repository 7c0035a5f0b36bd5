use crate::*;

#[test]
fn a_bad_flag_exits_with_2_and_names_the_cause_and_the_nearest_name() {
    let cases = [
        ("run shelling", "did you mean `schelling`?"),
        ("models wolfsheep", "did you mean `wolf-sheep`?"),
        ("run missing.toml", "cannot read missing.toml"),
        ("run schelling --set sides=3", "did you mean `side`?"),
        ("run schelling --set side", "must be KEY=VALUE"),
        (
            "run schelling --set side=0",
            "--set side: must be a whole number from 1 to 10000, not `0`",
        ),
        ("run schelling --set side=1e12", "from 1 to 10000"),
        ("run schelling --set agents=1601", "at most 1600"),
        ("run schelling --set side=10", "agents: must be at most 100 (side * side), not `1000`"),
        ("run wolf-sheep --set wolf_breed=nan", "from 0 to 1"),
        ("run life --set width=1e6 --set height=1e6", "limit"),
        ("run life --set width=7 --set pattern=@patterns/diehard.rle", "8 by 3, and does not fit"),
        ("run schelling --activator shufled", "did you mean `shuffled`?"),
        ("run schelling --activator buffered:rondom", "did you mean `random`?"),
        ("run schelling --activator town/residents=buffered", "did you mean `town/resident`?"),
        ("run schelling --until -1", "--until: must be"),
        ("run schelling --until 1e300", "9000000000"),
        ("run schelling --until 2h", "number of steps"),
        ("run schelling --every 0", "--every: must be at least"),
        ("run schelling --every 1e-9 --out never", "limit"),
        ("run schelling --threads 0", "from 1 to 1024"),
        ("run schelling --seed x", "--seed: must be"),
        ("compare schelling --activators buffered", "two policies"),
        ("compare schelling --activators buffered,sampled --seeds 1", "from 2 to"),
    ];
    let folder = tempfile::tempdir().unwrap();
    cases.into_iter().for_each(|(words, cause)| assert_refused(&folder, words, cause));
    assert_eq!(std::fs::read_dir(&folder).unwrap().count(), 0);
}

#[test]
fn a_bad_scenario_exits_with_2_and_names_file_line_and_key() {
    let deep = format!("model = 'life'\nuntil = {}", "[".repeat(100_000));
    let cases = [
        ("", "s.toml:1: the key `model` is missing"),
        ("model = 'life'\nuntill = 3", "s.toml:2: unknown key `untill`; did you mean `until`?"),
        (
            "model = 'life'\n[params]\n\nwidth = 2.5",
            "s.toml:4: params.width: must be a whole number",
        ),
        (
            "model = 'flocking'\n[params]\nsight = inf",
            "s.toml:3: params.sight: must be a number from 0",
        ),
        (
            "model = 'life'\n[params]\nwdth = 3",
            "s.toml:3: params: unknown parameter `wdth`; did you mean `width`?",
        ),
        ("model = 'life'\n[activators]\n'board/cel' = 'events'", "did you mean `board/cell`?"),
        ("model = 'life'\n[par", "s.toml:2: not valid TOML"),
        (&deep, "s.toml:2: not valid TOML"),
    ];
    let folder = tempfile::tempdir().unwrap();
    for (scenario, cause) in cases {
        std::fs::write(folder.path().join("s.toml"), scenario).unwrap();
        assert_refused(&folder, "run s.toml", cause);
    }
}
