//! Random small systems, against a brute force that shares no code with the search.

mod brute;
mod random;
mod sizing;

use random::{Design, Part};
use rolecall_activators::{Activator, Policy};
use rolecall_engine::{Agent, Context};
use rolecall_kernel::{Kernel, Result, Rng, Time};
use rolecall_scheduler::Scheduler;
use rolecall_sos::{
    Fate, Formation, Journal, OBSERVER, Outline, Performance, Posting, System, Topic, Uptime, World,
};
use serde_json::{Value, json};
use std::collections::{BTreeMap, BTreeSet};

/// `ROLECALL_SEEDS` asks for a longer search.
fn seeds(usual: u64) -> std::ops::Range<u64> {
    0..std::env::var("ROLECALL_SEEDS").map_or(usual, |seeds| seeds.parse().unwrap())
}

#[test]
fn formation_succeeds_exactly_when_brute_force_does_and_costs_as_little() {
    let mut formed = 0;
    for seed in seeds(1500) {
        let design = Design::random(&mut Rng::new(seed));
        let (file, parts) = (design.file(), design.parts());
        match (System::new(&file).unwrap().form(), brute::cheapest(&design, &parts)) {
            (Formation::Formed { organisation, is_best, .. }, Some(least)) => {
                assert!(brute::is_met(&design, &organisation), "{seed}: {file}");
                let used: BTreeSet<_> = organisation
                    .all()
                    .iter()
                    .flat_map(|it| &it.members)
                    .flat_map(|it| &it.components)
                    .collect();
                let cost: f64 = used
                    .iter()
                    .map(|number| design.kinds[parts[**number as usize].kind].cost)
                    .sum();
                assert!(
                    is_best && (cost == least || design.has_sequence()),
                    "{seed}: {cost} for {least} in {file}"
                );
                formed += 1;
            }
            (Formation::Impossible { lack, partial, .. }, None) => {
                assert!(lack.has < lack.needs, "{seed}: {lack} in {file}");
                assert!(
                    design.has_sequence() || !brute::is_met(&design, &partial),
                    "{seed}: {file}"
                );
            }
            (formation, least) => panic!("{seed}: {formation:?}, but {least:?} for {file}"),
        }
    }
    assert!(formed > 300, "only {formed} systems could be formed");
}

#[test]
fn a_search_that_runs_out_is_never_called_impossible() {
    let mut undecided = 0;
    for seed in seeds(500) {
        let design = Design::random(&mut Rng::new(seed));
        let mut file = design.file();
        file["budget"] = (1 + seed % 30).into();
        match System::new(&file).unwrap().form() {
            Formation::Impossible { .. } => {
                assert_eq!(brute::cheapest(&design, &design.parts()), None, "{file}")
            }
            Formation::Formed { organisation, .. } => {
                assert!(brute::is_met(&design, &organisation), "{file}")
            }
            _ => undecided += 1,
        }
    }
    assert!(undecided > 20);
}

#[test]
fn resilience_equals_trying_every_set_of_losses() {
    let mut repairs = BTreeSet::new();
    for seed in seeds(400) {
        let design = Design::random(&mut Rng::new(seed));
        let (file, parts) = (design.file(), design.parts());
        let found = System::new(&file).unwrap().resilience(3).unwrap();
        let sets = (0..1usize << parts.len()).filter(|set| set.count_ones() <= 3);
        let defeats = |set: usize| {
            let left = parts.iter().enumerate().filter(|(at, _)| set >> at & 1 == 0);
            brute::cheapest(&design, &Vec::from_iter(left.map(|(_, part)| *part))).is_none()
        };
        let defeats: BTreeMap<_, _> = sets.map(|set| (set, defeats(set))).collect();
        let kinds = |set: usize| {
            Vec::from_iter(
                (0..parts.len())
                    .filter(|at| set >> at & 1 == 1)
                    .map(|at| format!("k{}", parts[at].kind)),
            )
        };
        let is_smallest = |set: &usize| {
            defeats[set]
                && (0..parts.len()).all(|at| set >> at & 1 == 0 || !defeats[&(set ^ 1 << at)])
        };
        let expected: BTreeSet<_> =
            defeats.keys().copied().filter(is_smallest).map(kinds).collect();
        let smallest = found.smallest.iter().map(|losses| {
            let mut kinds =
                Vec::from_iter(losses.iter().flat_map(|it| vec![it.kind.clone(); it.count]));
            kinds.sort();
            kinds
        });
        assert_eq!(smallest.collect::<BTreeSet<_>>(), expected, "{seed}: {file}");
        for tolerance in &found.tolerances {
            let lost =
                expected.iter().find(|kinds| kinds.iter().all(|kind| *kind == tolerance.kind));
            assert_eq!(
                tolerance.can_lose.min(3),
                lost.map_or(tolerance.count.min(3), |kinds| kinds.len() - 1),
                "{seed}: {file}"
            );
        }
        repairs.extend(found.cases.iter().filter_map(|case| {
            if let Fate::Repaired { level, .. } = &case.fate { Some(level.clone()) } else { None }
        }));
    }
    assert_eq!(repairs.len(), 3, "repairs are made at every level");
}

