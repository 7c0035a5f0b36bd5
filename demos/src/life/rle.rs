//! Run-length encoded patterns, as Golly and the pattern collections save them.

use rolecall::{Result, anyhow, bail, ensure, lab::TextFile, prelude::Cell};
use std::ops::Range;

/// The living cells, as runs in each row, centred on a board.
pub struct Pattern(Vec<(u64, Range<u64>)>);

/// Whether a rule is B3/S23, in any of its spellings. Golly appends the grid after a colon.
fn is_conway(rule: &str) -> bool {
    let rule = rule.split(':').next().unwrap_or_default().to_lowercase();
    let rule = rule.replace([' ', '/', '_', '"', '\''], "").replace("32", "23");
    ["b3s23", "s23b3", "life", "conway", "conwaylife", "conwayslife"].contains(&&*rule)
}

fn check_rule(rule: &str) -> Result {
    let survival_first =
        ["23/3", "32/3"].contains(&rule.split(':').next().unwrap_or_default().trim());
    ensure!(
        survival_first || is_conway(rule),
        "the rule is `{:.60}`, and this model knows only B3/S23",
        rule.trim()
    );
    Ok(())
}

/// Reads `x = 3, y = 3, rule = B3/S23`.
fn header(line: &str) -> Result<[u64; 2]> {
    let (size, rule) = line.split_at(line.to_ascii_lowercase().find("rule").unwrap_or(line.len()));
    if let Some(rule) = rule.get(4..) {
        check_rule(rule.trim_start_matches([' ', '\t', '=']))?;
    }
    let words: Vec<_> =
        size.split([' ', '\t', '=', ',', ';']).filter(|word| !word.is_empty()).collect();
    match words[..] {
        ["x" | "X", x, "y" | "Y", y] if let (Ok(x), Ok(y)) = (x.parse(), y.parse()) => Ok([x, y]),
        _ => bail!("the header must be like `x = 3, y = 3, rule = B3/S23`"),
    }
}

#[derive(Default)]
struct Reader {
    declared: Option<[u64; 2]>,
    runs: Vec<(u64, Range<u64>)>,
    x: u64,
    y: u64,
    /// A count may be cut by the end of a line.
    count: Option<u64>,
    has_body: bool,
    ended: bool,
}

impl Reader {
    fn line(&mut self, line: &str) -> Result {
        match line.chars().next() {
            Some('#') => {
                line.strip_prefix("#r").filter(|rule| rule.contains('/')).map_or(Ok(()), check_rule)
            }
            Some('x' | 'X') if !self.has_body && line.contains('=') => {
                header(line).map(|size| self.declared = Some(size))
            }
            _ => line.chars().filter(|c| !c.is_whitespace()).try_for_each(|tag| self.tag(tag)),
        }
    }

    fn tag(&mut self, tag: char) -> Result {
        if self.ended {
            return Ok(());
        }
        self.has_body = true;
        if let Some(digit) = tag.to_digit(10) {
            let count = 10 * self.count.unwrap_or(0) + u64::from(digit);
            ensure!(count <= 1_000_000_000, "a run is longer than the limit of a billion cells");
            self.count = Some(count);
            return Ok(());
        }
        let count = self.count.take();
        let length = count.unwrap_or(1);
        match tag {
            _ if length == 0 => bail!("a run has the length 0"),
            'b' | 'B' | '.' => self.x += length,
            'o' | 'O' | 'A' => {
                self.runs.push((self.y, self.x..self.x + length));
                self.x += length;
                if let Some([x, y]) = self.declared.filter(|size| *size != [0, 0]) {
                    ensure!(
                        self.x <= x && self.y < y,
                        "cells lie outside the {x} by {y} of the header"
                    );
                }
            }
            '$' => (self.x, self.y) = (0, self.y + length),
            '!' if count.is_none() => self.ended = true,
            '!' => bail!("a count has no cell after it"),
            _ => bail!(
                "`{tag}` is no part of an RLE pattern, which has counts, `b`, `o`, `$` and `!`"
            ),
        }
        Ok(())
    }
}

impl Pattern {
    pub fn read(file: &TextFile, width: u32, height: u32) -> Result<Self> {
        Self::parse(&file.path.display().to_string(), &file.text, [width.into(), height.into()])
    }

