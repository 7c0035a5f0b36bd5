//! Ship arrivals, from a CSV file as a spreadsheet saves it.

mod moments;

use rolecall::{Result, Time, anyhow, bail, ensure, lab::TextFile};
use serde::{Deserialize, Serialize};

const MAX_CONTAINERS: u64 = 1_000_000;
/// How far down the header may be.
const MAX_TITLE_ROWS: usize = 50;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Ship {
    pub arrival: Time,
    /// From 0.
    pub quay: usize,
    /// Its 20-foot and its 40-foot containers.
    pub short: u64,
    pub long: u64,
}

#[derive(Clone, Copy, PartialEq)]
enum Column {
    Arrival,
    Date,
    Clock,
    Quay,
    Short,
    Long,
}

fn column(heading: &str) -> Option<Column> {
    let plain: String = heading.to_lowercase().chars().filter(|c| c.is_alphanumeric()).collect();
    let size = ["containers", "container", "boxes", "feet", "foot", "ft"]
        .iter()
        .fold(plain.clone(), |rest, word| rest.replace(word, ""));
    Some(match (&*plain, &*size) {
        ("arrival" | "arrives" | "eta" | "arrivals", _) => Column::Arrival,
        ("date" | "arrivaldate" | "etadate", _) => Column::Date,
        ("time" | "arrivaltime" | "etatime", _) => Column::Clock,
        ("quay" | "berth", _) => Column::Quay,
        ("containers", _) | (_, "20" | "twenty") => Column::Short,
        (_, "40" | "forty") => Column::Long,
        _ => return None,
    })
}

type Row = (usize, csv::StringRecord);

/// The header's columns and the rows below it, under the separator that shows a header.
fn rows(text: &str) -> Option<(Vec<Option<Column>>, Vec<Row>)> {
    let line_ends = Vec::from_iter(
        text.match_indices(['\n', '\r'])
            .filter(|(at, _)| !text[*at..].starts_with("\r\n"))
            .map(|(at, _)| at),
    );
    b",;\t|".iter().find_map(|separator| {
        let reader = csv::ReaderBuilder::new()
            .delimiter(*separator)
            .has_headers(false)
            .flexible(true)
            .trim(csv::Trim::All)
            .from_reader(text.as_bytes());
        let mut rows = reader.into_records().flatten().map(|row| {
            let start = row.position().map_or(0, |it| it.byte() as usize);
            let start = text.len() - text[start..].trim_start_matches(['\r', '\n']).len();
            (line_ends.partition_point(|end| *end < start) + 1, row)
        });
        let columns = rows
            .by_ref()
            .take(MAX_TITLE_ROWS)
            .map(|(_, row)| Vec::from_iter(row.iter().map(column)))
            .find(|columns| {
                let has = |wanted: &[Column]| {
                    columns.iter().flatten().any(|column| wanted.contains(column))
                };
                has(&[Column::Arrival, Column::Date, Column::Clock])
                    && has(&[Column::Short, Column::Long])
            })?;
        Some((columns, rows.collect()))
    })
}

/// A whole number, perhaps with marks between its thousands or with a fraction of zeros.
fn whole(text: &str) -> Option<u64> {
    let text = text.trim_matches(['"', ' ']);
    let digits = text
        .rsplit_once(['.', ','])
        .filter(|(_, rest)| rest.len() != 3 && rest.bytes().all(|digit| digit == b'0'))
        .map_or(text, |it| it.0);
    let groups = Vec::from_iter(digits.split(|c: char| ",.'’".contains(c) || c.is_whitespace()));
    let is_grouped = groups[1..].iter().all(|group| group.len() == 3)
        && (groups.len() == 1 || groups[0].len() <= 3);
    // `12.000` may be twelve or twelve thousand.
    let is_clear = !(groups.len() == 2
        && digits.ends_with("000")
        && digits == text
        && text.contains(['.', ',']));
    groups.concat().parse().ok().filter(|_| is_grouped && is_clear)
}

/// The ships, in order of arrival. Without a quay, each goes to the next in turn.
pub fn read(file: &TextFile, quays: usize) -> Result<Vec<Ship>> {
    parse(&file.text, quays).map_err(|error| anyhow!("{}:{error}", file.path.display()))
}

