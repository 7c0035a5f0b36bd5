//! Puppets that do what a test tells them, and the rig that runs one test on free and on held agents.

use rolecall::{
    Notice, Roles,
    error::{AskError, LifeError, Refusal},
    mail::{Answer, Answers, Envelope},
    prelude::*,
    schedule::{OnFailure, SchedulerHandle},
};
use std::time::Duration;
use tokio::sync::mpsc;

/// Only a test that is about to fail waits this long.
pub const PATIENCE: Duration = Duration::from_secs(30);

pub const HOME: Role<u32> = Role::new("home/puppet");
pub const X: Role<u32> = Role::new("a/x");
pub const Y: Role<u32> = Role::new("a/y");
pub const Z: Role<u32> = Role::new("b/z");

/// A question with this number is never answered. Any other gets its double.
pub const IGNORED: u32 = 0;

pub type Deed = Box<dyn FnOnce(&mut Context<Note>) + Send>;

pub enum Note {
    Do(Deed),
    Number(u32),
    Answer(Answer<u32>),
    Answers(Answers<u32>),
}

impl From<u32> for Note {
    fn from(number: u32) -> Self {
        Self::Number(number)
    }
}

impl From<String> for Note {
    fn from(text: String) -> Self {
        Self::Number(text.len() as u32)
    }
}

impl From<Answer<u32>> for Note {
    fn from(answer: Answer<u32>) -> Self {
        Self::Answer(answer)
    }
}

impl From<Answers<u32>> for Note {
    fn from(answers: Answers<u32>) -> Self {
        Self::Answers(answers)
    }
}

#[derive(Debug, PartialEq)]
pub enum Heard {
    Number(u32, Envelope),
    Answer(Result<u32, AskError>),
    Answers(Vec<(AgentId, u32)>, Vec<(AgentId, AskError)>),
    Notice(Notice),
    Refused(Refusal),
    End,
}

pub struct Puppet {
    log: mpsc::UnboundedSender<Heard>,
    pub on_start: fn() -> Result,
    pub on_end: Option<Deed>,
}

impl Puppet {
    pub fn new() -> (Self, mpsc::UnboundedReceiver<Heard>) {
        let (log, heard) = mpsc::unbounded_channel();
        (Self { log, on_start: || Ok(()), on_end: None }, heard)
    }

    fn tell(&self, heard: Heard) -> Result {
        _ = self.log.send(heard);
        Ok(())
    }
}

impl Agent for Puppet {
    type Mail = Note;

    fn start(&mut self, _: &mut Context<Note>) -> Result {
        (self.on_start)()
    }

    fn receive(&mut self, note: Note, cx: &mut Context<Note>) -> Result {
        match note {
            Note::Do(deed) => deed(cx),
            Note::Number(number) => {
                let envelope = *cx.envelope().unwrap();
                if envelope.is_question() && number != IGNORED {
                    cx.reply(2 * number);
                }
                self.tell(Heard::Number(number, envelope))?;
            }
            Note::Answer(answer) => self.tell(Heard::Answer(answer.reply))?,
            Note::Answers(answers) => {
                self.tell(Heard::Answers(answers.replies, answers.missing))?
            }
        }
        Ok(())
    }

    fn notice(&mut self, notice: Notice, _: &mut Context<Note>) -> Result {
        self.tell(Heard::Notice(notice))
    }

    fn refused(&mut self, refusal: Refusal, _: &mut Context<Note>) -> Result {
        self.tell(Heard::Refused(refusal))
    }

    fn end(&mut self, cx: &mut Context<Note>) -> Result {
        self.on_end.take().into_iter().for_each(|deed| deed(cx));
        self.tell(Heard::End)
    }
}

/// The test's end of a puppet.
pub struct Actor {
    pub id: AgentId,
    pub address: Address<Note>,
    kernel: Kernel,
    heard: mpsc::UnboundedReceiver<Heard>,
}

impl Actor {
    /// Returns once the deed's requests are committed, or the puppet has ended.
    pub async fn act(&self, deed: impl FnOnce(&mut Context<Note>) + Send + 'static) {
        self.kernel.send(self.address, Note::Do(Box::new(deed))).await.unwrap();
        self.catch_up().await;
    }

