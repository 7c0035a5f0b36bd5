//! Maps from files, and scripted models on them.

use super::*;
use rolecall::space::{Least, RoadMap, Spot};
use serde_json::json;
use std::{io::Write, process::Stdio};

fn street(points: Value, properties: Value) -> Value {
    json!({"type": "Feature", "properties": properties, "geometry": {"type": "LineString", "coordinates": points}})
}

fn collection(features: &[Value]) -> String {
    json!({"type": "FeatureCollection", "features": features}).to_string()
}

#[test]
fn tags_give_a_road_its_direction_and_its_speed() {
    let read = |tags: Value| {
        let map =
            RoadMap::parse("m", &collection(&[street(json!([[24.0, 60.0], [24.02, 60.0]]), tags)]))
                .unwrap();
        assert!((map.edges()[0].length - 1111.95).abs() < 0.01);
        let east = |it: &rolecall::space::Edge| it.points[1].x > it.points[0].x;
        (Vec::from_iter(map.edges().iter().map(east)), (3.6 * map.edges()[0].speed).round())
    };
    assert_eq!(read(json!({})), (vec![true, false], 50.0));
    assert_eq!(read(json!({"highway": "residential", "oneway": "yes"})), (vec![true], 30.0));
    assert_eq!(read(json!({"ONEWAY": -1, "MaxSpeed": "30 mph"})), (vec![false], 48.0));
    assert_eq!(read(json!({"highway": "motorway", "maxspeed": "none"})), (vec![true], 110.0));
    assert_eq!(
        read(json!({"highway": ["primary", "trunk"], "oneway": false, "maxspeed": ["40", "60"]})),
        (vec![true, false], 50.0)
    );
    assert_eq!(
        read(json!({"fclass": "tertiary", "oneway": "T", "maxspeed": 0})),
        (vec![false], 40.0)
    );
    assert_eq!(read(json!({"highway": "primary", "junction": "roundabout"})), (vec![true], 50.0));
}

#[test]
fn a_map_that_cannot_be_used_says_why() {
    let line = json!([[24.0, 60.0], [24.02, 60.0]]);
    let whole = collection(&[street(line.clone(), json!({}))]);
    let cases = [
        ("m.geojson", String::new(), "is empty"),
        ("m.osm.pbf", String::new(), "is empty"),
        ("m.osm.pbf", whole.clone(), "is damaged, or is no PBF"),
        ("m.geojson", whole[..whole.len() - 9].into(), "is damaged, or is no GeoJSON"),
        ("m.osm", "<?xml version='1.0'?><osm/>".into(), "it is XML"),
        ("m.geojson", collection(&[]), "has no roads"),
        ("m.geojson", json!({"type": "Point", "coordinates": [1, 2]}).to_string(), "has no roads"),
        (
            "m.geojson",
            collection(&[street(line.clone(), json!({"highway": "footway"}))]),
            "no roads that cars may use",
        ),
        (
            "m.geojson",
            collection(&[street(line, json!({"oneway": "perhaps"}))]),
            "feature 1: `oneway` must be",
        ),
        (
            "m.geojson",
            collection(&[street(json!([[385e3, 667e4], [386e3, 667e4]]), json!({}))]),
            "is no longitude and latitude",
        ),
    ];
    for (name, content, cause) in cases {
        let folder = with_files(tempfile::tempdir().unwrap(), &[(name, &content)]);
        assert_refused(folder, &format!("run ambulances --set map={name}"), cause);
    }
}

#[test]
fn a_script_travels_and_is_woken_when_its_road_closes() {
    let limit = json!({"maxspeed": 36});
    let straight = street(json!([[0, 0], [0.01, 0], [0.02, 0]]), limit.clone());
    let detour = street(json!([[0.01, 0], [0.01, 0.005], [0.02, 0.005], [0.02, 0]]), limit);
    let model = "unit = 'minute'\nuntil = 60\nparams.closes = 0\nworld = { space = 'roads', map = 'm.geojson' }
        metrics = { planned = { sum = 'planned', role = 'g/a' }, arrived = { sum = 'arrived', role = 'g/a' } }
        agents.warden = { role = 'g/warden', count = 1 }";
    let driver = "return { run = function(self, cx)
      local far = { lon = 0.02, lat = 0 }
      self.planned = cx:query('route', { to = far }).time
      self.arrived = if cx:travel(far) then cx:now() else -1
      cx:sleep(100)
    end }";
    let warden = "return { run = function(self, cx)
      cx:sleep(1)
      if cx.params.closes > 0 then cx:influence({ close = { lon = 0.015, lat = 0 } }) end
      if cx.params.closes > 1 then cx:influence({ close = { lon = 0.015, lat = 0.005 } }) end
    end }";
    let files = [
        ("m.geojson", &*collection(&[straight, detour])),
        ("warden.luau", warden),
        ("a.csv", "Lat,Lon\n0,0\n"),
    ];
    let folder = with_files(scripted_model(model, "from = 'a.csv'", driver), &files);
    // A hundredth of a degree is 1,111.95 m, and takes 1.853 minutes.
    for (closes, arrived) in [(0, 3.7065), (1, 5.5598), (2, -1.0)] {
        let metrics = json_in(&folder, &format!("run m.toml --set closes={closes} --out {closes}"))
            ["metrics"]
            .take();
        let errors = [("planned", 3.7065), ("arrived", arrived)]
            .map(|(name, it)| metrics[name].as_f64().unwrap() - it);
        assert!(errors.iter().all(|it| it.abs() < 1e-3), "{closes}: {metrics}");
    }
    std::fs::remove_file(folder.path().join("m.geojson")).unwrap();
    assert_eq!(json_in(&folder, "replay 1")["matches"], true);
}

