//! The message tracer: an agent that owns a hook on mail.
//!
//! Lines are written from the hook itself, on the thread that handles the message. So a file gets
//! them all and in order, and no queue can grow behind a slow disk.

use parking_lot::Mutex;
use rolecall_kernel::{
    AgentId, AnyRole, Envelope, Event, Kernel, MailId, Result, RoleId, TaskContext, Time, Topic,
    Undelivered,
};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use std::{
    borrow::Cow,
    io::{self, BufWriter, Write},
    sync::{
        Arc, OnceLock,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
};
use tokio::sync::{Semaphore, mpsc, oneshot};

/// The version of a trace's lines.
const FORMAT: u32 = 1;

#[derive(Clone, Debug)]
enum Test {
    /// With the first roles that were found to be of other groups, which saves looking them up.
    Group(String, Arc<[OnceLock<RoleId>; 32]>),
    Role(RoleId),
    FromRole(RoleId),
    ToRole(RoleId),
    Agent(AgentId),
    Conversation(MailId),
    Dead,
}

/// The role to which a message was sent, or for one that was sent by identity all that its receiver `plays`.
#[inline]
pub(crate) fn to_roles<'a>(envelope: &'a Envelope, plays: &'a [RoleId]) -> &'a [RoleId] {
    if envelope.to_role.is_some() { envelope.to_role.as_slice() } else { plays }
}

/// Which messages to trace. A message must pass every test. Of services' mail, only that to their roles is traced.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Filter(Vec<Test>);

impl Filter {
    /// Every message.
    pub fn all() -> Self {
        Self::default()
    }

    fn and(mut self, test: Test) -> Self {
        self.0.push(test);
        self
    }

    /// From or to a role of this group.
    pub fn group(self, group: &str) -> Self {
        self.and(Test::Group(format!("{group}/"), Arc::default()))
    }

    /// From or to this role.
    pub fn role(self, role: impl Into<AnyRole>) -> Self {
        self.and(Test::Role(role.into().id()))
    }

    /// From this role.
    pub fn from_role(self, role: impl Into<AnyRole>) -> Self {
        self.and(Test::FromRole(role.into().id()))
    }

    /// To this role, or to one of its players by identity.
    pub fn to_role(self, role: impl Into<AnyRole>) -> Self {
        self.and(Test::ToRole(role.into().id()))
    }

    /// From or to this agent.
    pub fn agent(self, agent: impl Into<AgentId>) -> Self {
        self.and(Test::Agent(agent.into()))
    }

    /// In this conversation.
    pub fn conversation(self, conversation: MailId) -> Self {
        self.and(Test::Conversation(conversation))
    }

    /// A dead letter.
    pub fn dead(self) -> Self {
        self.and(Test::Dead)
    }

    /// A role from or to which a message must be, to pass.
    fn needed_role(&self) -> Option<RoleId> {
        self.0.iter().find_map(|test| match test {
            Test::Role(role) | Test::FromRole(role) | Test::ToRole(role) => Some(*role),
            _ => None,
        })
    }

    /// Which of a receiver's roles to name: the one that was asked for, or else the first.
    pub(crate) fn role_to_name(&self, to_roles: &[RoleId]) -> Option<RoleId> {
        let is_asked_for = |role: &&RoleId| {
            self.0
                .iter()
                .any(|test| matches!(test, Test::Role(it) | Test::ToRole(it) if it == *role))
        };
        to_roles.iter().find(is_asked_for).or(to_roles.first()).copied()
    }

    #[inline]
    pub(crate) fn passes(
        &self,
        kernel: &Kernel,
        envelope: &Envelope,
        to_roles: &[RoleId],
        is_dead: bool,
    ) -> bool {
        let roles = || envelope.from_role.iter().chain(to_roles).copied();
        let passes = |test: &Test| match test {
            Test::Group(prefix, others) => roles().any(|role| {
                !others.iter().map_while(OnceLock::get).any(|other| *other == role)
                    && is_in_group(kernel, role, prefix, &others[..])
            }),
            Test::Role(role) => roles().any(|it| it == *role),
            Test::FromRole(role) => envelope.from_role == Some(*role),
            Test::ToRole(role) => to_roles.contains(role),
            Test::Agent(agent) => [envelope.from, envelope.to].contains(agent),
            Test::Conversation(conversation) => envelope.conversation == *conversation,
            Test::Dead => is_dead,
        };
        let is_private = || envelope.to.is_service() && envelope.to_role.is_none();
        self.0.iter().all(passes) && !envelope.from.is_service() && !is_private()
    }
}

#[inline(never)]
fn is_in_group(kernel: &Kernel, role: RoleId, prefix: &str, others: &[OnceLock<RoleId>]) -> bool {
    let is_in = kernel.role_name(role).starts_with(prefix);
    if !is_in {
        others.iter().find(|other| *other.get_or_init(|| role) == role);
    }
    is_in
}

/// The fate of one message to one receiver.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct TraceLine {
    format: u32,
    /// The message.
    pub id: MailId,
    /// When it was handled or found undeliverable, by the receiver's clock.
    pub time: f64,
    /// The sender.
    pub from: AgentId,
    /// The sender's role, as `group/role`.
    pub from_role: Option<String>,
    /// The receiver, unless nobody could be chosen.
    pub to: Option<AgentId>,
    /// The role to which it was sent, or one that its receiver plays if it was sent by identity.
    pub to_role: Option<String>,
    /// The first message of the exchange.
    pub conversation: MailId,
    /// The message that the sender was handling, if any.
    pub cause: Option<MailId>,
    /// `handled` or `dead`.
    pub outcome: Cow<'static, str>,
    /// Why it is a dead letter.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// The name of the message's type, if that is registered.
    #[serde(rename = "type", skip_serializing_if = "Option::is_none")]
    pub type_name: Option<Cow<'static, str>>,
    /// The message, if its type is registered.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub body: Option<Value>,
}

