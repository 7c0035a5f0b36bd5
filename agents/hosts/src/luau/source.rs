//! What must be seen or changed in a script's text, as Luau's machine has no hook for it.

use std::ops::Range;

/// The end of a long string or comment such as `[==[ … ]==]`, if one begins at `at`.
fn long_bracket_end(source: &str, at: usize) -> Option<usize> {
    let rest = source[at..].strip_prefix('[')?;
    let level = rest.len() - rest.trim_start_matches('=').len();
    let closing = rest[level..].starts_with('[').then(|| format!("]{}]", "=".repeat(level)))?;
    Some(source[at..].find(&closing).map_or(source.len(), |end| at + end + closing.len()))
}

/// Where the text from `at` on first has one of `ends` without a backslash before it, and just past that.
fn text_end(source: &str, mut at: usize, ends: &[u8]) -> usize {
    while let Some(byte) = source.as_bytes().get(at) {
        if ends.contains(byte) {
            return at + 1;
        }
        // The braces of `\u{…}` are no interpolation.
        let escape = source.as_bytes()[at..].starts_with(b"\\u{");
        at += 1 + usize::from(*byte == b'\\') + usize::from(escape);
    }
    source.len()
}

/// Words, strings and single symbols, each with the number of brackets around it.
fn tokens(source: &str) -> Vec<(Range<usize>, usize)> {
    // For each open bracket, whether it is the `{` of an interpolated string.
    let (mut tokens, mut open, mut at) = (Vec::new(), Vec::new(), 0);
    while let Some(first) = source[at..].chars().next() {
        let (rest, is_word) = (&source[at..], |c: char| c.is_alphanumeric() || c == '_');
        let end = match first {
            '-' if rest.starts_with("--") => {
                let line_end = || rest.find('\n').map_or(source.len(), |end| at + end);
                at = long_bracket_end(source, at + 2).unwrap_or_else(line_end);
                continue;
            }
            '[' if let Some(end) = long_bracket_end(source, at) => end,
            '"' | '\'' => text_end(source, at + 1, &[first as u8]),
            '(' | '[' | '{' => {
                open.push(false);
                at + 1
            }
            ')' | ']' | '}' if open.pop() != Some(true) => at + 1,
            '`' | '}' => {
                let end = text_end(source, at + 1, b"`{");
                open.extend(source[..end].ends_with('{').then_some(true));
                end
            }
            _ if is_word(first) => rest.find(|c| !is_word(c)).map_or(source.len(), |end| at + end),
            _ => at + first.len_utf8(),
        };
        tokens.extend((!first.is_whitespace()).then_some((at..end, open.len())));
        at = end;
    }
    tokens
}

/// The script with the same lines, in which no address and no garbage collection can be observed.
/// Each `for … in` goes through the prelude's `__each`, and weak tables are strong.
pub(super) fn make_repeatable(source: &str) -> String {
    // For each loop whose `do` is still to come, its depth and whether `__each(` is open.
    let (tokens, mut loops) = (tokens(source), Vec::new());
    let (mut script, mut copied) = (String::new(), 0);
    for (number, (range, depth)) in tokens.iter().enumerate() {
        let next = tokens.get(number + 1).map(|(range, _)| &source[range.clone()]);
        let replacement = match &source[range.clone()] {
            "for" | "while" => {
                loops.push((*depth, false));
                continue;
            }
            "in" if next != Some("ipairs") => {
                loops.last_mut().into_iter().for_each(|(_, is_open)| *is_open = true);
                "in __each("
            }
            "do" if loops.pop_if(|it| it.0 == *depth).is_some_and(|it| it.1) => ") do",
            "__mode" => "__strong",
            "'__mode'" | "\"__mode\"" => "'__strong'",
            _ => continue,
        };
        script.extend([&source[copied..range.start], replacement]);
        copied = range.end;
    }
    script + &source[copied..]
}

/// The texts that follow `require`.
pub(crate) fn required(source: &str) -> Vec<&str> {
    let words = Vec::from_iter(tokens(source).into_iter().map(|(range, _)| &source[range]));
    let name = |at: usize| match words[at..] {
        ["require", "(", name, ")", ..] | ["require", name, ..] => {
            name.strip_prefix(['"', '\''])?.strip_suffix(['"', '\''])
        }
        _ => None,
    };
    (0..words.len())
        .filter(|at| *at == 0 || ![".", ":"].contains(&words[at - 1]))
        .filter_map(name)
        .collect()
}

/// The names after a dot that the script assigns to, as in `self.a, self.b = 1, 2` or `self.c += 1`.
pub(crate) fn assigned_fields(source: &str) -> Vec<&str> {
    let words = Vec::from_iter(tokens(source).into_iter().map(|(range, _)| &source[range]));
    let is_assigned = |mut rest: &[&str]| loop {
        rest = match rest {
            ["=", "=", ..] => return false,
            ["=", ..] | ["+" | "-" | "*" | "/" | "%" | "^", "=", ..] => return true,
            [",", _, ".", _, rest @ ..] | [",", _, rest @ ..] => rest,
            _ => return false,
        };
    };
    let fields =
        (1..words.len()).filter(|at| words[at - 1] == "." && is_assigned(&words[at + 1..]));
    fields.map(|at| words[at]).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_loops_are_changed_and_never_texts_or_comments() {
        for (source, changed) in [
            ("for k in t do do end end", "for k in __each( t ) do do end end"),
            ("for _, v in ipairs(t) do end for i = 1, 2 do end", ""),
            (
                "for k in f(function() do end while a do end end) -- do\ndo end",
                "for k in __each( f(function() do end while a do end end) -- do\n) do end",
            ),
            (
                r#"x = "for a in b do \" in" .. 'é in' .. [=[ ]] for a in b do ]=] --[[ for a in b do ]]"#,
                "",
            ),
            (
                "x = `\\u{41} for a in b do {f({1})} \\{ for a in b do` for k in t do end",
                "x = `\\u{41} for a in b do {f({1})} \\{ for a in b do` for k in __each( t ) do end",
            ),
            ("x = '\\é", ""),
        ] {
            assert_eq!(make_repeatable(source), if changed.is_empty() { source } else { changed });
        }
    }

    #[test]
    fn a_field_that_is_only_read_is_not_assigned() {
        let source =
            "self.a, n, s.b = 1 s.c += f(s.d, s.e) if s.f == 1 then t = {g = s.h} end -- s.i = 1";
        assert_eq!(assigned_fields(source), ["a", "b", "c"]);
    }
}
