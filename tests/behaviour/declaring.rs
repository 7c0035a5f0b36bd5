//! A model that declares as little as it can.

use rolecall::{
    lab::{Run, Scenario, Status, TextFile},
    live::Change,
    mail::Answer,
    prelude::*,
};
use serde::{Deserialize, Serialize};

const SAVER: Role<Letter> = Role::new("bank/saver");

/// Savers ask each other for a while,
/// and save meanwhile
///
/// This is no part of the description.
#[derive(Params)]
struct SavingsBank {
    /// The street's length
    #[param(4, 1..=100, unit = "cells")]
    side: u32,
    #[param(2, 0..=1000, at_most = side, help = "How many there are")]
    savers: usize,
    #[param(1.5, 0.0..=10.0, live)]
    rate: f64,
    #[param(false)]
    asks: bool,
    #[param("old", ["old", "new"])]
    r#type: String,
    #[param("First")]
    name: String,
    #[param(60)]
    term: Time,
    ledger: Option<TextFile>,
}

#[derive(Serialize, Deserialize)]
struct Saver(f64);

struct Letter;

impl From<Answer<u8>> for Letter {
    fn from(_: Answer<u8>) -> Self {
        Self
    }
}

impl Agent<Grid<u8>> for Saver {
    type Mail = Letter;

    fn mark(&self) -> impl Mark {
        7u8
    }

    fn step(&mut self, cx: &mut Context<Letter, Grid<u8>>) -> Result {
        let bank: &SavingsBank = cx.params();
        self.0 += bank.rate;
        if bank.asks {
            cx.ask::<u8, _>(SAVER, Letter, 3);
        }
        Ok(())
    }

    fn receive(&mut self, _: Letter, _: &mut Context<Letter, Grid<u8>>) -> Result {
        self.0 += 100.0;
        Ok(())
    }
}

impl Model for SavingsBank {
    type World = Grid<u8>;

    fn world(&self, _: &mut Rng) -> Result<Grid<u8>> {
        let Self { r#type, name, term, ledger, .. } = self;
        assert_eq!(
            (&**r#type, &**name, *term, ledger.is_none()),
            ("old", "First", Time::units(60), true)
        );
        Ok(Grid::new(Lattice::bounded(self.side, 1)?))
    }

    fn declare(&self, plan: &mut Plan<Grid<u8>>) {
        plan.agents("saver", SAVER, self.savers, |_, _| Saver(0.0));
        plan.schedule(Activator::new(SAVER, Policy::shuffled()));
        plan.metric("saved", "", Probe::sum(SAVER, |saver: &Saver| saver.0));
        let shown = |street: &Grid<u8>| street.mean(|it| f64::from(*street.mark(it).unwrap()));
        plan.metric("shown", "", Probe::world(shown));
    }
}

fn run(scenario: Scenario) -> Result<Run> {
    Ok(Run::new(&Catalogue::new().model::<SavingsBank>(), &scenario)?)
}

fn bank() -> Scenario {
    Scenario::new("savings-bank")
}

#[test]
fn fields_are_parameters_and_the_type_gives_the_name_and_the_description() -> Result {
    let model = run(bank())?.description();
    assert_eq!(model.about, "Savers ask each other for a while, and save meanwhile");
    let line = |it: &rolecall::lab::Param| {
        format!("{}={} [{}] {}|{}|{}", it.name, it.default, it.allowed, it.unit, it.help, it.live)
    };
    let expected = [
        "side=4 [1 to 100] cells|The street's length|false",
        "savers=2 [0 to 1000] |How many there are|false",
        "rate=1.5 [0 to 10] ||true",
        "asks=false [true, false] ||false",
        "type=\"old\" [old, new] ||false",
        "name=\"First\" [text] ||false",
        "term=60 [like 90s, 15m or 2h] s||false",
        "ledger=\"\" [a file] ||false",
    ];
    assert_eq!(Vec::from_iter(model.params.iter().map(line)), expected);
    let error = run(bank().set("savers", 5)).unwrap_err().to_string();
    assert!(error.contains("at most 4 (side)"), "{error}");
    Ok(())
}

#[test]
fn agents_have_their_marks_from_birth_and_the_digest_covers_the_world() -> Result {
    let report = run(bank().until(0))?.execute()?;
    assert_eq!((report.metric("shown"), report.digest_omits), (Some(7.0), Vec::new()));
    Ok(())
}

#[tokio::test]
async fn a_mark_of_another_type_than_the_space_shows_fails_the_launch() -> Result {
    struct Stranger;
    impl Agent<Grid<u8>> for Stranger {
        type Mail = ();
        fn mark(&self) -> impl Mark {
            "seven"
        }
    }
    let mut run = Scheduler::new(&Kernel::new(), Grid::<u8>::new(Lattice::bounded(2, 2)?), 0)?;
    let error = format!("{:#}", run.launch((), Stranger).unwrap_err());
    assert!(error.contains("`&str`") && error.contains("`u8`"), "{error}");
    Ok(())
}

#[test]
fn a_live_parameter_reaches_the_agents_with_no_code() -> Result {
    let live = run(bank().until(4))?.start()?;
    live.step(2)?;
    live.change(Change::Set("rate".into(), "10".into()))?;
    live.step(2)?;
    assert_eq!(live.stop()?.metric("saved"), Some(2.0 * (1.5 + 1.5 + 10.0 + 10.0)));
    Ok(())
}

#[test]
fn a_run_with_open_questions_that_nobody_declared_is_saved_and_resumed() -> Result {
    let folder = tempfile::tempdir()?;
    let (file, asking) = (folder.path().join("saved"), || bank().set("asks", true));
    assert_eq!(run(asking().until(5))?.save(&file).execute()?.status, Status::Done);
    let resumed = run(Scenario::resume(&file)?.until(9))?;
    assert!(resumed.notes()[0].contains("replayed"));
    let [resumed, whole] = [resumed.execute()?, run(asking().until(9))?.execute()?];
    assert_eq!((resumed.digest, resumed.metrics), (whole.digest, whole.metrics));
    Ok(())
}