impl TraceLine {
    /// Whether it was read from the file of a later release, and may mean something else.
    pub fn is_of_later_format(&self) -> bool {
        self.format > FORMAT
    }

    #[inline]
    pub(crate) fn of(kernel: &Kernel, time: Time, event: &Event, filter: &Filter) -> Option<Self> {
        let Event::Mail { envelope, dead, plays, .. } = *event else { return None };
        let to_roles = to_roles(envelope, plays);
        let line = || Self::new(kernel, time, event, filter.role_to_name(to_roles));
        filter.passes(kernel, envelope, to_roles, dead.is_some()).then(line)?
    }

    #[inline(never)]
    fn new(kernel: &Kernel, time: Time, event: &Event, to_role: Option<RoleId>) -> Option<Self> {
        let Event::Mail { envelope, content, dead, .. } = *event else { return None };
        let name = |role: Option<RoleId>| role.map(|role| kernel.role_name(role).to_string());
        let (kind, body) = kernel.to_data(content).unzip();
        let is_returned = envelope.to == envelope.from
            && matches!(dead, Some(Undelivered::NoPlayer | Undelivered::AccessDenied));
        Some(Self {
            format: FORMAT,
            id: envelope.id,
            time: time.as_f64(),
            from: envelope.from,
            from_role: name(envelope.from_role),
            to: (!is_returned).then_some(envelope.to),
            to_role: name(to_role),
            conversation: envelope.conversation,
            cause: envelope.cause,
            outcome: if dead.is_some() { "dead" } else { "handled" }.into(),
            reason: dead.map(ToString::to_string),
            type_name: kind.map(Cow::from),
            body,
        })
    }
}

#[inline(never)]
fn pass_on(kernel: &Kernel, time: Time, event: &Event, filter: &Filter, put: &impl Fn(TraceLine)) {
    TraceLine::of(kernel, time, event, filter).into_iter().for_each(put);
}

