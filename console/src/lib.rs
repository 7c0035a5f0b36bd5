//! The server of a live run: a page for people, and routes for the command line.
//!
//! It accepts code, so every route lies behind a random token. Users depend on the `rolecall` crate,
//! which re-exports [`Console`].

mod frame;
mod guard;
mod mail;
mod page;
mod reply;
mod routes;
mod runs;

pub use routes::Control;

use anyhow::{Context, Result};
use guard::Guard;
use rolecall_input::{InputError, quote};
use rolecall_lab::Live;
use runs::Runs;
use serde_json::json;
use std::{
    io::Write,
    net::{Ipv4Addr, SocketAddr, TcpListener},
    path::{Path, PathBuf},
    sync::Arc,
    thread::JoinHandle,
    time::Duration,
};
use tokio_util::sync::CancellationToken;

/// The version of `live.json`.
pub const FORMAT: u32 = 1;
/// How long open requests get to finish when the server closes.
const GRACE: Duration = Duration::from_secs(2);

/// A server for a live run, and for its restarts. It closes when it is dropped.
pub struct Console {
    listener: Option<TcpListener>,
    guard: Arc<Guard>,
    url: String,
    note: Option<PathBuf>,
    closing: CancellationToken,
    thread: Option<JoinHandle<()>>,
    runs: Option<Runs>,
}

impl Console {
    /// Listens at `HOST:PORT`, or at a port alone on loopback. Port 0 is any that is free.
    pub fn bind(address: &str) -> Result<Self> {
        let (host, port) = address.rsplit_once(':').unwrap_or(("", address));
        let host = if host.is_empty() { "127.0.0.1" } else { host };
        let listener = TcpListener::bind(format!("{host}:{port}")).map_err(|error| {
            InputError::new(format!(
                "cannot listen at {}, as PORT or HOST:PORT: {error}",
                quote(address)
            ))
        })?;
        listener.set_nonblocking(true)?;
        let mut at = listener.local_addr()?;
        let guard = Guard::new(host, at.ip().is_loopback())?;
        if at.ip().is_unspecified() {
            at = SocketAddr::new(Ipv4Addr::LOCALHOST.into(), at.port());
        }
        let (url, closing) = (format!("http://{at}/{}/", guard.token), CancellationToken::new());
        Ok(Self {
            listener: Some(listener),
            guard: Arc::new(guard),
            url,
            note: None,
            closing,
            thread: None,
            runs: None,
        })
    }

    /// The page's address. It holds the token, so whoever has it controls the run.
    pub fn url(&self) -> &str {
        &self.url
    }

    /// Whether only this machine can reach it.
    #[doc(hidden)]
    pub fn is_local(&self) -> bool {
        self.guard.is_local
    }

    /// Lets a page that has its address, such as a notebook, show it in a frame.
    pub fn allow_frames(&self) {
        self.guard.is_framed.store(true, std::sync::atomic::Ordering::Relaxed);
    }

    /// Serves a run, on a thread of its own. A restart pauses that run, and serves another in its place.
    pub fn serve(&mut self, live: &Live) -> Result<()> {
        let listener = self.listener.take().context("it serves a run already")?;
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let runs = self.runs.insert(Runs::new(live)?).clone();
        let (routes, closing) = (routes::all(runs, self.guard.clone()), self.closing.clone());
        let serve = async move {
            let server = axum::serve(tokio::net::TcpListener::from_std(listener)?, routes);
            let server = server.with_graceful_shutdown(closing.clone().cancelled_owned());
            let overdue = async {
                closing.cancelled().await;
                tokio::time::sleep(GRACE).await;
            };
            tokio::select! {
                closed = server.into_future() => closed,
                () = overdue => Ok(()),
            }
        };
        self.thread =
            Some(std::thread::Builder::new().name("console".into()).spawn(move || {
                _ = runtime.block_on(serve);
                runtime.shutdown_background();
            })?);
        Ok(())
    }

    /// The run that a restart has put in the first one's place, with its number and any folder.
    #[doc(hidden)]
    pub fn successor(&self) -> Option<(Live, u32, Option<PathBuf>)> {
        let (number, live) = self.runs.as_ref()?.shown();
        (number > 1).then_some((live, number, self.runs.as_ref()?.folder_of(number)))
    }

    /// Writes `live.json` into a folder, for its owner alone, until the server closes.
    #[doc(hidden)]
    pub fn announce(&mut self, folder: &Path) -> Result<()> {
        let path = folder.join("live.json");
        let write = || {
            // Only its owner can read a temporary file.
            let mut draft = tempfile::NamedTempFile::new_in(folder)?;
            writeln!(
                draft,
                "{:#}",
                json!({"format": FORMAT, "url": self.url, "pid": std::process::id()})
            )?;
            draft.persist(&path).map_err(|refused| refused.error)
        };
        write().with_context(|| format!("cannot write {}", path.display()))?;
        self.note = Some(path);
        Ok(())
    }
}

impl Drop for Console {
    fn drop(&mut self) {
        self.note.iter().for_each(|path| _ = std::fs::remove_file(path));
        self.closing.cancel();
        self.runs.iter().for_each(Runs::stop_later_ones);
        self.thread.take().into_iter().for_each(|thread| _ = thread.join());
    }
}

rolecall_kernel::opaque!(Console);
