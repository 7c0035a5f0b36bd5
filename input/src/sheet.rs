//! A table in a CSV file, as spreadsheets and data libraries save it.

use crate::{
    Given, InputError, Result,
    numbers::{Mark, is_code, is_missing, is_number},
    quote,
};
use serde_json::Value;
use std::{borrow::Cow, collections::BTreeMap, path::Path};

/// How many rows decide the separator and the header.
const SAMPLE: usize = 60;

/// Cells that are trimmed, in rows that are not empty.
pub(crate) struct Cells {
    file: Box<Path>,
    separator: u8,
    text: String,
    /// Of each cell in that text, after a first 0.
    ends: Vec<u32>,
    /// Each with its line, and the number of its first cell. One more follows the last.
    rows: Vec<(u32, u32)>,
}

impl Cells {
    pub fn parse(file: &Path, text: &str) -> Result<Self> {
        let score = |separator: &u8| {
            let (sample, mut widths) =
                (Self::read(file, text, *separator, SAMPLE).ok()?, BTreeMap::new());
            (0..sample.len())
                .for_each(|row| *widths.entry(sample.row(row).len()).or_insert(0) += 1);
            widths.into_iter().filter(|it| it.0 > 1).map(|it| it.1).max()
        };
        // Among equals the last is taken, as a comma may be a decimal mark.
        let separator =
            b",|;\t".iter().filter_map(|it| Some((score(it)?, *it))).max_by_key(|it| it.0);
        Self::read(file, text, separator.map_or(b',', |it| it.1), usize::MAX)
    }

    fn read(file: &Path, source: &str, separator: u8, most: usize) -> Result<Self> {
        let mut builder = csv::ReaderBuilder::new();
        let mut reader = builder
            .delimiter(separator)
            .has_headers(false)
            .flexible(true)
            .from_reader(source.as_bytes());
        let mut it = Self {
            file: file.into(),
            separator,
            text: String::new(),
            ends: vec![0],
            rows: Vec::new(),
        };
        let (mut record, mut line, mut counted) = (csv::StringRecord::new(), 1, 0);
        let unreadable = |error| InputError::new(format!("{}: {error}", file.display()));
        while it.rows.len() < most && reader.read_record(&mut record).map_err(unreadable)? {
            let rest = &source[record.position().map_or(0, |it| it.byte() as usize)..];
            let start = source.len() - rest.trim_start_matches(['\r', '\n']).len();
            let ends_line = |at: &usize| matches!(source.as_bytes()[*at..], [b'\n', ..] | [b'\r', 0..=9 | 11.., ..]);
            (line, counted) = (line + (counted..start).filter(ends_line).count() as u32, start);
            if record.iter().all(|cell| cell.trim().is_empty()) {
                continue;
            }
            let whole = &source[start..reader.position().byte() as usize];
            if most == usize::MAX
                && record.as_slice().contains(['\n', '\r'])
                && whole.matches('"').count() % 2 == 1
            {
                return Err(Given::in_file(file, line as usize, "", "")
                    .error("a quotation mark is never closed"));
            }
            it.rows.push((line, it.ends.len() as u32 - 1));
            for cell in record.iter().map(str::trim) {
                // After a space, the library takes quotation marks for part of the cell.
                it.text +=
                    cell.strip_prefix('"').and_then(|it| it.strip_suffix('"')).unwrap_or(cell);
                it.ends.push(it.text.len() as u32);
            }
        }
        it.rows.push((line, it.ends.len() as u32 - 1));
        Ok(it)
    }

    pub fn len(&self) -> usize {
        self.rows.len() - 1
    }

    pub fn row(
        &self,
        row: usize,
    ) -> impl ExactSizeIterator<Item = &str> + DoubleEndedIterator + Clone {
        let ends = &self.ends[self.rows[row].1 as usize..=self.rows[row + 1].1 as usize];
        ends.windows(2).map(|it| &self.text[it[0] as usize..it[1] as usize])
    }

    pub fn cell(&self, row: usize, column: usize) -> &str {
        self.row(row).nth(column).unwrap_or_default()
    }

    pub fn filled(&self, row: usize) -> usize {
        self.row(row).filter(|cell| !cell.is_empty()).count()
    }

