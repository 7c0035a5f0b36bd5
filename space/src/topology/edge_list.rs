//! Edge lists, as spreadsheets, graph libraries and collections of networks save them.

use super::{Topology, check_size};
use rolecall_input::{Given, InputError, Result, quote};
use rustc_hash::{FxHashMap, FxHashSet};
use std::path::Path;

/// How far down a header may be.
const MAX_TITLE_ROWS: usize = 10;
/// Headings, in lower case and with letters and digits only.
const SOURCES: [&str; 9] =
    ["source", "from", "src", "origin", "start", "sender", "parent", "ego", "tail"];
const TARGETS: [&str; 11] = [
    "target",
    "to",
    "dst",
    "dest",
    "destination",
    "end",
    "receiver",
    "recipient",
    "child",
    "alter",
    "head",
];
const LENGTHS: [&str; 6] = ["length", "distance", "dist", "weight", "cost", "value"];
const IGNORED: [&str; 11] =
    ["", "id", "key", "type", "label", "name", "note", "comment", "date", "year", "timestamp"];
/// What a spreadsheet writes for a formula that failed, which would pass for a comment.
const FAILED_CELLS: [&str; 7] =
    ["#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!"];
/// How files of other formats begin.
const FORMATS: [(&str, &str); 6] = [
    ("*vertices", "Pajek"),
    ("*network", "Pajek"),
    ("graph [", "GML"),
    ("digraph ", "DOT"),
    ("p edge ", "DIMACS"),
    ("p sp ", "DIMACS"),
];

struct Row<'a> {
    number: usize,
    line: &'a str,
    fields: Vec<&'a str>,
}

impl Row<'_> {
    fn at(&self, file: &Path) -> Given {
        Given::in_file(file, self.number, "", self.line)
    }

    fn field(&self, at: usize) -> &str {
        self.fields.get(at).copied().unwrap_or_default()
    }

    fn length(&self, file: &Path, column: Option<usize>) -> Result<f64> {
        let cell = || {
            Given::in_file(file, self.number, &format!("column {}", column.unwrap_or(0) + 1), "")
        };
        match column.map_or("", |at| self.field(at)) {
            "" => Ok(1.0),
            text if text.split_once(',').is_some_and(|(a, b)| a != "0" && b.len() == 3) => {
                let why =
                    "may have a decimal comma or thousands; write it with a point, or with no mark";
                Err(cell().error(format!("the length {} {why}", quote(text))))
            }
            text if let Ok(length @ 0.0..=1e18) = text.parse() => Ok(length),
            text => cell().with(&text.replace(',', ".")).number(0.0..=1e18),
        }
    }
}

fn is_number(text: &str) -> bool {
    text.replace(',', ".").parse::<f64>().is_ok_and(f64::is_finite)
}

/// The characters that are not in quotes.
fn unquoted(line: &str) -> impl Iterator<Item = (usize, char)> {
    let mut is_quoted = false;
    line.char_indices().filter(move |(_, c)| {
        is_quoted ^= *c == '"';
        !is_quoted && *c != '"'
    })
}

fn separator(line: &str) -> Option<char> {
    ['\t', ';', ',', '|'].into_iter().find(|mark| unquoted(line).any(|(_, c)| c == *mark))
}

/// A mark that is part of a name, as in `C#`, `quay#1` and `Room #5`, begins no comment.
fn without_comment(line: &str) -> &str {
    let begins = |(at, mark): &(usize, char)| {
        let (before, after) = (&line[..*at], &line[at + mark.len_utf8()..]);
        let word = before.rsplit([' ', '\t', ';', ',', '|']).next().unwrap_or_default();
        let is_label =
            after.starts_with(|c: char| c.is_ascii_digit()) && separator(before).is_some();
        (word.is_empty() && !is_label) || (*mark == '#' && is_number(word))
    };
    let comment = unquoted(line).filter(|(_, c)| ['#', '%'].contains(c)).find(begins);
    line[..comment.map_or(line.len(), |(at, _)| at)].trim_matches(' ')
}

fn fields(line: &str) -> Vec<&str> {
    let line = without_comment(line);
    let mark = separator(line.trim());
    let is_end = |c: char| mark.map_or(c.is_whitespace(), |mark| c == mark);
    let (mut fields, mut start) = (Vec::new(), 0);
    for (at, c) in unquoted(line).filter(|(_, c)| is_end(*c)).chain([(line.len(), ' ')]) {
        let field = line[start..at].trim().trim_matches('"').trim();
        fields.extend((mark.is_some() || !field.is_empty()).then_some(field));
        start = at + c.len_utf8();
    }
    while fields.pop_if(|field| field.is_empty()).is_some() {}
    fields
}

