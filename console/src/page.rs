//! The page's files, and the routes that only it asks for.

use crate::{
    frame, mail,
    reply::{Answer, Problem, answer, blocking},
    runs::Runs,
};
use axum::{
    Json,
    extract::{Query, State},
    http::header::CONTENT_TYPE,
    routing::{MethodRouter, get, post},
};
use rolecall_lab::{Live, chart_of_runs};
use serde::Deserialize;
use serde_json::{Value, json};

macro_rules! files {
    ($($name:literal),*) => { &[$(($name, include_str!(concat!("../page/", $name)))),*] };
}

const FILES: &[(&str, &str)] = files![
    "index.html",
    "style.css",
    "app.js",
    "charts.js",
    "controls.js",
    "editor.js",
    "inspector.js",
    "launching.js",
    "libraries.js",
    "mail.js",
    "painting.js",
    "saving.js",
    "server.js",
    "settings.js",
    "state.js",
    "system.js",
    "words.js",
    "world.js"
];

#[derive(Default, Deserialize)]
#[serde(default)]
struct Subject {
    run: u32,
    metric: String,
}

async fn model(State(live): State<Live>) -> Answer {
    answer(move || {
        let (mut model, policies) =
            live.description().map(|(model, policies)| (json!(model), policies))?;
        (model["policies"], model["is_system"]) =
            (policies.into(), live.system()?.is_some().into());
        Ok(model)
    })
    .await
}

async fn programs(State(live): State<Live>) -> Answer {
    let is_text = |program: &Value| program["text"].is_string();
    answer(move || Ok(Vec::from_iter(live.programs()?.iter().map(|it| json!(it)).filter(is_text))))
        .await
}

async fn chart(
    State(runs): State<Runs>,
    Query(subject): Query<Subject>,
) -> Result<String, Problem> {
    blocking(move || {
        let curves =
            runs.labels().into_iter().map(|(number, label)| Ok((label, runs.curves(number)?)));
        chart_of_runs(
            &runs.shown().1.description()?.0,
            &subject.metric,
            &curves.collect::<anyhow::Result<Vec<_>>>()?,
        )
    })
    .await
}

pub fn routes() -> impl Iterator<Item = (&'static str, MethodRouter<Runs>)> {
    let routes = [
        ("page/model", get(model)),
        ("page/glance", get(|State(runs): State<Runs>| answer(move || runs.glance()))),
        (
            "page/curves",
            get(|State(runs): State<Runs>, Query(it): Query<Subject>| {
                answer(move || runs.curves(it.run))
            }),
        ),
        ("page/chart", get(chart)),
        ("page/samples", get(|State(live): State<Live>| blocking(move || live.samples()))),
        ("page/record", get(|State(live): State<Live>| answer(move || live.record()))),
        ("page/programs", get(programs)),
        ("page/system", get(mail::system)),
        ("page/frame", get(frame::latest)),
        ("page/lines", get(frame::lines)),
        ("page/pick", get(frame::pick)),
        (
            "page/compare",
            post(|State(runs): State<Runs>, Json(policy)| answer(move || runs.compare(policy))),
        ),
        ("page/first", post(|State(runs): State<Runs>| answer(move || runs.return_to_first()))),
    ];
    let file = |&(name, text): &(&'static str, &'static str)| {
        let kind = name.rsplit('.').next().unwrap_or_default().replace("js", "javascript");
        (
            name.trim_end_matches("index.html"),
            get(([(CONTENT_TYPE, format!("text/{kind}; charset=utf-8"))], text)),
        )
    };
    routes.into_iter().chain(FILES.iter().map(file))
}