    fn parse(name: &str, text: &str, [width, height]: [u64; 2]) -> Result<Self> {
        let text = text.replace("\r\n", "\n");
        let lines = || text.split(['\n', '\r']).map(str::trim).zip(1..);
        // A title may stand above the header.
        let is_header = |line: &str| line.starts_with(['x', 'X']) && line.contains('=');
        let header = lines().find(|(line, _)| is_header(line)).map_or(0, |(_, number)| number);
        let mut reader = Reader::default();
        for (line, number) in lines().filter(|(line, at)| *at >= header || line.starts_with('#')) {
            if !reader.ended {
                reader.line(line).map_err(|error| anyhow!("{name}:{number}: {error}"))?;
            }
        }
        ensure!(reader.has_body, "{name}: there is no pattern in the file");
        ensure!(
            reader.ended,
            "{name}: the pattern has no `!` at its end, so the file may be cut short"
        );
        let xs = || reader.runs.iter().flat_map(|(_, run)| [run.start, run.end - 1]);
        let ys = || reader.runs.iter().map(|(y, _)| *y);
        let (left, top) = (xs().min().unwrap_or(0), ys().min().unwrap_or(0));
        let (wide, high) = (xs().max().unwrap_or(0) + 1 - left, ys().max().unwrap_or(0) + 1 - top);
        ensure!(
            wide <= width && high <= height,
            "{name}: the pattern is {wide} by {high}, and does not fit a board of {width} by {height}; \
             set a larger `width` and `height`"
        );
        let column = |x| x - left + (width - wide) / 2;
        let centred = |(y, run): &(u64, Range<u64>)| {
            (y - top + (height - high) / 2, column(run.start)..column(run.end))
        };
        Ok(Self(reader.runs.iter().map(centred).collect()))
    }

    pub fn is_alive(&self, cell: Cell) -> bool {
        let (x, y) = (cell.x as u64, cell.y as u64);
        let next = self.0.partition_point(|(row, run)| (*row, run.end) <= (y, x));
        self.0.get(next).is_some_and(|(row, run)| *row == y && run.contains(&x))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use rolecall::prelude::{Lattice, Rng};

    fn picture(text: &str, side: u32) -> Result<String> {
        let pattern = Pattern::parse("p.rle", text, [side.into(); 2])?;
        Ok(Lattice::bounded(side, side)?
            .cells()
            .map(|it| if pattern.is_alive(it) { 'o' } else { '.' })
            .collect())
    }

    #[test]
    fn every_usual_way_to_save_a_glider_reads_alike() {
        let spellings = [
            "x = 3, y = 3, rule = B3/S23\nbo$2bo$3o!",
            "#N Glider\r\n#C x = 9! o$\r\nx=3,y=3,rule=b3/s23\r\nbob$2b\r\no$3\r\no!\r\nfound in 1969",
            "#CXRLE Pos=-1,-1\rx = 3, y = 3, rule = B3/S23:T64,64\rbo$2bo$3o!",
            "My glider\n\nX = 3, Y = 3, RULE = 23/3\n\nBO$2BO$3O!\n",
            "x = 3, y = 3, rule = S23/B3\n.A$2.A$3A!",
            "x = 0, y = 0, rule = Life\n bo $ 2bo $ 3o !",
            "#r 23/3\nx = 9, y = 9\n2$3bo$4bo$2b3o!",
            "bo$2bo$3o!",
        ];
        for text in spellings {
            assert_eq!(picture(text, 5).unwrap(), ".......o.....o..ooo......", "{text}");
        }
    }

    #[test]
    fn a_bad_file_is_refused_with_its_cause() {
        let cases = [
            ("x = 1, y = 1, rule = B36/S23\no!", "p.rle:1: the rule is `B36/S23`"),
            ("x = 1, y = 1, rule = 3/23\no!", "`3/23`"),
            ("#r 23/36\nx = 1, y = 1\no!", "`23/36`"),
            ("x = 3, y = 3\nbo$2bo$3", "cut short"),
            ("x = 3, y = 3\n\nbo$2bq!", "p.rle:3: `q`"),
            ("x = 3, y = 3\n4o!", "outside the 3 by 3"),
            ("x = 6, y = 1\n6o!", "6 by 1, and does not fit a board of 5 by 5"),
            ("x = 0, y = 0\n99999999999999999999999o!", "limit"),
            ("x = three, y = 3\no!", "header"),
            ("#C nothing\n", "no pattern"),
        ];
        for (text, cause) in cases {
            let error = picture(text, 5).unwrap_err().to_string();
            assert!(error.contains(cause), "{error}");
        }
    }

    #[test]
    fn random_patterns_survive_encoding_and_wrapping_anywhere() {
        let rng = &mut Rng::new(1);
        for _ in 0..200 {
            let mut cells: Vec<_> =
                (0..144).map(|_| if rng.chance(0.15) { 'o' } else { '.' }).collect();
            (cells[0], cells[143]) = ('o', 'o');
            let run =
                |run: &[char]| format!("{}{}", run.len(), if run[0] == 'o' { 'o' } else { 'b' });
            let rows: Vec<String> =
                cells.chunks(12).map(|row| row.chunk_by(char::eq).map(run).collect()).collect();
            let wrap = |c| if rng.chance(0.1) { format!("{c}\n") } else { format!("{c}") };
            let body: String = rows.join("$").chars().map(wrap).collect();
            assert_eq!(
                picture(&format!("x = 12, y = 12\n{body}!"), 12).unwrap(),
                String::from_iter(cells)
            );
        }
    }
}
