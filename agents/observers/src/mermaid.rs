//! Mail as a sequence diagram.

use crate::TraceLine;
use serde_json::Value;

/// Mermaid reads most punctuation as syntax or as markup, so all but the plainest becomes a code.
fn escaped(text: &str) -> String {
    let escape = |c: char| match c.is_alphanumeric() || " .,/_-()[]{}=".contains(c) {
        true => c.into(),
        false => format!("#{};", u32::from(c)),
    };
    text.chars().map(escape).collect()
}

fn label(line: &TraceLine) -> String {
    let body = line.body.as_ref().filter(|body| !body.is_null()).map(Value::to_string);
    let body = body.unwrap_or_default().replace('"', "").replace(':', "=");
    let cut = if body.chars().count() > 60 { "…" } else { "" };
    let dead = line.reason.iter().map(|reason| format!(" (dead, since {reason})"));
    let kind = line.type_name.as_deref().unwrap_or("mail");
    escaped(format!("{kind} {body:.60}{cut}{}", dead.collect::<String>()).trim())
}

/// The text of a [Mermaid](https://mermaid.js.org) sequence diagram of some messages.
pub fn mermaid(lines: &[TraceLine]) -> String {
    let (mut text, mut seen) =
        (String::from("sequenceDiagram\n"), std::collections::HashSet::new());
    // Mail for which nobody could be chosen points back at its sender.
    let receiver = |line: &TraceLine| line.to.unwrap_or(line.from);
    let parties =
        lines.iter().flat_map(|it| [(it.from, &it.from_role), (receiver(it), &it.to_role)]);
    for (agent, role) in parties.filter(|(agent, _)| seen.insert(*agent)) {
        let role = escaped(role.as_deref().unwrap_or("agent"));
        text += &format!("    participant a{agent} as {role} {agent}\n");
    }
    for line in lines {
        let arrow = if line.reason.is_some() { "-x" } else { "->>" };
        text += &format!("    a{}{arrow}a{}: {}\n", line.from, receiver(line), label(line));
    }
    text
}
