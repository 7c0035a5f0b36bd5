//! What a model in Rust can get wrong by omission, and what it must not lose.

use crate::toy::Log;
use rolecall::{
    lab::{Replay, Report, Run, Scenario, Status},
    live::{Change, Cohort},
    prelude::*,
};
use serde::{Deserialize, Serialize};

const WORKER: Role<u32> = Role::new("shop/worker");
const CLERK: Role<u32> = Role::new("shop/clerk");
const NIGHT: Role<u32> = Role::new("shop/night");
const SLIPS: [&str; 6] = ["none", "evolve", "activator", "nan", "unread", "unregistered"];

#[derive(Default, Serialize, Deserialize)]
struct Worker {
    turns: u32,
    pay: f64,
}

impl Agent<Log> for Worker {
    type Mail = u32;

    fn start(&mut self, cx: &mut Context<u32, Log>) -> Result {
        cx.send(CLERK, 1);
        cx.join(NIGHT);
        Ok(())
    }

    fn step(&mut self, cx: &mut Context<u32, Log>) -> Result {
        self.turns += 1;
        cx.acts_as(NIGHT).then(|| cx.wake_in(3));
        Ok(())
    }

    fn end(&mut self, _: &mut Context<u32, Log>) -> Result {
        self.pay += f64::from(self.turns);
        Ok(())
    }
}

#[derive(Serialize, Deserialize)]
struct Clerk {
    letters: u32,
    writes_back: bool,
}

impl Agent<Log> for Clerk {
    type Mail = u32;

    fn receive(&mut self, count: u32, cx: &mut Context<u32, Log>) -> Result {
        self.letters += count;
        self.writes_back.then(|| cx.reply(0u32));
        Ok(())
    }
}

struct Shop(&'static str);

impl Model for Shop {
    type World = Log;
    const NAME: &str = "shop";
    const ABOUT: &str = "Workers report to a clerk who is declared after them";

    fn new(params: &mut Params) -> Result<Self> {
        Ok(Self(params.choice("slip", "none", &SLIPS, "What is wrong with it")))
    }

    fn declare(&self, plan: &mut Plan<Log>) {
        let slip = self.0;
        if slip != "unregistered" {
            plan.register::<Log>("log");
        }
        plan.register::<u32>("count");
        let pay = move |number| if (slip, number) == ("nan", 1) { f64::NAN } else { 0.0 };
        plan.agents("worker", WORKER, 3, move |number, _| Worker { turns: 0, pay: pay(number) });
        plan.agents("clerk", CLERK, 1, move |_, _| Clerk {
            letters: 0,
            writes_back: slip == "unread",
        });
        if slip != "activator" {
            plan.schedule(Activator::new(WORKER, Policy::shuffled()));
            plan.schedule(Activator::new(NIGHT, Policy::shuffled()));
        }
        if slip != "evolve" {
            plan.schedule(Entry::evolve());
        }
        plan.until(6);
        plan.metric("letters", "", Probe::sum(CLERK, |it: &Clerk| it.letters.into()));
        plan.metric("pay", "", Probe::max(WORKER, |it: &Worker| it.pay));
        plan.metric("days", "", Probe::world(|log: &Log| log.0.len() as f64));
    }

    fn world(&self, _: &mut Rng) -> Result<Log> {
        Ok(Log::default())
    }
}

fn run(scenario: Scenario) -> Run {
    Run::new(&Catalogue::new().model::<Shop>(), &scenario).unwrap()
}

fn shop(slip: &str) -> Run {
    run(Scenario::new("shop").set("slip", slip))
}

#[test]
fn mail_from_start_reaches_later_agents_and_the_last_sample_sees_what_end_computes() {
    let report = shop("none").execute().unwrap();
    assert_eq!([report.metric("letters"), report.metric("pay")], [Some(3.0), Some(8.0)]);
}

#[test]
fn each_omission_fails_the_run_and_names_its_cause() {
    for (slip, cause) in [
        ("evolve", "Entry::evolve()"),
        (
            "activator",
            "agent 0 (worker) in the role shop/worker: it has a `step`, and no activator",
        ),
        ("nan", "the metric `pay`: agent 1 has the value NaN"),
    ] {
        let status = shop(slip).execute().unwrap().status;
        assert!(matches!(&status, Status::Failed(error) if error.contains(cause)), "{status:?}");
    }
}

#[test]
fn a_live_launch_of_agents_that_would_get_no_turn_is_refused() {
    let live = shop("none").start().unwrap();
    let refused = live.change(Change::Launch("worker".into(), Cohort::new("shop/clerk", 2)));
    assert!(refused.unwrap_err().to_string().contains("no activator follows its role"));
    live.change(Change::Launch("clerk".into(), Cohort::new("shop/clerk", 2))).unwrap();
}

#[test]
fn mail_to_an_agent_without_receive_is_dead_and_a_checkpoint_keeps_the_reason_and_the_wishes() {
    let file = tempfile::tempdir().unwrap().keep().join("half");
    let ends = |it: Report| (it.mail, it.first_dead_letter, it.turns, it.digest);
    let whole = shop("unread").execute().unwrap();
    assert_eq!((whole.mail.handled, whole.mail.dead), (3, 3));
    assert!(whole.first_dead_letter.as_ref().unwrap().contains("no handler"));
    run(Scenario::new("shop").set("slip", "unread").until(2)).save(&file).execute().unwrap();
    let resumed = run(Scenario::resume(&file).unwrap().until(6)).execute().unwrap();
    std::fs::remove_dir_all(file.parent().unwrap()).unwrap();
    assert_eq!(ends(resumed), ends(whole));
}

#[test]
fn where_state_is_not_registered_a_replay_checks_the_samples_and_claims_no_more() {
    let folder = tempfile::tempdir().unwrap();
    shop("unregistered").out(folder.path()).execute().unwrap();
    let verdict = || {
        let replay = Replay::open(&Catalogue::new().model::<Shop>(), &folder).unwrap();
        replay.verdict(&replay.run().execute().unwrap())
    };
    assert!(verdict().unwrap().contains("The state of Log is not registered"));
    let table = folder.path().join("metrics.csv");
    std::fs::write(&table, std::fs::read_to_string(&table).unwrap().replace("2,3,0,2", "2,3,0,9"))
        .unwrap();
    assert!(verdict().unwrap_err().contains("the metrics at time 2 differ"));
}
