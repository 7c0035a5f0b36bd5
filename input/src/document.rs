//! A TOML file as a tree in which every value knows its line and its key.

use crate::{Given, Result, given::digits, quote};
use serde_json::Value;
use std::{path::Path, sync::Arc};
use toml::de::{DeTable, DeValue};

/// A value, a list or a table in a TOML file.
#[derive(Clone, Debug)]
pub struct Node {
    /// Its place, and its text if it is a single value.
    pub at: Given,
    content: Content,
}

#[derive(Clone, Debug)]
enum Content {
    Text,
    /// A number, or true or false.
    Bare,
    List(Vec<Node>),
    Table(Vec<(Given, Node)>),
}

struct Source {
    file: Arc<Path>,
    line_ends: Vec<usize>,
}

impl Source {
    fn given(&self, offset: usize, key: &str, text: &str) -> Given {
        let line = self.line_ends.partition_point(|end| *end < offset) + 1;
        Given { text: text.into(), line: Some((self.file.clone(), line)), key: key.into() }
    }

    fn node(&self, offset: usize, key: &str, value: &DeValue) -> Node {
        let (mut text, mut content) = (String::new(), Content::Bare);
        match value {
            DeValue::String(string) => (text, content) = (string.to_string(), Content::Text),
            DeValue::Float(real) => text = real.as_str().into(),
            DeValue::Boolean(flag) => text = flag.to_string(),
            DeValue::Datetime(moment) => (text, content) = (moment.to_string(), Content::Text),
            DeValue::Integer(whole) => {
                let number = i128::from_str_radix(whole.as_str(), whole.radix());
                text = number.map_or_else(|_| whole.to_string(), |number| number.to_string());
            }
            DeValue::Array(items) => {
                let items = items.iter().map(|it| self.node(it.span().start, key, it.get_ref()));
                content = Content::List(items.collect());
            }
            DeValue::Table(table) => {
                let mut entries: Vec<_> = table.iter().collect();
                entries.sort_by_key(|(name, _)| name.span().start);
                let entries = entries.into_iter().map(|(name, value)| {
                    let (start, name) = (name.span().start, name.get_ref());
                    let path = if key.is_empty() {
                        format!("{name:.80}")
                    } else {
                        format!("{key}.{name:.80}")
                    };
                    (self.given(start, key, name), self.node(start, &path, value.get_ref()))
                });
                content = Content::Table(entries.collect());
            }
        }
        Node { at: self.given(offset, key, &text), content }
    }
}

impl Node {
    /// Parses `text`, which is from `file`.
    pub fn parse(file: &Path, text: &str) -> Result<Self> {
        let line_ends = text.match_indices('\n').map(|(at, _)| at).collect();
        let source = Source { file: file.into(), line_ends };
        let table = DeTable::parse(text).map_err(|error| {
            let offset = error.span().map_or(0, |span| span.start).min(text.len());
            let start = text[..text.floor_char_boundary(offset)].rfind('\n').map_or(0, |at| at + 1);
            let line = quote(text[start..].lines().next().unwrap_or_default().trim());
            source
                .given(offset, "", "")
                .error(format!("not valid TOML at {line}: {}", error.message()))
        })?;
        Ok(source.node(0, "", &DeValue::Table(table.into_inner())))
    }

    /// The single value that it must be.
    pub fn value(&self) -> Result<&Given> {
        match self.content {
            Content::Text | Content::Bare => Ok(&self.at),
            _ => Err(self.at.error("must be a single value, not a list or a table")),
        }
    }

    /// It as data. A number that JSON has no form for is null.
    pub fn to_json(&self) -> Value {
        match &self.content {
            Content::Text => self.at.text.clone().into(),
            Content::Bare
                if self.at.text.contains(['e', 'E'])
                    && let Some(Ok(whole)) = digits(&self.at.text).map(|it| it.parse::<i64>()) =>
            {
                whole.into()
            }
            Content::Bare => self.at.text.trim_start_matches('+').parse().unwrap_or_default(),
            Content::List(items) => items.iter().map(Self::to_json).collect(),
            Content::Table(entries) => {
                entries.iter().map(|(key, it)| (key.text.clone(), it.to_json())).collect()
            }
        }
    }

    /// Whether it is a table.
    pub fn is_table(&self) -> bool {
        matches!(self.content, Content::Table(_))
    }

    /// The items of a list. Anything else counts as a list of one.
    pub fn list(&self) -> &[Self] {
        if let Content::List(items) = &self.content { items } else { std::slice::from_ref(self) }
    }

    /// The single values of a list.
    pub fn values(&self) -> Result<Vec<Given>> {
        self.list().iter().map(|item| item.value().cloned()).collect()
    }

    /// The keys and values of the table that it must be, in the file's order.
    pub fn entries(&self) -> Result<&[(Given, Self)]> {
        match &self.content {
            Content::Table(entries) => Ok(entries),
            _ => Err(self.at.error("must be a table")),
        }
    }

    /// Refuses a file whose `version` is later than `newest`. One without a version has the first.
    pub fn check_version(&self, newest: u32) -> Result<()> {
        match self.get("version").map(Self::value).transpose()? {
            Some(given) if given.number(1..=u32::MAX)? > newest => Err(given.error(format!(
                "this program reads the format up to version {newest}; the file needs a newer one"
            ))),
            _ => Ok(()),
        }
    }

    /// What is under a key, if it is a table that has it.
    pub fn get(&self, key: &str) -> Option<&Self> {
        let is_key = |name: &Given| crate::find(&name.text, &[key]).is_some();
        self.entries().ok()?.iter().find(|(name, _)| is_key(name)).map(|(_, node)| node)
    }

    /// The table that it must be, with no keys but these.
    pub fn fields<'a>(&'a self, keys: &[&'static str]) -> Result<Fields<'a>> {
        let mut found: Vec<(&str, &Self)> = Vec::new();
        for (name, node) in self.entries()? {
            let key = keys[name.one_of("key", keys)?];
            if found.iter().any(|(other, _)| *other == key) {
                return Err(name.error(format!("`{key}` is given twice")));
            }
            found.push((key, node));
        }
        Ok(Fields { at: &self.at, found })
    }
}

/// A table whose keys are all known.
pub struct Fields<'a> {
    at: &'a Given,
    found: Vec<(&'static str, &'a Node)>,
}

impl<'a> Fields<'a> {
    /// What is under a key.
    pub fn get(&self, key: &str) -> Option<&'a Node> {
        self.found.iter().find(|(other, _)| *other == key).map(|(_, node)| *node)
    }

    /// What must be under a key.
    pub fn need(&self, key: &str) -> Result<&'a Node> {
        self.get(key).ok_or_else(|| self.at.error(format!("the key `{key}` is missing")))
    }

    /// The single value under a key.
    pub fn value(&self, key: &str) -> Result<Option<&'a Given>> {
        self.get(key).map(Node::value).transpose()
    }

    /// The items under a key, if any.
    pub fn list(&self, key: &str) -> &'a [Node] {
        self.get(key).map_or(&[], Node::list)
    }

    /// The entries of the table under a key, if any.
    pub fn entries(&self, key: &str) -> Result<&'a [(Given, Node)]> {
        self.get(key).map_or(Ok(&[]), Node::entries)
    }
}
