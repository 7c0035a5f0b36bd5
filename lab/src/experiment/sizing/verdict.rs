//! What a search for a design has shown, in words.

use crate::{Designs, Standing};
use rolecall_input::short;

pub(super) fn verdict(found: &Designs) -> String {
    let of = if found.kinds.is_empty() {
        String::new()
    } else {
        format!(" of {}", found.kinds.join(" or "))
    };
    let survive = found.survive.map(|count| match count {
        0 => "meet the goal".into(),
        1 => format!("survive any one loss{of}"),
        _ => format!("survive any {count} losses{of}"),
    });
    let reach =
        found.availability.map(|share| format!("reach an availability of {}", short(share)));
    let (task, count) =
        (Vec::from_iter(survive.into_iter().chain(reach)).join(" and "), found.designs);
    let limit = found.best.as_ref().map_or(f64::INFINITY, |best| best.cost);
    let open = Vec::from_iter(
        found.tried.iter().filter(|it| it.standing == Standing::Undecided && it.cost < limit),
    );
    let doubt = open.first().map_or(String::new(), |first| {
        let remedy = if first.reason.is_some() { "Raise `budget`" } else { "Give more --seeds or a longer --until" };
        let which = match open.len() {
            1 => "One design is".into(),
            many => format!("{many} designs are"),
        };
        format!(" {which} undecided and may be enough, from {} at a cost of {}. {remedy} to settle that.", first.setting(), short(first.cost))
    });
    match &found.best {
        Some(best) => {
            let claim = if found.is_optimum { "to" } else { "that is shown to" };
            format!(
                "The cheapest of the {count} designs {claim} {task} is {}, at a cost of {}.{doubt}",
                best.setting(),
                short(best.cost)
            )
        }
        None if found.interrupted => format!(
            "It was interrupted after {} of the {count} designs, with no answer.",
            found.tried.len()
        ),
        None if open.is_empty() => format!("None of the {count} designs can {task}."),
        None => format!("None of the {count} designs is shown to {task}.{doubt}"),
    }
}
