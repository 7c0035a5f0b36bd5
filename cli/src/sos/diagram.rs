//! An organisation as a picture: a box for each composite, with its children to its right.

use super::check::{components, facts, title};
use rolecall_sos::Outline;
use svg::{
    Document, Node,
    node::element::{Group, Path, Rectangle, Text},
};

/// In pixels. The font is of fixed width, so that text can be measured without it.
const LETTER: f64 = 7.3;
const LINE: f64 = 17.0;
const GAP: f64 = 12.0;

pub(super) fn draw(top: &Outline) -> String {
    let mut shapes = Group::new()
        .set("font-family", "DejaVu Sans Mono, Menlo, Consolas, monospace")
        .set("font-size", 12);
    let (right, bottom) = place(top, (GAP, GAP), &mut shapes);
    let (width, height) = (right + GAP, bottom + GAP);
    let paper = Rectangle::new().set("width", width).set("height", height).set("fill", "white");
    Document::new()
        .set("viewBox", (0, 0, width, height))
        .set("width", width)
        .set("height", height)
        .add(paper)
        .add(shapes)
        .to_string()
}

/// Returns how far it and its children reach, to the right and down.
fn place(it: &Outline, (x, y): (f64, f64), shapes: &mut Group) -> (f64, f64) {
    let styled = |lines: Vec<String>, colour, weight| {
        lines.into_iter().map(move |line| (rolecall_input::printable(&line), colour, weight))
    };
    let lines: Vec<_> = styled(vec![title(it)], "#111", "bold")
        .chain(styled(facts(it), "#444", "normal"))
        .chain(styled(components(it), "#0b5394", "normal"))
        .collect();
    let letters = lines.iter().map(|line| line.0.chars().count()).max().unwrap_or_default();
    let (width, height) = (letters as f64 * LETTER + 2.0 * GAP, lines.len() as f64 * LINE + GAP);
    let (fill, stroke) = if it.is_met { ("#f3f7fb", "#6b8299") } else { ("#fdf0ee", "#c0392b") };
    let frame = Rectangle::new().set("x", x).set("y", y).set("width", width).set("height", height);
    shapes.append(frame.set("rx", 5).set("fill", fill).set("stroke", stroke));
    for (row, (line, colour, weight)) in lines.into_iter().enumerate() {
        shapes.append(
            Text::new(line)
                .set("x", x + GAP)
                .set("y", y + 2.0 + LINE * (row + 1) as f64)
                .set("fill", colour)
                .set("font-weight", weight),
        );
    }
    let (edge, mut right, mut next) = (x + width, x + width, y);
    for child in &it.children {
        let link = format!("M{edge} {}h{GAP}V{}h{GAP}", y + GAP, next + GAP);
        shapes.append(Path::new().set("d", link).set("fill", "none").set("stroke", "#6b8299"));
        let reach = place(child, (edge + 2.0 * GAP, next), shapes);
        (right, next) = (right.max(reach.0), reach.1 + GAP);
    }
    (right, (next - GAP).max(y + height))
}
