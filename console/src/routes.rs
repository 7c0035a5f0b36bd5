//! The routes. Each is a call on the run's handle, and answers in JSON.

use crate::{
    guard::{self, Guard},
    mail, page,
    reply::{Answer, answer, blocking},
    runs::Runs,
};
use axum::{
    Json, Router,
    extract::{DefaultBodyLimit, Query, State},
    http::StatusCode,
    middleware,
    response::Redirect,
    routing::{get, post},
};
use rolecall_kernel::AgentId;
use rolecall_lab::{Live, Restart};
use serde::{Deserialize, Serialize};
use serde_json::json;
use std::sync::Arc;

/// The most players of a role that are listed.
const MAX_PLAYERS: usize = 1000;

/// What the route `control` takes. Each is much like the [`Live`] method of its name.
#[derive(PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[allow(missing_docs)]
pub enum Control {
    Pause,
    Resume,
    Step(u64),
    Pace(Option<f64>),
    Until(String),
    NextChange,
    Restart(Restart),
    Stop,
}

async fn control(State(runs): State<Runs>, Json(order): Json<Control>) -> Answer {
    answer(move || {
        let live = runs.shown().1;
        match order {
            Control::Pause => live.pause()?,
            Control::Resume => live.resume()?,
            Control::Step(instants) => live.step(instants)?,
            Control::Pace(pace) => live.pace(pace)?,
            Control::Until(time) => live.until(time)?,
            Control::NextChange => live.run_to_change()?,
            Control::Restart(restart) => runs.restart(&restart)?,
            Control::Stop => return runs.stop(),
        }
        let (number, live) = runs.shown();
        let mut status = json!(live.status()?);
        status["run"] = number.into();
        Ok(status)
    })
    .await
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

pub fn all(runs: Runs, guard: Arc<Guard>) -> Router {
    let base = format!("/{}/", guard.token);
    let routes = [
        // It does not wait for the run, so it tells a long step from a program that is suspended.
        ("alive", get(StatusCode::NO_CONTENT)),
        ("status", get(|State(live): State<Live>| answer(move || live.status()))),
        ("control", post(control)),
        (
            "change",
            post(|State(runs): State<Runs>, Json(change)| answer(move || runs.change(change))),
        ),
        ("inspect", get(inspect)),
        ("checkpoint", get(|State(live): State<Live>| blocking(move || live.checkpoint()))),
        ("trace", get(mail::follow)),
        ("mail", get(mail::recall)),
    ];
    let router = Router::new().route(base.trim_end_matches('/'), get(Redirect::to(&base)));
    let add = |router: Router<Runs>, (path, route)| router.route(&format!("{base}{path}"), route);
    (routes.into_iter().chain(page::routes()).fold(router, add).with_state(runs))
        .layer(DefaultBodyLimit::disable())
        .layer(middleware::from_fn_with_state(guard, guard::check))
}
