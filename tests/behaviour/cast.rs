//! Puppets that do what a test tells them, and the rig that runs one test on free and on held agents.

use crate::nats::Nats;
use rolecall::{
    Notice, Roles,
    error::{AskError, LifeError, Refusal},
    mail::{Answer, Answers, Envelope},
    prelude::*,
    schedule::{OnFailure, SchedulerHandle},
};
use rolecall_cluster::{Gateway, Server};
use std::{
    sync::atomic::{AtomicUsize, Ordering::Relaxed},
    time::Duration,
};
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

#[derive(serde::Serialize, serde::Deserialize)]
pub enum Note {
    Number(u32),
    Answer(Answer<u32>),
    Answers(Answers<u32>),
    #[serde(skip)]
    Do(Deed),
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

/// It panics when it is dropped.
pub struct Bomb;

impl Drop for Bomb {
    fn drop(&mut self) {
        panic!("boom");
    }
}

impl Agent for Bomb {
    type Mail = u32;
}

/// The test's end of a puppet.
pub struct Actor {
    pub id: AgentId,
    pub address: Address<Note>,
    kernel: Kernel,
    nodes: Vec<Gateway>,
    heard: mpsc::UnboundedReceiver<Heard>,
}

impl Actor {
    /// Returns once the deed's requests are committed, or the puppet has ended.
    pub async fn act(&self, deed: impl FnOnce(&mut Context<Note>) + Send + 'static) {
        self.kernel.send(self.address, Note::Do(Box::new(deed))).await.unwrap();
        self.catch_up().await;
        settle(&self.nodes).await;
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

async fn settle(nodes: &[Gateway]) {
    for node in nodes {
        node.settle().await.unwrap();
    }
}

pub struct Rig {
    pub kernel: Kernel,
    /// If there are any, actors go round them, beginning with the one that has `kernel`.
    pub nodes: Vec<Gateway>,
    launched: AtomicUsize,
    pub scheduler: Option<SchedulerHandle>,
}

impl Rig {
    pub async fn new(held: bool) -> Self {
        Self::on(Kernel::new(), Vec::new(), held).await
    }

    /// Three nodes. With `held`, the first one's agents are.
    pub async fn remote(nats: &Nats, held: bool) -> Self {
        let (server, mut nodes) = (Server::new(&nats.url()).unwrap(), Vec::new());
        for number in [7, 0, 999] {
            let kernel =
                nodes.push_mut(Gateway::open(&server, number, &["a", "b"]).await.unwrap()).kernel();
            kernel.register::<u32>("number").and(kernel.register::<Note>("note")).unwrap();
        }
        for node in &nodes {
            node.meet(2).await.unwrap();
        }
        Self::on(nodes[0].kernel().clone(), nodes, held).await
    }

    async fn on(kernel: Kernel, nodes: Vec<Gateway>, held: bool) -> Self {
        let launched = AtomicUsize::new(0);
        if !held {
            return Self { kernel, nodes, launched, scheduler: None };
        }
        let mut scheduler = Scheduler::new(&kernel, (), 0).unwrap();
        scheduler.set_on_failure(OnFailure::Remove);
        ["home", "a", "b"].into_iter().for_each(|group| scheduler.govern(group).unwrap());
        Self { kernel, nodes, launched, scheduler: Some(scheduler.start().await.unwrap()) }
    }

    pub async fn launch(
        &self,
        roles: impl Roles<Note>,
        prepare: impl FnOnce(&mut Puppet),
    ) -> Result<Actor, LifeError> {
        let (mut puppet, heard) = Puppet::new();
        prepare(&mut puppet);
        let node = self.launched.fetch_add(1, Relaxed) % self.nodes.len().max(1);
        let kernel = self.nodes.get(node).map_or(&self.kernel, Gateway::kernel).clone();
        let address = kernel.launch((roles, HOME), puppet).await?;
        settle(&self.nodes).await;
        if let Some(scheduler) = &self.scheduler {
            let is_held = move |it: &mut Scheduler| it.view().agent::<Puppet>(address).is_some();
            assert_eq!(scheduler.with(is_held).await.unwrap(), node == 0);
        }
        Ok(Actor { id: address.id(), address, kernel, nodes: self.nodes.clone(), heard })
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
        for kernel in [&self.kernel].into_iter().chain(self.nodes.iter().map(Gateway::kernel)) {
            tokio::time::timeout(PATIENCE, kernel.shutdown()).await.expect("the shutdown hangs");
            let tally = kernel.tally();
            assert_eq!((tally.sent, tally.waiting), (tally.handled + tally.dead, 0), "{tally:?}");
        }
    }
}

/// Makes four tests of each function: on free and on held agents, on one thread and on several.
/// Each ends with a shutdown, after which all mail must be accounted for.
/// After `and_remote:` there are two more, with the actors on three nodes.
macro_rules! free_and_held {
    (and_remote: $($name:ident),* $(,)?) => {
        free_and_held!($($name),*);
        mod remote {$(
            #[tokio::test]
            #[ignore = "it needs nats-server"]
            async fn $name() {
                for held in [false, true] {
                    let nats = crate::nats::Nats::start(&[]);
                    let rig = crate::cast::Rig::remote(&nats, held).await;
                    super::$name(&rig).await;
                    rig.finish().await;
                }
            }
        )*}
    };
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
