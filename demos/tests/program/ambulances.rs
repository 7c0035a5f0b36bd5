//! The ambulance service.

use super::*;

const CALM: &str = "run ambulances --set mtbf=0 --set close_for=0";

#[test]
fn each_call_is_reached_or_waits_and_a_larger_fleet_gets_the_same_calls_sooner() {
    let [few, many] =
        [6, 18].map(|it| json(&format!("{CALM} --set ambulances={it}"))["metrics"].take());
    let value = |of: &Value, name: &str| of[name].as_f64().unwrap();
    assert_eq!(few["calls"], many["calls"]);
    assert!((value(&few, "calls") - 6.0 * 24.0 * 7.0).abs() < 120.0);
    let on_the_way =
        value(&few, "calls") - value(&few, "response_s_count") - value(&few, "waiting");
    assert!((0.0..=6.0).contains(&on_the_way), "{few}");
    assert!(
        value(&few, "in_time") + 0.1 < value(&many, "in_time") && value(&many, "in_time") > 0.95,
        "{few} {many}"
    );
    assert_eq!(metric(&format!("{CALM} --set ambulances=0"), "in_time"), 0.0);
}

#[test]
fn a_breakdown_and_a_closed_bridge_each_climb_and_bring_a_loan() {
    assert_eq!(metric(CALM, "escalations"), 0.0);
    assert!(metric("run ambulances --set close_for=0", "escalations") > 0.0);
    let closed = json("run ambulances --set mtbf=0 --until 8h")["metrics"].take();
    assert!(
        closed["escalations"].as_f64() > Some(0.0) && closed["lent"].as_f64() > Some(0.0),
        "{closed}"
    );
    assert_eq!(metric("run ambulances --set mtbf=0 --until 12h", "lent"), 0.0);
}
