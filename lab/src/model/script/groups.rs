//! Which agents a metric takes, by `where`, and into which groups it sorts them, by `by`.

use super::{cohort::Cohort, data::hash, values::Values};
use crate::{
    model::condition::Relation,
    values::{number, plain},
};
use rolecall_hosts::Field;
use rolecall_input::{Fields, Given, Result, quote};
use serde_json::Value;
use std::collections::BTreeSet;

const MAX_GROUPS: usize = 500;

/// Why a field's value cannot be used, as the end of a sentence.
pub type Misfit = String;

/// A value in a condition or a list of groups. It may be compared as a text or as a number.
#[derive(Clone)]
struct Label {
    text: String,
    number: Option<f64>,
}

impl Label {
    fn new(text: &str) -> Self {
        let flag = ["false", "true"].iter().position(|it| text.eq_ignore_ascii_case(it));
        let number =
            flag.map(|it| it as f64).or(text.parse().ok().filter(|it: &f64| it.is_finite()));
        Self { text: text.into(), number }
    }

    fn is_flag(&self) -> bool {
        self.number.is_some() && self.text.starts_with(char::is_alphabetic)
    }

    fn is(&self, value: Field) -> bool {
        match value {
            Field::Text(text) => text == self.text,
            Field::Number(number) => Some(number) == self.number,
            Field::Flag(flag) => Some(flag.into()) == self.number,
            // In Luau a flag that was never set is false.
            Field::Unset => self.is_flag() && self.number == Some(0.0),
            Field::Other => false,
        }
    }
}

#[derive(Clone)]
pub struct Test {
    pub field: String,
    relation: Relation,
    /// `None` for `nil`.
    value: Option<Label>,
}

impl Test {
    pub fn read(
        field: Given,
        relation: Relation,
        value: &Given,
        values: &mut Values,
    ) -> Result<Self> {
        let quoted =
            value.text.strip_prefix(['"', '\'']).and_then(|it| it.strip_suffix(['"', '\'']));
        let value = match quoted {
            _ if relation.is_order() => {
                Label::new(&values.number(value, -1e300..=1e300, false)?.to_string())
            }
            Some(text) => Label::new(text),
            None if ["nil", "None"].contains(&&*value.text) => {
                return Ok(Self { field: field.text, relation, value: None });
            }
            None => Label::new(&values.resolve(value, false).text),
        };
        Ok(Self { field: field.text, relation, value: Some(value) })
    }

    pub fn passes(&self, value: Field) -> std::result::Result<bool, Misfit> {
        let Self { relation, value: Some(wanted), .. } = self else {
            return Ok(self.relation.holds(matches!(value, Field::Unset), true));
        };
        let misfit = || Err(format!("which cannot be compared with {}", quote(&wanted.text)));
        match (value, wanted.number) {
            (Field::Number(number), _) if number.is_nan() => misfit(),
            (Field::Number(number), Some(bound)) if wanted.is_flag() => {
                Ok(relation.holds(number != 0.0, bound != 0.0))
            }
            (Field::Number(number), Some(bound)) => Ok(relation.holds(number, bound)),
            (Field::Unset, _) if !wanted.is_flag() => Ok(false),
            (Field::Number(_) | Field::Other, _) => misfit(),
            _ if relation.is_order() || (wanted.is_flag() && matches!(value, Field::Text(_))) => {
                misfit()
            }
            _ => Ok(relation.holds(wanted.is(value), true)),
        }
    }
}

#[derive(Clone)]
enum Sorting {
    /// With whether the user has listed them, and so wants no others.
    Values(Vec<Label>, bool),
    /// The lower edge of each.
    Bins(Vec<f64>),
}

#[derive(Clone)]
pub struct Groups {
    pub field: String,
    sorting: Sorting,
}