fn plain(heading: &str) -> String {
    heading.to_lowercase().chars().filter(|c| c.is_alphanumeric()).collect()
}

/// The columns of an edge's two ends, if the row at `at` is a header.
fn ends(rows: &[Row], at: usize) -> Option<[usize; 2]> {
    let (row, below) = (&rows[at], &rows[at + 1..]);
    let names = Vec::from_iter(row.fields.iter().map(|it| plain(it)));
    let column = |words: &[&str]| {
        let word = |name: &String| {
            ["node", "vertex", "id"].iter().fold(name.clone(), |it, noise| it.replace(noise, ""))
        };
        names.iter().position(|name| words.contains(&&*word(name)))
    };
    let named = column(&SOURCES).zip(column(&TARGETS)).map(<[usize; 2]>::from);
    let [a, b] = named.unwrap_or([0, 1]);
    let (first, second) = (row.fields.get(a)?, row.fields.get(b)?);
    let nodes = || below.iter().flat_map(|it| [it.field(a), it.field(b)]);
    if row.fields.iter().any(|it| is_number(it)) || nodes().any(|it| it == *first || it == *second)
    {
        return None;
    }
    let is_pair = [("1", "2"), ("a", "b"), ("i", "j"), ("u", "v")].iter().any(|(one, two)| {
        let stem = names[a].strip_suffix(one).filter(|it| Some(*it) == names[b].strip_suffix(two));
        stem.is_some_and(|stem| !nodes().any(|it| plain(it).starts_with(stem)))
    });
    // Words above numbers, where the next row is not the header of a title.
    let is_unlike = !below.is_empty()
        && (nodes().all(is_number) || (row.fields.len() == 3 && is_number(below[0].field(2))));
    (named.is_some() || ((is_pair || is_unlike) && !below.is_empty())).then_some([a, b])
}

/// The column of the lengths, if there is one.
fn lengths(header: &Row, ends: [usize; 2], file: &Path) -> Result<Option<usize>> {
    let others = (0..header.fields.len()).filter(|at| !ends.contains(at));
    let others = Vec::from_iter(others.filter(|at| !IGNORED.contains(&&*plain(header.field(*at)))));
    let named = |word: &&str| others.iter().find(|at| plain(header.field(**at)).starts_with(word));
    match (LENGTHS.iter().find_map(named), &others[..]) {
        (Some(at), _) | (_, [at]) => Ok(Some(*at)),
        (_, []) => Ok((header.fields.len() == 2).then_some(2)),
        (_, [one, other, ..]) => Err(header.at(file).error(format!(
            "either of {} and {} may be the length; call that column `length`",
            quote(header.field(*one)),
            quote(header.field(*other))
        ))),
    }
}

type Graph = (Vec<String>, Vec<(usize, usize, f64)>);

/// A network as a file has it.
#[doc(hidden)]
pub struct EdgeList {
    /// Of the nodes, in order of appearance.
    pub names: Vec<String>,
    pub edges: Vec<(usize, usize, f64)>,
    /// Unless its format does not say.
    pub is_directed: Option<bool>,
}

fn edge_list(file: &Path, rows: &[Row]) -> Result<Graph> {
    let header = (0..rows.len().min(MAX_TITLE_ROWS)).find_map(|at| Some((at, ends(rows, at)?)));
    let (rows, ends, length, width) = match header {
        Some((at, ends)) => {
            (&rows[at + 1..], ends, lengths(&rows[at], ends, file)?, rows[at].fields.len().max(3))
        }
        None => (rows, [0, 1], Some(2), 3),
    };
    let (mut numbers, mut names, mut edges) = (FxHashMap::default(), Vec::new(), Vec::new());
    for row in rows {
        let ends = ends.map(|at| row.field(at));
        if ends.contains(&"") || row.fields.len() > width {
            let line = quote(row.line);
            return Err(row.at(file).error(format!("{line} is not two nodes and a length")));
        }
        let [a, b] = ends.map(|name| {
            *numbers.entry(name).or_insert_with(|| {
                names.push(name.to_string());
                names.len() - 1
            })
        });
        edges.push((a, b, row.length(file, length)?));
    }
    Ok((names, edges))
}

