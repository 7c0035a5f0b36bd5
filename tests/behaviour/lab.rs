//! A user's own model and policy, through scenarios and runs.

use crate::toy::*;
use rolecall::{
    lab::{Compare, Progress, Run, Scenario, Status, Threshold, write_report},
    prelude::*,
    schedule::Commit,
};
use std::{fs, sync::LazyLock};

/// Two agents in each of three roles. The metric spells out the order of their turns, with 0 for `evolve`.
struct Parade {
    fails_at: u32,
}

impl Model for Parade {
    type World = Log;
    const NAME: &str = "parade";
    const ABOUT: &str = "Agents log their turns";

    fn new(params: &mut Params) -> Result<Self> {
        Ok(Self { fails_at: params.number("fails_at", 99, 0..=99, "", "When an agent panics") })
    }

    fn declare(&self, plan: &mut Plan<Log>) {
        [A, B, C]
            .into_iter()
            .for_each(|role| plan.schedule(Activator::new(role, Policy::sequential())));
        plan.schedule(Entry::evolve());
        plan.until(1);
        plan.refuse("free", "a parade needs an order");
        let spell =
            |log: &Log| log.0.iter().fold(0.0, |digits, (_, name)| 10.0 * digits + *name as f64);
        plan.metric("order", "The turns so far", Probe::world(spell));
        plan.metric("=1+1<b>", "Has no value", Probe::new(|_| None));
    }

    fn world(&self, _: &mut Rng) -> Result<Log> {
        Ok(Log::default())
    }

    fn populate(&self, scheduler: &mut Scheduler<Log>, _: &mut Rng) -> Result {
        [(A, [1, 2]), (B, [3, 4]), (C, [5, 6])]
            .into_iter()
            .for_each(|(role, names)| launch_named(scheduler, role, names));
        let fails_at = Time::units(self.fails_at);
        scheduler
            .launch(C, toy(move |cx: &mut Context<(), Log>| assert!(cx.now() < fails_at)))
            .map(drop)
    }
}

fn catalogue() -> Catalogue {
    let first_only = Policy::new("first-only", Commit::AfterEach, |pass| pass.turns().truncate(1));
    Catalogue::new().model::<Parade>().policy(first_only)
}

fn open(text: &str) -> Result<Run> {
    let file = tempfile::NamedTempFile::new()?;
    fs::write(&file, format!("model = 'parade'\n{text}"))?;
    Ok(Run::new(&catalogue(), &Scenario::open(&file)?)?)
}

fn order(text: &str) -> u64 {
    open(text).unwrap().execute().unwrap().metric("order").unwrap() as u64
}

#[test]
fn a_scenario_gives_each_role_its_own_policy_by_name() {
    assert_eq!(order(""), 1234560);
    assert_eq!(
        order(
            "[activators]\n'toy/a' = 'reversed'\n'toy/b' = 'first-only'\n'toy/c' = 'simultaneous:first'"
        ),
        213560
    );
}

#[test]
fn a_scenario_fuses_and_reorders_and_the_rest_follows() {
    assert_eq!(order("[activators]\n'toy/a+toy/c' = 'reversed'"), 6521340);
    assert_eq!(order("[[schedule]]\nroles = 'toy/c'\n[[schedule]]\nevolve = true"), 5601234);
    assert_eq!(order("[[schedule]]\nroles = ['toy/b', 'toy/a']\npolicy = 'reversed'"), 2143560);
    let split = "activators = { 'toy/b' = 'sequential' }\n[[schedule]]\nroles = ['toy/b', 'toy/a']\npolicy = 'reversed'";
    assert_eq!(order(split), 3421560);
}

#[test]
fn a_nested_schedule_takes_several_inner_steps_to_an_outer_one() {
    let inner = "[{ roles = 'toy/b', policy = 'reversed' }, { evolve = true, period = 2 }]";
    assert_eq!(
        order(&format!("[[schedule]]\nroles = 'toy/c'\n[[schedule]]\nsteps = 3\ninner = {inner}")),
        56_434_304_312
    );
}

