//! Shares as pairs of bars, ranked from the top.

use super::{Area, COLOURS, FONT, Figure, SIZE, TEXT, tick, write};
use crate::store::{number_cell, text_cell};
use anyhow::Result;
use plotters::{prelude::*, style::text_anchor::HPos};
use rolecall_input::printable;

const MAX_ROWS: usize = 14;

pub(crate) struct Bars {
    pub label: String,
    pub kinds: [&'static str; 2],
    /// For each kind, a value and the ends of its interval.
    pub rows: Vec<(String, [[f64; 3]; 2])>,
}

impl Bars {
    fn names_width(&self) -> u32 {
        20 + 10
            * self
                .rows
                .iter()
                .take(MAX_ROWS)
                .map(|it| it.0.chars().count())
                .max()
                .unwrap_or(0)
                .min(30) as u32
    }
}

impl Figure for Bars {
    fn width(&self) -> u32 {
        SIZE.0 - 80 + self.names_width()
    }

    fn rows(&self) -> Vec<Vec<String>> {
        let header = self
            .kinds
            .iter()
            .flat_map(|kind| ["", ", low", ", high"].map(|end| format!("{kind}{end}")));
        let row = |(name, bars): &(String, [[f64; 3]; 2])| {
            [text_cell(name)]
                .into_iter()
                .chain(bars.as_flattened().iter().map(|it| number_cell(Some(*it))))
                .collect()
        };
        [["factor".into()].into_iter().chain(header).collect()]
            .into_iter()
            .chain(self.rows.iter().map(row))
            .collect()
    }

    fn fill(&self, page: &Area) -> Result<()> {
        let rows = &self.rows[..self.rows.len().min(MAX_ROWS)];
        let ends = || rows.iter().flat_map(|it| it.1.as_flattened()).copied();
        let shares =
            ends().fold(0.0, f64::min).max(-0.5)..ends().fold(0.1, f64::max).min(1.5) * 1.04;
        let names = self.names_width();
        let mut chart = ChartBuilder::on(page)
            .margin(12)
            .margin_top(40)
            .margin_left(names)
            .x_label_area_size(52)
            .build_cartesian_2d(shares.clone(), 0.0..rows.len() as f64)?;
        let mut mesh = chart.configure_mesh();
        mesh.disable_y_mesh().max_light_lines(0).bold_line_style(BLACK.mix(0.08)).x_labels(8);
        mesh.x_desc(printable(&self.label))
            .x_label_formatter(&tick)
            .label_style((FONT, TEXT))
            .draw()?;
        for (at, (kind, colour)) in self.kinds.iter().zip(COLOURS).enumerate() {
            let left = names as i32 + 160 * at as i32;
            page.draw(&Rectangle::new([(left, 12), (left + 18, 26)], colour.filled()))?;
            write(page, kind, (left + 26, 20), TEXT, HPos::Left, BLACK)?;
        }
        for (rank, (name, bars)) in rows.iter().enumerate() {
            let middle = (rows.len() - rank) as f64 - 0.5;
            let (x, y) = chart.backend_coord(&(shares.start, middle));
            write(page, &format!("{name:.30}"), (x - 8, y), TEXT, HPos::Right, BLACK)?;
            for ((bar, colour), y) in bars.iter().zip(COLOURS).zip([middle + 0.18, middle - 0.18]) {
                let [value, low, high] = bar.map(|it| it.clamp(shares.start, shares.end));
                chart.draw_series([Rectangle::new(
                    [(0.0, y + 0.17), (value, y - 0.17)],
                    colour.filled(),
                )])?;
                chart.draw_series([PathElement::new(
                    [(low, y), (high, y)],
                    BLACK.stroke_width(2),
                )])?;
            }
        }
        Ok(())
    }
}
