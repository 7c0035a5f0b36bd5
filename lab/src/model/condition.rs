//! Conditions as users write them, such as `age >= 65 and not ill`.

use rolecall_input::{Given, Result};

const RELATIONS: [&str; 7] = [">=", "<=", "==", "!=", ">", "<", "="];

#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Relation(pub &'static str);

impl Relation {
    pub const EQUAL: Self = Self("==");

    /// The first in a text, with its two sides.
    pub fn split(given: &Given) -> Option<(Given, Self, Given)> {
        let (left, rest) = given.text.split_at(given.text.find(['<', '>', '=', '!', '~'])?);
        let rest = rest.strip_prefix("~=").map_or(rest.into(), |it| format!("!={it}"));
        let sign = RELATIONS.into_iter().find(|it| rest.starts_with(it))?;
        Some((given.with(left.trim()), Self(sign), given.with(rest[sign.len()..].trim())))
    }

    pub fn is_order(self) -> bool {
        self.0.starts_with(['<', '>'])
    }

    pub fn holds<T: PartialOrd>(self, left: T, right: T) -> bool {
        match self.0 {
            ">=" => left >= right,
            "<=" => left <= right,
            ">" => left > right,
            "<" => left < right,
            "!=" => left != right,
            _ => left == right,
        }
    }
}

/// Splits at a word that is outside quotation marks.
fn split_at_word<'a>(text: &'a str, word: &str) -> Vec<&'a str> {
    let (mut parts, mut start, mut quote) = (Vec::new(), 0, None);
    for (at, letter) in text.char_indices() {
        match quote {
            Some(mark) => quote = quote.filter(|_| letter != mark),
            None if ['"', '\''].contains(&letter) => quote = Some(letter),
            None if at >= start
                && text[at..].get(..word.len()).is_some_and(|it| it.eq_ignore_ascii_case(word)) =>
            {
                parts.push(&text[std::mem::replace(&mut start, at + word.len())..at]);
            }
            None => {}
        }
    }
    parts.push(&text[start..]);
    parts
}

/// Alternatives, each of tests that must all hold.
#[derive(Clone)]
pub(crate) struct Condition<T>(pub Vec<Vec<T>>);

impl<T> Condition<T> {
    /// A name alone is read as `NAME == true`, and after `not` as `NAME == false`.
    pub fn read(
        given: &Given,
        mut test: impl FnMut(Given, Relation, Given) -> Result<T>,
    ) -> Result<Self> {
        let mut read = |text: &str| {
            let (name, flag) =
                text.trim().strip_prefix("not ").map_or((text, "true"), |it| (it, "false"));
            let alone = || (given.with(name.trim()), Relation::EQUAL, given.with(flag));
            let (name, relation, value) = Relation::split(&given.with(text)).unwrap_or_else(alone);
            let is_quoted = value.text.starts_with(['"', '\'']);
            let is_nested = name.text.starts_with('(') || name.text.starts_with("not ");
            if name.text.is_empty()
                || value.text.is_empty()
                || is_nested
                || (!is_quoted && value.text.contains(['<', '>', '=', '&', '|', ',']))
                || (!is_quoted && value.text.contains(" not "))
            {
                return Err(given.must_be(
                    "comparisons such as `a >= 5`, joined by `and` or `or`, without brackets, and with any long text in quotes",
                ));
            }
            test(name, relation, value)
        };
        let alternatives = split_at_word(&given.text, " or ").into_iter();
        let all = alternatives
            .map(|text| split_at_word(text, " and ").into_iter().map(&mut read).collect());
        all.collect::<Result<_>>().map(Self)
    }

    pub fn holds(&self, passes: impl Fn(&T) -> bool) -> bool {
        self.0.iter().any(|tests| tests.iter().all(&passes))
    }
}
