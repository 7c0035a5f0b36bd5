//! A grid of numbers, in a CSV file or in ESRI's ASCII format.

use crate::{
    Given, InputError, Result,
    numbers::{Mark, is_missing, is_number},
    quote,
    sheet::{Cells, ambiguous},
};
use std::path::Path;

/// Numbers, row by row from the top.
pub struct Matrix {
    /// The number of columns.
    pub width: usize,
    /// With NaN for one that is missing.
    pub values: Vec<f64>,
    /// The first of those.
    pub first_missing: Option<Given>,
}

impl Matrix {
    /// `file` is for error messages.
    pub fn parse(file: &Path, text: &str) -> Result<Self> {
        let is_key = |line: &str| {
            line.trim_start().get(..5).is_some_and(|it| it.eq_ignore_ascii_case("ncols"))
        };
        if text.split(['\n', '\r']).take(20).any(is_key) {
            esri(file, text)
        } else {
            csv(file, text)
        }
    }

    /// The number of rows.
    pub fn height(&self) -> usize {
        self.values.len() / self.width
    }

    fn push(&mut self, value: Option<f64>, cell: impl Fn() -> Given) {
        self.values.push(value.unwrap_or(f64::NAN));
        if value.is_none() && self.first_missing.is_none() {
            self.first_missing = Some(cell());
        }
    }
}

fn no_number(cell: &Given) -> InputError {
    cell.error(format!("{} is not a number", quote(&cell.text)))
}

fn esri(file: &Path, text: &str) -> Result<Matrix> {
    let (mut matrix, mut height, mut missing) =
        (Matrix { width: 0, values: Vec::new(), first_missing: None }, 0, None);
    let read = |cell: &str| cell.replace(',', ".").parse::<f64>().ok().filter(|it| it.is_finite());
    for (line, number) in text.replace("\r\n", "\n").split(['\n', '\r']).zip(1..) {
        let (first, rest) =
            line.trim().split_once(char::is_whitespace).unwrap_or((line.trim(), ""));
        let value = || Given::in_file(file, number, first, rest.trim());
        match &*first.to_lowercase() {
            "ncols" => matrix.width = value().number(1..=1_000_000)?,
            "nrows" => height = value().number(1..=1_000_000)?,
            "nodata_value" => missing = read(rest.trim()),
            word if matrix.values.is_empty()
                && read(word).is_none()
                && (word.is_empty() || !is_missing(word)) => {}
            _ => {
                for (cell, column) in line.split_whitespace().zip(1..) {
                    let given = || Given::in_file(file, number, &format!("column {column}"), cell);
                    let value = read(cell)
                        .map(Some)
                        .or(is_missing(cell).then_some(None))
                        .ok_or_else(|| no_number(&given()))?;
                    matrix.push(value.filter(|it| Some(*it) != missing), given);
                }
            }
        }
    }
    let (width, found, file) = (matrix.width, matrix.values.len(), file.display());
    match found > 0 && found == width * height {
        true => Ok(matrix),
        false => Err(InputError::new(format!(
            "{file} declares {width} columns and {height} rows, and has {found} numbers"
        ))),
    }
}

fn csv(file: &Path, text: &str) -> Result<Matrix> {
    let is_spaced = !text.contains([',', ';', '\t', '|']);
    let by_tabs = |line: &str| Vec::from_iter(line.split_whitespace()).join("\t") + "\n";
    let cells = Cells::parse(
        file,
        &if is_spaced { text.lines().map(by_tabs).collect() } else { text.to_string() },
    )?;
    let has_numbers =
        |row: &usize| 2 * cells.row(*row).filter(|it| is_number(it)).count() > cells.filled(*row);
    let Some((mut top, bottom)) =
        (0..cells.len()).find(has_numbers).zip((0..cells.len()).rfind(has_numbers))
    else {
        return Err(InputError::new(format!("{} has no row of numbers", file.display())));
    };
    let is_empty = |column: &usize| (top..=bottom).all(|row| cells.cell(row, *column).is_empty());
    let mut left = (0..cells.row(top).len()).take_while(is_empty).count();
    let right = (top..=bottom)
        .filter_map(|row| cells.row(row).rposition(|it| !it.is_empty()))
        .max()
        .unwrap_or(0);
    // Labels of rows and columns have an empty corner, and a data library's labels count up.
    let counts_up =
        |row| cells.row(row).skip(left + 1).zip(0..).all(|(cell, at)| cell.parse() == Ok(at));
    if cells.cell(top, left).is_empty() && counts_up(top) {
        (top, left) = (top + 1, left + 1);
    } else if top > 0
        && cells.cell(top - 1, left).is_empty()
        && cells.filled(top - 1) == right - left
    {
        left += 1;
    }
    let all = || (top..=bottom).flat_map(|row| (left..=right).map(move |column| (row, column)));
    let given = |(row, column): (usize, usize)| {
        cells.given(row, &format!("column {}", column + 1), cells.cell(row, column))
    };
    let shown = all().find_map(|(row, column)| Mark::shown_by(cells.cell(row, column)));
    let mut matrix = Matrix {
        width: (right + 1).saturating_sub(left).max(1),
        values: Vec::new(),
        first_missing: None,
    };
    let fallback = [false, true].map(|has_comma| cells.mark(has_comma));
    for at @ (row, column) in all() {
        let cell = cells.cell(row, column);
        if column >= cells.row(row).len() {
            return Err(given(at).error("the row is shorter than the others"));
        }
        let mark = shown
            .or(fallback[usize::from(cell.contains(','))])
            .or((!cell.contains(['.', ','])).then_some(Mark::Point));
        let value = mark.ok_or_else(|| ambiguous(&given(at)))?.read(cell);
        if value.is_none() && !is_missing(cell) {
            return Err(no_number(&given(at)));
        }
        matrix.push(value, || given(at));
    }
    Ok(matrix)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str) -> Result<(usize, String)> {
        Matrix::parse("g".as_ref(), text).map(|it| (it.width, format!("{:?}", it.values)))
    }

    #[test]
    fn a_grid_reads_alike_however_it_was_saved() {
        for text in [
            "1,2.5,3\n4,,6",
            "Height;;\r\n\r\n1;2,5;3;\r\n4;NA;6;\r\n;;\r\nMade up",
            ",0,1,2\n0,1,2.5,3\n1,4,,6\n",
            "\"\",\"V1\",\"V2\",\"V3\"\n\"1\",1,2.5,3\n\"2\",4,NA,6",
            "1.0e+00  2.5e+00 3.0e+00\n4.0e+00 nan 6.0e+00\n",
            "NCOLS 3\r\nnrows   2\r\nxllcorner 0,5\r\ncellsize 10\r\nNODATA_value -9999\r\n 1 2,5 3\r\n4 -9999\r\n6\r\n",
        ] {
            assert_eq!(read(text), Ok((3, "[1.0, 2.5, 3.0, 4.0, NaN, 6.0]".into())), "{text}");
        }
    }

    #[test]
    fn a_bad_cell_is_named_by_its_line_and_column() {
        for (text, error) in [
            ("1,2,3\n4,x,6", "g:2: column 2: `x` is not a number"),
            ("1,2,3\n4,5", "g:2: column 3: the row is shorter"),
            ("ncols 2\nnrows 1\n1 ?", "g:3: column 2: `?` is not a number"),
            ("ncols 2\nnrows 2\n1 2 3", "2 columns and 2 rows, and has 3 numbers"),
        ] {
            let found = read(text).unwrap_err().to_string();
            assert!(found.contains(error), "{found}");
        }
    }
}
