//! Figures, as SVG.

mod bars;
mod heat;

pub(crate) use bars::Bars;
pub(crate) use heat::HeatMap;

use crate::{
    Estimate,
    store::{number_cell, text_cell},
    trajectory::Trajectory,
};
use anyhow::Result;
use plotters::{
    coord::Shift,
    prelude::*,
    style::text_anchor::{HPos, Pos, VPos},
};
use rolecall_input::Unit;
use rolecall_input::{printable, short};

/// Okabe and Ito's colours, which stay apart for colour-blind readers.
const COLOURS: [RGBColor; MAX_CURVES] = [
    RGBColor(0, 114, 178),
    RGBColor(213, 94, 0),
    RGBColor(0, 158, 115),
    RGBColor(204, 121, 167),
    RGBColor(230, 159, 0),
    RGBColor(86, 180, 233),
    RGBColor(0, 0, 0),
];
/// The most curves that have a colour each.
pub(crate) const MAX_CURVES: usize = 7;
const FONT: &str = "sans-serif";
/// Without a legend. At the width of a journal's column, the text is about 8 points.
const SIZE: (u32, u32) = (640, 420);
const TEXT: u32 = 19;

pub(crate) type Area<'a> = DrawingArea<SVGBackend<'a>, Shift>;

/// A named series of estimates.
pub(crate) struct Curve {
    pub name: String,
    pub points: Vec<(f64, Estimate)>,
}

impl Curve {
    pub fn of(name: &str, trajectory: &Trajectory) -> Self {
        let point =
            |&(time, mean)| (time, Estimate { n: 1, mean, sd: None, low: None, high: None });
        Self { name: name.into(), points: trajectory.0.iter().map(point).collect() }
    }

    pub fn estimates(&self) -> impl Iterator<Item = &Estimate> {
        self.points.iter().map(|(_, estimate)| estimate)
    }
}

#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) enum Style {
    /// Lines with bands around them.
    #[default]
    Bands,
    /// The same, with a dot at each point.
    Dotted,
    /// Dots with error bars.
    Points,
}

#[derive(Default)]
pub(crate) struct Chart {
    pub labels: [String; 2],
    pub curves: Vec<Curve>,
    pub style: Style,
    /// If x is no number, the name of 0, 1, 2 and so on.
    pub categories: Vec<String>,
    /// Dashed lines at some x, and at some y.
    pub rules: [Vec<f64>; 2],
    /// Marks along the top, at some x.
    pub ticks: Vec<f64>,
    pub title: String,
    pub legend: String,
}

/// A file's name for each of some figures, made from its own.
pub(crate) fn file_names<'a>(figures: impl IntoIterator<Item = &'a str>) -> Vec<String> {
    let mut names = Vec::new();
    for (number, figure) in figures.into_iter().enumerate() {
        let plain = figure.replace(|c: char| !c.is_alphanumeric() && c != '-', "_").to_lowercase();
        let name = Some(format!("{plain:.60}.svg")).filter(|name| !names.contains(name));
        names.push(name.unwrap_or(format!("{plain:.60}.{number}.svg")));
    }
    names
}

fn span(values: impl Iterator<Item = f64>, padding: f64) -> std::ops::Range<f64> {
    let (low, high) =
        values.fold((f64::MAX, f64::MIN), |(low, high), it| (low.min(it), high.max(it)));
    match high - low {
        width if low > high || !(2.0 * width).is_finite() => 0.0..1.0,
        width if width <= 1e-9 * high.abs() || width < 1e-300 => {
            low - high.abs().max(1.0) / 2.0..high + high.abs().max(1.0) / 2.0
        }
        width => low - padding * width..high + padding * width,
    }
}

fn tick(value: &f64) -> String {
    short(format!("{value:.12e}").parse().ok().filter(|it: &f64| it.abs() > 1e-14).unwrap_or(0.0))
}

fn write(
    area: &Area,
    text: &str,
    at: (i32, i32),
    size: u32,
    side: HPos,
    colour: RGBColor,
) -> Result<()> {
    let style = (FONT, size).into_text_style(area).color(&colour).pos(Pos::new(side, VPos::Center));
    Ok(area.draw(&Text::new(printable(text), at, style))?)
}

/// Text in lines of up to so many characters, and no more than three.
fn wrapped(text: &str, width: usize) -> Vec<String> {
    let mut lines: Vec<String> = Vec::new();
    for word in text.split_whitespace() {
        match lines.last_mut().filter(|line| line.chars().count() + word.chars().count() < width) {
            Some(line) => *line += &format!(" {word}"),
            None => lines.push(word.into()),
        }
    }
    lines.truncate(3);
    lines
}