    pub fn given(&self, row: usize, key: &str, text: &str) -> Given {
        Given::in_file(&self.file, self.rows[row].0 as usize, key, text)
    }

    /// The decimal mark of some cells that are numbers under either, or `None` if that cannot be told.
    pub fn mark(&self, has_comma: bool) -> Option<Mark> {
        let cells = (0..self.len().min(1000)).flat_map(|row| self.row(row).take(1000));
        let mut shown = cells.filter_map(Mark::shown_by);
        match (self.separator, shown.next()) {
            (b',', _) => Some(Mark::Point),
            (_, Some(first)) => shown.all(|it| it == first).then_some(first),
            (b';', None) => None,
            (_, None) => (!has_comma).then_some(Mark::Point),
        }
    }
}

pub(crate) fn ambiguous(cell: &Given) -> InputError {
    let why = "may have a decimal mark or thousands; write it with no mark for thousands, or with more decimals";
    cell.error(format!("{} {why}", quote(&cell.text)))
}

/// A name or an identity in one spelling, so that `7.0` is `7`, while `007` stays as it is.
pub fn canonical(name: &str) -> Cow<'_, str> {
    let is_plain = name.bytes().all(|it| it.is_ascii_digit());
    match (!is_plain && name.contains('.')).then(|| name.parse::<f64>().ok()).flatten() {
        Some(number) if number.fract() == 0.0 && number.abs() < 1e15 => number.to_string().into(),
        _ => name.into(),
    }
}

/// What the cells of a column are.
pub enum Column {
    /// With NaN for one that is missing.
    Numbers(Vec<f64>),
    /// `true` and `false`, in any letter case.
    Flags,
    /// Anything else, and codes such as `007`.
    Texts,
}

/// The rows below a header, without titles, notes and totals.
pub struct Sheet {
    cells: Cells,
    /// Each with its place among the cells of a row.
    headings: Vec<(String, usize)>,
    header: usize,
    rows: Vec<u32>,
}

impl Sheet {
    /// `file` is for error messages.
    pub fn parse(file: &Path, text: &str) -> Result<Self> {
        let cells = Cells::parse(file, text)?;
        let sample =
            || (0..cells.len().min(SAMPLE)).filter(|row| !cells.cell(*row, 0).starts_with("# "));
        let widest = sample().map(|row| cells.filled(row)).max().unwrap_or(0);
        // A data library leaves the heading of its index empty.
        let is_header = |row: &usize| {
            cells.filled(*row) + usize::from(cells.cell(*row, 0).is_empty()) >= widest
        };
        let is_named = |row: &usize| cells.filled(*row) >= 2 && !cells.row(*row).any(is_number);
        let first = sample().find(is_header);
        // A row with a cell too many is no header, while the one above it may be.
        let header = first
            .filter(|row| widest < 2 || is_named(row))
            .or_else(|| sample().take(first?).find(is_named))
            .or(first);
        let header =
            header.ok_or_else(|| InputError::new(format!("{} is empty", file.display())))?;
        let headings = cells
            .row(header)
            .zip(0..)
            .filter(|it| !it.0.is_empty())
            .map(|it| (it.0.to_string(), it.1));
        let mut sheet = Self { headings: headings.collect(), header, rows: Vec::new(), cells };
        sheet.check_header()?;
        let cells = &sheet.cells;
        let mut rows = Vec::from_iter(
            (header + 1..cells.len()).filter(|row| !cells.row(*row).eq(cells.row(header))),
        );
        while let [above @ .., last] = &rows[..]
            && (sheet.is_note(*last) || sheet.is_total(*last, above)?)
        {
            rows.pop();
        }
        let width = cells.row(header).len();
        for row in &rows {
            let is_stray = |(cell, at): &(&str, usize)| {
                !cell.is_empty() && *at > 0 && (*at >= width || cells.cell(header, *at).is_empty())
            };
            if let Some((cell, at)) = cells.row(*row).zip(0..).find(is_stray) {
                let place = cells.given(*row, &format!("column {}", at + 1), cell);
                return Err(place.error(format!("{} has no heading above it", quote(cell))));
            }
        }
        sheet.rows = rows.into_iter().map(|row| row as u32).collect();
        Ok(sheet)
    }

