//! The routes that the manual gives for a served run.

use super::{served::Served, *};

const STATUS: &str =
    "state time until pace digest metrics roles guests params schedule mail removals removed";
const REPORT: &str =
    "model seed status time digest digest_omits repeatable elapsed_ms metrics mail turns conflicts";

#[test]
fn each_route_answers_with_its_fields() {
    let run = Served::start("wolf-sheep --paused");
    let client = ureq::Agent::config_builder().proxy(None).build().new_agent();
    for (method, route, body, fields) in [
        ("GET", "status", "", STATUS),
        ("GET", "inspect?agent=0", "", "id type roles position mark state"),
        ("GET", "inspect?role=meadow/wolf", "", "role players"),
        ("GET", "checkpoint", "", ""),
        ("POST", "change", r#"{"set":["regrow","5"]}"#, "time agents notes"),
        ("POST", "control", r#"{"step":1}"#, STATUS),
        ("POST", "control", r#"{"pace":20}"#, "state pace"),
        ("POST", "control", r#"{"until":"1e6"}"#, "state until"),
        ("POST", "control", r#""resume""#, "state"),
        ("POST", "control", r#""pause""#, "state digest"),
        ("POST", "control", r#""stop""#, REPORT),
    ] {
        let request = ureq::http::Request::builder().method(method).uri(run.url.clone() + route);
        let request = request.header("content-type", "application/json").body(body).unwrap();
        let answer = client.run(request).unwrap().body_mut().read_to_vec().unwrap();
        let answer: Value = serde_json::from_slice(&answer).unwrap_or_default();
        let has_all = fields.split_whitespace().all(|it| answer.get(it).is_some());
        assert!(has_all, "{route} {body}: {answer}");
    }
}