pub(crate) trait Figure {
    fn width(&self) -> u32;
    fn fill(&self, page: &Area) -> Result<()>;
    /// What it shows, with a header.
    fn rows(&self) -> Vec<Vec<String>>;

    /// With some explanations underneath. It scales with whatever holds it.
    fn svg(&self, key: &[String]) -> Result<String> {
        let key = Vec::from_iter(
            key.iter().flat_map(|it| wrapped(&it.replace('`', ""), self.width() as usize * 2 / 17)),
        );
        let (mut svg, height) = (String::new(), SIZE.1 + 20 * key.len() as u32);
        let area = SVGBackend::with_string(&mut svg, (self.width(), height)).into_drawing_area();
        area.fill(&WHITE)?;
        self.fill(&area.split_vertically(SIZE.1).0)?;
        for (line, row) in key.iter().zip(0..) {
            write(
                &area,
                line,
                (12, SIZE.1 as i32 + 6 + 20 * row),
                18,
                HPos::Left,
                RGBColor(70, 80, 90),
            )?;
        }
        area.present()?;
        drop(area);
        Ok(svg)
    }

    fn csv(&self) -> Result<String> {
        let mut table = csv::Writer::from_writer(Vec::new());
        self.rows().iter().try_for_each(|row| table.write_record(row))?;
        Ok(String::from_utf8(table.into_inner()?)?)
    }
}

impl Chart {
    /// Curves whose x is a run's time, which is shown in minutes or hours if that is shorter.
    pub fn over_time(unit: &str, metric: &str, curves: Vec<Curve>) -> Self {
        Self { labels: [String::new(), metric.into()], curves, ..Self::default() }.in_time(unit)
    }

    pub fn in_time(mut self, unit: &str) -> Self {
        let end = self.curves.iter().flat_map(|it| &it.points).fold(0.0, |end, it| it.0.max(end));
        let seconds = Unit::ALL.into_iter().find(|it| it.name() == unit).and_then(Unit::seconds);
        let (label, scale) =
            seconds.map(f64::from).map_or(("time (steps)", 1.0), |unit| match end * unit {
                end if end > 604_800.0 || unit == 86_400.0 => ("time (days)", 86_400.0 / unit),
                end if end > 7200.0 => ("time (h)", 3600.0 / unit),
                end if end > 600.0 => ("time (min)", 60.0 / unit),
                _ => ("time (s)", 1.0 / unit),
            });
        let points = self.curves.iter_mut().flat_map(|it| &mut it.points).map(|it| &mut it.0);
        points.chain(&mut self.rules[0]).chain(&mut self.ticks).for_each(|x| *x /= scale);
        self.labels[0] = label.into();
        self
    }

    pub fn titled(self, title: String) -> Self {
        Self { title, ..self }
    }

    /// Gives it a legend with this heading.
    pub fn legend(self, heading: &str) -> Self {
        Self { legend: heading.into(), ..self }
    }

