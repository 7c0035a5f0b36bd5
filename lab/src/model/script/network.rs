//! A scripted model's network: its edges from a file or a generator, and the nodes of its agents.

use super::{
    cohort::Cohort,
    data::{Rows, hash},
    place::Place,
    space::{Edge, Edges, Graph},
    values::Values,
};
use crate::model::params::Input;
use rolecall_input::{Fields, Given, InputError, Result, canonical, find, quote};
use rolecall_space::EdgeList;
use std::{borrow::Cow, collections::HashMap, sync::Arc};

pub const KEYS: [&str; 7] = ["space", "edges", "nodes", "degree", "rewire", "directed", "shared"];
const GENERATORS: [&str; 6] = ["random", "small-world", "scale-free", "ring", "complete", "star"];
const MAX_NODES: usize = 10_000_000;

/// A file's edges between numbered nodes, and the node of each row of each table of agents.
struct Matched {
    nodes: usize,
    edges: Arc<Vec<Edge>>,
    is_directed: bool,
    places: Vec<Arc<Vec<Place>>>,
}

fn node_column(rows: &Rows) -> Option<usize> {
    rows.column("node").or(rows.column("id"))
}

/// The rows' names come first. If all agents have one, an edge may name no other.
fn matched(
    file: &Input,
    tables: &[&Rows],
    [is_shared, has_others]: [bool; 2],
    is_directed: Option<bool>,
) -> Result<Matched> {
    if file.text.trim().is_empty() {
        return Err(InputError::new(format!("{} is empty", file.path.display())));
    }
    let list = EdgeList::parse(&file.path, &file.text, is_directed == Some(true))?;
    let refuse = |why: String| InputError::new(format!("{}: {why}", file.path.display()));
    let (mut numbers, mut places) = (HashMap::<Cow<str>, usize>::new(), Vec::new());
    for rows in tables {
        let missing = || {
            rows.sheet
                .heading(0)
                .error("a column `id` or `node` must say which node of the network each row has")
        };
        let column = node_column(rows).ok_or_else(missing)?;
        let mut place = |row| {
            let (name, next) = (rows.name(row, column), numbers.len());
            let why = match name.is_empty() {
                true => "is empty, and must name a node",
                false => match *numbers.entry(name).or_insert(next) {
                    node if node == next || is_shared => return Ok(Place::from(node)),
                    _ => {
                        "is in an earlier row too; `shared = true` under [world] lets agents share a node"
                    }
                },
            };
            let cell = rows.sheet.given(row, column);
            Err(cell.error(format!("{} {why}", quote(&cell.text))))
        };
        places.push(Arc::new((0..rows.len()).map(&mut place).collect::<Result<Vec<_>>>()?));
    }
    let is_closed =
        !has_others && !tables.is_empty() && tables.iter().all(|it| it.column("node").is_none());
    let mut nodes = Vec::new();
    for name in &list.names {
        let (name, next) = (canonical(name), numbers.len());
        if is_closed && !numbers.contains_key(&name) {
            return Err(refuse(format!(
                "it names the node {}, which is the `id` of no agent",
                quote(&name)
            )));
        }
        nodes.push(*numbers.entry(name).or_insert(next));
    }
    let is_directed = match (is_directed, list.is_directed) {
        (Some(true), Some(false)) => {
            return Err(refuse("its edges have no direction, and [world] says `directed`".into()));
        }
        (said, own) => said.or(own).unwrap_or(false),
    };
    let (mut weights, mut edges) = (HashMap::with_capacity(list.edges.len()), Vec::new());
    for (first, second, weight) in list.edges {
        let (from, to) = (nodes[first], nodes[second]);
        match weights.insert(if is_directed || from < to { (from, to) } else { (to, from) }, weight)
        {
            None if from != to => edges.push((from, to, weight)),
            Some(other) if other != weight && from != to => {
                let [from, to] = [first, second].map(|it| quote(&list.names[it]));
                return Err(refuse(format!(
                    "the edge between {from} and {to} has two weights, {other} and {weight}; add them up, or say `directed = true`"
                )));
            }
            _ => {}
        }
    }
    match numbers.len() {
        0 => Err(refuse("it has no nodes".into())),
        nodes => Ok(Matched { nodes, edges: edges.into(), is_directed, places }),
    }
}