fn parse(text: &str, quays: usize) -> Result<Vec<Ship>> {
    let Some((columns, mut rows)) = rows(text) else {
        bail!(
            "1: no header was found; it needs the column `arrival`, and `20ft` or `40ft`, and may have `quay`"
        );
    };
    let known = Vec::from_iter(columns.iter().flatten());
    ensure!(
        (1..known.len()).all(|at| !known[..at].contains(&known[at])),
        "1: two columns of the header mean the same"
    );
    let cell = |row: &csv::StringRecord, wanted| -> String {
        columns
            .iter()
            .position(|column| *column == Some(wanted))
            .and_then(|at| row.get(at))
            .unwrap_or_default()
            .trim_matches(['"', ' '])
            .into()
    };
    let moment = |row: &_| {
        [Column::Date, Column::Arrival, Column::Clock]
            .map(|column| cell(row, column))
            .join(" ")
            .trim()
            .to_string()
    };
    rows.retain(|(_, row)| {
        let is_total = row.iter().any(|cell| {
            ["total", "totals", "sum"].contains(&&*cell.to_lowercase().replace(':', ""))
        }) && !moment(row).contains(|c: char| c.is_ascii_digit());
        !is_total
            && known.iter().any(|column| {
                !cell(row, **column).is_empty()
                    && self::column(&cell(row, **column)) != Some(**column)
            })
    });
    ensure!(!rows.is_empty(), "1: there are no ships below the header");
    let arrivals =
        moments::read(&Vec::from_iter(rows.iter().map(|(line, row)| (*line, moment(row)))))?;
    let mut ships = Vec::new();
    for ((line, row), arrival) in rows.iter().zip(arrivals) {
        ensure!(
            row.iter().skip(columns.len()).all(str::is_empty),
            "{line}: the row has more cells than the header; put a value with a separator in quotes"
        );
        let count = |column, name| {
            match &*cell(row, column) {
            "" | "-" => Ok(0),
            text => whole(text).filter(|count| *count <= MAX_CONTAINERS).ok_or_else(|| {
                anyhow!("{line}: {name}: must be a whole number from 0 to {MAX_CONTAINERS}, in plain digits, not `{text:.60}`")
            }),
        }
        };
        let quay = match &*cell(row, Column::Quay) {
            "" => None,
            text => Some(whole(text.trim_start_matches(|c: char| c.is_alphabetic() || c == '#' || c == ' ')).filter(|quay| (1..=quays as u64).contains(quay)).ok_or_else(|| {
                anyhow!("{line}: quay: must be a number from 1 to {quays}, the number of quays, not `{text:.60}`")
            })?),
        };
        ships.push((
            quay,
            Ship {
                arrival,
                quay: 0,
                short: count(Column::Short, "20ft")?,
                long: count(Column::Long, "40ft")?,
            },
        ));
    }
    ships.sort_by_key(|(_, ship)| ship.arrival);
    let mut turns = (0..quays).cycle();
    let moor = |(quay, ship): (Option<u64>, Ship)| Ship {
        quay: quay.map(|quay| quay as usize - 1).or_else(|| turns.next()).unwrap_or(0),
        ..ship
    };
    Ok(ships.into_iter().map(moor).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ships(text: &str) -> Vec<(u32, usize, u64, u64)> {
        parse(text, 2)
            .unwrap()
            .iter()
            .map(|it| (it.arrival.as_f64() as u32 / 60, it.quay, it.short, it.long))
            .collect()
    }

    #[test]
    fn a_file_reads_the_same_however_it_was_saved() {
        for text in [
            "ship,arrival,quay,20ft,40ft\nAda,2026-03-13 06:30,2,1200,0\nBea,2026-03-14 13:00,1,80,40\n",
            "Week 11;;\r\n\r\nVessel;ETA;Berth;20';40'\r\nBea;14.03.2026 13:00;Quay 1;80,0;40\r\n;;;;\r\nAda;13.03.2026 06:30;2;1.200;\r\nTotal;;;1280;40\r\n",
            "DATE\tTIME\tQUAY\t20-foot containers\t40 ft\r3/13/26\t6:30 AM\t2\t1,200\t-\r3/14/26\t1:00 PM\t1\t80\t40",
            "40ft,20ft,Arrival,Quay\n0,\"1,200\",\"March 13, 2026 06:30:00\",2\n40,80,14 Mar 2026 13:00,1\n",
            "arrival,quay,20ft,40ft\n6h 30m,2,1200,0\n133200,1,80,40\n",
            "arrival,quay,20ft,40ft\n06:30,2,1200,0\n37:00,1,80,40\n",
        ] {
            assert_eq!(ships(text), [(390, 1, 1200, 0), (2220, 0, 80, 40)], "{text}");
        }
    }

    #[test]
    fn what_is_unclear_is_refused_with_its_line() {
        for (rows, error) in [
            (
                "01/02/2026 06:00,1,5\n03/04/2026 06:00,1,5",
                "2: arrival: `01/02/2026 06:00` may have its day or its month first",
            ),
            ("06:00,1,5\r\n\r\n07:00,3,5", "4: quay: must be a number from 1 to 2"),
            ("06:00,1,12.000", "2: 20ft: must be a whole number"),
            ("06:00,1,1,200", "2: the row has more cells"),
            ("06:00,1,-4", "2: 20ft"),
            (",1,4", "2: arrival"),
            ("06:00,1,4\n2026-03-01 06:00,1,4", "2: arrival: `06:00` has no date"),
            ("46094.25,1,4", "spreadsheet"),
        ] {
            let said = parse(&format!("arrival,quay,20ft\n{rows}"), 2).unwrap_err().to_string();
            assert!(said.contains(error), "{rows}: {said}");
        }
    }
}
