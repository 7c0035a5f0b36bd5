//! The terminal from above: a loop of road for each quay, from its cranes to the yard and back.

use super::{
    Pace, quay_of,
    vehicle::{VEHICLE, Vehicle},
};
use rolecall::{
    schedule::View,
    sos::{Posting, World},
    world::{Look, Picture},
};

/// The most quays that are drawn, and the height of each one's strip.
const MAX_QUAYS: usize = 12;
const STRIP: f32 = 11.0;
/// From the left: the cranes, and the yard. From the top of a strip: the two lanes, and the parking.
const CRANES: f32 = 4.0;
const YARD: f32 = 28.0;
const OUT: f32 = 3.5;
const BACK: f32 = 6.5;
const PARKING: f32 = 9.0;

/// Where a vehicle is after some seconds of a trip.
fn along(mut seconds: f64, pace: Pace) -> [f32; 2] {
    let stops =
        [[CRANES, OUT], [CRANES + 2.0, OUT], [YARD, OUT], [YARD, BACK], [CRANES + 4.0, BACK]];
    for (leg, lasts) in stops.windows(2).zip([pace.crane, pace.leg, pace.yard, pace.leg]) {
        if seconds < lasts {
            return [0, 1].map(|axis| {
                leg[0][axis] + (leg[1][axis] - leg[0][axis]) * (seconds / lasts) as f32
            });
        }
        seconds -= lasts;
    }
    stops[4]
}

pub fn draw(view: &View<World>, picture: &mut Picture, quays: usize, pace: Pace) {
    let quays = quays.min(MAX_QUAYS);
    picture.extent = [YARD + 4.0, STRIP * quays as f32];
    for (quay, top) in (0..quays).map(|quay| (quay + 1, quay as f32 * STRIP)) {
        let corners = [[CRANES, OUT], [YARD, OUT], [YARD, BACK], [CRANES, BACK], [CRANES, OUT]];
        picture.lines.extend(
            corners.windows(2).map(|it| [it[0][0], top + it[0][1], it[1][0], top + it[1][1]]),
        );
        picture.labels.push(([CRANES - 2.0, top + OUT - 1.3], format!("Cranes of quay {quay}")));
        picture.labels.push(([YARD - 1.0, top + OUT - 1.3], "Yard".into()));
    }
    let (postings, mut standing) = (Vec::from_iter(Posting::all(view)), vec![[0.0; 2]; quays]);
    for agent in view.players(VEHICLE) {
        let Some(vehicle) = view.agent::<Vehicle>(agent) else { continue };
        let Some(posting) = postings.get(vehicle.number) else { continue };
        let place = posting.duties.first().map(|duty| &duty.composite).or(posting.keeper.as_ref());
        let quay = place.and_then(|it| quay_of(it)).or(quay_of(&posting.home)).unwrap_or(1) - 1;
        let Some([queued, parked]) = standing.get_mut(quay) else { continue };
        let next =
            |row: &mut f32, y| [CRANES + std::mem::replace(row, (*row + 1.1) % (YARD - CRANES)), y];
        let ([x, y], word) = match vehicle.on_trip(view.now()) {
            _ if posting.health == 0.0 => (next(parked, PARKING), "failed"),
            Some(seconds) => {
                (along(seconds, pace), if vehicle.is_loaded() { "loaded" } else { "empty" })
            }
            None if vehicle.is_queued() => (next(queued, BACK), "empty"),
            None => (next(parked, PARKING), "spare"),
        };
        // Cranes load side by side, so their vehicles would hide each other.
        let aside = if vehicle.on_trip(view.now()).is_some() {
            (vehicle.number % 2) as f32 - 0.5
        } else {
            0.0
        };
        picture.figure(
            agent,
            [x + 0.7 * aside, y + 0.7 * aside + quay as f32 * STRIP],
            Look::word(word),
        );
    }
}