impl Graph {
    /// It has 0 nodes if that is left to the number of agents.
    pub fn read(table: &Fields, values: &mut Values, cohorts: &mut [Cohort]) -> Result<Self> {
        let (is_directed, is_shared) = (
            values.flag(table.value("directed")?)?,
            values.flag(table.value("shared")?)? == Some(true),
        );
        let source = table.value("edges")?;
        let refuse_stray = |keys: &[&str]| {
            keys.iter()
                .find_map(|key| table.get(key))
                .map_or(Ok(()), |it| Err(it.at.error("does not apply to these `edges`")))
        };
        if let Some(given) = source.filter(|it| values.is_file(it)) {
            refuse_stray(&["nodes", "degree", "rewire"])?;
            let (file, tables) = (
                values.file(given)?,
                Vec::from_iter(cohorts.iter().filter_map(Cohort::placed_rows)),
            );
            let flags = [is_shared, cohorts.iter().any(|it| it.takes_place && it.rows.is_none())];
            let key = hash((
                &file.text,
                Vec::from_iter(tables.iter().map(|it| it.hash)),
                flags,
                is_directed,
            ));
            let found = values.cache.get(key, || matched(&file, &tables, flags, is_directed))?;
            let placed = cohorts.iter_mut().filter(|it| it.placed_rows().is_some());
            placed
                .zip(&found.places)
                .for_each(|(cohort, places)| cohort.places = Some(places.clone()));
            let edges = Edges::Given(found.edges.clone());
            return Ok(Self {
                nodes: found.nodes,
                edges,
                is_directed: found.is_directed,
                is_shared,
            });
        }
        let generator = source
            .map(|given| values.resolve(given, false).one_of("generator", &GENERATORS))
            .transpose()?;
        // A parameter may choose among generators that need different keys.
        if source.is_none_or(|given| find(&given.text, &GENERATORS).is_some()) {
            refuse_stray(match generator {
                Some(1) => &[],
                Some(0..4) => &["rewire"],
                _ => &["degree", "rewire"],
            })?;
        }
        let mut number = |key, most| values.number(table.need(key)?.value()?, 0.0..=most, false);
        let degree = if let Some(0..4) = generator { number("degree", 1e7)? } else { 0.0 };
        if matches!(generator, Some(1..4)) && degree % 2.0 != 0.0 {
            return Err(table.need("degree")?.at.error(format!("is the mean number of a node's edges, and for this generator must be even, not {degree}")));
        }
        let rewire = if generator == Some(1) { number("rewire", 1.0)? } else { 0.0 };
        let edges = generator.map_or(Edges::Given(Arc::default()), |at| Edges::Drawn {
            generator: GENERATORS[at],
            degree,
            rewire,
        });
        let nodes =
            table.value("nodes")?.map_or(Ok(0), |it| values.number(it, 1..=MAX_NODES, false))?;
        Ok(Self { nodes, edges, is_directed: is_directed.unwrap_or(false), is_shared })
    }

    /// Gives it a node for each agent, unless it has its own number.
    pub fn fit(&mut self, cohorts: &[Cohort], place: &Given) -> Result<()> {
        if self.nodes == 0 {
            self.nodes =
                cohorts.iter().filter(|it| it.takes_place).map(|it| it.count).sum::<usize>().max(1);
        }
        match self.edges {
            Edges::Drawn { degree, .. } if degree > (self.nodes - 1) as f64 => {
                Err(place
                    .error(format!("a `degree` of {degree} needs more nodes than {}", self.nodes)))
            }
            _ => Ok(()),
        }
    }
}