#[test]
fn a_bad_schedule_is_refused_with_its_line_and_its_reason() {
    let cases = [
        (
            "[[schedule]]\nroles = 'toy/aa'",
            ":3: schedule.roles: unknown role `toy/aa`; did you mean `toy/a`?",
        ),
        (
            "[[schedule]]\nroles = 'toy/a'\nconflict = 'random'",
            ":4: schedule.conflict: `sequential` takes no conflict rule",
        ),
        ("[[schedule]]\nroles = 'toy/a'\nperiod = 0", ":4: schedule.period: must be at least"),
        ("[[schedule]]\npolicy = 'shuffled'", "exactly one of"),
        (
            "[[schedule]]\nsteps = 2\ninner = [{ roles = 'toy/a', policy = 'events' }]",
            "cannot be in a nested",
        ),
        ("[activators]\n'toy/a' = 'free'", "cannot run under `free`: a parade needs an order"),
        ("version = 2\nlevels = 3", ":2: version: this program reads the format up to version 1"),
    ];
    for (text, cause) in cases {
        let error = open(text).err().unwrap().to_string();
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn a_failed_run_keeps_its_rows_and_users_text_stays_text() {
    let out = tempfile::tempdir().unwrap();
    let report = open("until = 5\nparams.fails_at = 2").unwrap().out(out.path()).execute().unwrap();
    assert!(
        matches!(report.status, Status::Failed(cause) if cause.starts_with("at time 2, agent 6"))
    );
    assert_eq!(
        fs::read_to_string(out.path().join("metrics.csv")).unwrap(),
        "time,order,'=1+1<b>\n0,0,\n1,1234560,\n"
    );
    assert!(
        fs::read_to_string(out.path().join("run.json")).unwrap().contains(r#""status": "failed""#)
    );

    let compare =
        Compare::new(&catalogue(), &Scenario::new("parade"), &["sequential", "first-only"], 5)
            .unwrap();
    let comparison = compare.out(out.path()).force().execute().unwrap();
    assert_eq!(
        comparison.findings.iter().map(|it| it.differs()).collect::<Vec<_>>(),
        [false, true, false, false]
    );
    assert!(fs::read_to_string(out.path().join("_1_1_b_.svg")).unwrap().contains("=1+1&lt;b&gt;"));
}

#[test]
fn a_report_names_the_types_that_its_digest_leaves_out() {
    assert!(open("").unwrap().execute().unwrap().digest_omits.contains(&"Log"));
}

#[test]
fn an_interrupted_threshold_search_keeps_its_attempts_and_claims_no_answer() {
    /// Its metric interrupts the search at the second value that is tried.
    struct Impatient(u32);
    static PROGRESS: LazyLock<Progress> = LazyLock::new(Progress::default);

    impl Model for Impatient {
        type World = ();
        const NAME: &str = "impatient";
        const ABOUT: &str = "";

        fn new(params: &mut Params) -> Result<Self> {
            Ok(Self(params.number("n", 0, 0..=8, "", "")))
        }

        fn declare(&self, plan: &mut Plan<()>) {
            let n = self.0;
            plan.metric(
                "n",
                "",
                Probe::world(move |()| {
                    (n != 0).then(|| PROGRESS.interrupt());
                    f64::from(n)
                }),
            );
        }

        fn world(&self, _: &mut Rng) -> Result {
            Ok(())
        }
    }

    let (catalogue, folder) = (Catalogue::new().model::<Impatient>(), tempfile::tempdir().unwrap());
    let scenario = Scenario::new("impatient").vary("n", "0..8").seeds(3);
    let search = Threshold::new(&catalogue, &scenario, "n >= 1").unwrap().threads(1);
    let found = search.out(folder.path()).progress(PROGRESS.clone()).execute().unwrap();
    let attempts = Vec::from_iter(found.attempts.iter().map(|it| (it.value.as_u64(), it.met)));
    assert_eq!((found.interrupted, found.threshold, attempts), (true, None, vec![(Some(0), 0)]));
    write_report(folder.path(), false).unwrap();
    assert!(fs::read_to_string(folder.path().join("report.html")).unwrap().contains("interrupted"));
}
