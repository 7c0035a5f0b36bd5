//! Where the server is, how to get in, and the subjects of one deployment on it.

use anyhow::{Context, Result, anyhow, bail};
use async_nats::{Client, ConnectOptions, Event, ServerAddr, connection::State};
use rolecall_input::InputError;
use std::{env::var_os, fmt, time::Duration};
use tokio::runtime::{Builder, Handle, Runtime};

const MAX_NAME: usize = 60;
/// Room in a message for the headers of NATS and for ours.
const OVERHEAD: usize = 1024;

/// A NATS server, and one deployment on it. It is shown without its credentials.
///
/// Those are a user and password or a token in the URL, or else in the variables that NATS's own tools
/// read: `NATS_USER`, `NATS_PASSWORD`, `NATS_TOKEN` and `NATS_CREDS`. A `tls://` URL demands TLS, and
/// so does setting the files `NATS_CA`, or `NATS_CERT` and `NATS_KEY`.
#[derive(Clone)]
pub struct Server {
    address: ServerAddr,
    secret: Option<(String, Option<String>)>,
    /// The deployment's name, in letters that mean nothing to NATS.
    token: String,
    pub(crate) wait: Duration,
    pub(crate) silence: Duration,
}

impl fmt::Display for Server {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}:{}", self.address.host(), self.address.port())
    }
}

impl fmt::Debug for Server {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl Server {
    /// Such as `nats://127.0.0.1:4222`, with the deployment `default`.
    pub fn new(url: &str) -> Result<Self, InputError> {
        // The URL is not quoted, as it may hold a password.
        let refuse = || {
            InputError::new(
                "the server's URL must be like nats://HOST:PORT or tls://USER:PASSWORD@HOST:PORT",
            )
        };
        let mut url = url.parse::<ServerAddr>().map_err(|_| refuse())?.into_inner();
        let plain = |text: &str| {
            percent_encoding::percent_decode_str(text).decode_utf8_lossy().into_owned()
        };
        let secret = (!url.username().is_empty())
            .then(|| (plain(url.username()), url.password().map(plain)));
        url.set_username("").and(url.set_password(None)).map_err(|()| refuse())?;
        let (address, token) = (ServerAddr::from_url(url).map_err(|_| refuse())?, "default".into());
        Ok(Self {
            address,
            secret,
            token,
            wait: Duration::from_secs(30),
            silence: Duration::from_secs(5),
        })
    }

    /// Chooses the deployment. Those with different names never meet.
    pub fn deployment(self, name: &str) -> Result<Self, InputError> {
        if !(1..=MAX_NAME).contains(&name.len()) {
            return Err(InputError::new(format!("a deployment's name has 1 to {MAX_NAME} bytes")));
        }
        let plain = |byte: u8| match byte {
            b'a'..=b'z' | b'0'..=b'9' | b'-' => char::from(byte).into(),
            _ => format!("_{byte:02x}"),
        };
        Ok(Self { token: name.bytes().map(plain).collect(), ..self })
    }

    /// Sets how long to wait for the nodes of a run to come, for one that seems stuck, or for any worker. It is 30 seconds otherwise.
    pub fn wait(self, wait: Duration) -> Self {
        Self { wait, ..self }
    }

    /// Sets after how long a silent node is lost. It is five seconds otherwise, and one at least.
    pub fn silence(self, silence: Duration) -> Self {
        Self { silence: silence.max(Duration::from_secs(1)), ..self }
    }

    pub(crate) fn subject(&self, rest: impl fmt::Display) -> String {
        format!("rolecall.{}.{rest}", self.token)
    }

    pub(crate) fn stream(&self) -> String {
        format!("rolecall_{}", self.token)
    }

