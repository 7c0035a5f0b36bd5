//! Ways to give a file to each parser, shared with the fuzzer in `fuzz/`. Each may refuse, and may not panic.

use rolecall::{
    Result,
    lab::{Run, Scenario},
    space::{Least, RoadMap, Topology},
};
use rolecall_demos::catalogue;
use std::{fs, net::UdpSocket, path::Path, thread};

pub type Reader = fn(&Path) -> Result;

/// Each with its name, and the extension that its files have.
pub const READERS: [(&str, &str, Reader); 9] = [
    ("scenario", "toml", scenario),
    ("system", "toml", system),
    ("checkpoint", "checkpoint", checkpoint),
    ("datagrams", "jsonl", datagrams),
    ("pattern", "rle", pattern),
    ("ships", "csv", ships),
    ("edges", "csv", edges),
    ("map", "geojson", map),
    ("table", "csv", table),
];

pub fn check(scenario: &Scenario) -> Result<Run> {
    Ok(Run::new(&catalogue(), scenario)?)
}

pub fn scenario(path: &Path) -> Result {
    check(&Scenario::open(path)?).map(drop)
}

pub fn system(path: &Path) -> Result {
    check(&Scenario::open(path)?.until(300))?.execute().map(drop)
}

/// Its length and its checksum are first made to fit.
pub fn checkpoint(path: &Path) -> Result {
    let mut bytes = fs::read(path)?;
    if let Some(header) = bytes.get(24..32).filter(|_| bytes.len() >= 56) {
        let state = (bytes.len() as u64 - 56).wrapping_sub(u64::from_le_bytes(header.try_into()?));
        bytes[32..40].copy_from_slice(&state.to_le_bytes());
        bytes[40..56].fill(0);
        let checksum = xxhash_rust::xxh3::xxh3_128(&bytes);
        bytes[40..56].copy_from_slice(&checksum.to_le_bytes());
        fs::write(path, bytes)?;
    }
    let live = check(&Scenario::resume(path)?)?.start()?;
    _ = live.step(2);
    live.stop().map(drop)
}

/// Each line is the orders of one answer to the port's bridge.
fn datagrams(path: &Path) -> Result {
    let (text, process) = (fs::read_to_string(path)?, UdpSocket::bind("127.0.0.1:0")?);
    let address = process.local_addr()?;
    thread::scope(|scope| {
        scope.spawn(|| {
            let mut event = [0; 1 << 16];
            while let Ok((length @ 1.., bridge)) = process.recv_from(&mut event) {
                let event: serde_json::Value = serde_json::from_slice(&event[..length]).unwrap();
                let Some(number) = event["number"].as_u64() else { continue };
                for orders in [text.lines().nth(number as usize).unwrap_or("[]"), "[]"] {
                    let answer = format!(r#"{{"version":1,"number":{number},"do":{orders}}}"#);
                    _ = process.send_to(answer.as_bytes(), bridge);
                }
            }
        });
        let ended = check(&Scenario::new("port").set("driver", address).until(60))
            .and_then(|it| it.execute());
        process.send_to(&[], address)?;
        ended.map(drop)
    })
}

pub fn pattern(path: &Path) -> Result {
    let life = Scenario::new("life").set("width", 12).set("height", 12).until(1);
    check(&life.set("pattern", path.display()))?.execute().map(drop)
}

pub fn ships(path: &Path) -> Result {
    let port = Scenario::new("port").set("quays", 3).set("platoons_per_quay", 1);
    check(&port.set("ships", path.display())).map(drop)
}

pub fn edges(path: &Path) -> Result {
    Ok(Topology::parse(path, &fs::read_to_string(path)?).map(drop)?)
}

fn map(path: &Path) -> Result {
    let map = RoadMap::open(path)?;
    let rng = &mut rolecall::Rng::new(0);
    let (from, to) = (map.random_spot(rng), map.random_spot(rng));
    let spot = map.route(from, to, Least::Time).map_or(to, |it| it.spot_at(it.time() / 2.0));
    assert!(map.nearest(map.point(spot)).is_some());
    Ok(())
}

/// As a model's people, and as its field.
fn table(path: &Path) -> Result {
    let (model, file) = (path.with_extension("toml"), path.file_name().unwrap());
    fs::write(path.with_file_name("person.luau"), "return {}")?;
    let read = |world: String, people: String| {
        let text = format!(
            "[world]\nspace = 'grid'\n{world}\n[agents.person]\nrole = 'town/person'\n{people}"
        );
        fs::write(&model, text)?;
        check(&Scenario::open(&model)?.until(0))?.execute().map(drop)
    };
    let as_field = read(format!("[fields.height]\ninitial = {file:?}"), "count = 1".into());
    read("width = 9".into(), format!("from = {file:?}")).or(as_field)
}
