//! What a threshold search has shown, in words.

use super::Found;
use crate::statistics::ALPHA;
use rolecall_input::short;

/// The attempts are in the order of the search, and `total` is the number of values in the range.
pub(super) fn verdict(found: &Found, total: usize, is_largest: bool) -> String {
    let Found { key, goal, share, seeds, threshold, possible, certain, untried, .. } = found;
    let tried = &found.attempts;
    let (most, lesser) = if is_largest { ("largest", "larger") } else { ("smallest", "smaller") };
    let claim = format!("{goal} in {}% of {seeds} runs", short(100.0 * share));
    let mut text = match (threshold, untried) {
        _ if found.interrupted => {
            return format!("The search was interrupted, so the {most} {key} is not known.");
        }
        (Some(value), 0) => format!("The {most} {key} with {claim} is {value}."),
        (Some(value), _) => format!(
            "Of the values that were tried, the {most} {key} with {claim} is {value}. \
             The search left out {untried} {lesser} ones, and one of those could be enough."
        ),
        (None, 0) => format!("No {key} in the range gives {claim}."),
        (None, _) => format!(
            "None of the {} values of {key} that were tried gives {claim}. \
             The range has {total}, and one of the others could.",
            tried.len()
        ),
    };
    let Some(possible) = possible else { return text };
    let short_of_it = tried.iter().take_while(|it| it.value != *possible).last();
    let shown = [
        certain.as_ref().map(|value| format!("{value} is enough")),
        short_of_it.map(|it| format!("{} falls short", it.value)),
    ];
    let shown = Vec::from_iter(shown.into_iter().flatten()).join(", and ");
    text.extend((!shown.is_empty()).then(|| format!(" With 95% confidence {shown}.")));
    if threshold.as_ref() != Some(possible) {
        text += &format!(" With more seeds, {possible} could prove to be enough.");
    }
    if threshold.is_some() && certain.is_none() {
        text += &match (ALPHA.ln() / share.ln()).ceil() {
            needed if needed > *seeds as f64 => {
                format!(" Showing a value to be enough takes {needed} seeds or more.")
            }
            _ => " No value is shown to be enough.".into(),
        };
    }
    if short_of_it.is_none() {
        text += &format!(" The range ends at {possible}, so a {lesser} value may be enough too.");
    }
    text
}
