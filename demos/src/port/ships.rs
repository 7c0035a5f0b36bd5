//! Ship arrivals, from a CSV file as a spreadsheet saves it.

mod columns;
mod moments;

use columns::{Column, column, words};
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

type Row = (usize, csv::StringRecord);

/// The header and the rows below it, under the separator that shows a header.
fn rows(text: &str) -> Option<(Row, Vec<Row>)> {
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
        let header = rows.by_ref().take(MAX_TITLE_ROWS).find(|(_, row)| {
            let has =
                |wanted: &[Column]| row.iter().filter_map(column).any(|it| wanted.contains(&it));
            has(&[Column::Arrival, Column::Date, Column::Clock])
                && has(&[Column::Short, Column::Long, Column::Unclear])
        })?;
        Some((header, rows.collect()))
    })
}

/// A whole number, perhaps with marks between its thousands, a fraction of zeros or an exponent.
fn whole(text: &str) -> Option<u64> {
    let text = text.trim_matches(['"', ' ']);
    if text.contains(['e', 'E']) {
        return crate::whole(&text.replace(',', "."));
    }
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
    let Some(((top, header), mut rows)) = rows(text) else {
        bail!(
            "1: no header was found; it needs the column `arrival`, and `20ft` or `40ft`, and may have `quay`"
        );
    };
    let columns = Vec::from_iter(header.iter().map(column));
    let known = Vec::from_iter(
        header.iter().zip(0..).filter_map(|(name, at)| Some((column(name)?, name, at))),
    );
    for (at, (column, name, _)) in
        known.iter().enumerate().filter(|(_, it)| it.0 != Column::Unclear)
    {
        // Several types of container add up, but `containers` beside a size may be their total.
        let means_the_same = |(other, heading, _): &&(Column, &str, usize)| {
            let is_vague = [name, heading].iter().any(|it| words(it) == ["containers"]);
            other == column && (!column.counts() || is_vague || words(name) == words(heading))
        };
        if let Some((_, other, _)) = known[..at].iter().find(means_the_same) {
            bail!("{top}: the columns `{other:.60}` and `{name:.60}` mean the same");
        }
    }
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
    // A row of units may stand below the header.
    if rows.first().is_some_and(|(_, row)| !row.as_slice().contains(char::is_numeric)) {
        rows.remove(0);
    }
    rows.retain(|(_, row)| {
        let is_total = row.iter().any(|cell| {
            ["total", "totals", "sum"].contains(&&*cell.to_lowercase().replace(':', ""))
        }) && !moment(row).contains(|c: char| c.is_ascii_digit());
        !is_total
            && known.iter().any(|(meaning, _, at)| {
                let text = row.get(*at).unwrap_or_default().trim_matches(['"', ' ']);
                let is_heading = words(text) == words(&header[*at]) && whole(text).is_none();
                *meaning != Column::Unclear && !text.is_empty() && !is_heading
            })
    });
    ensure!(!rows.is_empty(), "{top}: there are no ships below the header");
    let arrivals =
        moments::read(&Vec::from_iter(rows.iter().map(|(line, row)| (*line, moment(row)))))?;
    let mut ships = Vec::new();
    for ((line, row), arrival) in rows.iter().zip(arrivals) {
        ensure!(
            row.iter().skip(columns.len()).all(str::is_empty),
            "{line}: the row has more cells than the header; put a value with a separator in quotes"
        );
        let cells = |wanted| {
            let named = known.iter().filter(move |it| it.0 == wanted);
            named.map(|(_, name, at)| {
                (name, row.get(*at).unwrap_or_default().trim_matches(['"', ' ']))
            })
        };
        let count = |(name, text): (&&str, &str)| {
            match text {
            "" | "-" => Ok(0),
            text => whole(text).filter(|count| *count <= MAX_CONTAINERS).ok_or_else(|| {
                anyhow!("{line}: {name:.60}: must be a whole number from 0 to {MAX_CONTAINERS}, in plain digits, not `{text:.60}`")
            }),
        }
        };
        let [short, long] =
            [Column::Short, Column::Long].map(|it| cells(it).map(count).sum::<Result<u64>>());
        let (short, long) = (short?, long?);
        let totals = [0, short, long, short + long, short + 2 * long];
        for (name, text) in cells(Column::Unclear) {
            ensure!(
                !text.starts_with(|c: char| c.is_ascii_digit())
                    || whole(text).is_some_and(|it| totals.contains(&it)),
                "{line}: the column `{name:.60}` may count containers that no other does; name it by \
                 their size, like `20ft` or `40ft HC`, or remove it"
            );
        }
        let quay = match &*cell(row, Column::Quay) {
            "" => None,
            text => Some(whole(text.trim_start_matches(|c: char| c.is_alphabetic() || c == '#' || c == ' ')).filter(|quay| (1..=quays as u64).contains(quay)).ok_or_else(|| {
                anyhow!("{line}: quay: must be a number from 1 to {quays}, the number of quays, not `{text:.60}`")
            })?),
        };
        ships.push((quay, Ship { arrival, quay: 0, short, long }));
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
            "arrival,quay,20ft,40ft\n(time),,(boxes),(boxes)\n6h 30m,2,1200,0\n133200,1,80,40\n",
            "arrival,quay,20ft,40ft\n06:30,2,1200,0\n37:00,1,80,40\n",
            "arrival,quay,20ft,40ft\n06:30,2,1.2E+03,0\n37:00,1e0,8e1,40\n",
            "arrival,quay,20' GP,20RF,40ft,40ft HC,45 HQ\n06:30,2,1000,200,,,\n37:00,1,80,0,10,25,5\n",
            "arrival,quay,20,40,TEU,LOA (ft)\n06:30,2,1200,0,1200,900\n37:00,1,80,40,160,700\n",
        ] {
            assert_eq!(ships(text), [(390, 1, 1200, 0), (2220, 0, 80, 40)], "{text}");
        }
    }

    #[test]
    fn no_column_of_containers_is_skipped() {
        for name in ["TEU", "Reefers", "53ft", "40ft transit", "20/40", "containers", "20 FT"] {
            let said = parse(&format!("arrival,20ft,{name}\n0,10,7"), 2).unwrap_err().to_string();
            assert!(said.contains(&format!("`{name}`")), "{said}");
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
