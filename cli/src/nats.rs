//! `rolecall worker`, and the flags that send work to a NATS server.
#![cfg_attr(not(feature = "cluster"), allow(dead_code, unused))]

use crate::{Answer, target::threads, terminal::interruptible};
use anyhow::Result;
#[cfg(feature = "cluster")]
use rolecall_cluster::{Server, Workers, lock_step, work};
use rolecall_input::{Given, InputError, Unit};
use rolecall_lab::{Catalogue, Executor, Run};

#[derive(clap::Args)]
pub struct Nats {
    /// Work through the NATS server at this address, such as nats://127.0.0.1:4222
    #[arg(long, value_name = "URL")]
    nats: Option<String>,
    /// Meet only those with this name on that server [default: default]
    #[arg(long, value_name = "NAME", requires = "nats")]
    deployment: Option<String>,
    /// How long to wait for a worker, or for the other nodes [default: 30s]
    #[arg(long, value_name = "T", requires = "nats")]
    wait: Option<String>,
}

#[derive(clap::Args)]
pub struct Nodes {
    #[command(flatten)]
    nats: Nats,
    /// Run in lock-step, as the node with this number from 0
    #[arg(long, value_name = "K", requires_all = ["nats", "nodes"])]
    node: Option<u16>,
    /// The number of nodes
    #[arg(long, value_name = "N", requires = "node")]
    nodes: Option<u16>,
}

/// Take runs from `sweep --nats`, `compare --nats` and `threshold --nats`, until Ctrl-C
#[derive(clap::Args)]
#[command(after_help = "Example:\n  rolecall worker --nats nats://127.0.0.1:4222")]
pub struct Worker {
    #[command(flatten)]
    nats: Nats,
    /// How many runs go on at a time [default: all cores]
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    threads: Option<String>,
}

/// What works on the server, or says that the program lacks the feature.
macro_rules! with_server {
    ($nats:expr, $server:ident => $work:expr) => {{
        #[cfg(feature = "cluster")]
        return $nats.server().and_then(|$server| $work);
        #[cfg(not(feature = "cluster"))]
        return Err(InputError::new(
            "--nats needs a program that is built with `--features cluster`",
        )
        .into());
    }};
}

impl Nats {
    #[cfg(feature = "cluster")]
    fn server(&self) -> Result<Server> {
        let url = self
            .nats
            .as_ref()
            .ok_or_else(|| InputError::new("a worker needs a server: --nats URL"))?;
        let server =
            self.deployment.iter().try_fold(Server::new(url)?, |it, name| it.deployment(name))?;
        let wait = self
            .wait
            .as_ref()
            .map(|wait| Given::new("--wait", wait).time(Unit::Second))
            .transpose()?;
        Ok(wait
            .iter()
            .fold(server, |it, wait| it.wait(std::time::Duration::from_secs_f64(wait.as_f64()))))
    }

    /// The workers, if there is a server.
    pub fn executor(&self) -> Result<Option<Box<dyn Executor>>> {
        if self.nats.is_none() {
            return Ok(crate::embedding::EMBEDDING.with_borrow(|it| it.executor.as_ref()?()));
        }
        with_server!(self, server => Ok(Some(Box::new(Workers::connect(&server)?) as _)));
    }
}

impl Nodes {
    pub fn join(&self, run: Run) -> Result<Run> {
        let Some((node, nodes)) = self.node.zip(self.nodes) else {
            anyhow::ensure!(
                self.nats.nats.is_none(),
                InputError::new("a run with --nats needs --node K and --nodes N")
            );
            return Ok(run);
        };
        with_server!(self.nats, server => lock_step(run.progress(interruptible()), &server, node, nodes));
    }
}

impl Worker {
    pub fn answer(self, catalogue: &Catalogue) -> Result<Answer> {
        with_server!(self.nats, server => {
            let runs = work(catalogue, &server, threads(&self.threads)?, &interruptible())?;
            Ok(Answer::new(format!("Finished {runs} runs\n"), serde_json::json!({"runs": runs})))
        });
    }
}