    async fn catch_up(&self) {
        let echo = Note::Do(Box::new(|cx| cx.reply(())));
        assert_ne!(
            self.kernel.ask::<(), _>(self.address, echo, PATIENCE).await,
            Err(AskError::TimedOut)
        );
    }

    pub async fn next(&mut self) -> Heard {
        tokio::time::timeout(PATIENCE, self.heard.recv()).await.expect("it heard nothing").unwrap()
    }

    pub async fn number(&mut self) -> (u32, Envelope) {
        match self.next().await {
            Heard::Number(number, envelope) => (number, envelope),
            other => panic!("it heard {other:?}"),
        }
    }

    /// All that it hears up to the end of the mail that it now has.
    pub async fn all(&mut self) -> Vec<Heard> {
        self.catch_up().await;
        std::iter::from_fn(|| self.heard.try_recv().ok()).collect()
    }

    pub async fn numbers(&mut self) -> Vec<u32> {
        let number =
            |heard| if let Heard::Number(number, _) = heard { number } else { panic!("{heard:?}") };
        self.all().await.into_iter().map(number).collect()
    }

    /// Why a request is refused.
    pub async fn refusal(
        &mut self,
        deed: impl FnOnce(&mut Context<Note>) + Send + 'static,
    ) -> Refusal {
        self.act(deed).await;
        match self.next().await {
            Heard::Refused(refusal) => refusal,
            other => panic!("it heard {other:?}"),
        }
    }
}

pub struct Rig {
    pub kernel: Kernel,
    pub scheduler: Option<SchedulerHandle>,
}

impl Rig {
    pub async fn new(held: bool) -> Self {
        let kernel = Kernel::new();
        if !held {
            return Self { kernel, scheduler: None };
        }
        let mut scheduler = Scheduler::new(&kernel, (), 0).unwrap();
        scheduler.set_on_failure(OnFailure::Remove);
        ["home", "a", "b"].into_iter().for_each(|group| scheduler.govern(group).unwrap());
        Self { kernel, scheduler: Some(scheduler.start().await.unwrap()) }
    }

    pub async fn launch(
        &self,
        roles: impl Roles<Note>,
        prepare: impl FnOnce(&mut Puppet),
    ) -> Result<Actor, LifeError> {
        let (mut puppet, heard) = Puppet::new();
        prepare(&mut puppet);
        let address = self.kernel.launch((roles, HOME), puppet).await?;
        if let Some(scheduler) = &self.scheduler {
            let is_held = move |it: &mut Scheduler| it.view().agent::<Puppet>(address).is_some();
            assert!(scheduler.with(is_held).await.unwrap());
        }
        Ok(Actor { id: address.id(), address, kernel: self.kernel.clone(), heard })
    }

    pub async fn actor(&self, roles: impl Roles<Note>) -> Actor {
        self.launch(roles, |_| {}).await.unwrap()
    }

    /// Lets simulated time pass. Free agents have the wall clock.
    pub async fn run_until(&self, time: f64) {
        if let Some(scheduler) = &self.scheduler {
            scheduler.run_until(time).await.unwrap();
        }
    }

    pub async fn finish(self) {
        tokio::time::timeout(PATIENCE, self.kernel.shutdown()).await.expect("the shutdown hangs");
        let tally = self.kernel.tally();
        assert_eq!((tally.sent, tally.waiting), (tally.handled + tally.dead, 0), "{tally:?}");
    }
}

/// Makes four tests of each function: on free and on held agents, on one thread and on several.
/// Each ends with a shutdown, after which all mail must be accounted for.
macro_rules! free_and_held {
    ($($name:ident),* $(,)?) => {$(
        mod $name {
            async fn run(held: bool) {
                let rig = crate::cast::Rig::new(held).await;
                super::$name(&rig).await;
                rig.finish().await;
            }
            #[tokio::test]
            async fn free() { run(false).await }
            #[tokio::test]
            async fn held() { run(true).await }
            #[tokio::test(flavor = "multi_thread", worker_threads = 3)]
            async fn free_on_threads() { run(false).await }
            #[tokio::test(flavor = "multi_thread", worker_threads = 3)]
            async fn held_on_threads() { run(true).await }
        }
    )*};
}
pub(crate) use free_and_held;
