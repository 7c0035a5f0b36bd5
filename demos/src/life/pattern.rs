//! A pattern file: its cells, and the board that it asks for.

use super::rle;
use rolecall::{Result, anyhow, bail, ensure, lab::TextFile, prelude::Cell};
use std::ops::Range;

/// The living cells, as runs in each row.
pub type Runs = Vec<(u64, Range<u64>)>;

/// How files of other formats begin, in lower case.
const FORMATS: [(&str, &str); 7] = [
    ("#life 1.05", "Life 1.05"),
    ("#life 1.06", "Life 1.06"),
    ("[m2]", "macrocell"),
    ("#mcell", "MCell"),
    ("xs", "apgcode"),
    ("xp", "apgcode"),
    ("xq", "apgcode"),
];

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Board {
    pub width: u32,
    pub height: u32,
    pub wrap: bool,
}

/// Refuses any rule but B3/S23, in its many spellings. Golly appends the board after a colon.
pub fn read_rule(text: &str) -> Result<Option<Board>> {
    let text = text.replace([' ', '"', '\''], "");
    let (rule, grid) = text.split_once(':').unwrap_or((&text, ""));
    let plain = rule.to_lowercase().replace(['/', '_'], "").replace("32", "23");
    ensure!(
        ["23/3", "32/3"].contains(&rule)
            || ["b3s23", "s23b3", "life", "conway", "conwaylife", "conwayslife"].contains(&&*plain),
        "the rule is `{rule:.60}`, and this model knows only B3/S23"
    );
    let Some(kind) = grid.chars().next() else { return Ok(None) };
    let sides = &grid[kind.len_utf8()..];
    let (width, height) = sides.split_once(',').unwrap_or((sides, sides));
    let sides = [width, height].map(|side| u32::try_from(crate::whole(side)?).ok());
    let what = match (kind.to_ascii_uppercase(), sides) {
        ('P' | 'T', [Some(0), Some(0)]) => return Ok(None),
        ('P' | 'T', [Some(0), Some(_)] | [Some(_), Some(0)]) => "endless in one direction",
        (kind @ ('P' | 'T'), [Some(width), Some(height)]) => {
            return Ok(Some(Board { width, height, wrap: kind == 'T' }));
        }
        ('T', _) if grid.contains(['+', '-']) => "a torus with a shift",
        ('K', _) => "a Klein bottle",
        ('C', _) => "a cross-surface",
        ('S', _) => "a sphere",
        _ => "unknown",
    };
    bail!(
        "the grid `{grid:.60}` is {what}; this model has a plane like `P8,8` and a torus like `T8,8`"
    )
}

/// Adds a row of the plain text format, in which `!` begins a comment.
fn read_cells(line: &str, row: &mut u64, runs: &mut Runs) -> Result {
    if let Some(comment) = line.strip_prefix(['!', '#']) {
        let comment = comment.trim().to_lowercase();
        let rule = comment.strip_prefix("rule").map(|it| it.trim_start_matches([' ', ':', '=']));
        return rule.filter(|it| it.contains('/')).map_or(Ok(()), |it| read_rule(it).map(drop));
    }
    for (cell, x) in line.chars().zip(0..) {
        match cell {
            'O' | 'o' | '*' | 'X' | 'x' => runs.push((*row, x..x + 1)),
            '.' => {}
            _ => bail!("`{cell}` is no part of a plain text pattern, which has `.` and `O`"),
        }
    }
    *row += 1;
    Ok(())
}

pub struct Pattern {
    name: String,
    runs: Runs,
    /// The board that the file declares, and where it puts the pattern's corner from its middle.
    pub board: Option<Board>,
    corner: Option<[i64; 2]>,
}

impl Pattern {
    pub fn read(file: &TextFile) -> Result<Self> {
        Self::parse(&file.path.display().to_string(), &file.text)
    }

    fn parse(name: &str, text: &str) -> Result<Self> {
        let text = text.replace("\r\n", "\n");
        let lines = || text.split(['\n', '\r']).map(str::trim).zip(1..);
        let at = |number: usize| move |error| anyhow!("{name}:{number}: {error}");
        // A title may stand above the header.
        let header = lines().find(|(line, _)| rle::is_header(line)).map(|(_, number)| number);
        let first = text.trim_start().to_lowercase();
        if let Some((_, format)) =
            FORMATS.iter().find(|it| header.is_none() && first.starts_with(it.0))
        {
            bail!(
                "{name}: the format is {format}; save the pattern as RLE or as plain text (.cells)"
            );
        }
        let mut body =
            lines().filter(|(line, _)| !line.is_empty() && !line.starts_with(['#', '!']));
        let is_rle = header.is_some()
            || (!first.starts_with('!') && body.any(|(line, _)| line.contains(['$', '!'])));
        if !is_rle {
            let (mut row, mut runs) = (0, Vec::new());
            for (line, number) in lines() {
                read_cells(line, &mut row, &mut runs).map_err(at(number))?;
            }
            ensure!(!runs.is_empty(), "{name}: there is no pattern in the file");
            return Ok(Self { name: name.into(), runs, board: None, corner: None });
        }
        let mut reader = rle::Reader::default();
        for (line, number) in
            lines().filter(|(line, at)| Some(*at) >= header || line.starts_with('#'))
        {
            reader.line(line).map_err(at(number))?;
        }
        reader.check_whole().map_err(|error| anyhow!("{name}: {error}"))?;
        Ok(Self {
            name: name.into(),
            board: reader.board,
            corner: reader.corner(),
            runs: reader.runs,
        })
    }

