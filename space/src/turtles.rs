//! Turtles, in the manner of TurtleKit: agents with a heading, which walk over patches.

use crate::{Cell, Continuous, Field, Lattice, Patches, Space, SpaceError};
use glam::DVec2;
use rolecall_engine::{Claims, Look, Newcomer, Picture, Reaction, World};
use rolecall_input::unknown;
use rolecall_kernel::{AgentId, Result, Rng, Time};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use std::{borrow::Cow, collections::BTreeMap};

type Name = Cow<'static, str>;

/// What can be seen of a turtle.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Turtle {
    heading: f64,
    /// The latest two, the older first. Others may have moved again when a turtle asks whom it met.
    strides: [Option<Stride>; 2],
}

/// All the way that a turtle went at one instant.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
struct Stride {
    time: Time,
    from: DVec2,
    by: DVec2,
}

impl Turtle {
    /// In degrees from the x axis towards the y axis, from 0 up to 360.
    pub fn heading(&self) -> f64 {
        self.heading
    }

    /// Where it began the step at `time`, and how far it went in that step.
    fn path(&self, place: DVec2, time: Time) -> (DVec2, DVec2) {
        match self.strides.iter().flatten().find(|stride| stride.time >= time) {
            Some(stride) if stride.time == time => (stride.from, stride.by),
            Some(later) => (later.from, DVec2::ZERO),
            None => (place, DVec2::ZERO),
        }
    }
}

/// What a turtle can try. `P` is what a patch holds.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Deed<P = ()> {
    /// Turns by some degrees.
    Turn(f64),
    /// Takes a heading.
    Face(f64),
    /// Walks a distance, of at most the world's width and height together. An edge refuses the walk.
    Forward(f64),
    /// Sets the patch underfoot.
    Paint(P),
    /// Leaves one token of a kind on the patch.
    Drop(Name),
    /// Takes one token of a kind from the patch.
    Take(Name),
    /// Adds an amount to a field, on the patch.
    Emit(Name, f64),
}

/// What came of a [`Deed`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
#[allow(missing_docs, reason = "each is named after its deed")]
pub enum Done {
    /// There was no such token or field, a number was not finite, or another turtle won the patch.
    #[default]
    Nothing,
    /// An edge was in the way.
    Blocked,
    Turned,
    Walked,
    Painted,
    Dropped,
    Took,
    Emitted,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Scent {
    field: Field,
    diffusion: f64,
    evaporation: f64,
}

/// A world of turtles. They stand at real points, and each unit square is a patch that holds a `P`,
/// counts of tokens, and the values of fields. `Entry::evolve` diffuses and evaporates the fields.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Turtles<P = ()> {
    space: Continuous<DVec2, Turtle>,
    patches: Patches<P>,
    tokens: BTreeMap<Name, Patches<u32>>,
    fields: BTreeMap<Name, Scent>,
    longest_stride: f64,
}

fn direction(degrees: f64) -> DVec2 {
    let (sine, cosine) = libm::sincos(degrees.to_radians());
    // A turtle that walks along an axis stays on it.
    let exact = |part: f64| if part.abs() < 1e-15 { 0.0 } else { part };
    DVec2::new(exact(cosine), exact(sine))
}

impl<P> Turtles<P> {
    /// A world on these patches.
    pub fn new(patches: Patches<P>) -> Result<Self, SpaceError> {
        let lattice = patches.lattice();
        let extent = DVec2::new(lattice.width().into(), lattice.height().into());
        let build = if lattice.is_wrapped() { Continuous::wrapped } else { Continuous::bounded };
        let (tokens, fields) = Default::default();
        Ok(Self { space: build(extent, 4.0)?, patches, tokens, fields, longest_stride: 0.0 })
    }

    /// Adds a field of zeros, with the shares that diffuse and evaporate in each period.
    pub fn add_field(
        &mut self,
        name: &'static str,
        diffusion: f64,
        evaporation: f64,
    ) -> &mut Field {
        let field = Field::new(*self.lattice(), |_| 0.0);
        let scent = Scent { field, diffusion, evaporation };
        self.fields.insert(name.into(), scent);
        &mut self.fields.get_mut(name).expect("just added").field
    }

    /// A field.
    pub fn field(&self, name: &str) -> Option<&Field> {
        self.fields.get(name).map(|scent| &scent.field)
    }

    fn check_field(&self, name: &str) -> Result {
        let names = || Vec::from_iter(self.fields.keys());
        anyhow::ensure!(self.fields.contains_key(name), unknown("field", name, &names()));
        Ok(())
    }

    /// The counts of one kind of token, if any was ever dropped.
    pub fn tokens(&self, kind: &str) -> Option<&Patches<u32>> {
        self.tokens.get(kind)
    }

    /// The counts of one kind of token, to change.
    pub fn tokens_mut(&mut self, kind: impl Into<Name>) -> &mut Patches<u32> {
        let lattice = *self.lattice();
        self.tokens.entry(kind.into()).or_insert_with(|| Patches::new(lattice, |_| 0))
    }

