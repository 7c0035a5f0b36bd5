//! A metric over two axes, as coloured cells.

use super::{Area, FONT, Figure, SIZE, TEXT, span, tick, write};
use crate::store::{number_cell, text_cell};
use anyhow::Result;
use plotters::{prelude::*, style::text_anchor::HPos};
use rolecall_input::printable;

/// The most cells along a side that have room for their numbers.
const MAX_NUMBERED: usize = 9;
const BAR_WIDTH: u32 = 110;

pub(crate) struct HeatMap {
    /// Of x, of y and of the colour.
    pub labels: [String; 3],
    pub ticks: [Vec<String>; 2],
    /// Row by row from the bottom: a value, and half the width of its interval.
    pub cells: Vec<Option<(f64, Option<f64>)>>,
}

impl HeatMap {
    pub fn is_numbered(&self) -> bool {
        self.ticks.iter().all(|ticks| ticks.len() <= MAX_NUMBERED)
    }

    fn draw(&self, page: &Area, figure: &Area, share: impl Fn(f64) -> f64) -> Result<()> {
        let [columns, rows] = self.ticks.each_ref().map(Vec::len);
        let widest = self.ticks[1].iter().map(|it| it.chars().count() as u32).max().unwrap_or(0);
        let mut chart = ChartBuilder::on(figure)
            .margin(12)
            .x_label_area_size(52)
            .y_label_area_size(44 + 9 * widest.min(24))
            .build_cartesian_2d(0.0..columns as f64, 0.0..rows as f64)?;
        let [across, up, _] = self.labels.each_ref().map(|label| printable(label));
        let mut mesh = chart.configure_mesh();
        mesh.x_labels(0).y_labels(0).x_desc(across).y_desc(up).label_style((FONT, TEXT)).draw()?;
        for (at, name) in
            self.ticks[0].iter().enumerate().step_by(columns.div_ceil(MAX_NUMBERED + 2))
        {
            let (x, y) = chart.backend_coord(&(at as f64 + 0.5, 0.0));
            write(page, name, (x, y + 16), TEXT, HPos::Center, BLACK)?;
        }
        for (at, name) in self.ticks[1].iter().enumerate().step_by(rows.div_ceil(MAX_NUMBERED + 2))
        {
            let (x, y) = chart.backend_coord(&(0.0, at as f64 + 0.5));
            write(page, name, (x - 8, y), TEXT, HPos::Right, BLACK)?;
        }
        for (at, cell) in self.cells.iter().enumerate() {
            let (x, y) = ((at % columns) as f64, (at / columns) as f64);
            let colour =
                cell.map_or(RGBColor(225, 225, 225), |it| ViridisRGB::get_color(share(it.0)));
            let corners = [(x, y), (x + 1.0, y + 1.0)];
            chart.draw_series(
                [colour.filled(), colour.into()].map(|it| Rectangle::new(corners, it)),
            )?;
            if let Some((value, margin)) = cell.filter(|_| self.is_numbered()) {
                let (x, y) = chart.backend_coord(&(x + 0.5, y + 0.5));
                let (ink, size) = (
                    if share(value) < 0.6 { WHITE } else { BLACK },
                    if columns.max(rows) > 6 { 14 } else { 17 },
                );
                let (value, margin) = crate::statistics::rounded(value, margin);
                write(
                    page,
                    &value,
                    (x, y - margin.as_ref().map_or(0, |_| 8)),
                    size,
                    HPos::Center,
                    ink,
                )?;
                margin.iter().try_for_each(|it| {
                    write(page, &format!("±{it}"), (x, y + 8), size - 2, HPos::Center, ink)
                })?;
            }
        }
        Ok(())
    }
}

impl Figure for HeatMap {
    fn width(&self) -> u32 {
        SIZE.0 + BAR_WIDTH
    }

    fn fill(&self, page: &Area) -> Result<()> {
        let range = span(self.cells.iter().flatten().map(|it| it.0), 0.0);
        let share =
            |value: f64| ((value - range.start) / (range.end - range.start)).clamp(0.0, 1.0);
        let (figure, bar) = page.split_horizontally(SIZE.0);
        self.draw(page, &figure, share)?;
        let mut bar = ChartBuilder::on(&bar)
            .margin_top(12)
            .margin_bottom(64)
            .right_y_label_area_size(BAR_WIDTH - 20)
            .build_cartesian_2d(0.0..1.0, range.clone())?;
        let level =
            |step: i32| range.start + (range.end - range.start) * f64::from(step.min(64)) / 64.0;
        bar.draw_series((0..64).map(|step| {
            let colour = ViridisRGB::get_color(f64::from(step) / 63.0);
            Rectangle::new([(0.0, level(step)), (1.0, level(step + 2))], colour.filled())
        }))?;
        let mut mesh = bar.configure_mesh();
        mesh.disable_mesh().y_labels(6).y_desc(printable(&self.labels[2])).y_label_formatter(&tick);
        Ok(mesh.label_style((FONT, TEXT)).draw()?)
    }

    fn rows(&self) -> Vec<Vec<String>> {
        let places = self.ticks[1]
            .iter()
            .flat_map(|up| self.ticks[0].iter().map(move |across| [across, up]));
        let row = |([across, up], cell): ([&String; 2], &Option<(f64, Option<f64>)>)| {
            vec![
                text_cell(across),
                text_cell(up),
                number_cell(cell.map(|it| it.0)),
                number_cell(cell.and_then(|it| it.1)),
            ]
        };
        let header =
            self.labels.iter().map(|it| text_cell(it)).chain(["half of the interval".into()]);
        [header.collect()].into_iter().chain(places.zip(&self.cells).map(row)).collect()
    }
}
