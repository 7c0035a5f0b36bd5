//! A run's picture, made small for the page. However large the world, a frame stays under a few MB.

use crate::{
    reply::{Answer, Problem, answer, blocking},
    runs::Runs,
};
use axum::{
    extract::{Query, State},
    http::{StatusCode, header::CONTENT_TYPE},
    response::{IntoResponse, Response},
};
use base64::{Engine, prelude::BASE64_STANDARD};
use parking_lot::Mutex;
use rolecall_engine::{Figure, Layer, Look};
use rolecall_kernel::AgentId;
use rolecall_lab::{Frame, Live};
use serde::Deserialize;
use serde_json::{Value, json};
use std::sync::Arc;

/// More figures than these are sent as an image, of at most this many pixels to a side.
const MAX_FIGURES: usize = 20_000;
const MAX_SIDE: f32 = 640.0;
/// Numbers that are not small and whole are drawn in this many shades.
const SHADES: f32 = 8.0;
const MAX_STYLES: usize = 64;
const MAX_INKS: usize = 1000;

/// The kinds of figure in the order in which they were first seen, so that each keeps its colour.
#[derive(Default)]
pub struct Inks(Mutex<Vec<String>>);

impl Inks {
    fn number(&self, kind: String) -> usize {
        let mut known = self.0.lock();
        let number = known.iter().position(|it| *it == kind).unwrap_or(known.len());
        if number == known.len() && number < MAX_INKS {
            known.push(kind);
        }
        number
    }
}

/// A run's latest frame, encoded once for all viewers.
pub struct Frames {
    live: Live,
    inks: Arc<Inks>,
    latest: Mutex<Option<(Arc<Frame>, u64, String)>>,
}

