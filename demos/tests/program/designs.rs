//! `rolecall sos design`

use crate::*;

/// What one adds to a site, its cost, and whether it can move.
type Kind = (usize, usize, bool);

/// Whether the units, each a kind and a home, can give two sites what they need.
fn can_serve(kinds: &[Kind], units: &[(usize, usize)], needs: [usize; 2]) -> bool {
    (0..1usize << units.len()).any(|places| {
        let mut has = [0; 2];
        for (at, (kind, home)) in units.iter().enumerate() {
            has[if kinds[*kind].2 { places >> at & 1 } else { *home }] += kinds[*kind].0;
        }
        has[0] >= needs[0] && has[1] >= needs[1]
    })
}

#[test]
fn the_design_that_survives_is_the_cheapest_that_brute_force_finds() {
    let (folder, mut answers) = (tempfile::tempdir().unwrap(), 0);
    for seed in 0..60 {
        let rng = &mut Rng::new(seed);
        let kinds = [(); 2].map(|()| (1 + rng.below(3), 1 + rng.below(5), rng.chance(0.5)));
        let (needs, losses) = ([(); 2].map(|()| 1 + rng.below(4)), rng.below(3) as u32);
        let kind = |(at, (has, cost, mobile)): (usize, &Kind)| {
            format!(
                "components.k{at} = {{ homes = {{ s0 = 'a{at}', s1 = 'b{at}' }}, capacities.x = {has}, cost = {cost}, mobile = {mobile} }}\n"
            )
        };
        let file = format!(
            "goal = 'all'\nparams = {{ a0 = 1, a1 = 1, b0 = 1, b1 = 1 }}\nlevels = {{ u = 1, s = 2, t = 3 }}\ncapacities.x = ''\n{}\
            groups.g = {{ level = 's', roles.r = {{}} }}\ngoals.all.parallel = ['s0', 's1']\n\
            goals.s0 = {{ group = 'g', needs.x = {} }}\ngoals.s1 = {{ group = 'g', needs.x = {} }}",
            String::from_iter(kinds.iter().enumerate().map(kind)),
            needs[0],
            needs[1]
        );
        std::fs::write(folder.path().join("s.toml"), &file).unwrap();
        let cost = |design: usize| {
            let count = |place: usize| design / 3usize.pow(place as u32) % 3;
            let units =
                Vec::from_iter((0..4).flat_map(|place| vec![(place % 2, place / 2); count(place)]));
            let survives =
                (0..1usize << units.len()).filter(|lost| lost.count_ones() <= losses).all(|lost| {
                    let left = units.iter().enumerate().filter(|it| lost >> it.0 & 1 == 0);
                    can_serve(&kinds, &Vec::from_iter(left.map(|it| *it.1)), needs)
                });
            survives.then(|| units.iter().map(|it| kinds[it.0].1).sum::<usize>())
        };
        let least = (0..81).filter_map(cost).min();
        let words = format!(
            "sos design s.toml --vary a0=0..2 --vary a1=0..2 --vary b0=0..2 --vary b1=0..2 --survive {losses} --json"
        );
        let output = rolecall(&folder, &words);
        let found: Value = serde_json::from_slice(&output.stdout).expect(&file);
        assert_eq!(found["best"]["cost"].as_f64(), least.map(|it| it as f64), "{losses} in {file}");
        assert_eq!(
            (output.status.success(), found["is_optimum"] == true),
            (least.is_some(), least.is_some())
        );
        answers += usize::from(least.is_some());
    }
    assert!((30..60).contains(&answers), "{answers}");
}

/// Two of its pumps must work, and each does for 80% of the time. So 3, 4 and 5 give 0.896, 0.973 and 0.993.
const PLANT: &str = "goal = 'water'\nuntil = '2d'\nparams = { n = 3, mtbf = 2000 }\nlevels = { pump = '1ms', plant = '1ms' }\n\
    capacities.flow = ''\ncomponents.pump = { count = 'n', capacities.flow = 1, cost = 7, mtbf = 'mtbf', mttr = 500 }\n\
    groups.line = { level = 'plant', roles.pumper = {} }\ngoals.water = { needs.flow = 2, group = 'line' }";

#[test]
fn an_optimum_for_an_availability_is_claimed_only_where_it_is_shown() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("s.toml"), PLANT).unwrap();
    let design = |flags: &str| {
        json_in(&folder, &format!("sos design s.toml --vary n=1..6 --availability {flags}"))
    };
    let clear = design("95% --out out");
    assert!(
        clear["best"]["values"]["n"] == 4
            && clear["best"]["cost"] == 28.0
            && clear["is_optimum"] == true
    );
    assert!(read(&folder, "out/figures/design.svg").contains("availability in nines"));
    assert_eq!(design("95% --survive 3")["best"]["values"]["n"], 5);

    let close = design("0.9728 --seeds 20");
    assert!(close["best"]["values"]["n"] == 5 && close["is_optimum"] == false);
    assert!(close["verdict"].as_str().unwrap().contains("undecided and may be enough, from n=4"));

    // Runs in which nothing happens to fail show nothing.
    let lucky = rolecall(
        &folder,
        "sos design s.toml --vary n=2 --set mtbf=100y --until 1h --availability 0.9999",
    );
    assert!(lucky.status.code() == Some(1) && text(&lucky.stdout).contains("undecided"));
    assert_refused(&folder, "sos design s.toml --vary n=1..6", "--survive K");
    assert_refused(
        &folder,
        "sos design schelling --vary wants=1..3 --survive 1",
        "no system of systems",
    );
}

#[test]
fn losses_can_be_confined_to_kinds_and_an_answer_at_the_end_of_a_range_is_marked() {
    let design = |words: &str| format!("sos design systems/data-centre.toml --survive 1 {words}");
    assert_eq!(rolecall(".", &design("--vary racks=3..5")).status.code(), Some(1));
    for (range, ends) in [("3..5", 0), ("4..5", 1)] {
        let found = json_in(".", &design(&format!("--kinds rack,cooler --vary racks={range}")));
        assert_eq!(found["best"]["values"]["racks"], 4);
        assert_eq!(found["at_range_end"].as_array().unwrap().len(), ends);
    }
    let refused = rolecall(".", &design("--kinds racks --vary racks=3..5"));
    assert!(
        refused.status.code() == Some(2) && text(&refused.stderr).contains("did you mean `rack`")
    );
}