#[derive(Default)]
struct Observer(BTreeMap<u32, Posting>);

impl Agent<World> for Observer {
    type Mail = Posting;

    fn receive(&mut self, posting: Posting, _: &mut Context<Posting, World>) -> Result {
        self.0.insert(posting.component, posting);
        Ok(())
    }
}

/// Disturbances close enough together to fall into each other's repairs.
fn disturbances(design: &Design, rng: &mut Rng) -> Value {
    let mut arrivals = 0;
    let disturbance = |_| {
        let (kind, place) =
            (format!("k{}", rng.below(design.kinds.len())), rng.choose(design.places()).unwrap());
        let mut it = match rng.below(12) {
            0..3 => json!({"fail": kind, "count": 1 + rng.below(2), "working": rng.chance(0.7)}),
            3..6 => json!({"fail": kind, "for": 1 + rng.below(20)}),
            6 => json!({"degrade": kind, "to": 0.5, "for": 1 + rng.below(400)}),
            7 | 8 => json!({"recover": kind, "count": 2}),
            9 if std::mem::replace(&mut arrivals, 1) == 0 => json!({"arrive": kind, "in": place}),
            _ => json!({"dissolve": place}),
        };
        it["at"] = rng.below(40).into();
        it
    };
    (0..8).map(disturbance).collect()
}

/// Gives a file some of the keys that change when and where components work, and not whether they could.
fn add_realism(file: &mut Value, rng: &mut Rng) {
    for kind in file["components"].as_object_mut().unwrap().values_mut() {
        (kind["travel"], kind["start"]) =
            ((rng.below(2) * rng.below(12)).into(), rng.below(3).into());
    }
    for group in file["groups"].as_object_mut().unwrap().values_mut() {
        for role in group["roles"].as_object_mut().unwrap().values_mut() {
            role["standby"] = ["cold", "cold", "hot"][rng.below(3)].into();
        }
    }
    file["after_recovery"] = ["stay", "return", "return"][rng.below(3)].into();
    file["objective"] = ["cheapest", "cheapest", "robust"][rng.below(3)].into();
    let cause = json!({"cause": "storm", "at": rng.below(40), "for": 1 + rng.below(20)});
    file["disturbances"].as_array_mut().unwrap().extend(rng.chance(0.3).then_some(cause));
}

/// Every component in order has one place, the kernel's groups agree, and no role has too many players.
fn assert_valid(
    design: &Design,
    scheduler: &Scheduler<World>,
    top: &Outline,
    postings: &BTreeMap<u32, Posting>,
    file: &Value,
) {
    let (view, mut places) = (scheduler.view(), BTreeMap::<_, Vec<_>>::new());
    for composite in top.all() {
        for member in composite.members.iter().chain(&composite.spares) {
            member
                .components
                .iter()
                .for_each(|number| places.entry(*number).or_default().push((composite, member)));
        }
        for (role, max) in design.maxima(composite) {
            let units: usize = composite
                .members
                .iter()
                .filter(|it| it.roles.contains(&role))
                .map(|it| it.components.len())
                .sum();
            let players =
                units + composite.children.iter().filter(|it| it.roles.contains(&role)).count();
            let kernel = view.count(
                scheduler.kernel().role::<()>(&format!("{}/{role}", composite.name)).unwrap(),
            );
            assert!(
                players <= max && players == kernel,
                "{role} of {}: {players}, and {kernel} in the kernel, in {file}",
                composite.name
            );
        }
    }
    for (number, posting) in postings {
        let places = places.get(number).map_or(0, Vec::len);
        assert!(
            if posting.health > 0.0 {
                places == 1 || places > 1 && design.shared.is_some()
            } else {
                posting.duties.is_empty()
            },
            "{posting:?} in {file}"
        );
    }
}

