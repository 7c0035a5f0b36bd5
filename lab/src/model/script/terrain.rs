//! What `[world]` and `[fields]` say of a grid or a plane.

use super::{data::hash, space::Shape, values::Values, world::Rates};
use rolecall_input::{Given, Matrix, Node, Result};
use rolecall_space::{DVec2, Lattice};
use std::sync::Arc;

const KEYS: [&str; 7] = ["space", "width", "height", "wrap", "shared", "neighbourhood", "reach"];
const MAX_FIELD_VALUES: f64 = 2e8;

pub enum Initial {
    /// At random between two numbers.
    Range([f64; 2]),
    /// With the value of its cells that have none.
    Grid(Arc<Matrix>, f64),
}

pub struct DeclaredField {
    pub name: Given,
    pub initial: Initial,
    pub rates: Rates,
}

impl DeclaredField {
    fn sides(&self) -> Option<[usize; 2]> {
        let Initial::Grid(matrix, _) = &self.initial else { return None };
        Some([matrix.width, matrix.height()])
    }
}

pub fn check_fields(fields: &[DeclaredField], shape: &Shape) -> Result<()> {
    let sides = match shape {
        Shape::Grid { lattice, .. } => [lattice.width(), lattice.height()].map(|it| it as usize),
        Shape::Continuous { extent, .. } => extent.to_array().map(|it| it.ceil() as usize),
        _ => {
            return fields.first().map_or(Ok(()), |it| {
                Err(it.name.error("a field needs a [world] that is a grid or continuous"))
            });
        }
    };
    if let Some(field) = fields.get((MAX_FIELD_VALUES / sides[0] as f64 / sides[1] as f64) as usize)
    {
        return Err(field
            .name
            .error(format!("the fields have more than the limit of {MAX_FIELD_VALUES} values")));
    }
    let misfit = fields.iter().find_map(|it| Some((it, it.sides().filter(|own| *own != sides)?)));
    misfit.map_or(Ok(()), |(field, [width, height])| {
        Err(field.name.error(format!(
            "its file has {width} columns and {height} rows, and the world is {} by {}",
            sides[0], sides[1]
        )))
    })
}

impl Values<'_, '_> {
    /// `space` is its number among `grid`, `hexagonal` and `continuous`. A field's file gives the default size.
    pub fn shape(&mut self, world: &Node, space: usize, fields: &[DeclaredField]) -> Result<Shape> {
        let table = world.fields(&KEYS)?;
        for (key, spaces) in [("shared", 0..2), ("neighbourhood", 0..1), ("reach", 2..3)] {
            if let Some(stray) = table.get(key).filter(|_| !spaces.contains(&space)) {
                return Err(stray.at.error("does not apply to this space"));
            }
        }
        let (wraps, is_shared) = (
            self.flag(table.value("wrap")?)? == Some(true),
            self.flag(table.value("shared")?)? == Some(true),
        );
        let sides = match (table.value("width")?, fields.iter().find_map(DeclaredField::sides)) {
            (None, Some(sides)) => sides.map(|it| world.at.with(&it.to_string())),
            _ => [table.need("width")?.value()?; 2].map(Given::clone),
        };
        let sides = [&sides[0], table.value("height")?.unwrap_or(&sides[1])];
        if space == 2 {
            let [width, height] = sides.map(|side| self.number(side, 1e-6..=1e9, false));
            let extent = DVec2::new(width?, height?);
            let reach =
                table.value("reach")?.map(|it| self.number(it, 0.0..=1e9, false)).transpose()?;
            let reach =
                reach.unwrap_or(extent.max_element() / 32.0).max(extent.max_element() / 2000.0);
            return Ok(Shape::Continuous { extent, wraps, reach });
        }
        let [width, height] = sides.map(|side| self.number(side, 1..=1_000_000, false));
        let mut lattice = if wraps { Lattice::wrapped } else { Lattice::bounded }(width?, height?);
        if space == 1 {
            lattice = lattice.and_then(Lattice::hexagonal);
        } else if let Some(given) = table.value("neighbourhood")?
            && self.resolve(given, false).one_of("neighbourhood", &["moore", "von-neumann"])? == 1
        {
            lattice = lattice.map(Lattice::von_neumann);
        }
        Ok(Shape::Grid { lattice: lattice.map_err(|error| world.at.error(error))?, is_shared })
    }

    fn grid(&mut self, file: &Given, missing: Option<&Given>) -> Result<Initial> {
        let file = self.file(file)?;
        let matrix = self.cache.get(hash(&file.text), || Matrix::parse(&file.path, &file.text))?;
        let missing = match (missing, &matrix.first_missing) {
            (None, Some(cell)) => {
                return Err(cell.error(
                    "has no value; give the field one for such cells, as in `missing = 0`",
                ));
            }
            _ => missing.map_or(Ok(0.0), |it| self.number(it, -1e300..=1e300, false))?,
        };
        Ok(Initial::Grid(matrix, missing))
    }

    pub fn field(&mut self, name: &Given, node: &Node) -> Result<DeclaredField> {
        let table = node.fields(&["initial", "missing", "diffuse", "evaporate", "grow", "max"])?;
        let initial = match &table.get("initial").map_or(Ok(Vec::new()), Node::values)?[..] {
            [file] if self.is_file(file) => self.grid(file, table.value("missing")?)?,
            ends => Initial::Range(
                match ends
                    .iter()
                    .map(|it| self.number(it, 0.0..=1e300, false))
                    .collect::<Result<Vec<_>>>()?[..]
                {
                    [] => [0.0; 2],
                    [all] => [all; 2],
                    [low, high] if low <= high => [low, high],
                    _ => {
                        return Err(table
                            .need("initial")?
                            .at
                            .error("must be a number, [low, high] or a file"));
                    }
                },
            ),
        };
        let mut rate = |key, most, or| {
            table.value(key)?.map_or(Ok(or), |it| self.number(it, 0.0..=most, true))
        };
        let (diffuse, evaporate) = (rate("diffuse", 1.0, 0.0)?, rate("evaporate", 1.0, 0.0)?);
        let rates = Rates {
            diffuse,
            evaporate,
            grow: rate("grow", 1e300, 0.0)?,
            max: rate("max", 1e300, 1e300)?,
        };
        Ok(DeclaredField { name: name.clone(), initial, rates })
    }
}
