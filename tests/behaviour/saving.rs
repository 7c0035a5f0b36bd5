//! Checkpoints of a user's own model: all that can be open between two steps, and what is refused.

use rolecall::{
    Notice, Ticket,
    error::InputError,
    group::Rules,
    lab::{Report, Run, Scenario},
    mail::{Answer, Answers, Envelope},
    prelude::*,
};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use std::{marker::PhantomData, path::Path};

const MEMBER: Role<Mail> = Role::new("club/member");
const CLERK: Role<u32> = Role::new("club/clerk");
const VIP: Role<Mail> = Role::new("lounge/vip");
/// No declaration names it, and nobody plays it at first.
const ELDER: Role<Mail> = Role::new("council/elder");

#[derive(Serialize, Deserialize)]
enum Mail {
    Number(u32),
    Due(Envelope),
    Answer(Answer<u32>),
    Answers(Answers<u32>),
}

macro_rules! mail {
    ($($variant:ident $type:ty),*) => { $(impl From<$type> for Mail {
        fn from(it: $type) -> Self {
            Self::$variant(it)
        }
    })* };
}
mail!(Number u32, Answer Answer<u32>, Answers Answers<u32>);

/// Does something at random in each turn, and folds all that it hears into `heard`.
#[derive(Serialize, Deserialize)]
struct Member {
    heard: u64,
    later: Role<Mail>,
    is_clerk: bool,
    last: Option<(Ticket, AgentId)>,
}

impl Member {
    fn new() -> Self {
        Self { heard: 0, later: ELDER, is_clerk: false, last: None }
    }

    fn hear(&mut self, news: impl std::fmt::Debug) -> Result {
        let mix = |all: u64, byte| all.wrapping_mul(31).wrapping_add(u64::from(byte));
        self.heard = format!("{news:?}").bytes().fold(self.heard, mix);
        Ok(())
    }
}

impl Agent for Member {
    type Mail = Mail;

    fn step(&mut self, cx: &mut Context<Mail>) -> Result {
        let (number, wait) = (cx.rng().below(100) as u32, cx.rng().uniform(0.1..4.0));
        match (cx.rng().below(13), self.last) {
            (0, _) => self.last = Some((cx.ask::<u32, _>(CLERK, number, wait), cx.id())),
            (1, _) => _ = cx.ask_all::<u32, _>(CLERK, number, wait),
            (2, _) => cx.send(CLERK.in_rotation(), number),
            (3, _) if self.is_clerk => cx.leave(CLERK),
            (3 | 4, _) => cx.join(CLERK),
            (5, _) => cx.launch(MEMBER, Self::new()),
            (6, _) => cx.stop(),
            (7, Some((ticket, _))) => cx.cancel(ticket),
            (8, Some((_, other))) => cx.watch(other),
            (9, _) => cx.watch_role(CLERK),
            (10, _) => cx.join(VIP.with_pass(if number < 50 { "gold" } else { "tin" })),
            (11, _) if cx.now() > Time::units(6) => cx.join(self.later),
            _ => cx.send(MEMBER.manager(), Mail::Number(number)),
        }
        self.is_clerk ^= number < 50;
        cx.wake_in(wait);
        Ok(())
    }

    fn receive(&mut self, mail: Mail, cx: &mut Context<Mail>) -> Result {
        let envelope = cx.envelope().copied();
        match (&mail, envelope) {
            (Mail::Number(number), Some(asked)) if asked.is_question() => {
                self.last =
                    Some((cx.after(f64::from(*number) / 30.0, Mail::Due(asked)), asked.from));
            }
            (Mail::Due(asked), _) => cx.reply_to(asked, self.heard as u32),
            _ => {}
        }
        self.hear((serde_json::to_string(&mail)?, envelope))
    }

    fn notice(&mut self, notice: Notice, _: &mut Context<Mail>) -> Result {
        self.hear(notice)
    }

    fn refused(&mut self, refusal: rolecall::error::Refusal, _: &mut Context<Mail>) -> Result {
        self.hear(refusal)
    }
}

