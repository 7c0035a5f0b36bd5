//! What every request must pass, whatever its route.

use crate::reply::Problem;
use axum::{
    body::{Body, to_bytes},
    extract::{Request, State},
    http::{HeaderValue, StatusCode, header, uri::Authority},
    middleware::Next,
    response::{IntoResponse, Response},
};
use std::{
    net::IpAddr,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
};
use subtle::ConstantTimeEq;

/// Room for the largest program, in base 64.
pub const MAX_REQUEST: usize = 8 << 20;

const POLICY: &str = "default-src 'self'; img-src data:; base-uri 'none'; form-action 'none'";
const HEADERS: [(&str, &str); 3] = [
    ("referrer-policy", "same-origin"),
    ("x-content-type-options", "nosniff"),
    ("cache-control", "no-store"),
];

pub struct Guard {
    pub token: String,
    /// The host as the user wrote it.
    name: String,
    pub is_local: bool,
    /// Whether another page may show it in a frame.
    pub is_framed: AtomicBool,
}

impl Guard {
    pub fn new(name: &str, is_local: bool) -> anyhow::Result<Self> {
        let mut bytes = [0; 16];
        getrandom::fill(&mut bytes).map_err(anyhow::Error::msg)?;
        Ok(Self {
            token: format!("{:032x}", u128::from_le_bytes(bytes)),
            name: name.into(),
            is_local,
            is_framed: false.into(),
        })
    }

    /// Any other name may be a stranger's, made to resolve to this machine. The port is left free
    /// for tunnels.
    fn is_own(&self, host: &str) -> bool {
        let Ok(host) = host.parse::<Authority>() else { return false };
        match host.host().trim_matches(['[', ']']).parse::<IpAddr>() {
            Ok(address) => address.is_loopback() || !self.is_local,
            Err(_) => {
                ["localhost", &self.name].iter().any(|it| it.eq_ignore_ascii_case(host.host()))
            }
        }
    }

    async fn admit(&self, request: Request) -> Result<Request, Problem> {
        let refuse = |status, why: &str| Err(Problem(status, why.into()));
        let (head, body) = request.into_parts();
        let get =
            |name| head.headers.get(name).map(|it: &HeaderValue| it.to_str().unwrap_or_default());
        let Some(host) = get(header::HOST).filter(|host| self.is_own(host)) else {
            return refuse(StatusCode::FORBIDDEN, "the request is for another host");
        };
        if get(header::ORIGIN).is_some_and(|origin| origin.strip_prefix("http://") != Some(host)) {
            return refuse(StatusCode::FORBIDDEN, "the request comes from another origin");
        }
        let token = head.uri.path().split('/').nth(1).unwrap_or_default();
        if !bool::from(token.as_bytes().ct_eq(self.token.as_bytes())) {
            return refuse(StatusCode::FORBIDDEN, "the address lacks this run's token");
        }
        let length = get(header::CONTENT_LENGTH).and_then(|it| it.parse::<u64>().ok());
        if length.is_none_or(|length| length <= MAX_REQUEST as u64)
            && let Ok(bytes) = to_bytes(body, MAX_REQUEST).await
        {
            return Ok(Request::from_parts(head, Body::from(bytes)));
        }
        let why = format!("the request is larger than the limit of {} MiB", MAX_REQUEST >> 20);
        refuse(StatusCode::PAYLOAD_TOO_LARGE, &why)
    }
}

pub async fn check(State(guard): State<Arc<Guard>>, request: Request, next: Next) -> Response {
    let mut response = match guard.admit(request).await {
        Ok(request) => next.run(request).await,
        Err(problem) => problem.into_response(),
    };
    let frames = if guard.is_framed.load(Relaxed) { "" } else { "; frame-ancestors 'none'" };
    let policy = HeaderValue::try_from(format!("{POLICY}{frames}")).expect("it is ASCII");
    response.headers_mut().insert(header::CONTENT_SECURITY_POLICY, policy);
    for (name, value) in HEADERS {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    response
}
