//! The routes that show mail.

use crate::reply::{Answer, Problem, answer, blocking};
use axum::{
    body::Body,
    extract::{Query, State},
    http::header::CONTENT_TYPE,
    response::IntoResponse,
};
use futures::{StreamExt, stream};
use rolecall_input::{Given, find, is_typo};
use rolecall_kernel::{AgentId, MailId, Role};
use rolecall_lab::{Live, Trace};
use rolecall_observers::{Filter, TraceLine, mermaid};
use serde::Deserialize;
use serde_json::json;
use std::{convert::Infallible, time::Duration};
use tokio::{
    sync::mpsc,
    time::{Instant, sleep_until},
};

/// The bytes of a trace that are sent at once, and the most that wait for a reader that has stalled.
const CHUNK: usize = 64 << 10;
const MAX_UNREAD: usize = 4 << 20;
const STALL: Duration = Duration::from_millis(100);
const MAX_PAIRS: usize = 200;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct MailQuery {
    group: Option<String>,
    role: Option<String>,
    from: Option<String>,
    to_role: Option<String>,
    agent: Option<AgentId>,
    conversation: Option<MailId>,
    dead: bool,
    /// A message whose causes are wanted, in the place of a filter.
    causes: Option<MailId>,
    /// How many of the lines that are kept.
    last: usize,
    mermaid: bool,
}

/// A name that the run has not met yet may still come, so only a likely slip is refused.
fn spelt(what: &str, name: &str, known: &[String]) -> anyhow::Result<String> {
    let is_short = what == "role" && !name.contains('/');
    match find(name, known).is_some() || is_short || is_typo(name, known) {
        true => Ok(known[Given::new("", name).one_of(what, known)?].clone()),
        false => Ok(name.into()),
    }
}

impl MailQuery {
    fn filter(&self, live: &Live) -> anyhow::Result<Filter> {
        let (roles, mut filter) = (live.known_roles()?, Filter::all());
        type Test = fn(Filter, Role) -> Filter;
        let tests: [(_, Test); 3] = [
            (&self.role, Filter::role),
            (&self.from, Filter::from_role),
            (&self.to_role, Filter::to_role),
        ];
        for (name, test) in
            tests.into_iter().filter_map(|(name, test)| Some((name.as_ref()?, test)))
        {
            let role = Role::unannounced(&spelt("role", name, &roles)?);
            filter = test(filter, role.map_err(rolecall_input::InputError::new)?);
        }
        if let Some(group) = &self.group {
            let groups = roles.iter().filter_map(|role| Some(role.split_once('/')?.0.to_string()));
            let groups = Vec::from_iter(std::collections::BTreeSet::from_iter(groups));
            filter = filter.group(&spelt("group", group, &groups)?);
        }
        filter = self.agent.into_iter().fold(filter, Filter::agent);
        filter = self.conversation.into_iter().fold(filter, Filter::conversation);
        Ok(if self.dead { filter.dead() } else { filter })
    }
}

/// What is kept, with the traffic between roles.
pub async fn recall(State(live): State<Live>, Query(query): Query<MailQuery>) -> Answer {
    answer(move || {
        let lines = match query.causes {
            Some(message) => live.causes(message)?,
            None => live.mail(&query.filter(&live)?, query.last)?,
        };
        let (mut traffic, diagram) =
            (live.archive()?.traffic(), query.mermaid.then(|| mermaid(&lines)));
        traffic.truncate(MAX_PAIRS);
        Ok(json!({"lines": lines, "traffic": traffic, "mermaid": diagram}))
    })
    .await
}

/// Passes lines on as text. A reader that is only slow is waited for, and one that has stalled loses its lines.
async fn forward(mut trace: Trace, reader: mpsc::Sender<Vec<u8>>) {
    let (mut text, mut missed, mut told, mut read_at) = (Vec::new(), 0, 0, Instant::now());
    let mut is_over = false;
    loop {
        let dropped = trace.dropped() + missed;
        if dropped > told && text.len() < CHUNK {
            text.extend(
                format!(
                    "{}\n",
                    json!({"dropped": dropped - std::mem::replace(&mut told, dropped)})
                )
                .bytes(),
            );
        }
        let is_waiting = text.len() >= CHUNK && read_at.elapsed() < STALL;
        tokio::select! {
            biased;
            () = reader.closed() => return,
            Ok(room) = reader.reserve(), if !text.is_empty() => {
                room.send(std::mem::take(&mut text));
                read_at = Instant::now();
            }
            line = trace.next(), if !is_over && !is_waiting => match line {
                None => is_over = true,
                Some(_) if text.len() >= MAX_UNREAD => missed += 1,
                Some(line) => {
                    read_at = if text.is_empty() { Instant::now() } else { read_at };
                    _ = serde_json::to_writer(&mut text, &line);
                    text.push(b'\n');
                }
            },
            () = sleep_until(read_at + STALL), if is_waiting => {}
        }
        if is_over && text.is_empty() && trace.dropped() + missed == told {
            return;
        }
    }
}

/// JSON Lines until the run finishes. A line with only `dropped` says how many a slow reader has missed.
pub async fn follow(
    State(live): State<Live>,
    Query(query): Query<MailQuery>,
) -> Result<impl IntoResponse, Problem> {
    let (trace, (reader, mut chunks)) =
        (blocking(move || live.trace(query.filter(&live)?, query.last)).await?, mpsc::channel(1));
    tokio::spawn(forward(trace, reader));
    let chunks = stream::poll_fn(move |cx| chunks.poll_recv(cx)).map(Ok::<_, Infallible>);
    Ok(([(CONTENT_TYPE, "application/jsonl")], Body::from_stream(chunks)))
}

/// A system's hierarchy, with the latest news of losses that has gone up it.
pub async fn system(State(live): State<Live>) -> Answer {
    let is_news = |line: &TraceLine| {
        let body = line.body.as_ref().filter(|_| line.type_name.as_deref() == Some("system mail"));
        body.is_some_and(|body| {
            ["health", "capacity_loss"].iter().any(|key| body.get(key).is_some())
        })
    };
    answer(move || Ok(json!({"news": live.archive()?.last(12, &Filter::all(), is_news), "system": live.system()?})))
        .await
}
