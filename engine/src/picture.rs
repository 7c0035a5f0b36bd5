//! What a world shows a viewer. It is plain data, which is quick to fill between two steps.

use rolecall_kernel::AgentId;
use serde_json::Value;

/// A world as it is to be drawn. The origin is at the top left.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Picture {
    /// The far corner.
    pub extent: [f32; 2],
    /// What lies under the agents.
    pub ground: Ground,
    /// Values on cells, the lowest first.
    pub layers: Vec<Layer>,
    /// Rectangles, the lowest first.
    pub blocks: Vec<Block>,
    /// Lines, each from one point to another.
    pub lines: Vec<[f32; 4]>,
    /// Lines that stand out, such as closed roads.
    pub barriers: Vec<[f32; 4]>,
    /// Whose data it shows, if they ask to be named.
    pub credit: String,
    /// Texts, each with the point at which it begins.
    pub labels: Vec<([f32; 2], String)>,
    /// The agents.
    pub figures: Vec<Figure>,
}

/// What lies under the agents.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Ground {
    /// Nothing.
    #[default]
    Open,
    /// Unit squares, each of which an agent fills.
    Cells,
    /// Unit cells, with every second row shifted by a half.
    Hexagons,
}

/// A value on each unit cell, row by row. The least is drawn clear, and the greatest in full colour.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Layer {
    /// Its name in the legend.
    pub name: String,
    /// The values.
    pub values: Vec<f32>,
}

/// A rectangle in a picture.
#[derive(Clone, Copy, Debug, serde::Serialize)]
#[non_exhaustive]
pub struct Block {
    /// Its name in the legend, or nothing.
    pub name: &'static str,
    /// Its red, green and blue.
    pub colour: [u8; 3],
    /// Its left, its top, its width and its height.
    pub area: [f32; 4],
}

/// One agent in a picture.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Figure {
    /// Who it is.
    pub agent: AgentId,
    /// Its centre.
    pub at: [f32; 2],
    /// What sets it apart from others of its type.
    pub look: Look,
}

/// What sets an agent apart from others of its type.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Look {
    /// Nothing.
    Plain,
    /// A colour for true, or a pale one for false.
    Flag(bool),
    /// A colour for each number.
    Number(f32),
    /// A colour for each word, of up to 15 bytes. See [`Look::word`].
    Word(Word),
    /// An arrow, in degrees from the x axis towards the y axis.
    Heading(f32),
}

/// The word of a [`Look`].
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Word([u8; 15]);

impl Word {
    /// Its text.
    pub fn as_str(&self) -> &str {
        str::from_utf8(&self.0).unwrap_or_default().trim_end_matches('\0')
    }
}

impl Look {
    /// The look of a word, which is cut short if need be.
    pub fn word(word: &str) -> Self {
        let (mut bytes, word) = ([0; 15], &word[..word.floor_char_boundary(15)]);
        bytes[..word.len()].copy_from_slice(word.as_bytes());
        Self::Word(Word(bytes))
    }

    /// The look of a mark. A vector counts as a velocity.
    #[doc(hidden)]
    pub fn of(mark: &Value) -> Self {
        match mark {
            Value::Bool(flag) => Self::Flag(*flag),
            Value::Number(number) => Self::Number(number.as_f64().unwrap_or_default() as f32),
            Value::String(word) => Self::word(word),
            _ => xy(mark).map_or(Self::Plain, |[x, y]| Self::Heading(y.atan2(x).to_degrees())),
        }
    }
}

fn xy(value: &Value) -> Option<[f32; 2]> {
    let part = |name, at| Some(value.get(name).or(value.get(at))?.as_f64()? as f32);
    Some([part("x", 0)?, part("y", 1)?])
}

impl Picture {
    /// Adds an agent.
    #[inline]
    pub fn figure(&mut self, agent: AgentId, at: [f32; 2], look: Look) {
        self.figures.push(Figure { agent, at, look });
    }

    /// Adds an agent at a place that is given as data, if that has an x and a y.
    #[doc(hidden)]
    pub fn figure_at(&mut self, agent: AgentId, place: &Value) {
        self.figures.extend(xy(place).map(|at| Figure { agent, at, look: Look::Plain }));
    }

    /// Adds a rectangle of some kind, which is a name and a colour.
    pub fn block(&mut self, (name, colour): (&'static str, [u8; 3]), area: [f32; 4]) {
        self.blocks.push(Block { name, colour, area });
    }

    /// Adds a layer, with a value for each unit cell of the extent.
    pub fn layer(&mut self, name: &str, values: impl IntoIterator<Item = f32>) {
        self.layers.push(Layer { name: name.into(), values: values.into_iter().collect() });
    }
}