/// What `tests/support/streets.py` makes of a question.
fn ask_python(question: &Value) -> Value {
    let mut python = Command::new(std::env::var("PYTHON").unwrap_or("python3".into()));
    let mut python = python
        .arg("../tests/support/streets.py")
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    python.stdin.take().unwrap().write_all(question.to_string().as_bytes()).unwrap();
    serde_json::from_slice(&python.wait_with_output().unwrap().stdout).unwrap()
}

fn helsinki() -> (RoadMap, Value) {
    let facts = ask_python(&Value::Null);
    (RoadMap::open(facts["file"].as_str().unwrap()).unwrap(), facts)
}

#[test]
#[ignore = "it needs Python with pyrosm and networkx"]
fn routes_in_helsinki_are_those_of_networkx() {
    let (map, rng) = (helsinki().0, &mut Rng::new(0));
    let pairs =
        Vec::from_iter((0..1000).map(|_| [0; 2].map(|_| rng.below(map.edges().len()) as u32)));
    let edges = Value::from_iter(
        map.edges().iter().map(|it| json!([it.from, it.to, it.length, it.time()])),
    );
    let junctions =
        Vec::from_iter(pairs.iter().map(|pair| pair.map(|it| map.edges()[it as usize].from)));
    let (theirs, mut found) = (ask_python(&json!({"edges": edges, "pairs": junctions})), 0);
    for (pair, theirs) in pairs.iter().zip(theirs.as_array().unwrap()) {
        let [from, to] = pair.map(|edge| Spot { edge, along: 0.0 });
        let ours = [
            map.route(from, to, Least::Length).map(|it| it.length()),
            map.route(from, to, Least::Time).map(|it| it.time()),
        ];
        let agree = |at: usize| {
            ours[at]
                .zip(theirs[at].as_f64())
                .map_or(ours[at] == theirs[at].as_f64(), |(a, b)| (a - b).abs() < 1e-6)
        };
        assert!(agree(0) && agree(1), "{pair:?}: {ours:?} and {theirs}");
        found += usize::from(ours[0].is_some());
    }
    assert!((500..1000).contains(&found), "{found} have a route");
}

#[test]
#[ignore = "it needs Python with pyrosm"]
fn helsinki_has_the_roads_that_pyrosm_finds() {
    let ((map, facts), mut metres) = (helsinki(), [0.0; 2]);
    for (edge, number) in map.edges().iter().zip(0..) {
        let sides = map.alongside(number).count();
        metres[0] += edge.length / sides as f64;
        metres[1] += if sides == 1 { edge.length } else { 0.0 };
    }
    for (ours, name) in metres.into_iter().zip(["metres", "one_way_metres"]) {
        assert!(
            (ours / facts[name].as_f64().unwrap() - 1.0).abs() < 1e-4,
            "{name}: {ours} and {facts}"
        );
    }
    let folder = tempfile::tempdir().unwrap();
    let bytes = std::fs::read(facts["file"].as_str().unwrap()).unwrap();
    std::fs::write(folder.path().join("cut.pbf"), &bytes[..bytes.len() * 9 / 10]).unwrap();
    assert_refused(&folder, "run ambulances --set map=cut.pbf", "is damaged");
    std::fs::write(folder.path().join("whole.pbf"), &bytes).unwrap();
    assert!(json_in(&folder, "run ambulances --set map=whole.pbf --until 1d --out .")["metrics"]["in_time"].as_f64() > Some(0.8));
    std::fs::remove_file(folder.path().join("whole.pbf")).unwrap();
    assert_eq!(json_in(&folder, "replay .")["matches"], true);
}
