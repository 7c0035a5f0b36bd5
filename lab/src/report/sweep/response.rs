//! One metric's final values against a sweep's axes.

use super::{Axis, Plan, Setting};
use crate::statistics::{Moments, seeds_behind};
use crate::{
    Estimate,
    report::{
        Page,
        plot::{Chart, Curve, HeatMap, MAX_CURVES, Style},
        sheet,
    },
    values::plain,
};
use anyhow::Result;
use serde_json::Value;
use std::collections::{BTreeMap, HashMap};

/// The most cells of a heat map, and dots of a hypercube.
const MAX_MARKS: usize = 5000;
const MAX_RANKED: usize = 16;

impl Axis {
    fn is_numeric(&self) -> bool {
        self.values.iter().all(Value::is_number)
    }

    /// Whether its values stand evenly spaced: words, and numbers that a linear axis would crush together.
    fn is_ranked(&self) -> bool {
        if self.values.len() > MAX_RANKED {
            return !self.values[0].is_number();
        }
        match Vec::from_iter(self.sorted().into_iter().filter_map(Value::as_f64))[..] {
            _ if !self.is_numeric() => true,
            ref all @ [least, _, .., most] => {
                all[(all.len() - 1) / 2] - least < (most - least) / 10.0
            }
            _ => false,
        }
    }

    pub(super) fn label(&self) -> String {
        if self.unit.is_empty() {
            self.key.clone()
        } else {
            format!("{} ({})", self.key, self.unit)
        }
    }

    /// Numbers rise, and words stand as they were given.
    pub(super) fn sorted(&self) -> Vec<&Value> {
        let mut values = Vec::from_iter(&self.values);
        values.sort_by(|a, b| a.as_f64().unwrap_or(0.0).total_cmp(&b.as_f64().unwrap_or(0.0)));
        values
    }

    fn chart(&self, metric: &str, curves: Vec<Curve>, style: Style) -> Chart {
        let categories =
            self.sorted().into_iter().filter(|_| self.is_ranked()).map(plain).collect();
        let style = if self.is_numeric() { style } else { Style::Points };
        Chart {
            labels: [self.label(), metric.into()],
            curves,
            style,
            categories,
            ..Chart::default()
        }
    }

    /// Where a cell of its column lies along x.
    fn x(&self, text: &str) -> Option<f64> {
        let rank = || self.sorted().iter().position(|it| plain(it) == text).map(|at| at as f64);
        if self.is_ranked() { rank() } else { sheet::number(text) }
    }
}

/// The estimate for each combination of some axes. The others are averaged out within each seed.
fn pooled<'a>(
    settings: &'a BTreeMap<usize, Setting>,
    metric: usize,
    axes: &[usize],
) -> HashMap<Vec<&'a str>, Estimate> {
    let mut cells = HashMap::<Vec<&str>, Vec<Moments>>::new();
    for Setting { values, finals, .. } in settings.values() {
        let seeds = cells.entry(axes.iter().map(|axis| &*values[*axis]).collect()).or_default();
        seeds.resize(seeds.len().max(finals[metric].len()), Moments::default());
        seeds.iter_mut().zip(&finals[metric]).for_each(|(seed, value)| seed.add(*value));
    }
    cells
        .into_iter()
        .map(|(key, seeds)| (key, Estimate::of(seeds.into_iter().map(Moments::mean))))
        .collect()
}

