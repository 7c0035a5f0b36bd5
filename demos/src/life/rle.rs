//! Run-length encoded patterns, as Golly and the pattern collections save them.

use super::pattern::{Board, Runs, read_rule};
use rolecall::{Result, bail, ensure};

pub fn is_header(line: &str) -> bool {
    line.starts_with(['x', 'X']) && line.contains('=')
}

#[derive(Default)]
pub struct Reader {
    pub runs: Runs,
    pub board: Option<Board>,
    /// The header's width and height, and the `Pos` of the top left corner.
    size: Option<[u64; 2]>,
    position: Option<[i64; 2]>,
    x: u64,
    y: u64,
    /// A count may be cut by the end of a line.
    count: Option<u64>,
    has_body: bool,
    ended: bool,
}

impl Reader {
    pub fn line(&mut self, line: &str) -> Result {
        if self.ended {
        } else if let Some(rule) = line.strip_prefix("#r").filter(|rule| rule.contains('/')) {
            self.board = read_rule(rule)?;
        } else if let Some((_, rest)) =
            line.strip_prefix("#CXRLE").and_then(|it| it.split_once("Pos"))
        {
            let mut numbers = rest.split(['=', ',', ' ']).filter(|it| !it.is_empty());
            let [Some(x), Some(y)] = [(); 2].map(|()| numbers.next()?.parse::<i32>().ok()) else {
                bail!("the position must be like `Pos=-1,-1`");
            };
            self.position = Some([x.into(), y.into()]);
        } else if is_header(line) && !self.has_body {
            self.header(line)?;
        } else if !line.starts_with('#') {
            line.chars().filter(|c| !c.is_whitespace()).try_for_each(|tag| self.tag(tag))?;
        }
        Ok(())
    }

    /// Reads `x = 3, y = 3, rule = B3/S23`.
    fn header(&mut self, line: &str) -> Result {
        let (size, rule) =
            line.split_at(line.to_ascii_lowercase().find("rule").unwrap_or(line.len()));
        if let Some(rule) = rule.get(4..) {
            self.board = read_rule(rule.trim_start_matches([' ', '\t', '=']))?;
        }
        let words: Vec<_> =
            size.split([' ', '\t', '=', ',', ';']).filter(|word| !word.is_empty()).collect();
        match words[..] {
            ["x" | "X", x, "y" | "Y", y] if let [Some(x), Some(y)] = [x, y].map(crate::whole) => {
                self.size = Some([x, y]).filter(|size| *size != [0, 0]);
                Ok(())
            }
            _ => bail!("the header must be like `x = 3, y = 3, rule = B3/S23`"),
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
                if let Some([x, y]) = self.size {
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

    /// The pattern's top left corner as Golly places it, counted from the middle of the board.
    pub fn corner(&self) -> Option<[i64; 2]> {
        self.position.or(self.size.map(|size| size.map(|side| -((side / 2) as i64))))
    }

    pub fn check_whole(&self) -> Result {
        ensure!(self.has_body, "there is no pattern in the file");
        ensure!(self.ended, "the pattern has no `!` at its end, so the file may be cut short");
        Ok(())
    }
}
