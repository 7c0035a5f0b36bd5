//! `rolecall trace FILE`

use super::{Arguments, BEFORE, describe};
use crate::{Answer, terminal::say};
use anyhow::Result;
use rolecall_input::{Given, InputError, find, unknown};
use rolecall_observers::{TraceLine, mermaid};
use serde_json::{Value, json};
use std::{
    collections::{BTreeSet, HashMap, VecDeque},
    fs::File,
    io::{BufRead, BufReader, Read},
    path::Path,
};

const MAX_LINE: u64 = 64 << 20;

/// Gives `each` the lines until it returns false.
fn read_lines(path: &Path, mut each: impl FnMut(TraceLine) -> Result<bool>) -> Result<()> {
    let unreadable = |error| InputError::new(format!("cannot read {}: {error}", path.display()));
    let (mut reader, mut bytes) =
        (BufReader::new(File::open(path).map_err(unreadable)?), Vec::new());
    for number in 1.. {
        bytes.clear();
        let length =
            reader.by_ref().take(MAX_LINE).read_until(b'\n', &mut bytes).map_err(unreadable)?;
        let text = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes).trim_ascii();
        let place = || Given::in_file(path, number, "", "");
        match serde_json::from_slice::<TraceLine>(text) {
            _ if length == 0 => break,
            _ if text.is_empty() => {}
            Ok(line) if line.is_of_later_format() => {
                anyhow::bail!(place().error("has a later format, and needs a newer program"))
            }
            Ok(line) => {
                if !each(line)? {
                    break;
                }
            }
            Err(error) if error.is_eof() && number > 1 && !bytes.ends_with(b"\n") => {
                say("note", "the last line is cut short, and is left out")
            }
            Err(_) => anyhow::bail!(
                place().error("is no line of a trace, such as `run --trace FILE` writes")
            ),
        }
    }
    Ok(())
}

fn is_named(role: Option<&str>, name: &str) -> bool {
    role.is_some_and(|role| find(name, &[role]).is_some())
}

fn group(role: &str) -> &str {
    role.split_once('/').map_or(role, |it| it.0)
}

impl Arguments {
    fn passes(&self, line: &TraceLine) -> bool {
        let roles = [line.from_role.as_deref(), line.to_role.as_deref()];
        self.from.as_ref().is_none_or(|it| is_named(roles[0], it))
            && self.to_role.as_ref().is_none_or(|it| is_named(roles[1], it))
            && self.role.as_ref().is_none_or(|it| roles.iter().any(|role| is_named(*role, it)))
            && self
                .group
                .as_ref()
                .is_none_or(|it| roles.iter().any(|role| is_named(role.map(group), it)))
            && self.agent.is_none_or(|it| [json!(line.from), json!(line.to)].contains(&it.into()))
            && self.conversation.is_none_or(|it| json!(line.conversation) == it)
            && (!self.dead || line.reason.is_some())
    }

    /// A name that no line has is likelier a slip than a silent role.
    fn check_names(&self, roles: &BTreeSet<String>) -> Result<(), InputError> {
        let groups = Vec::from_iter(BTreeSet::from_iter(roles.iter().map(|it| group(it))));
        let roles = Vec::from_iter(roles.iter().map(String::as_str));
        let asked = [&self.from, &self.to_role, &self.role].map(|it| ("role", it, &roles));
        for (what, name, known) in asked.into_iter().chain([("group", &self.group, &groups)]) {
            if let Some(name) =
                name.as_ref().filter(|it| find(it, known).is_none() && !known.is_empty())
            {
                return Err(InputError::new(format!(
                    "in this trace: {}",
                    unknown(what, name, known)
                )));
            }
        }
        Ok(())
    }

    /// The identities of a message and of those that led to it.
    fn chain(path: &Path, message: u64) -> Result<BTreeSet<String>> {
        let (mut causes, mut last) = (HashMap::new(), None);
        read_lines(path, |line| {
            causes.insert(line.id, line.cause);
            last = last.or((json!(line.id) == message).then_some(line.id));
            Ok(true)
        })?;
        let chain = std::iter::successors(last, |id| causes.remove(id)?);
        Ok(chain.map(|it| it.to_string()).collect())
    }

    pub(super) fn read(&self, path: &Path, is_json: bool) -> Result<Answer> {
        let mut chain = self.causes.map(|message| Self::chain(path, message)).transpose()?;
        let is_whole = self.count.is_some() || self.conversation.is_some() || chain.is_some();
        let last = self.last.or((self.mermaid && !is_whole).then_some(BEFORE));
        let (most, mut found, mut kept, mut roles) =
            (self.count.unwrap_or(usize::MAX), 0, VecDeque::new(), BTreeSet::new());
        let print = |line: &TraceLine| Answer::new(describe(line), json!(line)).print(is_json);
        read_lines(path, |line| {
            roles.extend([&line.from_role, &line.to_role].into_iter().flatten().cloned());
            if !self.passes(&line)
                || chain.as_mut().is_some_and(|it| !it.remove(&line.id.to_string()))
            {
                return Ok(true);
            }
            found += 1;
            if last.is_none() && !self.mermaid {
                return Ok(found <= most && print(&line)?);
            }
            kept.push_back(line);
            last.filter(|last| kept.len() > *last).map(|_| kept.pop_front());
            Ok(last.is_some() || found < most)
        })?;
        if found == 0 {
            self.check_names(&roles)?;
            say("note", "the file has no such mail");
        } else if self.mermaid && self.last.is_none() && last.is_some_and(|last| found > last) {
            say(
                "note",
                &format!("these are the last {BEFORE} of {found} messages; --last N shows more"),
            );
        }
        kept.truncate(most);
        if self.mermaid {
            let diagram = mermaid(kept.make_contiguous());
            return Ok(Answer::new(diagram.clone(), json!({"mermaid": diagram})));
        }
        kept.iter().try_for_each(|line| print(line).map(drop))?;
        Ok(Answer::new(String::new(), Value::Null))
    }
}