    /// The patches.
    pub fn patches(&self) -> &Patches<P> {
        &self.patches
    }

    /// The patches, to change.
    pub fn patches_mut(&mut self) -> &mut Patches<P> {
        &mut self.patches
    }

    /// The space, for positions, headings and neighbours.
    pub fn space(&self) -> &Continuous<DVec2, Turtle> {
        &self.space
    }

    /// The patches' geometry.
    pub fn lattice(&self) -> &Lattice {
        self.patches.lattice()
    }

    /// Puts a turtle at a point, with a heading.
    pub fn put(&mut self, turtle: AgentId, point: DVec2, heading: f64) -> Result<(), SpaceError> {
        let heading = Some(heading.rem_euclid(360.0) % 360.0).filter(|heading| heading.is_finite());
        let heading = heading.ok_or(SpaceError::Outside)?;
        self.space.put(turtle, point, Turtle { heading, strides: [None; 2] })
    }

    /// The cell at a distance from a turtle, and at an angle to its heading.
    pub fn ahead(&self, turtle: AgentId, degrees: f64, distance: f64) -> Option<Cell> {
        let me = self.space.find(turtle)?;
        self.cell_at(me.place + distance * direction(me.mark.heading + degrees))
    }

    /// The cell underfoot.
    pub fn cell(&self, turtle: AgentId) -> Option<Cell> {
        self.cell_at(self.space.position(turtle)?)
    }

    fn cell_at(&self, point: DVec2) -> Option<Cell> {
        let point = self.space.fit(point)?.min(self.space.extent() - 0.5);
        Some(Cell::new(point.x as i32, point.y as i32))
    }

    /// How many tokens of a kind are underfoot.
    pub fn tokens_here(&self, turtle: AgentId, kind: &str) -> u32 {
        self.tokens(kind).zip(self.cell(turtle)).map_or(0, |(tokens, cell)| tokens[cell])
    }

    /// The heading from a turtle to a point, the short way round. There is none to where it stands.
    pub fn towards(&self, turtle: AgentId, point: DVec2) -> Option<f64> {
        let offset = self.space.offset(self.space.position(turtle)?, self.space.fit(point)?);
        (offset != DVec2::ZERO).then(|| libm::atan2(offset.y, offset.x).to_degrees())
    }

    /// The heading to the neighbouring patch with the most of a field, if any has more than this one.
    /// Among equals it is one at random.
    pub fn uphill(&self, turtle: AgentId, field: &str, rng: &mut Rng) -> Option<f64> {
        let cell = self.field(field)?.uphill(self.cell(turtle)?, rng)?;
        self.towards(turtle, DVec2::new(cell.x.into(), cell.y.into()) + 0.5)
    }

    /// The others that came within `radius` of a turtle during its latest walk, taking all walks of
    /// that instant to be steady and simultaneous. So it finds turtles that passed through each
    /// other and never shared a patch. Ask once all have walked: in the next step, or under
    /// `buffered` in `outcome`.
    pub fn met(&self, turtle: AgentId, radius: f64) -> Vec<AgentId> {
        let Some(mine) = self.space.mark(turtle).and_then(|me| me.strides[1]) else {
            return Vec::new();
        };
        let extent = self.space.extent();
        let others =
            self.space.neighbours(turtle, radius + mine.by.length() + 2.0 * self.longest_stride);
        let met = others.filter(|other| {
            let (from, by) = other.mark.path(other.place, mine.time);
            let (start, drift) = (self.space.offset(mine.from, from), by - mine.by);
            // On a torus the other turtle can be met in any of its images along the way.
            let laps = if self.lattice().is_wrapped() { drift / extent } else { DVec2::ZERO };
            let images =
                |laps: f64| (-laps).min(0.0).floor() as i32..=(-laps).max(0.0).ceil() as i32;
            images(laps.x).flat_map(|x| images(laps.y).map(move |y| (x, y))).any(|(x, y)| {
                let start = start + extent * DVec2::new(x.into(), y.into());
                let closest = -start.dot(drift) / drift.length_squared().max(f64::MIN_POSITIVE);
                (start + closest.clamp(0.0, 1.0) * drift).length() <= radius
            })
        });
        met.map(|other| other.agent).collect()
    }

    fn walk(&mut self, turtle: AgentId, distance: f64, time: Time) -> Option<Done> {
        (distance.abs() <= self.space.extent().element_sum()).then_some(())?;
        let me = self.space.find(turtle)?;
        let (from, by) = (me.place, distance * direction(me.mark.heading));
        if self.space.move_to(turtle, from + by).is_err() {
            return Some(Done::Blocked);
        }
        let strides = &mut self.space.mark_mut(turtle)?.strides;
        match &mut strides[1] {
            Some(stride) if stride.time == time => stride.by += by,
            _ => *strides = [strides[1], Some(Stride { time, from, by })],
        }
        self.longest_stride = self.longest_stride.max(strides[1]?.by.length());
        Some(Done::Walked)
    }