/// A running tracer. It ends when it is finished or dropped, or with the kernel.
#[must_use]
pub struct Tracer {
    stop: oneshot::Sender<()>,
    result: oneshot::Receiver<io::Result<()>>,
}

impl Tracer {
    async fn launch(
        kernel: &Kernel,
        filter: Filter,
        put: impl Fn(TraceLine) + Send + Sync + 'static,
        close: impl FnOnce() -> io::Result<()> + Send + 'static,
    ) -> Result<Self> {
        let role = filter.needed_role();

        // Most mail is of other roles, and gets no further than this.
        let hook = kernel.hook(Topic::Mail, move |kernel, time, event| {
            if let Event::Mail { envelope, plays, .. } = event
                && role.is_none_or(|role| {
                    envelope.from_role == Some(role) || to_roles(envelope, plays).contains(&role)
                })
            {
                pass_on(kernel, time, event, &filter, &put);
            }
        });
        let ((stop, stopped), (report, result)) = (oneshot::channel(), oneshot::channel());
        let trace = async move |cx: TaskContext<()>| {
            tokio::select! {
                _ = stopped => {}
                _ = cx.recv_if(|()| false) => {}
            }
            drop(hook);
            _ = report.send(close());
            Ok(())
        };
        kernel.services().launch_task((), trace).await?;
        Ok(Self { stop, result })
    }

    /// Writes JSON Lines. Nothing is dropped, so a slow writer slows the agents.
    pub async fn write(
        kernel: &Kernel,
        filter: Filter,
        writer: impl Write + Send + 'static,
    ) -> Result<Self> {
        let file = Arc::new(Mutex::new(Ok(Some(BufWriter::new(writer)))));
        let same_file = file.clone();
        let put = move |line| {
            let mut file = file.lock();
            if let Ok(Some(writer)) = &mut *file
                && let Err(error) = serde_json::to_writer(&mut *writer, &line)
                    .map_err(io::Error::from)
                    .and_then(|()| writer.write_all(b"\n"))
            {
                tracing::warn!("the trace ends here, as it cannot be written: {error}");
                *file = Err(error);
            }
        };
        let close = move || {
            let writer = std::mem::replace(&mut *same_file.lock(), Ok(None))?;
            writer.map_or(Ok(()), |mut writer| writer.flush())
        };
        Self::launch(kernel, filter, put, close).await
    }

    /// Hands lines to a reader. When `capacity` of them are unread, later ones are dropped and
    /// counted, and the agents keep their speed.
    pub async fn follow(
        kernel: &Kernel,
        filter: Filter,
        capacity: usize,
    ) -> Result<(Self, TraceReader)> {
        let (sender, lines) = mpsc::channel(capacity.clamp(1, Semaphore::MAX_PERMITS));
        let reader = TraceReader { lines, dropped: Arc::default() };
        // A scheduler may keep the hook's closure for a while, which must not keep the reader waiting.
        let (weak, dropped) = (sender.downgrade(), reader.dropped.clone());
        let put = move |line| {
            let is_dropped = weak.upgrade().is_some_and(|sender| sender.try_send(line).is_err());
            dropped.fetch_add(is_dropped.into(), Relaxed);
        };
        let close = move || {
            drop(sender);
            Ok(())
        };
        Ok((Self::launch(kernel, filter, put, close).await?, reader))
    }

    /// Stops tracing. It fails if any line could not be written.
    pub async fn finish(self) -> Result {
        drop(self.stop);
        Ok(self.result.await??)
    }
}

/// The reading end of [`Tracer::follow`].
pub struct TraceReader {
    lines: mpsc::Receiver<TraceLine>,
    dropped: Arc<AtomicU64>,
}

impl TraceReader {
    /// The next line, or `None` when the tracer has ended.
    pub async fn next(&mut self) -> Option<TraceLine> {
        self.lines.recv().await
    }

    /// How many lines this reader has missed by being slow.
    pub fn dropped(&self) -> u64 {
        self.dropped.load(Relaxed)
    }
}