    /// Moves it to where its file puts it on its own board, or else to the centre.
    pub fn place(mut self, board: Board) -> Result<Self> {
        let (name, [width, height]) = (&self.name, [board.width, board.height].map(i64::from));
        let xs =
            || self.runs.iter().flat_map(|(_, run)| [run.start, run.end - 1]).map(|x| x as i64);
        let ys = || self.runs.iter().map(|(y, _)| *y as i64);
        let (left, top) = (xs().min().unwrap_or(0), ys().min().unwrap_or(0));
        let (wide, high) = (xs().max().unwrap_or(0) + 1 - left, ys().max().unwrap_or(0) + 1 - top);
        ensure!(
            wide <= width && high <= height,
            "{name}: the pattern is {wide} by {high}, and does not fit a board of {width} by {height}; \
             set a larger `width` and `height`"
        );
        let [x, y] =
            match self.corner.filter(|_| self.board == Some(board) && !self.runs.is_empty()) {
                Some([x, y]) => [x + width / 2, y + height / 2],
                None => [(width - wide) / 2 - left, (height - high) / 2 - top],
            };
        ensure!(
            (0..=width - wide).contains(&(left + x)) && (0..=height - high).contains(&(top + y)),
            "{name}: cells lie outside the file's grid of {width} by {height}"
        );
        for (row, run) in &mut self.runs {
            *row = row.saturating_add_signed(y);
            *run = run.start.saturating_add_signed(x)..run.end.saturating_add_signed(x);
        }
        Ok(self)
    }

    pub fn is_alive(&self, cell: Cell) -> bool {
        let (x, y) = (cell.x as u64, cell.y as u64);
        let next = self.runs.partition_point(|(row, run)| (*row, run.end) <= (y, x));
        self.runs.get(next).is_some_and(|(row, run)| *row == y && run.contains(&x))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use rolecall::prelude::{Lattice, Rng};

    fn picture(text: &str, side: u32) -> Result<String> {
        let pattern = Pattern::parse("p.rle", text)?;
        let pattern = pattern.place(Board { width: side, height: side, wrap: false })?;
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
            "x = 3e0, y = 3.0\nbo$2bo$3o!",
            "!Name: Glider\n!It costs 5$!\n.O.\n..O\nOOO\n",
            "\r\n.*\r\n..*  \r\n***",
        ];
        for text in spellings {
            assert_eq!(picture(text, 5).unwrap(), ".......o.....o..ooo......", "{text}");
        }
    }

    #[test]
    fn an_empty_line_of_plain_text_is_a_row() {
        assert_eq!(picture("!Two\nO\n\n..O", 3).unwrap(), "o.......o");
    }

    #[test]
    fn on_its_own_grid_a_pattern_lies_where_golly_puts_it() {
        let rest = "x = 1, y = 1, rule = B3/S23:P4,4\no!";
        assert_eq!(picture(rest, 4).unwrap().find('o'), Some(2 * 4 + 2));
        assert_eq!(
            picture(&format!("#CXRLE Pos=-2,1 Gen=7\n{rest}"), 4).unwrap().find('o'),
            Some(3 * 4)
        );
        let torus = Board { width: 30, height: 20, wrap: true };
        assert_eq!(read_rule("b3/s23:t30,20").unwrap(), Some(torus));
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
            ("!Name: nothing\n...", "no pattern"),
            ("!Name: slip\n.O\n.0", "p.rle:3: `0`"),
            ("!Rule: B36/S23\nOOO", "`b36/s23`"),
            ("#Life 1.06\n0 -1\n1 0", "Life 1.06"),
            ("#Life 1.05\n#P -1 -1\n.*.\n..*", "Life 1.05"),
            ("[M2] (golly 4.2)\n#R B3/S23\n.*$..*$***$", "macrocell"),
            ("xq4_153", "apgcode"),
            ("x = 1, y = 1, rule = B3/S23:K4*,4\no!", "Klein bottle"),
            ("x = 1, y = 1, rule = B3/S23:T4+1,4\no!", "shift"),
            ("x = 1, y = 1, rule = B3/S23:T0,4\no!", "endless"),
            ("#CXRLE Pos=2,0\nx = 2, y = 1, rule = B3/S23:P5,5\n2o!", "outside the file's grid"),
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
