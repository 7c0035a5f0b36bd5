//! Testing a service's agents under many seeded orders of their mail and timers.

use crate::{Filter, TraceLine};
use anyhow::{anyhow, bail};
use parking_lot::Mutex;
use rolecall_engine::{AsyncContext, Process, Stage};
use rolecall_kernel::{AgentId, Kernel, Result, Topic};
use std::{collections::VecDeque, fmt, sync::Arc};

/// The most things that agents may do under one seed.
const MAX_STEPS: usize = 2_000_000;
const KEPT_LINES: usize = 10_000;
const SHOWN_LINES: usize = 40;

/// The first seed under which a test has failed.
#[non_exhaustive]
pub struct Counterexample {
    /// Exploring this seed alone repeats it.
    pub seed: u64,
    /// Who failed and why, or who waits for what in a deadlock.
    pub cause: String,
    /// The latest ten thousand messages. Those of registered types have their bodies.
    pub trace: Vec<TraceLine>,
}

impl fmt::Display for Counterexample {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "seed {} fails: {}", self.seed, self.cause)?;
        let name = |agent: Option<AgentId>, role: &Option<String>| {
            let agent = agent.map_or("nobody".into(), |agent| format!("agent {agent}"));
            role.as_ref().map_or(agent.clone(), |role| format!("{agent} ({role})"))
        };
        for line in &self.trace[self.trace.len().saturating_sub(SHOWN_LINES)..] {
            let (from, to) = (name(Some(line.from), &line.from_role), name(line.to, &line.to_role));
            write!(f, "\n  at {}: {from} to {to}", line.time)?;
            line.body.iter().try_for_each(|body| write!(f, ": {:.200}", body.to_string()))?;
            line.reason.iter().try_for_each(|reason| write!(f, ", a dead letter: {reason}"))?;
        }
        Ok(())
    }
}

/// The same as its `Display`, which is what a failed test should print.
impl fmt::Debug for Counterexample {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for Counterexample {}

/// Runs a test once for each seed, and returns the first seed under which it fails.
///
/// The test is an async agent, which launches the others through its context. All are held. Each takes
/// its mail in order, as a free one does, and the seed decides who goes on next. The clock moves only
/// when nobody has anything to do. A seed fails if any agent does, or if the test can never end.
pub fn explore<F: Future<Output = Result> + Send + 'static>(
    seeds: impl IntoIterator<Item = u64>,
    test: impl Fn(AsyncContext) -> F + Clone + Send + 'static,
) -> Result<(), Counterexample> {
    seeds.into_iter().try_for_each(|seed| {
        let (lines, test) = (Arc::default(), Process::new(test.clone()));
        run(seed, test, &lines).map_err(|cause| {
            let trace = std::mem::take(&mut *lines.lock()).into();
            Counterexample { seed, cause: format!("{cause:#}"), trace }
        })
    })
}

fn run(seed: u64, test: Process, lines: &Arc<Mutex<VecDeque<TraceLine>>>) -> Result {
    // A kernel needs a runtime, though nothing runs on it.
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build()?;
    let kernel = {
        let _inside = runtime.enter();
        Kernel::seeded(seed)
    };
    let ran = Stage::new(&kernel, (), seed).map_err(Into::into).and_then(|mut stage| {
        let (lines, filter) = (lines.clone(), Filter::all());
        let _hook = kernel.hook(Topic::Mail, move |kernel, time, event| {
            let mut lines = lines.lock();
            lines.extend(TraceLine::of(kernel, time, event, &filter));
            let excess = lines.len().saturating_sub(KEPT_LINES);
            lines.drain(..excess);
        });
        stage.governs_all = true;
        stage.begin_exploring();
        let test = stage.launch((), test, None)?.id();
        for _ in 0..MAX_STEPS {
            if stage.agent(test).is_none() {
                return Ok(());
            } else if !stage.step_at_random()? {
                bail!("at time {}, a deadlock: {}", stage.now(), who_waits(&stage, test));
            }
        }
        let (now, waits) = (stage.now(), who_waits(&stage, test));
        Err(anyhow!("at time {now}, the test has not ended after {MAX_STEPS} steps: {waits}"))
    });
    runtime.shutdown_background();
    ran
}

fn who_waits(stage: &Stage, test: AgentId) -> String {
    let describe = |agent| {
        let role = stage
            .roles_of(agent)
            .next()
            .map(|role| format!(" ({})", stage.kernel().role_name(role)));
        let name = if agent == test { "the test".into() } else { format!("agent {agent}") };
        let waits = Some(stage.waits_for(agent)).filter(|waits| !waits.is_empty())?;
        Some(format!("{name}{} waits for {}", role.unwrap_or_default(), waits.join(" or ")))
    };
    Vec::from_iter(stage.agents().filter_map(describe).take(SHOWN_LINES)).join("; ")
}