impl Frames {
    pub fn new(live: Live, inks: Arc<Inks>) -> Self {
        Self { live, inks, latest: Mutex::default() }
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Wanted {
    run: u32,
    /// The number of the frame that the viewer has.
    seen: u64,
    x: f32,
    y: f32,
    agent: Option<AgentId>,
}

impl Wanted {
    fn frame(&self, runs: &Runs) -> Option<Arc<Frame>> {
        runs.frames(self.run)?.latest.lock().as_ref().map(|(frame, ..)| frame.clone())
    }
}

pub async fn latest(
    State(runs): State<Runs>,
    Query(wanted): Query<Wanted>,
) -> Result<Response, Problem> {
    blocking(move || {
        runs.tend_twin();
        let Some(frames) = runs.frames(wanted.run) else {
            return Ok(StatusCode::NO_CONTENT.into_response());
        };
        let (frame, mut latest) = (frames.live.frame()?, frames.latest.lock());
        let (_, number, text) = match &mut *latest {
            Some(same) if Arc::ptr_eq(&same.0, &frame) => same,
            old => {
                let number = old.as_ref().map_or(1, |old| old.1 + 1);
                let text = encode(&frame, number, &frames.inks).to_string();
                old.insert((frame, number, text))
            }
        };
        Ok(match *number == wanted.seen {
            true => StatusCode::NO_CONTENT.into_response(),
            false => ([(CONTENT_TYPE, "application/json")], text.clone()).into_response(),
        })
    })
    .await
}

fn line_bytes(lines: &[[f32; 4]]) -> Vec<u8> {
    lines.as_flattened().iter().flat_map(|it| it.to_le_bytes()).collect()
}

/// The lines of the latest frame. A map has many and they seldom change, so a frame has only their hash.
pub async fn lines(State(runs): State<Runs>, Query(wanted): Query<Wanted>) -> Answer {
    answer(move || {
        Ok(wanted.frame(&runs).map(|it| BASE64_STANDARD.encode(line_bytes(&it.picture.lines))))
    })
    .await
}

/// Where an agent is in the latest frame, or else who is nearest to a point.
pub async fn pick(State(runs): State<Runs>, Query(wanted): Query<Wanted>) -> Answer {
    answer(move || {
        let (frame, Wanted { x, y, agent, .. }) = (wanted.frame(&runs), wanted);
        let figures = frame.iter().flat_map(|frame| &frame.picture.figures);
        let distance = |it: &Figure| (it.at[0] - x).powi(2) + (it.at[1] - y).powi(2);
        let wanted = figures.filter(|it| agent.is_none_or(|agent| it.agent == agent));
        let nearest = wanted.rev().min_by(|a, b| distance(a).total_cmp(&distance(b)));
        Ok(nearest.map(|it| json!({"agent": it.agent, "at": it.at})))
    })
    .await
}

/// The least and the greatest.
fn range(values: impl Iterator<Item = f32>) -> [f32; 2] {
    let finite = values.filter(|value| value.is_finite());
    finite.fold([f32::MAX, f32::MIN], |[low, high], value| [low.min(value), high.max(value)])
}

/// The number of each figure's style, and the styles.
fn styles(frame: &Frame, inks: &Inks) -> (Vec<u8>, Value) {
    let figures = &frame.picture.figures;
    let numbers = || {
        figures
            .iter()
            .filter_map(|it| if let Look::Number(number) = it.look { Some(number) } else { None })
    };
    let [low, high] = range(numbers());
    let is_scale = high - low > 12.0 || numbers().any(|number| number.fract() != 0.0);
    let mut known = Vec::new();
    let style = |(figure, kind): (&Figure, &u16)| {
        let look = match figure.look {
            Look::Heading(_) => Look::Heading(0.0),
            Look::Number(number) if is_scale => {
                Look::Number((SHADES * (number - low) / (high - low)).floor().min(SHADES - 1.0))
            }
            look => look,
        };
        let found = known.iter().position(|other| *other == (*kind, look));
        if found.is_none() && known.len() < MAX_STYLES {
            known.push((*kind, look));
        }
        found.unwrap_or(known.len() - 1) as u8
    };
    let numbers = figures.iter().zip(&frame.types).map(style).collect();
    let describe = |(kind, look): &(u16, Look)| {
        let (label, shade) = match *look {
            // Among several types, a pale one would be lost.
            Look::Flag(flag) if frame.type_names.len() > 1 => (flag.to_string(), None),
            Look::Flag(flag) => (flag.to_string(), Some(if flag { 1.0 } else { 0.15 })),
            Look::Number(step) if is_scale => (String::new(), Some((step + 1.0) / SHADES)),
            Look::Number(number) => (number.to_string(), None),
            Look::Word(word) => (word.as_str().into(), None),
            _ => (String::new(), None),
        };
        let name = &frame.type_names[usize::from(*kind)];
        let ink =
            inks.number(if shade.is_some() { name.clone() } else { format!("{name}: {label}") });
        json!({"type": name, "label": label, "ink": ink, "shade": shade, "points": matches!(look, Look::Heading(_))})
    };
    (numbers, known.iter().map(describe).collect())
}

fn image(size: [usize; 2], pixels: &[u8]) -> Value {
    json!({"width": size[0], "height": size[1], "pixels": BASE64_STANDARD.encode(pixels)})
}

fn layer(layer: &Layer, extent: [f32; 2]) -> Value {
    let ([width, height], [low, high]) =
        (extent.map(|side| side.ceil() as usize), range(layer.values.iter().copied()));
    let (stride, low) =
        ((width.max(height) as f32 / MAX_SIDE).ceil().max(1.0) as usize, low.min(0.0));
    let cells = (0..height)
        .step_by(stride)
        .flat_map(|y| (0..width).step_by(stride).map(move |x| y * width + x));
    let shade = |at| {
        layer.values.get(at).map_or(0, |value: &f32| (255.0 * (value - low) / (high - low)) as u8)
    };
    let size = [width, height].map(|side| side.div_ceil(stride));
    json!({"name": layer.name, "image": image(size, &Vec::from_iter(cells.map(shade)))})
}

fn encode(frame: &Frame, number: u64, inks: &Inks) -> Value {
    let (picture, (numbers, styles)) = (&frame.picture, styles(frame, inks));
    let share = |figure: &Figure, axis: usize| figure.at[axis] / picture.extent[axis];
    let styled = picture.figures.iter().zip(numbers);
    let (mut figures, mut crowd) = (Vec::new(), None);
    if picture.figures.len() > MAX_FIGURES {
        let longest = picture.extent[0].max(picture.extent[1]);
        let most = if picture.ground == rolecall_engine::Ground::Open {
            MAX_SIDE
        } else {
            longest.min(MAX_SIDE)
        };
        let size = picture.extent.map(|side| (side * most / longest).round().max(1.0) as usize);
        let mut pixels = vec![0; size[0] * size[1]];
        for (figure, style) in styled {
            let [x, y] = [0, 1].map(|axis| {
                ((share(figure, axis) * size[axis] as f32) as usize).min(size[axis] - 1)
            });
            pixels[y * size[0] + x] = style + 1;
        }
        crowd = Some(image(size, &pixels));
    } else {
        for (figure, style) in styled {
            let turn = if let Look::Heading(degrees) = figure.look {
                degrees.rem_euclid(360.0) / 360.0
            } else {
                0.0
            };
            figures.extend(
                [0, 1]
                    .map(|axis| ((share(figure, axis) * 65535.0) as u16).to_le_bytes())
                    .as_flattened(),
            );
            figures.extend([style, (turn * 256.0) as u8]);
        }
    }
    json!({
        "number": number,
        "time": frame.time.as_f64(),
        "extent": picture.extent,
        "blocks": picture.blocks,
        "ground": picture.ground,
        "layers": Value::from_iter(picture.layers.iter().take(8).map(|it| layer(it, picture.extent))),
        "lines": format!("{:x}", xxhash_rust::xxh3::xxh3_64(&line_bytes(&picture.lines))),
        "barriers": picture.barriers,
        "credit": picture.credit,
        "labels": picture.labels,
        "styles": styles,
        "figures": BASE64_STANDARD.encode(figures),
        "crowd": crowd,
    })
}