/// `omit` names a declaration that it leaves out.
struct Club(&'static str);

impl Model for Club {
    type World = ();
    const NAME: &str = "club";
    const ABOUT: &str = "Members ask, wait, watch, come and go";

    fn new(params: &mut Params) -> Result<Self> {
        Ok(Self(params.choice("omit", "nothing", &["nothing", "data", "plays", "asks"], "")))
    }

    fn declare(&self, plan: &mut Plan<()>) {
        plan.agents("member", MEMBER, 30, |_, _| Member::new());
        plan.schedule(Activator::new(MEMBER, Policy::shuffled()));
        plan.register::<u32>("number");
        (self.0 != "data").then(|| plan.register::<Mail>("mail"));
        (self.0 != "plays").then(|| plan.plays::<Member, _>(CLERK));
        (self.0 != "asks").then(|| plan.asks::<Member, u32>());
        plan.asks_all::<Member, u32>();
    }

    fn world(&self, _: &mut Rng) -> Result {
        Ok(())
    }

    fn populate(&self, scheduler: &mut Scheduler, _: &mut Rng) -> Result {
        let rules = Rules::new().players(VIP, ..=4).gatekeeper(|it| it.pass == Some("gold"));
        Ok(scheduler.declare_group("lounge", rules)?)
    }
}

fn run<M: Model>(scenario: Scenario, save: Option<&Path>) -> Result<Report> {
    let run = Run::new(&Catalogue::new().model::<M>(), &scenario)?.force();
    save.into_iter().fold(run, Run::save).execute()
}

#[test]
fn a_run_that_is_saved_and_resumed_again_and_again_ends_like_an_unbroken_one() -> Result {
    let (folder, rng) = (tempfile::tempdir()?, &mut Rng::new(5));
    let file = folder.path().join("club");
    for (seed, policy) in
        (0..20).zip(["shuffled", "events", "poisson", "buffered", "sampled"].iter().cycle())
    {
        let start = Scenario::new("club").seed(seed).activator(policy);
        let (mut scenario, mut time) = (start.clone(), 0.0);
        while time < 14.0 {
            run::<Club>(scenario.until(time), Some(&file))?;
            (scenario, time) = (Scenario::resume(&file)?, time + rng.uniform(0.0..5.0));
        }
        let [whole, broken] = [start, scenario].map(|it| run::<Club>(it.until(20), None).unwrap());
        assert!(whole.digest.is_some() && whole.mail.handled > 100, "{whole:?}");
        assert_eq!(
            (whole.digest, whole.mail, whole.turns),
            (broken.digest, broken.mail, broken.turns),
            "{seed}"
        );
    }
    Ok(())
}

#[test]
fn what_is_not_declared_is_replayed_or_else_named_if_the_run_does_not_repeat() -> Result {
    let folder = tempfile::tempdir()?;
    let file = folder.path().join("club");
    let club = |omit| Scenario::new("club").set("omit", omit).until(4);
    let error = run::<Club>(club("data").activator("free"), Some(&file)).unwrap_err();
    let cause = "the mail of `member`: the type `Mail` cannot be saved";
    assert!(format!("{error:#}").contains(cause), "{error:#}");
    assert!(error.is::<InputError>() && !file.exists());
    for omit in ["data", "plays", "asks"] {
        run::<Club>(club(omit), Some(&file))?;
        let [whole, broken] = [club(omit), Scenario::resume(&file)?]
            .map(|it| run::<Club>(it.until(20), None).unwrap());
        assert_eq!((whole.digest, whole.mail), (broken.digest, broken.mail), "{omit}");
    }
    Ok(())
}

/// One agent, whose state is an `S`.
#[derive(Serialize, Deserialize)]
struct Holder<S>(S);
struct Version<S>(PhantomData<fn() -> S>);

impl<S: Send + 'static> Agent for Holder<S> {
    type Mail = ();
}

impl<S: Default + Serialize + DeserializeOwned + Send + 'static> Model for Version<S> {
    type World = ();
    const NAME: &str = "version";
    const ABOUT: &str = "A model that is edited between a save and a resume";

    fn new(_: &mut Params) -> Result<Self> {
        Ok(Self(PhantomData))
    }

    fn declare(&self, plan: &mut Plan<()>) {
        plan.agents("holder", Role::<()>::new("a/holder"), 1, |_, _| Holder(S::default()));
    }

    fn world(&self, _: &mut Rng) -> Result {
        Ok(())
    }
}

#[test]
fn a_checkpoint_of_types_that_have_changed_is_refused() -> Result {
    #[derive(Default, Serialize, Deserialize)]
    struct First {
        age: u32,
        size: u32,
    }
    #[derive(Default, Serialize, Deserialize)]
    struct Swapped {
        size: u32,
        age: u32,
    }
    let folder = tempfile::tempdir()?;
    let file = folder.path().join("first");
    run::<Version<First>>(Scenario::new("version"), Some(&file))?;
    let resumed = || Scenario::resume(&file).unwrap();
    assert!(run::<Version<First>>(resumed(), None).is_ok());
    for refused in [
        run::<Version<Swapped>>(resumed(), None),
        run::<Version<(First, f64)>>(resumed(), None),
        run::<Version<u32>>(resumed(), None),
    ] {
        let error = refused.unwrap_err().downcast::<InputError>()?.to_string();
        assert!(
            error.contains("no longer fits the model `version`") && error.contains("`holder`"),
            "{error}"
        );
    }
    assert!(run::<Club>(resumed(), None).unwrap_err().to_string().contains("unknown model"));

    let error =
        run::<Version<serde_json::Value>>(Scenario::new("version"), Some(&file)).unwrap_err();
    assert!(
        error.is::<InputError>() && error.to_string().contains("a `holder` cannot be read"),
        "{error}"
    );
    Ok(())
}
