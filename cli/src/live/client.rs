//! Requests to a served run.

use anyhow::{Result, anyhow};
use rolecall_input::InputError;
use serde_json::Value;
use std::{io::Read, path::Path, time::Duration};
use ureq::{Agent, Body, http::Response};

#[derive(clap::Args)]
pub struct Address {
    /// The run's address, or its --out folder
    #[arg(long, value_name = "URL|DIR", default_value = ".", global = true)]
    to: String,
}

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
        let agent = settings.timeout_connect(Some(Duration::from_secs(10))).build().into();
        Ok(Client { agent, url: format!("{}/", url.trim_end_matches('/')) })
    }
}

impl Client {
    fn accept(&self, sent: Result<Response<Body>, ureq::Error>) -> Result<impl Read + use<>> {
        let host = self.url.split('/').nth(2).unwrap_or_default();
        let (head, mut body) =
            sent.map_err(|error| anyhow!("no run answers at {host}: {error}"))?.into_parts();
        if head.status.is_success() {
            return Ok(body.into_reader());
        }
        let text = body.read_to_string().unwrap_or_default();
        let why = text.parse::<Value>().ok().and_then(|it| it["error"].as_str().map(String::from));
        let why = why.unwrap_or_else(|| format!("{host} answers {}: {text:.200}", head.status));
        Err(if head.status == 409 { anyhow!(why) } else { InputError::new(why).into() })
    }

    pub fn stream(&self, route: &str, query: &[(&str, String)]) -> Result<impl Read + use<>> {
        let request = self.agent.get(format!("{}{route}", self.url));
        self.accept(request.query_pairs(query.iter().map(|(key, it)| (key, it))).call())
    }

    pub fn get(&self, route: &str, query: &[(&str, String)]) -> Result<Value> {
        Ok(serde_json::from_reader(std::io::BufReader::new(self.stream(route, query)?))?)
    }

    pub fn bytes(&self, route: &str) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.stream(route, &[])?.read_to_end(&mut bytes)?;
        Ok(bytes)
    }

    pub fn post(&self, route: &str, body: &Value) -> Result<Value> {
        let request =
            self.agent.post(format!("{}{route}", self.url)).content_type("application/json");
        Ok(serde_json::from_reader(std::io::BufReader::new(
            self.accept(request.send(body.to_string()))?,
        ))?)
    }
}