    pub(crate) async fn connect(&self) -> Result<Client> {
        let text = |name| std::env::var(name).ok();
        let delay =
            |tries: usize| Duration::from_millis(100 * tries.saturating_sub(1).min(5) as u64);
        let warn = |event| async move {
            if let Event::ServerError(_) | Event::SlowConsumer(_) = event {
                tracing::warn!("NATS: {event}");
            }
        };
        let mut options = ConnectOptions::new().name("rolecall").no_echo();
        options = options.reconnect_delay_callback(delay).event_callback(warn);
        let user = text("NATS_USER").map(|user| (user, text("NATS_PASSWORD")));
        options =
            match self.secret.clone().or(user).or(text("NATS_TOKEN").map(|token| (token, None))) {
                Some((user, Some(password))) => options.user_and_password(user, password),
                Some((token, None)) => options.token(token),
                None => options,
            };
        if let Some(file) = var_os("NATS_CREDS") {
            options = options.credentials_file(file).await.context("cannot read NATS_CREDS")?;
        }
        if let Some(file) = var_os("NATS_CA") {
            options = options.add_root_certificates(file.into());
        }
        let lacks = |set: &str, other: &str| {
            InputError::new(format!(
                "{set} is set without {other}; a client certificate needs both"
            ))
        };
        match (var_os("NATS_CERT"), var_os("NATS_KEY")) {
            (Some(certificate), Some(key)) => {
                options = options.add_client_certificate(certificate.into(), key.into())
            }
            (Some(_), None) => bail!(lacks("NATS_CERT", "NATS_KEY")),
            (None, Some(_)) => bail!(lacks("NATS_KEY", "NATS_CERT")),
            (None, None) => {}
        }
        let connected = options.connect(self.address.clone()).await;
        connected.map_err(|error| anyhow!("cannot connect to a NATS server at {self}: {error}"))
    }
}

/// The most bytes of ours in one message.
pub(crate) fn room(client: &Client) -> usize {
    client.max_payload().saturating_sub(OVERHEAD).clamp(OVERHEAD, 1 << 20)
}

pub(crate) fn is_connected(client: &Client) -> bool {
    client.connection_state() == State::Connected
}

/// Without a server the message is lost. It would otherwise wait, and so would its sender.
pub(crate) async fn publish(client: &Client, subject: &str, message: Vec<u8>) {
    if is_connected(client) {
        _ = tokio::time::timeout(
            Duration::from_secs(1),
            client.publish(subject.to_string(), message.into()),
        )
        .await;
    }
}

pub(crate) fn random() -> Result<u64> {
    getrandom::u64().map_err(|error| anyhow!("the system gives no random number: {error}"))
}

/// A runtime for the connection of blocking code, which may itself be inside another runtime.
pub(crate) struct Background(Option<Runtime>);

impl Background {
    pub fn new() -> Result<Self> {
        Ok(Self(Some(
            Builder::new_multi_thread()
                .worker_threads(1)
                // A worker has up to 1,024 runs at a time.
                .max_blocking_threads(2048)
                .thread_stack_size(8 << 20)
                .enable_all()
                .build()?,
        )))
    }

    pub fn handle(&self) -> &Handle {
        self.0.as_ref().expect("taken only on drop").handle()
    }

    pub fn block_on<T>(&self, work: impl Future<Output = T>) -> T {
        let _inside = self.handle().enter();
        futures::executor::block_on(tokio::task::unconstrained(work))
    }
}

impl Drop for Background {
    fn drop(&mut self) {
        self.0.take().into_iter().for_each(Runtime::shutdown_background);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_cannot_change_a_subject_and_secrets_are_never_shown() {
        let server = Server::new("nats://ann:p%40ss@localhost:4999").unwrap();
        assert_eq!(server.secret, Some(("ann".into(), Some("p@ss".into()))));
        assert_eq!(
            format!("{server} {server:?} {:?}", server.address.username()),
            "localhost:4999 localhost:4999 None"
        );
        let subject = |name| server.clone().deployment(name).unwrap().subject("x");
        assert_eq!(subject("a.* >A"), "rolecall.a_2e_2a_20_3e_41.x");
        assert_ne!(subject("a.b"), subject("a_2eb"));
        assert!(!Server::new("http://ann:hush@host").unwrap_err().to_string().contains("hush"));
    }
}
