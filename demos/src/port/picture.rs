//! The terminal from above. Each quay has its ship at the top, its cranes below that, and a loop of road to the yard.

use super::{
    Pace,
    berth::{BERTH, Berth},
    quay_of,
    vehicle::{VEHICLE, Vehicle},
};
use rolecall::{
    schedule::View,
    sos::{Posting, World},
    world::{Look, Picture},
};
use std::collections::HashMap;

/// The most that are drawn.
const MAX_QUAYS: usize = 12;
const MAX_CRANES: usize = 8;
const QUAYS_IN_ROW: usize = 4;
/// The size of a quay, and the sides of its loop.
const SIZE: [f32; 2] = [24.0, 24.0];
const LEFT: f32 = 2.0;
const RIGHT: f32 = 22.0;
/// The lanes, from the top.
const LOADING: f32 = 9.6;
const QUEUE: f32 = 12.4;
const PARKING: f32 = 15.6;
const YARD: f32 = 18.2;
/// How many containers one box on a ship stands for.
const STACK: u64 = 20;

type Kind = (&'static str, [u8; 3]);
const WATER: Kind = ("", [190, 220, 238]);
const HULL: Kind = ("ship", [64, 78, 98]);
const BOX: Kind = ("containers", [196, 130, 84]);
const BUSY: Kind = ("busy crane", [240, 180, 20]);
const IDLE: Kind = ("idle crane", [205, 205, 196]);
const COUPLING: Kind = ("platoon", [176, 186, 200]);

fn corner(quay: usize) -> [f32; 2] {
    [(quay % QUAYS_IN_ROW) as f32 * SIZE[0], (quay / QUAYS_IN_ROW) as f32 * SIZE[1]]
}

fn crane_x(crane: usize, cranes: usize) -> f32 {
    LEFT + (RIGHT - LEFT) * ((crane % cranes) as f32 + 0.5) / cranes as f32
}

fn draw_quay(picture: &mut Picture, berth: &Berth, cranes: usize) {
    let ([left, top], cargoes) = (corner(berth.quay), berth.cargoes());
    let mut block = |kind, [x, y, width, height]: [f32; 4]| {
        picture.block(kind, [left + x, top + y, width, height])
    };
    block(WATER, [0.0, 0.0, SIZE[0], 6.6]);
    if let Some(aboard) = cargoes.as_ref().map_or(Some(u64::MAX), |it| it.first().copied()) {
        for (length, inset) in [(18.0, 0.0), (18.8, 0.5), (19.5, 1.0), (20.0, 1.5)] {
            block(HULL, [LEFT, 2.4 + inset, length, 4.0 - 2.0 * inset]);
        }
        (0..aboard.div_ceil(STACK).min(30)).for_each(|at| {
            block(BOX, [3.2 + 1.6 * (at / 3) as f32, 2.8 + 1.1 * (at % 3) as f32, 1.45, 0.95])
        });
    }
    for crane in 0..cranes {
        let (x, kind) =
            (crane_x(crane, cranes), if crane < berth.busy_cranes() { BUSY } else { IDLE });
        block(kind, [x - 0.25, 3.4, 0.5, LOADING - 3.4]);
        block(kind, [x - 1.0, 7.0, 2.0, 1.4]);
    }
    (0..24).for_each(|at| {
        block(BOX, [2.5 + 1.6 * (at / 2) as f32, YARD + 1.2 + 1.1 * (at % 2) as f32, 1.45, 0.95])
    });

    let corners = [[LEFT, LOADING], [RIGHT, LOADING], [RIGHT, YARD], [LEFT, YARD], [LEFT, LOADING]];
    let road = corners
        .windows(2)
        .map(|it| [left + it[0][0], top + it[0][1], left + it[1][0], top + it[1][1]]);
    picture.lines.extend(road);
    let load = match cargoes.as_deref() {
        None => "containers never run out".into(),
        Some([]) => "no ship".into(),
        Some([_]) => format!("{} containers wait", berth.waiting()),
        Some(all) => format!("{} containers wait on {} ships", berth.waiting(), all.len()),
    };
    let labels = [
        (1.6, format!("Quay {}: {load}", berth.quay + 1)),
        (QUEUE - 0.9, "Queue".into()),
        (PARKING - 0.9, "Parking".into()),
        (YARD + 4.8, "Yard".into()),
    ];
    picture.labels.extend(
        labels.map(|(y, text)| ([left + LEFT + if y < 2.0 { 0.0 } else { 1.2 }, top + y], text)),
    );
}

/// Where a vehicle is, some seconds after its crane has let it go.
fn along(mut seconds: f64, pace: Pace) -> [f32; 2] {
    let stops = [[RIGHT, LOADING], [RIGHT, YARD], [LEFT, YARD], [LEFT, QUEUE]];
    for (leg, lasts) in stops.windows(2).zip([pace.leg, pace.yard, pace.leg]) {
        if seconds < lasts {
            return [0, 1].map(|axis| {
                leg[0][axis] + (leg[1][axis] - leg[0][axis]) * (seconds / lasts) as f32
            });
        }
        seconds -= lasts;
    }
    stops[3]
}

/// How many places are taken at a quay.
#[derive(Clone, Default)]
struct Taken {
    cranes: usize,
    queue: f32,
    parking: f32,
}

pub fn draw(view: &View<World>, picture: &mut Picture, quays: usize, cranes: usize, pace: Pace) {
    let (quays, cranes) = (quays.min(MAX_QUAYS), cranes.min(MAX_CRANES));
    picture.extent = [quays.min(QUAYS_IN_ROW) as f32 * SIZE[0], corner(quays - 1)[1] + SIZE[1]];
    view.agents::<Berth>(BERTH)
        .filter(|it| it.quay < quays)
        .for_each(|it| draw_quay(picture, it, cranes));
    let (postings, mut taken, mut leaders) = (
        Vec::from_iter(Posting::all(view)),
        vec![Taken::default(); quays],
        HashMap::<_, ([f32; 2], &str)>::new(),
    );
    for agent in view.players(VEHICLE) {
        let Some(vehicle) = view.agent::<Vehicle>(agent) else { continue };
        let Some(posting) = postings.get(vehicle.number) else { continue };
        let place = posting.duties.first().map(|duty| &duty.composite).or(posting.keeper.as_ref());
        let quay = place.and_then(|it| quay_of(it)).or(quay_of(&posting.home)).unwrap_or(1) - 1;
        let Some(taken) = taken.get_mut(quay) else { continue };
        let (trip, platoon) = (vehicle.on_trip(view.now()), vehicle.platoon());
        let word = match trip {
            _ if posting.health == 0.0 => "failed",
            _ if vehicle.is_loaded() => "loaded",
            None if !vehicle.is_queued() => "spare",
            _ => "empty",
        };
        let together = platoon.map(|it| (it, trip.map(f64::to_bits), vehicle.is_queued()));
        if let Some(([x, y], leaders)) = together.and_then(|it| leaders.remove(&it)) {
            picture.block(COUPLING, [x - 0.55, y - 0.7, 2.2, 1.4]);
            let word = if [word, leaders] == ["empty", "loaded"] { leaders } else { word };
            picture.figure(agent, [x + 1.1, y], Look::word(word));
            continue;
        }
        let room = if platoon.is_some() { 2.3 } else { 1.2 };
        let next = |row: &mut f32, y| {
            [LEFT + 1.6 + std::mem::replace(row, (*row + room) % (RIGHT - LEFT - 3.0)), y]
        };
        let [x, y] = match trip {
            Some(seconds) if seconds < pace.crane => {
                taken.cranes += 1;
                [crane_x(taken.cranes - 1, cranes), LOADING]
            }
            // Cranes let their vehicles go at once, and those would hide each other.
            Some(seconds) => along(seconds - pace.crane, pace)
                .map(|it| it + 0.8 * ((vehicle.number % 2) as f32 - 0.5)),
            None if vehicle.is_queued() => next(&mut taken.queue, QUEUE),
            None => next(&mut taken.parking, PARKING),
        };
        let at = [corner(quay)[0] + x, corner(quay)[1] + y];
        leaders.extend(together.map(|it| (it, (at, word))));
        picture.figure(agent, at, Look::word(word));
    }
}