    fn check_header(&self) -> Result<()> {
        let mut seen = std::collections::HashSet::new();
        for at in 0..self.headings.len() {
            let heading = self.heading(at);
            if is_number(&heading.text) {
                return Err(heading.error(format!(
                    "a header must name the columns, and {} is a number",
                    quote(&heading.text)
                )));
            } else if !seen.insert(self.key(at)) {
                return Err(
                    heading.error(format!("two columns are called {}", quote(&heading.text)))
                );
            }
        }
        Ok(())
    }

    fn is_note(&self, row: usize) -> bool {
        let first = self.cells.cell(row, 0).to_lowercase();
        let is_note = ["note", "source", "*", "#", "```"].iter().any(|it| first.starts_with(it));
        let is_apart =
            self.cells.rows[row].0 > self.cells.rows[row - 1].0 + 1 && first.contains(' ');
        self.cells.filled(row) == 1 && self.headings.len() > 1 && (is_note || is_apart)
    }

    /// It fails for a row that could as well be data as sum up the others.
    fn is_total(&self, row: usize, above: &[usize]) -> Result<bool> {
        let first = self.cells.cell(row, 0);
        let is_called = |words: &[&str]| {
            words.iter().any(|it| first.trim_end_matches(':').eq_ignore_ascii_case(it))
        };
        let has_sum_over = |count: usize| {
            self.cells.row(row).enumerate().any(|(at, cell)| {
                [Mark::Point, Mark::Comma].into_iter().any(|mark| {
                    let numbers = above.iter().filter_map(|it| mark.read(self.cells.cell(*it, at)));
                    let sum = numbers.sum::<f64>() / count as f64;
                    mark.read(cell).is_some_and(|it| (it - sum).abs() <= 0.01 * sum.abs())
                })
            })
        };
        let is_total = is_called(&["total", "totals", "grand total", "sum"]);
        let is_unclear = match is_total {
            true => self.cells.row(row).any(is_number) && !has_sum_over(1),
            false => is_called(&["mean", "average"]) && has_sum_over(above.len()),
        };
        if is_unclear {
            let why = "may be data or sum up the rows above; delete it, or else move it up";
            return Err(self.cells.given(row, "", first).error(format!("{} {why}", quote(first))));
        }
        Ok(is_total)
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.rows.len()
    }

    /// The number of columns.
    pub fn columns(&self) -> usize {
        self.headings.len()
    }

    /// A column's heading, as it is written.
    pub fn heading(&self, column: usize) -> Given {
        self.cells.given(self.header, "", &self.headings[column].0)
    }

    /// That heading in lower case, with `_` between its words.
    pub fn key(&self, column: usize) -> String {
        let heading = self.headings[column].0.to_lowercase();
        let words =
            heading.split(|c: char| c.is_whitespace() || c == '-').filter(|it| !it.is_empty());
        Vec::from_iter(words).join("_")
    }

    /// A cell's text.
    pub fn text(&self, row: usize, column: usize) -> &str {
        self.cells.cell(self.rows[row] as usize, self.headings[column].1)
    }

    /// The same with its line and its column, for errors.
    pub fn given(&self, row: usize, column: usize) -> Given {
        let key = format!("column {}", quote(&self.headings[column].0));
        self.cells.given(self.rows[row] as usize, &key, self.text(row, column))
    }

