use rolecall::{Rng, space::DVec2};
use std::time::{Duration, Instant};

#[derive(Clone, Copy)]
struct Bird {
    place: DVec2,
    velocity: DVec2,
    number: u32,
}

/// Brings a coordinate that has just crossed a seam back within the side.
#[inline]
pub fn wrap(at: f64, side: f64) -> f64 {
    if at < 0.0 {
        at + side
    } else if at >= side {
        at - side
    } else {
        at
    }
}

/// Birds lie in buckets at least `sight` wide, and a bucket across a seam is shifted as a whole.
/// Neighbours are gathered without a branch.
pub fn flocking(params: &[f64], seed: u64) -> (Duration, Vec<f64>) {
    let (began, rng) = (Instant::now(), &mut Rng::new(seed));
    let (side, count, sight) = (params[0], params[1] as u32, params[2]);
    let across = (side / sight) as usize;
    assert!(across >= 3, "the nine buckets around a bird must differ");
    let along = |at: f64| ((at * (across as f64 / side)) as usize).min(across - 1);
    let bucket = |place: DVec2| along(place.y) * across + along(place.x);
    let beside = |at: usize| {
        let before = if at == 0 { (across - 1, -side) } else { (at - 1, 0.0) };
        [before, (at, 0.0), if at + 1 == across { (0, side) } else { (at + 1, 0.0) }]
    };
    let (mut buckets, mut homes) = (vec![Vec::<Bird>::new(); across * across], Vec::new());
    for number in 0..count {
        let place = side * DVec2::new(rng.unit(), rng.unit());
        let velocity = 2.0 * DVec2::new(rng.unit(), rng.unit()) - 1.0;
        homes.push((bucket(place), buckets[bucket(place)].len()));
        buckets[bucket(place)].push(Bird { place, velocity, number });
    }
    let mut order: Vec<_> = (0..count).collect();
    let mut found = vec![(DVec2::ZERO, DVec2::ZERO); count as usize + 1];
    for _ in 0..100 {
        rng.shuffle(&mut order);
        for &number in &order {
            let (home, slot) = homes[number as usize];
            let mut me = buckets[home][slot];
            let mut count = 0;
            for (y, dy) in beside(along(me.place.y)) {
                for (x, dx) in beside(along(me.place.x)) {
                    let origin = me.place - DVec2::new(dx, dy);
                    for other in &buckets[y * across + x] {
                        let heading = other.place - origin;
                        found[count] = (heading, other.velocity);
                        count += usize::from(heading.length_squared() <= sight * sight);
                    }
                }
            }
            // The bird finds itself too, which is taken off here.
            let (mut cohere, mut separate, mut align) = (DVec2::ZERO, DVec2::ZERO, -me.velocity);
            for &(heading, velocity) in &found[..count] {
                (cohere, align) = (cohere + heading, align + velocity);
                if heading.length_squared() < 1.0 {
                    separate += heading;
                }
            }
            let seen = count as i32 - 1;
            let steer = (0.03 * cohere - 0.015 * separate + 0.05 * align) / f64::from(seen.max(1));
            me.velocity = (me.velocity + steer).normalize_or_zero();
            me.place = (me.place + me.velocity).map(|at| wrap(at, side));
            let target = bucket(me.place);
            buckets[home][slot] = me;
            if target != home {
                buckets[home].swap_remove(slot);
                if let Some(moved) = buckets[home].get(slot) {
                    homes[moved.number as usize].1 = slot;
                }
                homes[number as usize] = (target, buckets[target].len());
                buckets[target].push(me);
            }
        }
    }
    let elapsed = began.elapsed();
    let total: DVec2 = buckets.iter().flatten().map(|bird| bird.velocity).sum();
    (elapsed, vec![total.length() / f64::from(count)])
}