#[tokio::test]
async fn after_any_disturbances_the_organisation_settles_and_meets_its_goal_if_anything_could() {
    let mut met = 0;
    for seed in seeds(800) {
        let rng = &mut Rng::new(seed / 2);
        let mut design = Design::random(rng);
        let mut file = design.file();
        file["disturbances"] = disturbances(&design, rng);
        if seed % 2 == 1 {
            add_realism(&mut file, rng);
        }
        if rng.chance(0.2) {
            design.goal = rng.below(design.goals.len());
            file["disturbances"]
                .as_array_mut()
                .unwrap()
                .push(json!({"goal": format!("g{}", design.goal), "at": rng.below(40)}));
        }
        let system = System::new(&file).unwrap();
        let mut scheduler = Scheduler::new(&Kernel::new(), system.world(), seed).unwrap();
        for entry in system.entries() {
            let together =
                if design.shared.is_some() { Policy::shuffled() } else { Policy::buffered() };
            let any = entry.clone().into_any().unwrap();
            let role = any.roles().first().filter(|_| seed % 3 == 0);
            let changed = role.map(|role| Activator::new(*role, together).every(any.period));
            scheduler.add(changed.unwrap_or(entry)).unwrap();
        }
        let observer = scheduler.launch(OBSERVER, Observer::default()).unwrap();
        system.launch(&mut scheduler).unwrap();
        scheduler.run_until(700).unwrap_or_else(|error| panic!("{seed}: {error:#} in {file}"));
        let sent = scheduler.view().tally().sent;
        scheduler.run_until(800).unwrap();
        let view = scheduler.view();
        assert!(
            system.is_settled(&view) && view.tally().sent == sent,
            "{seed}: it does not settle: {file}"
        );

        let (top, postings) =
            (system.outline(&view).unwrap(), &view.agent::<Observer>(observer).unwrap().0);
        assert_valid(&design, &scheduler, &top, postings, &file);
        let parts = postings
            .values()
            .filter(|it| it.health > 0.0)
            .map(|it| Part { kind: it.kind[1..].parse().unwrap(), health: it.health });
        let could = brute::cheapest(&design, &Vec::from_iter(parts)).is_some();
        // A sequence that has reached its last step no longer needs what the first did.
        assert!(
            top.is_met == could || top.is_met && design.has_sequence(),
            "{seed}: {could}, but {top:#?} for {file}"
        );
        assert!(!top.is_met || brute::is_met(&design, &top), "{seed}: {file}");
        assert_eq!(Uptime::of(&view).unwrap().is_met, top.is_met, "{seed}: {file}");
        let journal = Journal::of(&view).unwrap();
        assert_eq!(
            journal.infeasible_for(Time::units(900)) == journal.infeasible_for(Time::units(800)),
            top.is_met,
            "{seed}: the modeller is misled by {file}"
        );
        met += usize::from(top.is_met);
    }
    assert!(met > 50, "only {met} systems recovered");
}

fn launch(file: &Value, seed: u64) -> (System, Scheduler<World>) {
    let system = System::new(file).unwrap();
    let mut scheduler = Scheduler::new(&Kernel::new(), system.world(), seed).unwrap();
    system.entries().into_iter().for_each(|entry| _ = scheduler.add(entry).unwrap());
    system.launch(&mut scheduler).unwrap();
    (system, scheduler)
}