    /// Reads a column. If most of its cells are numbers or flags, any other is an error, which ends with `remedy`.
    pub fn column(&self, column: usize, remedy: &str) -> Result<Column> {
        let present = || {
            (0..self.rows()).map(|row| (row, self.text(row, column))).filter(|it| !is_missing(it.1))
        };
        let (all, count) = (present().count(), |test: &dyn Fn(&str) -> bool| {
            present().filter(|it| test(it.1)).count()
        });
        let refuse =
            |test: &dyn Fn(&str) -> bool, what: &str| match present().find(|it| !test(it.1)) {
                Some((row, cell)) => Err(self
                    .given(row, column)
                    .error(format!("{} is not {what}, as most others are{remedy}", quote(cell)))),
                None => Ok(()),
            };
        let is_flag = |cell: &str| ["true", "false"].iter().any(|it| cell.eq_ignore_ascii_case(it));
        if 2 * count(&is_flag) > all {
            return refuse(&is_flag, "true or false").map(|()| Column::Flags);
        }
        let [points, commas] =
            [Mark::Point, Mark::Comma].map(|mark| count(&|it| mark.read(it).is_some()));
        if all == 0 || 2 * points.max(commas) < all || count(&is_code) > 0 {
            return Ok(Column::Texts);
        }
        let mut mark = if commas > points { Mark::Comma } else { Mark::Point };
        refuse(&|cell| mark.read(cell).is_some(), "a number")?;
        if points == commas
            && let Some((row, cell)) =
                present().find(|it| Mark::Point.read(it.1) != Mark::Comma.read(it.1))
        {
            mark = self
                .cells
                .mark(cell.contains(','))
                .ok_or_else(|| ambiguous(&self.given(row, column)))?;
        }
        Ok(Column::Numbers(
            (0..self.rows())
                .map(|row| mark.read(self.text(row, column)).unwrap_or(f64::NAN))
                .collect(),
        ))
    }

    /// A cell of a column that has been [read](Self::column), or null if it is missing.
    pub fn value(&self, row: usize, column: usize, read: &Column) -> Value {
        match (read, self.text(row, column)) {
            (Column::Numbers(all), _) if all[row].fract() == 0.0 && all[row].abs() < 1e15 => {
                (all[row] as i64).into()
            }
            (Column::Numbers(all), _) => all[row].into(),
            (Column::Flags, cell) if !is_missing(cell) => cell.eq_ignore_ascii_case("true").into(),
            (Column::Texts, cell) if !cell.is_empty() => cell.into(),
            _ => Value::Null,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    fn read(text: &str) -> Result<Value> {
        let sheet = Sheet::parse("p.csv".as_ref(), text)?;
        let column = |at| {
            let read = sheet.column(at, "")?;
            Ok((
                sheet.key(at),
                Value::from_iter((0..sheet.rows()).map(|row| sheet.value(row, at, &read))),
            ))
        };
        (0..sheet.columns()).map(column).collect()
    }

    #[test]
    fn a_table_reads_alike_however_it_was_saved() {
        let clean = json!({"id": ["007", "12"], "age_group": ["a b", null], "income": [1234.5, 2], "ill": [true, false]});
        for text in [
            "id,age_group,income,ill\n007,a b,1234.5,true\n12,,2,false",
            "People, 2024;;;\r\n\r\nID;Age Group;Income;Ill\r\n007;a b;1.234,5;TRUE\r\n;;;\r\n12;;2,0;FALSE\r\n;;;\r\nSource: made up;;;",
            "sep=\t\rid\tage-group\tincome\till\t\r007\t a b \t1 234.5\tTrue\t\r12\t\t2\tFalse\t\rTotal\t\t1236.5",
            "```csv\nid,age_group,income,ill\n007,a b,1234.5,true\n12,,2,false\n```",
            ",id,age_group,income,ill\n0,\"007\", \"a b\",\"1,234.50\",True\n1,12,,2e0,False\n",
        ] {
            assert_eq!(read(text), Ok(clean.clone()), "{text}");
        }
    }

    #[test]
    fn a_bad_cell_is_named_by_its_line_and_column() {
        for (text, error) in [
            ("a,b\n1,2\n\n3,4O\n5,6", "p.csv:4: column `b`: `4O` is not a number"),
            (
                "a;b\r\n1;1.234\r\n",
                "p.csv:2: column `b`: `1.234` may have a decimal mark or thousands",
            ),
            ("a,b\n1,2\n1,2,3", "p.csv:3: column 3: `3` has no heading"),
            ("a,b\n1,\"x\n2,y\n", "p.csv:2: a quotation mark is never closed"),
            ("a,b\nS,1\nI,2\nTotal,40", "p.csv:4: `Total` may be data"),
            ("a,b\nS,1\nI,2\nAverage,1.5", "p.csv:4: `Average` may be data"),
            ("1,2\n3,4", "p.csv:1: a header must name the columns"),
            ("Age,age\n3,4", "two columns are called `age`"),
            (" \n", "p.csv is empty"),
        ] {
            let found = read(text).unwrap_err().to_string();
            assert!(found.contains(error), "{found}");
        }
    }
}
