//! The routes. Each is a call on the run's handle, and answers in JSON.

use crate::{
    frame::{self, FrameCache},
    guard::{self, Guard},
    mail,
    reply::{Answer, answer, blocking},
};
use axum::{
    Json, Router,
    extract::{DefaultBodyLimit, Query, State},
    http::header::CONTENT_TYPE,
    middleware,
    response::Redirect,
    routing::{get, post},
};
use rolecall_kernel::AgentId;
use rolecall_lab::{Change, Live};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use std::sync::Arc;

macro_rules! assets {
    ($($name:literal),*) => { [$(($name, include_str!(concat!("../page/", $name)))),*] };
}

const ASSETS: [(&str, &str); 10] = assets![
    "index.html",
    "style.css",
    "app.js",
    "basics.js",
    "charts.js",
    "forms.js",
    "mail.js",
    "panels.js",
    "system.js",
    "world.js"
];
/// The most players of a role that are listed.
const MAX_PLAYERS: usize = 1000;

/// What the route `control` takes. Each is the [`Live`] method of its name.
#[derive(PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[allow(missing_docs)]
pub enum Control {
    Pause,
    Resume,
    Step(u64),
    Pace(Option<f64>),
    Until(String),
    Stop,
}

async fn control(State(live): State<Live>, Json(order): Json<Control>) -> Answer {
    answer(move || {
        match order {
            Control::Pause => live.pause()?,
            Control::Resume => live.resume()?,
            Control::Step(instants) => live.step(instants)?,
            Control::Pace(pace) => live.pace(pace)?,
            Control::Until(time) => live.until(time)?,
            Control::Stop => return Ok(live.stop()?.to_json()),
        }
        Ok(json!(live.status()?))
    })
    .await
}

async fn change(State(live): State<Live>, Json(change): Json<Change>) -> Answer {
    answer(move || live.change(change)).await
}

#[derive(Deserialize)]
struct Subject {
    agent: Option<AgentId>,
    #[serde(default)]
    role: String,
}

async fn inspect(State(live): State<Live>, Query(subject): Query<Subject>) -> Answer {
    answer(move || match subject.agent {
        Some(agent) => Ok(json!(live.inspect(agent)?)),
        None => {
            Ok(json!({"role": subject.role, "players": live.players(&subject.role, MAX_PLAYERS)?}))
        }
    })
    .await
}

async fn model(State(live): State<Live>) -> Answer {
    answer(move || {
        let (model, policies) = live.description()?;
        Ok(json!({"model": model, "policies": policies, "is_system": live.system()?.is_some()}))
    })
    .await
}

async fn glance(State(live): State<Live>) -> Answer {
    answer(move || {
        let (status, series) = live.glance()?;
        let series = series.iter().map(|(time, values)| json!([time.as_f64(), values]));
        Ok(json!({"status": status, "series": Value::from_iter(series)}))
    })
    .await
}

async fn programs(State(live): State<Live>) -> Answer {
    let is_text = |program: &Value| program["text"].is_string();
    answer(move || Ok(Vec::from_iter(live.programs()?.iter().map(|it| json!(it)).filter(is_text))))
        .await
}

pub fn all(live: Live, guard: Arc<Guard>) -> Router {
    let (base, frames) = (format!("/{}/", guard.token), Arc::new(FrameCache::new(live.clone())));
    let routes = [
        ("status", get(|State(live): State<Live>| answer(move || live.status()))),
        ("control", post(control)),
        ("change", post(change)),
        ("inspect", get(inspect)),
        ("checkpoint", get(|State(live): State<Live>| blocking(move || live.checkpoint()))),
        ("trace", get(mail::follow)),
        ("mail", get(mail::recall)),
        ("page/model", get(model)),
        ("page/glance", get(glance)),
        ("page/programs", get(programs)),
        ("page/system", get(mail::system)),
        ("page/frame", get(frame::latest).with_state(frames.clone())),
        ("page/pick", get(frame::pick).with_state(frames)),
    ];
    let assets = ASSETS.map(|(name, text)| {
        let kind = name.rsplit('.').next().unwrap_or_default().replace("js", "javascript");
        let page = ([(CONTENT_TYPE, format!("text/{kind}; charset=utf-8"))], text);
        (name.trim_end_matches("index.html"), get(page))
    });
    let router = Router::new().route(base.trim_end_matches('/'), get(Redirect::to(&base)));
    let add = |router: Router<Live>, (path, route)| router.route(&format!("{base}{path}"), route);
    (routes.into_iter().chain(assets).fold(router, add).with_state(live))
        .layer(DefaultBodyLimit::disable())
        .layer(middleware::from_fn_with_state(guard, guard::check))
}
