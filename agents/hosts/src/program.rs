//! A guest's code, as a user wrote or compiled it.

use anyhow::{Result, ensure};
use base64::{Engine as _, prelude::BASE64_STANDARD};
use rolecall_input::{InputError, quote, read_bytes, read_text};
use serde::{Deserialize, Serialize};
use std::{
    collections::{BTreeMap, btree_map::Entry},
    path::Path,
    sync::Arc,
};

const MAX_BYTES: usize = 4 << 20;
const MAX_MODULES: usize = 1000;

type Load = fn(&Program) -> Result<Box<dyn crate::engine::Engine>>;

/// The Python package sets it. A `.py` program holds no code, and only names a class of its process.
pub static PYTHON: std::sync::OnceLock<Load> = std::sync::OnceLock::new();

/// The content of a `.luau` or a `.wasm` file. The file's stem names the agent type.
///
/// As data it has the fields `file`, `text` or `base64`, and any `modules`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(into = "Written", try_from = "Written")]
pub struct Program {
    file: String,
    bytes: Arc<[u8]>,
    /// The text of each file that it requires, by its path from the script's folder.
    modules: Arc<BTreeMap<String, String>>,
}

#[derive(Serialize, Deserialize)]
struct Written {
    file: String,
    #[serde(flatten)]
    content: Content,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    modules: BTreeMap<String, String>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Content {
    Text(String),
    Base64(String),
}

impl From<Program> for Written {
    fn from(program: Program) -> Self {
        let content = match str::from_utf8(&program.bytes) {
            Ok(text) if !program.is("wasm") => Content::Text(text.into()),
            _ => Content::Base64(BASE64_STANDARD.encode(&program.bytes)),
        };
        Self { file: program.file, content, modules: Arc::unwrap_or_clone(program.modules) }
    }
}

impl TryFrom<Written> for Program {
    type Error = base64::DecodeError;

    fn try_from(Written { file, content, modules }: Written) -> Result<Self, Self::Error> {
        let program = match content {
            Content::Text(text) => Self::new(&file, text),
            Content::Base64(text) => Self::new(&file, BASE64_STANDARD.decode(text)?),
        };
        Ok(Self { modules: modules.into(), ..program })
    }
}

/// The path from the script's folder of what one of its files requires by a name, unless that is outside.
pub(crate) fn module_path(requirer: &str, name: &str) -> Option<String> {
    let mut parts = Vec::from_iter(requirer.split('/'));
    parts.pop();
    for part in name.strip_suffix(".luau").unwrap_or(name).split(['/', '\\']) {
        match part {
            "." => {}
            ".." => _ = parts.pop()?,
            _ if part.is_empty() || part.contains(':') => return None,
            _ => parts.push(part),
        }
    }
    Some(parts.join("/") + ".luau")
}

fn has_extension(file: &Path, extension: &str) -> bool {
    file.extension().is_some_and(|it| it.eq_ignore_ascii_case(extension))
}

impl Program {
    /// A program as if it were read from a file of this name. Luau is UTF-8 text.
    pub fn new(file: &str, content: impl AsRef<[u8]>) -> Self {
        Self { file: file.into(), bytes: content.as_ref().into(), modules: Arc::default() }
    }

    /// Reads a file, and the modules that it requires.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, InputError> {
        let (path, file) = (path.as_ref(), path.as_ref().file_name().unwrap_or_default());
        let bytes = match has_extension(path, "luau") {
            true => read_text(path)?.into_bytes(),
            false => read_bytes(path)?,
        };
        let mut program = Self::new(&file.to_string_lossy(), bytes);
        let (mut modules, mut unread) = (BTreeMap::new(), program.required("", None));
        while let Some(name) = unread.pop().filter(|_| modules.len() <= MAX_MODULES) {
            // One that is missing is an error only if the script comes to require it.
            if path.with_file_name(&name).is_file()
                && let Entry::Vacant(entry) = modules.entry(name)
            {
                let text = read_text(&path.with_file_name(entry.key()))?;
                unread.extend(program.required(entry.key(), Some(&text)));
                entry.insert(text);
            }
        }
        program.modules = modules.into();
        program.check().map(|()| program).map_err(InputError::new)
    }

    /// The file's name.
    pub fn file(&self) -> &str {
        &self.file
    }

    /// The agent type's name.
    pub fn name(&self) -> &str {
        self.file.rsplit_once('.').map_or(&self.file, |(stem, _)| stem)
    }

    /// The same code, for a type of another name.
    pub fn named(self, name: &str) -> Self {
        Self { file: format!("{name}{}", &self.file[self.name().len()..]), ..self }
    }

    /// The content.
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    pub(crate) fn modules(&self) -> &BTreeMap<String, String> {
        &self.modules
    }

    pub(crate) fn is(&self, extension: &str) -> bool {
        has_extension(self.file.as_ref(), extension)
    }

    pub(crate) fn check(&self) -> Result<()> {
        let (file, is_odd) = (quote(&self.file), |c: char| c.is_control() || c == '/');
        let is_python = self.is("py") && PYTHON.get().is_some();
        ensure!(
            self.is("luau") || self.is("wasm") || is_python,
            "{file} must be a .luau or a .wasm file"
        );
        ensure!(
            self.name().len() <= 100 && !self.file.contains(is_odd),
            "{file} must have a name of up to 100 bytes, without slashes or control characters"
        );
        ensure!(
            self.bytes.len() + self.modules.values().map(String::len).sum::<usize>() <= MAX_BYTES,
            "{file} is larger than the limit of {} MiB",
            MAX_BYTES >> 20
        );
        ensure!(
            self.modules.len() <= MAX_MODULES,
            "{file} requires more than the limit of {MAX_MODULES} modules"
        );
        Ok(())
    }
}