    fn carry_out(&mut self, by: AgentId, deed: Deed<P>, now: Time) -> Option<Done> {
        let cell = self.cell(by)?;
        let mut face = |heading: fn(f64, f64) -> f64, degrees: f64| {
            let turtle = self.space.mark_mut(by).filter(|_| degrees.is_finite())?;
            turtle.heading = heading(turtle.heading, degrees).rem_euclid(360.0) % 360.0;
            Some(Done::Turned)
        };
        match deed {
            Deed::Turn(degrees) => face(|heading, turn| heading + turn, degrees),
            Deed::Face(degrees) => face(|_, heading| heading, degrees),
            Deed::Forward(distance) => self.walk(by, distance, now),
            Deed::Paint(patch) => {
                self.patches[cell] = patch;
                Some(Done::Painted)
            }
            Deed::Drop(kind) => {
                let count = &mut self.tokens_mut(kind)[cell];
                *count = count.checked_add(1)?;
                Some(Done::Dropped)
            }
            Deed::Take(kind) => {
                let count = &mut self.tokens.get_mut(&kind)?[cell];
                *count = count.checked_sub(1)?;
                Some(Done::Took)
            }
            Deed::Emit(field, amount) => {
                self.fields.get_mut(&field).filter(|_| amount.is_finite())?.field[cell] += amount;
                Some(Done::Emitted)
            }
        }
    }
}

impl<P: Serialize + Send + Sync + 'static> World for Turtles<P> {
    type Influence = Deed<P>;
    type Outcome = Done;

    fn react(&mut self, by: AgentId, deed: Deed<P>, rx: &mut Reaction<Self>) -> Done {
        self.carry_out(by, deed, rx.now()).unwrap_or_default()
    }

    /// One turtle at a time can paint a patch, or take or drop its tokens.
    fn claims(&self, by: AgentId, deed: &Deed<P>, claims: &mut Claims) {
        let kind = match deed {
            Deed::Paint(_) => "patch",
            Deed::Drop(_) | Deed::Take(_) => "tokens",
            _ => return,
        };
        if let Some(cell) = self.cell(by) {
            claims.claim(kind, self.lattice().number(cell) as u64);
        }
    }

    fn check(&self, deed: &Deed<P>) -> Result {
        if let Deed::Emit(field, _) = deed { self.check_field(field) } else { Ok(()) }
    }

    fn evolve(&mut self, rx: &mut Reaction<Self>) {
        if self.fields.values().all(|it| it.diffusion == 0.0 && it.evaporation == 0.0) {
            rx.stand_still();
        }
        for Scent { field, diffusion, evaporation } in self.fields.values_mut() {
            if *diffusion > 0.0 {
                field.diffuse(*diffusion);
            }
            field.evaporate(*evaporation);
        }
    }

    fn place(&mut self, newcomer: &mut Newcomer) -> Result {
        let heading = newcomer.rng().uniform(0.0..360.0);
        self.space.welcome(newcomer, Turtle { heading, strides: [None; 2] })
    }

    fn remove(&mut self, agent: AgentId) {
        self.space.take(agent);
    }

    /// Beside the queries of a space: `heading`, `patch`, `tokens` of a kind, `field` and `uphill` of a
    /// field, and `met` within a radius.
    fn query(&self, by: AgentId, name: &str, argument: &Value, rng: &mut Rng) -> Result<Value> {
        let (cell, text) = (self.cell(by), || <&str>::deserialize(argument));
        Ok(match name {
            "heading" => json!(self.space.mark(by).map(Turtle::heading)),
            "patch" => json!(cell.map(|cell| &self.patches[cell])),
            "tokens" => json!(self.tokens_here(by, text()?)),
            "field" | "uphill" if let Err(error) = self.check_field(text()?) => return Err(error),
            "field" => json!(self.field(text()?).zip(cell).map(|(field, cell)| field[cell])),
            "uphill" => json!(self.uphill(by, text()?, rng)),
            "met" => json!(self.met(by, f64::deserialize(argument)?)),
            _ => self.space.answer(by, name, argument, rng)?,
        })
    }

    fn draw(&self, picture: &mut Picture) {
        self.space.draw_marks(picture, |turtle| Look::Heading(turtle.heading as f32));
        let patches = self.patches.values().iter().map(|patch| match Look::of(&json!(patch)) {
            Look::Flag(flag) => Some(flag.into()),
            Look::Number(number) => Some(number),
            _ => None,
        });
        patches.collect::<Option<Vec<_>>>().into_iter().for_each(|it| picture.layer("patches", it));
        for (name, scent) in &self.fields {
            picture.layer(name, scent.field.values().iter().map(|value| *value as f32));
        }
        for (name, tokens) in &self.tokens {
            picture.layer(name, tokens.values().iter().map(|count| *count as f32));
        }
    }
}
