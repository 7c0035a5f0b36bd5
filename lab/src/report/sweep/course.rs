//! A sweep's metrics over time. Each figure varies one axis, and holds the others.

use super::{Plan, Setting};
use crate::{
    report::{
        Page,
        plot::{Chart, Curve, MAX_CURVES},
        sheet,
    },
    statistics::{Moments, seeds_behind},
    values::plain,
};
use anyhow::Result;
use std::{collections::BTreeMap, path::Path};

const MAX_AXES: usize = 4;

/// The settings of one figure.
struct Family {
    /// The axes in which they differ.
    axes: Vec<usize>,
    settings: Vec<usize>,
}

/// A few, evenly spread.
fn some_of(all: Vec<usize>) -> Vec<usize> {
    if all.len() > MAX_CURVES {
        (0..5).map(|at| all[at * (all.len() - 1) / 4]).collect()
    } else {
        all
    }
}

/// Where no two settings differ in one axis alone, as in a hypercube, there is one family for all axes.
fn families(plan: &Plan, settings: &BTreeMap<usize, Setting>) -> Vec<Family> {
    let ended = || settings.iter().filter(|it| !it.1.ended.is_empty());
    let family = |axis: usize| {
        let mut alike = BTreeMap::<_, Vec<usize>>::new();
        for (number, it) in ended() {
            alike
                .entry([&it.values[..axis], &it.values[axis + 1..]].concat())
                .or_default()
                .push(*number);
        }
        // The others are held at their middle number, or their first word, if that is as complete as any.
        let usual = Vec::from_iter(plan.axes.iter().enumerate().filter(|it| it.0 != axis).map(
            |(_, it)| {
                let values = it.sorted();
                values
                    .get(if it.is_policy { 0 } else { values.len().saturating_sub(1) / 2 })
                    .map(|it| plain(it))
            },
        ));
        let likeness = |held: &Vec<String>| {
            held.iter().zip(&usual).filter(|it| Some(it.0) == it.1.as_ref()).count()
        };
        let (_, settings) =
            alike.into_iter().max_by_key(|(held, all)| (all.len(), likeness(held)))?;
        (settings.len() > 1).then(|| Family { axes: vec![axis], settings: some_of(settings) })
    };
    let families = Vec::from_iter((0..plan.axes.len()).filter_map(family).take(MAX_AXES));
    let mixed = || Family {
        axes: (0..plan.axes.len()).collect(),
        settings: some_of(ended().map(|it| *it.0).collect()),
    };
    if families.is_empty() { vec![mixed()] } else { families }
}

pub(super) fn draw(
    folder: &Path,
    plan: &Plan,
    settings: &BTreeMap<usize, Setting>,
    metrics: &[usize],
    page: &mut Page,
) -> Result<()> {
    let (families, axes) = (families(plan, settings), plan.axes.len());
    let mut chosen = BTreeMap::from_iter(
        families.iter().flat_map(|it| &it.settings).map(|it| (*it, BTreeMap::new())),
    );
    sheet::read(&folder.join("series.csv"), axes + 3 + plan.metrics.len(), |row| {
        let run = row[0].parse::<usize>().unwrap_or(0);
        if let Some((times, time)) =
            chosen.get_mut(&(run / plan.seeds)).zip(sheet::number(&row[axes + 2]))
            && settings[&(run / plan.seeds)].ended.contains(&run)
        {
            // The bits of numbers that are not negative are in their order.
            let moments = times
                .entry(time.to_bits())
                .or_insert_with(|| vec![Moments::default(); plan.metrics.len()]);
            moments
                .iter_mut()
                .zip(row.iter().skip(axes + 3))
                .for_each(|(it, cell)| it.add(sheet::number(cell)));
        }
    })?;
    for (&at, family) in metrics.iter().flat_map(|at| families.iter().map(move |it| (at, it))) {
        let (metric, varied) = (&plan.metrics[at], || family.axes.iter().map(|it| &plan.axes[*it]));
        let curve = |setting: &usize| Curve {
            name: Vec::from_iter(family.axes.iter().map(|it| &*settings[setting].values[*it]))
                .join(", "),
            points: (chosen[setting].iter().step_by(chosen[setting].len().div_ceil(1000).max(1)))
                .map(|(time, moments)| (f64::from_bits(*time), moments[at].estimate()))
                .collect(),
        };
        let chart = Chart::over_time(
            &plan.unit,
            &page.glossary.metrics.label(metric),
            family.settings.iter().map(curve).collect(),
        );
        let held = (0..axes).filter(|it| !family.axes.contains(it));
        let held = Vec::from_iter(held.map(|it| {
            format!("{}={}", plan.axes[it].key, settings[&family.settings[0]].values[it])
        }))
        .join(", ");
        let mut key = page.glossary.key(metric, plan.axes.iter().map(|it| &*it.key));
        key.extend((!held.is_empty()).then(|| format!("All curves have {held}.")));
        let (keys, seeds) = (
            Vec::from_iter(varied().map(|it| &*it.key)),
            seeds_behind(chart.curves.iter().flat_map(Curve::estimates)),
        );
        let by = if keys.is_empty() {
            String::new()
        } else {
            format!(" for {} settings of {}", family.settings.len(), keys.join(", "))
        };
        let caption =
            format!("{metric} over time{by}: the mean of {seeds}, with its 95% interval.");
        let name = if families.len() > 1 {
            format!("{metric}-over-time-by-{}", keys[0])
        } else {
            format!("{metric}-over-time")
        };
        page.figure(
            name,
            &chart.legend(&Vec::from_iter(varied().map(|it| it.label())).join(", ")),
            key,
            caption,
        )?;
    }
    Ok(())
}
