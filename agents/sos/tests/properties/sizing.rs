//! Robust formation, and the times of repairs.

use crate::{brute, launch, random::Design, seeds};
use rolecall_kernel::{Rng, Time};
use rolecall_sos::{Fate, Formation, System, Uptime};
use serde_json::json;
use std::collections::BTreeSet;

#[test]
fn a_robust_organisation_survives_as_many_losses_as_brute_force_finds() {
    let mut found = BTreeSet::new();
    for seed in seeds(1200) {
        let design = Design::random(&mut Rng::new(seed));
        let (mut file, parts) = (design.file(), design.parts());
        (file["objective"], file["repair"]) = ("robust".into(), "none".into());
        let system = System::new(&file).unwrap();
        match (system.form(), brute::most_losses(&design, &parts)) {
            (Formation::Formed { safe_losses, is_best, .. }, Some(most)) => {
                assert!(
                    is_best && (safe_losses == most || design.has_sequence()),
                    "{seed}: {safe_losses} for {most} in {file}"
                );
                let defeat =
                    system.weakness(parts.len(), &[]).unwrap().map(|it| it.components.len());
                assert_eq!(defeat.unwrap_or(parts.len() + 1), safe_losses + 1, "{seed}: {file}");
                found.insert(most);
            }
            (Formation::Impossible { .. }, None) => {}
            (formation, most) => panic!("{seed}: {formation:?}, but {most:?} for {file}"),
        }
    }
    assert!(found.len() > 3, "{found:?}");
}

/// Periods are whole seconds, so a loss at each second and just before each is every case.
#[tokio::test]
async fn the_best_and_the_worst_repair_are_those_of_all_moments() {
    for seed in seeds(40) {
        let rng = &mut Rng::new(seed);
        let [team, site, all] = [(); 3].map(|()| 1 + rng.below(6));
        let spare = ["team#1", "site", "top"][rng.below(3)];
        let mut file = json!({
            "goal": "all", "levels": {"unit": 1, "team": team, "site": site, "all": all}, "capacities": {"x": ""},
            "components": {"a": {"homes": {"team": 1, spare: 1}, "capacities": {"x": 1}, "travel": rng.below(9)}},
            "groups": {"crew": {"level": "team", "forming": rng.below(9), "roles": {"r": {}}}},
            "goals": {"all": {"parallel": ["site"]}, "site": {"parallel": {"team": 2}}, "team": {"needs": {"x": 1}, "group": "crew"}},
        });
        let system = System::new(&file).unwrap();
        let cases = std::thread::spawn(move || system.resilience(1).unwrap().cases).join().unwrap();
        let in_first = cases
            .iter()
            .find(|it| it.losses[0].place.as_deref() == Some("site.team#1 as r"))
            .unwrap();
        let Fate::Repaired { best_seconds, worst_seconds, .. } = in_first.fate else {
            panic!("{in_first:?}")
        };
        let mut times = Vec::new();
        for at in (100..160).flat_map(|second| [f64::from(second), f64::from(second) - 1e-6]) {
            file["disturbances"] = json!([{"fail": "a", "in": "team#1", "at": at}]);
            let (_, mut scheduler) = launch(&file, 0);
            scheduler.run_until(Time::units(1000)).unwrap();
            times.push(Uptime::of(&scheduler.view()).unwrap().downtime.unwrap().as_f64().round());
        }
        times.sort_by(f64::total_cmp);
        assert_eq!(
            [best_seconds, worst_seconds],
            [times[0], times[times.len() - 1]],
            "{seed}: {file}"
        );
    }
}
