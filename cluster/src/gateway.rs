//! Groups that span kernels.

pub(crate) mod agent;
mod peer;

use crate::{Server, server::random};
use agent::{Agent, Request};
use anyhow::{Context, Result, bail};
use async_nats::RequestErrorKind;
use rolecall_input::Given;
use rolecall_kernel::{Border, Kernel, MAX_NODES, TaskContext};
use serde::Serialize;
use tokio::sync::{mpsc, oneshot, watch};

/// What a gateway has counted. All but `nodes` and `damaged` count letters.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Traffic {
    /// The other nodes that are in reach.
    pub nodes: Vec<u16>,
    /// Sent to other nodes.
    pub sent: u64,
    /// Those of them which the other node has not yet counted as received or as lost.
    pub unconfirmed: u64,
    /// Received from other nodes.
    pub received: u64,
    /// Sent to this node, and never received.
    pub lost: u64,
    /// Frames that could not be read. Each is also a dead letter.
    pub damaged: u64,
}

/// One node's handle on its gateway, which is an agent that lasts until the kernel is shut down.
///
/// Players of the shared groups on other nodes play those roles here too. Mail between nodes must be of
/// types that are [registered](Kernel::register) under one name on both. A letter arrives once or is
/// counted as lost, and those of one sender keep their order.
#[derive(Clone)]
pub struct Gateway {
    kernel: Kernel,
    requests: mpsc::UnboundedSender<Request>,
    traffic: watch::Receiver<Traffic>,
}

impl Gateway {
    /// Makes a kernel on the current runtime, as the node with a number that no other has, from 0 to 999.
    /// It can have one scheduler. The shared `groups` cannot have rules.
    pub async fn open(server: &Server, node: u16, groups: &[&str]) -> Result<Self> {
        Given::new("the node", node).number(0..=u32::from(MAX_NODES - 1))?;
        let (client, own) = (server.connect().await?, server.subject(format!("node.{node}")));
        match client.request(own.clone(), Vec::new().into()).await.map_err(|error| error.kind()) {
            Err(RequestErrorKind::NoResponders) => {}
            Ok(_) => bail!("another node of this deployment has the number {node}"),
            Err(error) => bail!(
                "cannot tell whether the number {node} is free ({error}): something listens at {own}, or the account may not use _INBOX.>"
            ),
        }
        let frames = futures::stream::select(
            client.subscribe(own).await?,
            client.subscribe(server.subject("nodes")).await?,
        );
        let life = random()? | 1;
        let border = Border::new(node, (life >> 32) as u32, groups);
        let (kernel, (requests, inbox), (counts, traffic)) = (
            border.kernel().clone(),
            mpsc::unbounded_channel(),
            watch::channel(Traffic::default()),
        );
        let agent = Agent::new(border, client, server.clone(), (node, life), counts);
        kernel
            .services()
            .launch_task((), move |cx: TaskContext<()>| agent.live(cx, frames, inbox))
            .await?;
        Ok(Self { kernel, requests, traffic })
    }

    /// The node's kernel.
    pub fn kernel(&self) -> &Kernel {
        &self.kernel
    }

    /// Its counts so far.
    pub fn traffic(&self) -> Traffic {
        self.traffic.borrow().clone()
    }

    /// Waits until so many other nodes are in reach, and their players are known.
    pub async fn meet(&self, nodes: usize) -> Result<()> {
        self.traffic.clone().wait_for(|it| it.nodes.len() >= nodes).await.context(ENDED)?;
        self.settle().await
    }

    /// Waits until each node in reach has had all that was sent to it so far, and this one all of theirs.
    pub async fn settle(&self) -> Result<()> {
        let (request, settled) = oneshot::channel();
        _ = self.requests.send(request);
        settled.await.context(ENDED)
    }
}

const ENDED: &str = "the gateway has ended";
