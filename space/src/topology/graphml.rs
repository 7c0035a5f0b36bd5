//! GraphML, as networkx, igraph and Gephi write it. Of its attributes only the edges' weight is read.

use super::EdgeList;
use quick_xml::{
    Reader, XmlVersion,
    events::{BytesStart, Event},
};
use rolecall_input::{Given, Result, quote};
use rustc_hash::FxHashMap;
use std::path::Path;

/// The better name comes first.
const WEIGHTS: [&str; 5] = ["weight", "length", "distance", "cost", "value"];

#[derive(Default)]
struct Graph {
    numbers: FxHashMap<String, usize>,
    names: Vec<String>,
    edges: Vec<(usize, usize, f64)>,
    /// For each edge.
    directions: Vec<bool>,
    is_directed: Option<bool>,
    /// The key of the weights, the rank of its name, and its default.
    weight: Option<(String, usize, f64)>,
    /// Whether the open `key` is that one, and whether an `edge` is open.
    is_in: [bool; 2],
}

fn attribute(element: &BytesStart, name: &str) -> anyhow::Result<Option<String>> {
    let value =
        element.try_get_attribute(name)?.map(|it| it.normalized_value(XmlVersion::Implicit1_0));
    Ok(value.transpose()?.map(String::from))
}

impl Graph {
    fn node(&mut self, element: &BytesStart, key: &str) -> anyhow::Result<usize> {
        let name = attribute(element, key)?.ok_or_else(|| anyhow::anyhow!("`{key}` is missing"))?;
        Ok(*self.numbers.entry(name).or_insert_with_key(|name| {
            self.names.push(name.clone());
            self.names.len() - 1
        }))
    }

    /// Returns where the element's text goes, if that is a weight.
    fn open(&mut self, element: &BytesStart) -> anyhow::Result<Option<&mut f64>> {
        match element.local_name().as_ref() {
            "key" => {
                let name = attribute(element, "attr.name")?.unwrap_or_default();
                let rank = WEIGHTS.iter().position(|it| name.eq_ignore_ascii_case(it));
                let is_of_edges =
                    attribute(element, "for")?.is_none_or(|it| it == "edge" || it == "all");
                let rank = rank.filter(|rank| {
                    is_of_edges && self.weight.as_ref().is_none_or(|it| *rank < it.1)
                });
                self.is_in[0] = rank.is_some();
                self.weight = attribute(element, "id")?
                    .zip(rank)
                    .map(|it| (it.0, it.1, 1.0))
                    .or(self.weight.take());
            }
            "default" if self.is_in[0] => return Ok(self.weight.as_mut().map(|it| &mut it.2)),
            "graph" => {
                anyhow::ensure!(self.is_directed.is_none(), "it has more than one graph");
                self.is_directed =
                    Some(attribute(element, "edgedefault")?.is_some_and(|it| it == "directed"));
            }
            "node" => (_, self.is_in[1]) = (self.node(element, "id")?, false),
            "edge" => {
                let (from, to) = (self.node(element, "source")?, self.node(element, "target")?);
                self.edges.push((from, to, self.weight.as_ref().map_or(1.0, |it| it.2)));
                let own = attribute(element, "directed")?.map(|it| it == "true");
                self.directions.push(own.or(self.is_directed).unwrap_or_default());
                self.is_in[1] = true;
            }
            "data"
                if self.is_in[1]
                    && attribute(element, "key")?.as_ref()
                        == self.weight.as_ref().map(|it| &it.0) =>
            {
                return Ok(self.edges.last_mut().map(|it| &mut it.2));
            }
            "hyperedge" => anyhow::bail!("it has a hyperedge"),
            _ => {}
        }
        Ok(None)
    }

    fn read(&mut self, reader: &mut Reader<&[u8]>) -> anyhow::Result<()> {
        loop {
            match reader.read_event()? {
                Event::Start(element) => {
                    if let Some(weight) = self.open(&element)? {
                        let text = reader.read_text(element.name())?;
                        let read = text.trim().parse().ok().filter(|it| (0.0..=1e18).contains(it));
                        *weight = read.ok_or_else(|| {
                            anyhow::anyhow!("the weight {} is no number from 0 up", quote(&text))
                        })?;
                    }
                }
                Event::Empty(element) => _ = self.open(&element)?,
                Event::End(element)
                    if element.local_name().as_ref() == "graphml" && self.is_directed.is_some() =>
                {
                    return Ok(());
                }
                Event::Eof => anyhow::bail!("it is XML, and holds no whole graph in GraphML"),
                _ => {}
            }
        }
    }
}

pub(super) fn parse(file: &Path, text: &str) -> Result<EdgeList> {
    let (mut reader, mut graph) = (Reader::from_str(text), Graph::default());
    graph.read(&mut reader).map_err(|error| {
        let read = text.bytes().take(reader.buffer_position() as usize);
        Given::in_file(file, 1 + read.filter(|it| *it == b'\n').count(), "", "").error(error)
    })?;
    let Graph { names, mut edges, directions, is_directed, .. } = graph;
    let is_directed = if edges.is_empty() { is_directed } else { Some(directions.contains(&true)) };
    let both_ways = edges.iter().zip(directions).filter(|it| !it.1 && is_directed == Some(true));
    edges.extend(Vec::from_iter(both_ways.map(|((from, to, weight), _)| (*to, *from, *weight))));
    Ok(EdgeList { names, edges, is_directed })
}
