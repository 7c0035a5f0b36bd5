//! The agents of one type under `[agents]`: how many there are, with what state, and where they begin.

use super::{data::Rows, place::Place, space::Shape, values::Values};
use rolecall_hosts::Program;
use rolecall_input::{Fields, Node, Result, Unit};
use rolecall_kernel::{Data, Role};
use rolecall_resources::Timetable;
use serde_json::{Map, Value};
use std::{collections::HashSet, sync::Arc};

pub const KEYS: [&str; 8] =
    ["script", "role", "count", "density", "from", "arrivals", "state", "place"];
const MAX_COUNT: usize = 2_000_000;
const REMEDY: &str =
    "; if the column holds texts, give it a default in `state`, as in `KEY = \"\"`";

pub struct Cohort {
    pub program: Program,
    pub is_process: bool,
    pub role: Role<Data>,
    pub count: usize,
    pub arrivals: Option<Timetable>,
    pub state: Map<String, Value>,
    pub rows: Option<Arc<Rows>>,
    pub takes_place: bool,
    /// One for each row, if its file gives them.
    pub places: Option<Arc<Vec<Place>>>,
}

/// What is left of a world for more agents.
pub struct Room {
    /// In cells or nodes, or 0 if it has no size of its own.
    pub area: f64,
    /// Unless agents can share a place.
    pub vacant: Option<usize>,
    /// How many types have had their number rounded.
    pub rounded: u32,
}

impl Cohort {
    /// Its number and its places follow when the world is known.
    pub fn read(
        (program, is_process, node): &(Program, bool, Node),
        role: Role<Data>,
        values: &mut Values,
        unit: Unit,
    ) -> Result<Self> {
        let table = node.fields(&KEYS)?;
        let state = table
            .entries("state")?
            .iter()
            .map(|(key, it)| Ok((key.text.clone(), values.state(it)?)));
        let state: Map<String, Value> = state.collect::<Result<_>>()?;
        let file = table.value("from")?.map(|it| values.file(it)).transpose()?;
        Ok(Self {
            program: program.clone(),
            is_process: *is_process,
            role,
            count: 0,
            arrivals: table
                .get("arrivals")
                .map(|it| values.timetable(it, unit, true))
                .transpose()?,
            rows: file.map(|it| Rows::read(values.cache, &it, &state, REMEDY)).transpose()?,
            state,
            takes_place: values.flag(table.value("place")?)?.unwrap_or(true),
            places: None,
        })
    }

    pub fn count(&mut self, table: &Fields, values: &mut Values, room: &mut Room) -> Result<()> {
        let (count, density) = (table.value("count")?, table.value("density")?);
        if let [_, second, ..] =
            Vec::from_iter([table.value("from")?, count, density].into_iter().flatten())[..]
        {
            return Err(second
                .error("only one of `from`, `count` and `density` can give the number of agents"));
        }
        let vacant = room.vacant.filter(|_| self.takes_place);
        self.count = match (&self.rows, count, density) {
            (Some(rows), ..) => rows.len(),
            (_, Some(count), _) => values.number(count, 0..=MAX_COUNT, false)?,
            (.., Some(density)) if room.area > 0.0 => {
                let wanted =
                    values.number(density, 0.0..=MAX_COUNT as f64 / room.area, false)? * room.area;
                // Shares that add up to 1 fit, even if the earlier ones were rounded up.
                let most =
                    vacant.filter(|it| wanted <= *it as f64 + f64::from(room.rounded) / 2.0 + 1e-6);
                room.rounded += 1;
                most.unwrap_or(usize::MAX).min(wanted.round() as usize)
            }
            (.., Some(density)) => {
                return Err(density.error("needs a [world] of a known size; give a `count`"));
            }
            _ => self.arrivals.is_none().into(),
        };
        let given = count.or(density).or(table.value("from")?).unwrap_or(&table.need("role")?.at);
        match vacant {
            _ if self.count > MAX_COUNT => Err(given.error(format!("has more than the limit of {MAX_COUNT} rows"))),
            Some(vacant) if self.count > vacant => Err(given.error(format!(
                "the world is full: it has {} places, with {vacant} left for these {} agents. Make it larger, \
                 let agents share a place with `shared = true`, or give these none with `place = false`",
                room.area, self.count
            ))),
            _ => {
                room.vacant = vacant.map(|it| it - self.count).or(room.vacant);
                Ok(())
            }
        }
    }

    /// The rows that must be given a place.
    pub fn placed_rows(&self) -> Option<&Rows> {
        self.rows.as_deref().filter(|_| self.takes_place)
    }
}

/// Gives the agents of files with the columns `x` and `y` those places.
pub fn place_by_coordinates(cohorts: &mut [Cohort], shape: &Shape) -> Result<()> {
    let (sides, is_grid, is_shared) = match shape {
        Shape::Grid { lattice, is_shared } => {
            ([lattice.width(), lattice.height()].map(|it| f64::from(it - 1)), true, *is_shared)
        }
        Shape::Continuous { extent, .. } => (extent.to_array(), false, true),
        Shape::Roads(streets) => return cohorts.iter_mut().try_for_each(|it| streets.place(it)),
        _ => return Ok(()),
    };
    let mut taken = HashSet::new();
    for cohort in cohorts {
        let Some(rows) = cohort.placed_rows() else { continue };
        let (Some(x), Some(y)) = (rows.column("x"), rows.column("y")) else { continue };
        let place = |row: usize| {
            let [along, down] = [(x, sides[0]), (y, sides[1])].map(|(column, most)| {
                let fits = |it: &f64| (0.0..=most).contains(it) && (!is_grid || it.fract() == 0.0);
                let allowed = || {
                    format!(
                        "within the world, a {}number from 0 to {most}",
                        if is_grid { "whole " } else { "" }
                    )
                };
                rows.value(row, column)
                    .as_f64()
                    .filter(fits)
                    .ok_or_else(|| rows.sheet.given(row, column).must_be(allowed()))
            });
            let place = Place { x: along?, y: down? };
            match !is_shared && !taken.insert([place.x as u32, place.y as u32]) {
                true => Err(rows.sheet.given(row, x).error(format!(
                    "an earlier row has the cell {}, {}; `shared = true` under [world] allows that",
                    place.x, place.y
                ))),
                false => Ok(place),
            }
        };
        cohort.places = Some(Arc::new((0..rows.len()).map(place).collect::<Result<_>>()?));
    }
    Ok(())
}