    fn draw(&self, page: &Area, figure: &Area) -> Result<()> {
        let (points, names) =
            (|| self.curves.iter().flat_map(|curve| &curve.points), &self.categories);
        let ys = points().flat_map(|(_, it)| [it.low, it.mean, it.high]).flatten();
        let ys = span(ys.chain(self.rules[1].iter().copied()), 0.04);
        let xs = match names.len() {
            0 => span(points().map(|it| it.0), if self.style == Style::Bands { 0.0 } else { 0.04 }),
            count => -0.5..count as f64 - 0.5,
        };
        let is_whole = points().all(|it| it.0.fract() == 0.0);
        let ticks = if is_whole { (xs.end - xs.start).clamp(2.0, 9.0) as usize + 1 } else { 8 };
        let mut chart = ChartBuilder::on(figure)
            .margin(12)
            .margin_right(24)
            .x_label_area_size(52)
            .y_label_area_size(84)
            .build_cartesian_2d(xs.clone(), ys.clone())?;
        chart
            .configure_mesh()
            .max_light_lines(0)
            .bold_line_style(BLACK.mix(0.08))
            .x_labels(if names.is_empty() { ticks } else { 0 })
            .y_labels(8)
            .x_desc(printable(&self.labels[0]))
            .y_desc(printable(&self.labels[1]))
            .x_label_formatter(&tick)
            .y_label_formatter(&tick)
            .label_style((FONT, TEXT))
            .draw()?;
        let letters =
            names.iter().map(|name| name.chars().count()).max().unwrap_or(1) * names.len();
        for (at, name) in names.iter().enumerate() {
            let (x, y) = chart.backend_coord(&(at as f64, ys.start));
            write(
                page,
                name,
                (x, y + 16),
                (1000 / letters.max(1) as u32).clamp(8, TEXT),
                HPos::Center,
                BLACK,
            )?;
        }
        let upright = self.rules[0].iter().filter(|x| (xs.start..=xs.end).contains(x));
        let upright = upright.map(|x| [(*x, ys.start), (*x, ys.end)]);
        for ends in upright.chain(self.rules[1].iter().map(|y| [(xs.start, *y), (xs.end, *y)])) {
            chart.draw_series(DashedLineSeries::new(ends, 5, 4, BLACK.mix(0.6).into()))?;
        }
        let ticks = self.ticks.iter().filter(|x| (xs.start..=xs.end).contains(x));
        chart.draw_series(
            ticks.map(|x| TriangleMarker::new((*x, ys.end), 5, COLOURS[1].filled())),
        )?;
        for (number, (curve, colour)) in self.curves.iter().zip(COLOURS.iter().cycle()).enumerate()
        {
            // The dots of one category stand side by side.
            let apart = number as f64 - (self.curves.len() - 1) as f64 / 2.0;
            let shift = if names.is_empty() { 0.0 } else { 0.1 * apart };
            let along = |part: fn(&Estimate) -> Option<f64>| {
                curve
                    .points
                    .iter()
                    .filter_map(move |(x, estimate)| Some((x + shift, part(estimate)?)))
            };
            if self.style == Style::Points {
                let bar =
                    |(low, high)| PathElement::new([low, high], colour.mix(0.6).stroke_width(2));
                chart.draw_series(along(|it| it.low).zip(along(|it| it.high)).map(bar))?;
            } else {
                let band: Vec<_> = along(|it| it.low).chain(along(|it| it.high).rev()).collect();
                chart.draw_series([Polygon::new(band, colour.mix(0.2))])?;
                chart.draw_series(LineSeries::new(along(|it| it.mean), colour.stroke_width(2)))?;
            }
            if self.style != Style::Bands || curve.points.len() == 1 {
                chart.draw_series(
                    along(|it| it.mean).map(|at| Circle::new(at, 4, colour.filled())),
                )?;
            }
        }
        Ok(())
    }
}

impl Figure for Chart {
    fn width(&self) -> u32 {
        let names = self.curves.iter().map(|it| it.name.chars().count() + 4);
        let longest = names.fold(self.legend.chars().count(), usize::max).min(60) as u32;
        SIZE.0 + if self.legend.is_empty() { 0 } else { 12 + 9 * longest }
    }

    fn fill(&self, page: &Area) -> Result<()> {
        let top = if self.title.is_empty() { 0 } else { 26 };
        write(page, &self.title, (SIZE.0 as i32 / 2 + 36, 18), TEXT, HPos::Center, BLACK)?;
        let (figure, legend) = page.margin(top, 0, 0, 0).split_horizontally(SIZE.0);
        self.draw(page, &figure)?;
        if !self.legend.is_empty() {
            write(&legend, &self.legend, (0, 26), TEXT, HPos::Left, BLACK)?;
            for ((curve, colour), row) in self.curves.iter().zip(COLOURS.iter().cycle()).zip(2..) {
                legend.draw(&PathElement::new(
                    [(0, 26 * row), (22, 26 * row)],
                    colour.stroke_width(3),
                ))?;
                write(&legend, &curve.name, (30, 26 * row), TEXT, HPos::Left, BLACK)?;
            }
        }
        Ok(())
    }

    fn rows(&self) -> Vec<Vec<String>> {
        let has_intervals =
            self.curves.iter().flat_map(Curve::estimates).any(|it| it.low.is_some());
        let columns = usize::from(self.legend.is_empty())..if has_intervals { 5 } else { 3 };
        let mut rows =
            vec![[&*self.legend, &self.labels[0], &self.labels[1], "low", "high"].map(text_cell)];
        for Curve { name, points } in &self.curves {
            for (x, it) in points {
                let x = self
                    .categories
                    .get(*x as usize)
                    .map_or_else(|| number_cell(Some(*x)), |it| text_cell(it));
                rows.push([
                    text_cell(name),
                    x,
                    number_cell(it.mean),
                    number_cell(it.low),
                    number_cell(it.high),
                ]);
            }
        }
        rows.iter().map(|row| row[columns.clone()].into()).collect()
    }
}
