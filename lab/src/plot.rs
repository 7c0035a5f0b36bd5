//! Figures, as SVG.

use crate::Estimate;
use anyhow::Result;
use plotters::prelude::*;
use rolecall_input::short;

/// Okabe and Ito's colours, which stay apart for colour-blind readers.
const COLOURS: [RGBColor; 7] = [
    RGBColor(0, 114, 178),
    RGBColor(213, 94, 0),
    RGBColor(0, 158, 115),
    RGBColor(204, 121, 167),
    RGBColor(230, 159, 0),
    RGBColor(86, 180, 233),
    RGBColor(0, 0, 0),
];
const FONT: &str = "sans-serif";
const SIZE: (u32, u32) = (860, 440);
const LEGEND_WIDTH: u32 = 170;

/// A named line with a band around it.
pub(crate) struct Curve<'a> {
    pub name: &'a str,
    pub points: Vec<(f64, Estimate)>,
}

fn span(values: impl Iterator<Item = f64>, padding: f64) -> std::ops::Range<f64> {
    let (low, high) =
        values.fold((f64::MAX, f64::MIN), |(low, high), it| (low.min(it), high.max(it)));
    match high - low {
        _ if low > high => 0.0..1.0,
        width if width <= 1e-9 * high.abs() => {
            low - high.abs().max(1.0) / 2.0..high + high.abs().max(1.0) / 2.0
        }
        width => low - padding * width..high + padding * width,
    }
}

pub(crate) fn curves(
    title: &str,
    [x_label, y_label]: [&str; 2],
    curves: &[Curve],
) -> Result<String> {
    let points = || curves.iter().flat_map(|curve| &curve.points);
    let ys = points().flat_map(|(_, it)| [it.low, it.mean, it.high]).flatten();
    let mut svg = String::new();
    let page = SVGBackend::with_string(&mut svg, SIZE).into_drawing_area();
    page.fill(&WHITE)?;
    let (figure, legend) = page
        .margin(8, 0, 0, 0)
        .titled(title, (FONT, 19))?
        .split_horizontally(SIZE.0 - LEGEND_WIDTH);
    let mut chart = ChartBuilder::on(&figure)
        .margin(14)
        .x_label_area_size(44)
        .y_label_area_size(76)
        .build_cartesian_2d(span(points().map(|(x, _)| *x), 0.0), span(ys, 0.04))?;
    chart
        .configure_mesh()
        .max_light_lines(0)
        .bold_line_style(BLACK.mix(0.08))
        .x_desc(x_label)
        .y_desc(y_label)
        .x_label_formatter(&|x| short(*x))
        .y_label_formatter(&|y| short((y * 1e12).round() / 1e12))
        .label_style((FONT, 16))
        .draw()?;
    for ((curve, colour), row) in curves.iter().zip(COLOURS.iter().cycle()).zip(1..) {
        let along = |part: fn(&Estimate) -> Option<f64>| {
            curve.points.iter().filter_map(move |(x, estimate)| Some((*x, part(estimate)?)))
        };
        let band: Vec<_> = along(|it| it.low).chain(along(|it| it.high).rev()).collect();
        chart.draw_series([Polygon::new(band, colour.mix(0.2))])?;
        chart.draw_series(LineSeries::new(along(|it| it.mean), colour.stroke_width(2)))?;
        legend.draw(&PathElement::new([(0, 24 * row), (22, 24 * row)], colour.stroke_width(3)))?;
        legend.draw(&Text::new(curve.name, (30, 24 * row - 6), (FONT, 16)))?;
    }
    page.present()?;
    drop((chart, figure, legend, page));
    Ok(svg)
}
