//! The page of a search for the cheapest design.

use super::{Page, sheet};
use crate::{
    Candidate, Designs, Standing,
    report::plot::{Chart, Curve, Style},
    values::plain,
};
use anyhow::Result;
use rolecall_input::InputError;
use serde::Deserialize;
use serde_json::Value;
use std::path::Path;

/// Past this, a design that has had no outage would be off any scale.
const MOST_NINES: f64 = 9.0;

fn nines(availability: f64) -> f64 {
    (-(1.0 - availability).log10()).min(MOST_NINES)
}

pub(super) fn describe(folder: &Path, record: &Value, page: &mut Page) -> Result<()> {
    let damaged =
        |error| InputError::new(format!("the record in {} is damaged: {error}", folder.display()));
    let found = Designs::deserialize(record).map_err(damaged)?;
    page.answer = found.verdict.clone();
    let varied = found.tried.iter().take(1).flat_map(|it| it.values.keys());
    let varied = Vec::from_iter(varied.filter_map(|it| page.glossary.params.explained(it)));
    if let Some(wanted) = found.availability {
        let means = found.tried.iter().filter_map(|it| it.availability).filter(|it| *it < 1.0);
        let top = means.chain([wanted]).map(nines).fold(0.0, f64::max) + 0.5;
        let point = |it: &Candidate| {
            let (mean, [low, high]) = it.availability.zip(it.bounds)?;
            Some((it.cost, sheet::estimate([mean, low, high].map(|it| Some(nines(it).min(top))))))
        };
        let curve = |(standing, name): (Standing, &str)| Curve {
            name: name.into(),
            points: found
                .tried
                .iter()
                .filter(|it| it.standing == standing)
                .filter_map(point)
                .collect(),
        };
        let standings = [
            (Standing::Enough, "enough"),
            (Standing::FallsShort, "falls short"),
            (Standing::Undecided, "undecided"),
        ];
        let chart = Chart {
            labels: [
                "cost of components and crews".into(),
                "availability in nines (3 is 0.999)".into(),
            ],
            curves: standings.map(curve).into(),
            style: Style::Points,
            rules: [Vec::from_iter(found.best.iter().map(|it| it.cost)), vec![nines(wanted)]],
            ..Chart::default()
        };
        let caption = "Each design that was run, with bounds that hold for all together with 95% confidence. What \
            reaches the top goes beyond it. The dashed lines are the availability that is wanted, and the cost of the answer.";
        let key = page.glossary.key("availability", []);
        page.figure("design".into(), &chart.legend("design"), key, caption.into())?;
    }
    let near = found.tried.iter().rev().map(Candidate::row);
    page.table(&["cost", "design", "result", ""], near);
    page.key(varied);
    page.method(record, &[plain(&record["command"])]);
    Ok(())
}