/// The values that a field has at the start, if a file or a flag shows all that it can have.
fn known_values(field: &Given, cohorts: &[&Cohort], values: &Values) -> Result<Vec<Label>> {
    let mut names = BTreeSet::new();
    for cohort in cohorts {
        let default = cohort.state.get(&field.text);
        if default.is_some_and(Value::is_boolean) {
            names.extend(["false", "true"].map(String::from));
        } else if let Some((rows, column)) =
            cohort.rows.as_ref().and_then(|it| Some((it, it.column(&field.text)?)))
        {
            let all = || {
                Ok(BTreeSet::from_iter((0..rows.len()).map(|row| plain(&rows.value(row, column)))))
            };
            let own = values.cache.get(hash((rows.hash, column)), all)?;
            let name =
                |it: &String| if it == "null" { default.map(plain) } else { Some(it.clone()) };
            names.extend(
                own.iter().take(MAX_GROUPS + 2).filter_map(name).filter(|it| !it.is_empty()),
            );
        }
    }
    let mut labels = Vec::from_iter(names.iter().map(|it| Label::new(it)));
    let lead =
        |it: &Label| it.text.split(|c: char| !c.is_ascii_digit()).next()?.parse::<f64>().ok();
    let rank = |it: &Label| it.number.or(lead(it)).unwrap_or(f64::INFINITY);
    labels.sort_by(|a, b| rank(a).total_cmp(&rank(b)));
    match labels.is_empty() {
        true => Err(field.error(
            "is no column of a file, so list its values in `groups`, or give the edges of `bins`",
        )),
        false => Ok(labels),
    }
}

impl Groups {
    pub fn read(table: &Fields, cohorts: &[&Cohort], values: &mut Values) -> Result<Option<Self>> {
        let (listed, bins) = (table.get("groups"), table.get("bins"));
        let Some(field) = table.value("by")? else {
            return listed.or(bins).map_or(Ok(None), |it| Err(it.at.error("needs a `by`")));
        };
        let sorting = match (listed, bins) {
            (Some(_), Some(bins)) => return Err(bins.at.error("stands in the place of `groups`")),
            (Some(listed), _) => Sorting::Values(
                listed.values()?.iter().map(|it| Label::new(&it.text)).collect(),
                true,
            ),
            (_, Some(bins)) => {
                let edges = bins
                    .values()?
                    .iter()
                    .map(|it| values.number(it, -1e300..=1e300, false))
                    .collect::<Result<Vec<f64>>>()?;
                if edges.is_empty() || !edges.is_sorted_by(|a, b| a < b) {
                    return Err(bins.at.error("must be numbers that rise, such as [18, 65]"));
                }
                Sorting::Bins(
                    (edges[0] != 0.0)
                        .then_some(f64::NEG_INFINITY)
                        .into_iter()
                        .chain(edges)
                        .collect(),
                )
            }
            _ => Sorting::Values(known_values(field, cohorts, values)?, false),
        };
        let groups = Self { field: field.text.clone(), sorting };
        match groups.len() > MAX_GROUPS {
            true => Err(field.error(format!(
                "has more than the limit of {MAX_GROUPS} values; give the edges of `bins`"
            ))),
            false => Ok(Some(groups)),
        }
    }

    pub fn len(&self) -> usize {
        match &self.sorting {
            Sorting::Values(labels, _) => labels.len(),
            Sorting::Bins(edges) => edges.len(),
        }
    }

    pub fn name(&self, group: usize) -> String {
        match &self.sorting {
            Sorting::Values(labels, _) => labels[group].text.replace(char::is_whitespace, "_"),
            Sorting::Bins(edges) => match (edges[group], edges.get(group + 1).copied().map(number))
            {
                (f64::NEG_INFINITY, Some(high)) => format!("under_{high}"),
                (low, Some(high)) => format!("{}_to_{high}", number(low)),
                (low, None) => format!("from_{}", number(low)),
            },
        }
    }

    pub fn of(&self, value: Field) -> std::result::Result<Option<usize>, Misfit> {
        match (&self.sorting, value) {
            (Sorting::Values(labels, is_chosen), _) => {
                match labels.iter().position(|it| it.is(value)) {
                    None if !is_chosen && !matches!(value, Field::Unset | Field::Text("")) => {
                        Err("which no row of its file has; list the values in `groups`".into())
                    }
                    group => Ok(group),
                }
            }
            (Sorting::Bins(edges), Field::Number(number)) if !number.is_nan() => {
                Ok(edges.iter().rposition(|it| *it <= number))
            }
            (_, Field::Unset) => Ok(None),
            _ => Err("and `bins` need a number".into()),
        }
    }
}
