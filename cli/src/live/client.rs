//! Requests to a served run.

use anyhow::{Result, anyhow};
use rolecall_input::InputError;
use serde_json::Value;
use std::{io::Read, path::Path, sync::mpsc, time::Duration};
use ureq::{Agent, Body, http::Response};

/// How long a program may fail to say that it is there, and how often it is asked during a long request.
const SILENCE: Duration = Duration::from_secs(10);
const PULSE: Duration = Duration::from_secs(1);

/// What a refusal may say, and how the command line mends that.
const ADVICE: [(&str, &str); 3] = [
    ("move its end to go on", "`ctl until T` moves its end"),
    ("needs a role, as GROUP/ROLE", "needs a role: --role GROUP/ROLE"),
    ("A new role needs a policy", "A new role needs --activator POLICY"),
];

#[derive(clap::Args)]
pub struct Address {
    /// The run's address, or its --out folder
    #[arg(long, value_name = "URL|DIR", default_value = ".", global = true)]
    to: String,
}

#[derive(Clone)]
pub struct Client {
    agent: Agent,
    url: String,
}

impl Address {
    pub fn client(&self) -> Result<Client, InputError> {
        let url = match self.to.contains("://") {
            true => self.to.clone(),
            false => {
                let path = Path::new(&self.to);
                let note = if path.is_file() { path.into() } else { path.join("live.json") };
                let no_run =
                    |why| InputError::new(format!("no run is served from {}: {why}", self.to));
                let record = rolecall_lab::read_record(&note, rolecall_console::FORMAT)
                    .map_err(|error| no_run(format!("{error}; name one with --to")))?;
                let url = record["url"].as_str().map(String::from);
                url.ok_or_else(|| no_run(format!("{} has no `url`", note.display())))?
            }
        };
        // The address holds the token, so it goes to no proxy and follows no redirect.
        let settings =
            Agent::config_builder().proxy(None).max_redirects(0).http_status_as_error(false);
        let agent = settings.timeout_connect(Some(SILENCE)).build().into();
        Ok(Client { agent, url: format!("{}/", url.trim_end_matches('/')) })
    }
}

impl Client {
    fn host(&self) -> &str {
        self.url.split('/').nth(2).unwrap_or_default()
    }

    /// A request may take any time, for as long as the program says that it is there.
    fn await_answer<T: Send + 'static>(
        &self,
        ask: impl FnOnce(Self) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let ((reply, answer), client) = (mpsc::channel(), self.clone());
        std::thread::spawn(move || _ = reply.send(ask(client)));
        loop {
            if let Ok(answer) = answer.recv_timeout(PULSE) {
                return answer;
            }
            let pulse = self
                .agent
                .get(format!("{}alive", self.url))
                .config()
                .timeout_global(Some(SILENCE))
                .build()
                .call();
            if let Err(ureq::Error::Timeout(_)) = pulse {
                let (host, seconds) = (self.host(), SILENCE.as_secs());
                anyhow::bail!(
                    "the run at {host} has been silent for {seconds} seconds; if it is only suspended, it may still obey"
                );
            }
        }
    }

    fn accept(
        &self,
        sent: Result<Response<Body>, ureq::Error>,
    ) -> Result<impl Read + Send + use<>> {
        let host = self.host();
        let (head, mut body) =
            sent.map_err(|error| anyhow!("no run answers at {host}: {error}"))?.into_parts();
        if head.status.is_success() {
            return Ok(body.into_reader());
        }
        let text = body.read_to_string().unwrap_or_default();
        let why = text.parse::<Value>().ok().and_then(|it| it["error"].as_str().map(String::from));
        let why = why.unwrap_or_else(|| format!("{host} answers {}: {text:.200}", head.status));
        let why = ADVICE.iter().fold(why, |why, (plain, advice)| why.replace(plain, advice));
        Err(if head.status == 409 { anyhow!(why) } else { InputError::new(why).into() })
    }

    fn open(
        &self,
        route: &str,
        query: &[(&str, String)],
    ) -> impl FnOnce(Self) -> Result<Box<dyn Read + Send>> + use<> {
        let request = self
            .agent
            .get(format!("{}{route}", self.url))
            .query_pairs(query.iter().map(|(key, it)| (key, it)));
        |client| Ok(Box::new(client.accept(request.call())?))
    }

    pub fn stream(&self, route: &str, query: &[(&str, String)]) -> Result<impl Read + use<>> {
        self.await_answer(self.open(route, query))
    }

    pub fn bytes(&self, route: &str, query: &[(&str, String)]) -> Result<Vec<u8>> {
        let (open, mut bytes) = (self.open(route, query), Vec::new());
        self.await_answer(|client| Ok(open(client)?.read_to_end(&mut bytes).map(|_| bytes)?))
    }

    pub fn get(&self, route: &str, query: &[(&str, String)]) -> Result<Value> {
        Ok(serde_json::from_slice(&self.bytes(route, query)?)?)
    }

    pub fn post(&self, route: &str, body: &Value) -> Result<Value> {
        let (request, body) = (
            self.agent.post(format!("{}{route}", self.url)).content_type("application/json"),
            body.to_string(),
        );
        self.await_answer(|client| {
            Ok(serde_json::from_reader(std::io::BufReader::new(
                client.accept(request.send(body))?,
            ))?)
        })
    }
}