/// `banner` is the first line, in lower case.
fn matrix_market(file: &Path, banner: &str, rows: &[Row], is_directed: bool) -> Result<Graph> {
    let top = Given::in_file(file, 1, "", banner);
    if let Some(word) = ["array", "complex"].into_iter().find(|word| banner.contains(word)) {
        return Err(top.error(format!("a Matrix Market file of the kind `{word}` is no network")));
    }
    let (size, rows) = rows.split_first().ok_or_else(|| top.error("the matrix has no size"))?;
    let whole = |row: &Row, at, range| row.at(file).with(row.field(at)).number::<usize>(range);
    let (nodes, entries) = (whole(size, 0, 1..=usize::MAX)?, whole(size, 2, 0..=usize::MAX)?);
    check_size(nodes, 0.0).map_err(|error| size.at(file).error(error))?;
    if whole(size, 1, 1..=usize::MAX)? != nodes {
        return Err(size.at(file).error("a Matrix Market file must be square to be a network"));
    } else if rows.len() != entries {
        let found = rows.len();
        return Err(size
            .at(file)
            .error(format!("{entries} entries are declared, and {found} follow")));
    }
    let (mut seen, mut edges) = (FxHashSet::default(), Vec::new());
    for row in rows {
        let (a, b) = (whole(row, 0, 1..=nodes)? - 1, whole(row, 1, 1..=nodes)? - 1);
        let length = row.length(file, Some(2))?;
        // A general matrix has each edge on both sides of its diagonal.
        let is_new = seen.insert((a.min(b), a.max(b), length.to_bits()));
        edges.extend((is_new || is_directed).then_some((a, b, length)));
        edges.extend((is_directed && !banner.contains("general")).then_some((b, a, length)));
    }
    Ok(((1..=nodes).map(|number| number.to_string()).collect(), edges))
}

impl Topology {
    /// Reads an edge list, and returns the nodes' names too, in order of appearance.
    ///
    /// A line has two names and perhaps a length, between commas, semicolons, tabs, bars or spaces.
    /// Empty lines, comments after `#` or `%`, and all up to a header are skipped. A header such as
    /// `source,target,weight` may name the columns in any order, among others. A Matrix Market file
    /// gives all its nodes, by their numbers from 1. It reads GraphML too. `file` is for error messages.
    pub fn parse(file: &Path, text: &str) -> Result<(Self, Vec<String>)> {
        let EdgeList { names, edges, is_directed } = EdgeList::parse(file, text, false)?;
        let refuse =
            |why: &dyn std::fmt::Display| InputError::new(format!("{}: {why}", file.display()));
        if is_directed == Some(true) {
            return Err(refuse(&"its edges are directed, and those of a `Topology` are not"));
        }
        Ok((Self::with_lengths(names.len(), edges).map_err(|error| refuse(&error))?, names))
    }
}

impl EdgeList {
    /// `is_directed` says how a matrix is meant.
    pub fn parse(file: &Path, text: &str, is_directed: bool) -> Result<Self> {
        if text.trim_start_matches(|c: char| c == '\u{feff}' || c.is_whitespace()).starts_with('<')
        {
            return super::graphml::parse(file, text);
        }
        let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n");
        let lines =
            || text.split(['\n', '\r']).zip(1..).filter(|(line, _)| !line.trim().is_empty());
        for (line, number) in lines().filter(|(line, _)| line.contains('#')) {
            let mut cells = line.split(['\t', ';', ',', '|']).map(|it| it.trim_matches([' ', '"']));
            if let Some(cell) = cells.find(|cell| FAILED_CELLS.contains(cell)) {
                let why = format!("{} is a spreadsheet's error, not a value", quote(cell));
                return Err(Given::in_file(file, number, "", line).error(why));
            }
        }
        let rows =
            lines().map(|(line, number)| Row { number, line: line.trim(), fields: fields(line) });
        let rows = Vec::from_iter(rows.filter(|row| !row.fields.is_empty()));
        for row in rows.iter().take(MAX_TITLE_ROWS) {
            let line = row.line.to_lowercase();
            if let Some((_, name)) = FORMATS.iter().find(|(start, _)| line.starts_with(start)) {
                return Err(row
                    .at(file)
                    .error(format!("the format is {name}; save it as an edge list")));
            }
        }
        let banner = lines().next().map_or(String::new(), |(line, _)| line.trim().to_lowercase());
        let (names, edges) = match banner.trim_start_matches(['%', ' ']).starts_with("matrixmarket")
        {
            true => matrix_market(file, &banner, &rows, is_directed)?,
            false => edge_list(file, &rows)?,
        };
        Ok(Self { names, edges, is_directed: None })
    }
}