pub(super) fn draw(
    plan: &Plan,
    settings: &BTreeMap<usize, Setting>,
    at: usize,
    page: &mut Page,
) -> Result<()> {
    let (metric, axes) = (&plan.metrics[at], &plan.axes);
    if settings.values().all(|it| it.finals[at].iter().all(Option::is_none)) {
        return Ok(());
    }
    let (glossary, label) = (page.glossary.clone(), &page.glossary.metrics.label(metric));
    let key = |some: &[usize]| glossary.key(metric, some.iter().map(|it| &*axes[*it].key));
    let mean = |seeds: &str| format!("the mean of {seeds}, with its 95% interval");
    if plan.lhs.is_some() {
        for (number, axis) in axes.iter().enumerate().filter(|(_, it)| !it.values.is_empty()) {
            let point = |it: &Setting| {
                Some((axis.x(&it.values[number])?, Estimate::of(it.finals[at].iter().copied())))
            };
            let curve = Curve {
                name: String::new(),
                points: settings.values().take(MAX_MARKS).filter_map(point).collect(),
            };
            let caption = format!(
                "{metric} against {}. Each dot is a setting of all axes: {}.",
                axis.key,
                mean(&seeds_behind(curve.estimates()))
            );
            page.figure(
                format!("{metric}-by-{}", axis.key),
                &axis.chart(label, vec![curve], Style::Points),
                key(&[number]),
                caption,
            )?;
        }
        return Ok(());
    }
    let mut order = Vec::from_iter((0..axes.len()).filter(|it| !axes[*it].values.is_empty()));
    order.sort_by_key(|it| {
        std::cmp::Reverse((
            axes[*it].values.len() > 1,
            axes[*it].is_numeric(),
            axes[*it].values.len(),
        ))
    });
    let Some((&x, others)) = order.split_first() else { return Ok(()) };
    let others = Vec::from_iter(others.iter().copied().filter(|it| axes[*it].values.len() > 1));
    let keys = |some: &[usize]| Vec::from_iter(some.iter().map(|it| &*axes[*it].key)).join(", ");
    let averaged = |rest: &[usize]| {
        rest.first().map_or(String::new(), |_| format!(", averaged over {}", keys(rest)))
    };

    // As many axes as there are colours for get a curve for each of their combinations.
    let (mut names, mut shown) = (vec![Vec::new()], vec![x]);
    for &other in &others {
        if names.len() * axes[other].values.len() <= MAX_CURVES {
            let values = axes[other].sorted();
            names = names
                .iter()
                .flat_map(|name| values.iter().map(move |it| [&name[..], &[plain(it)]].concat()))
                .collect();
            shown.push(other);
        }
    }
    let (cells, rest) = (
        pooled(settings, at, &shown),
        Vec::from_iter(others.iter().copied().filter(|it| !shown.contains(it))),
    );
    let curve = |name: &Vec<String>| {
        let point = |value: &Value| {
            let value = plain(value);
            let key = Vec::from_iter([&value].into_iter().chain(name).map(|it| &**it));
            Some((axes[x].x(&value)?, *cells.get(&key)?))
        };
        Curve {
            name: name.join(", "),
            points: axes[x].sorted().into_iter().filter_map(point).collect(),
        }
    };
    let style = if axes[x].values.len() > 40 { Style::Bands } else { Style::Dotted };
    let chart = axes[x]
        .chart(label, names.iter().map(curve).collect(), style)
        .legend(&Vec::from_iter(shown[1..].iter().map(|it| axes[*it].label())).join(", "));
    let how = mean(&seeds_behind(cells.values()));
    let caption = format!("{metric} against {}{}: {how}.", axes[x].key, averaged(&rest));
    page.figure(format!("{metric}-by-{}", axes[x].key), &chart, key(&shown), caption)?;

    let fits = |y: &&usize| axes[**y].values.len() * axes[x].values.len() <= MAX_MARKS;
    let is_worth_it =
        |y: &&usize| rest.contains(y) || (axes[**y].is_numeric() && axes[**y].values.len() > 2);
    let Some(&y) = others.first().filter(fits).filter(is_worth_it) else { return Ok(()) };
    let (cells, ticks) = (
        pooled(settings, at, &[x, y]),
        [x, y].map(|it| Vec::from_iter(axes[it].sorted().into_iter().map(plain))),
    );
    let seeds = seeds_behind(cells.values());
    let estimates = ticks[1]
        .iter()
        .flat_map(|up| ticks[0].iter().map(|across| cells.get(&vec![&**across, &**up])));
    let cells = estimates.map(|it| Some((it?.mean?, it?.margin()))).collect();
    let mut map = HeatMap {
        labels: [axes[x].label(), axes[y].label(), label.clone()],
        ticks: ticks.clone(),
        cells,
    };
    let (subject, grey) = (
        format!("{metric} against {}{}", keys(&[x, y]), averaged(&others[1..])),
        map.cells.contains(&None),
    );
    let how = if map.is_numbered() { mean(&seeds) } else { format!("the mean of {seeds}") };
    let caption =
        format!("{subject}: {how}.{}", if grey { " Grey cells have no value." } else { "" });
    page.figure(format!("{metric}-map"), &map, key(&[x, y]), caption)?;
    if !map.is_numbered() && plan.seeds.get() > 1 {
        map.cells.iter_mut().for_each(|cell| *cell = cell.and_then(|it| Some((it.1?, None))));
        map.labels[2] = format!("± {label}");
        page.figure(
            format!("{metric}-map-interval"),
            &map,
            key(&[x, y]),
            format!("{subject}: half the width of the 95% interval."),
        )?;
    }
    Ok(())
}