/// All times in these systems are whole seconds, so a look at each second misses nothing.
#[tokio::test]
async fn outages_and_steps_are_timed_as_by_looking_every_second() {
    let (mut outages, mut steps) = (0, 0);
    for seed in seeds(1200) {
        let rng = &mut Rng::new(seed);
        let design = Design::random(rng);
        let mut file = design.file();
        file["disturbances"] = disturbances(&design, rng);
        file["repair"] = ["none", "local", "escalate"][seed as usize % 3].into();
        if seed % 2 == 1 {
            add_realism(&mut file, rng);
        }
        let (system, mut scheduler) = launch(&file, seed);
        let (mut met, mut step, mut parts) = (Vec::new(), (None, 0), BTreeMap::<_, Vec<_>>::new());
        for second in 0..=120 {
            scheduler
                .run_until(second)
                .unwrap_or_else(|error| panic!("{seed}: {error:#} in {file}"));
            let top = system.outline(&scheduler.view()).unwrap();
            let is_struck =
                file["disturbances"].as_array().unwrap().iter().any(|it| it["at"] == second);
            let ends = met.last() == Some(&true) && !top.is_met;
            assert!(
                !ends || is_struck || design.has_sequence(),
                "{seed}: nothing strikes at {second} in {file}"
            );
            met.push(top.is_met);
            for it in top.all().into_iter().skip(1).filter(|_| second < 120) {
                parts.entry(it.name.clone()).or_default().push(it.is_met);
            }
            // A sequence that has gone on to its last step has had the 15 seconds of its first.
            let later = top.later_steps.len();
            if step.0 == Some(1) && later == 0 && file["goals"]["g3"]["plans"][1].is_null() {
                assert!(step.1 >= 15, "{seed}: {file}");
                steps += 1;
            }
            step = (Some(later), step.1 + u32::from(top.children[0].is_met));
        }
        let (view, since) =
            (scheduler.view(), Vec::from_iter(met.into_iter().skip_while(|it| !it)));
        let Performance { whole: uptime, composites, .. } = Performance::of(&view).unwrap();
        for (name, it) in composites.iter().filter(|it| it.1.downtime.is_some()) {
            let down =
                parts.get(name).into_iter().flatten().skip_while(|it| !**it).filter(|it| !**it);
            assert_eq!(
                it.downtime,
                Some(Time::units(down.count() as u32)),
                "{seed}: {name} in {file}"
            );
        }
        let Some((_, past)) = since.split_last() else {
            assert_eq!((uptime.availability, uptime.downtime), (Some(0.0), None), "{seed}: {file}");
            continue;
        };
        let downs = Vec::from_iter(past.split(|it| *it).map(|run| run.len() as u32));
        let down = downs.iter().sum();
        let begun = since.windows(2).filter(|pair| *pair == [true, false]).count() as u64;
        assert_eq!(
            (uptime.downtime, uptime.longest_outage, uptime.outages),
            (Some(Time::units(down)), downs.into_iter().max().map(Time::units), Some(begun)),
            "{seed}: {file}"
        );
        let availability = 1.0 - f64::from(down) / past.len().max(1) as f64;
        assert!((uptime.availability.unwrap() - availability).abs() < 1e-12, "{seed}: {file}");
        let again = System::messages(&view).into_iter().filter(|it| it.topic == Topic::Met);
        for at in again.map(|it| it.time) {
            assert!(since[at.as_f64() as usize + since.len() - 121], "{seed}: {file}");
        }
        outages += begun;
    }
    assert!(outages > 100 && steps > 0, "{outages} outages, {steps} steps");
}

#[tokio::test]
async fn a_component_that_is_killed_is_replaced_even_on_its_way_home() {
    let file = json!({
        "goal": "g", "levels": {"unit": 1, "site": 60}, "capacities": {"x": ""},
        "components": {"a": {"count": 3, "capacities": {"x": 1}}},
        "groups": {"crew": {"level": "site", "roles": {"r": {}}}},
        "goals": {"g": {"needs": {"x": 2}, "group": "crew"}},
        "disturbances": [{"fail": "a", "at": 10, "for": 60}, {"fail": "a", "at": 200}, {"recover": "a", "count": 3, "at": 400}],
    });
    for killed_at in [5, 80, 150] {
        let (system, mut scheduler) = launch(&file, 0);
        scheduler.run_until(killed_at).unwrap();
        let agent = Posting::all(&scheduler.view()).next().unwrap().agent();
        scheduler.intervene(|_, rx| _ = rx.kill(agent)).unwrap();
        scheduler.run_until(600).unwrap();
        let top = system.outline(&scheduler.view()).unwrap();
        assert!(top.is_met && top.members[0].components == [1, 2], "{killed_at}: {top:?}");
    }
}
