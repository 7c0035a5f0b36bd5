//! Numbers in a table's cells, with either decimal mark.

/// The decimal mark. The other of the two may then stand between thousands.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Mark {
    Point,
    Comma,
}

pub(crate) fn is_missing(cell: &str) -> bool {
    ["", "na", "n/a", "nan", "null", "none"].iter().any(|it| cell.eq_ignore_ascii_case(it))
}

/// Digits that a number would not keep: leading zeros, or more than a float holds.
pub(crate) fn is_code(cell: &str) -> bool {
    cell.bytes().all(|it| it.is_ascii_digit())
        && (cell.len() > 15 || (cell.len() > 1 && cell.starts_with('0')))
}

impl Mark {
    pub fn read(self, cell: &str) -> Option<f64> {
        if let Some(percent) = cell.strip_suffix('%') {
            return self.read_plain(percent.trim_end()).map(|it| it / 100.0);
        }
        self.read_plain(cell)
    }

    fn read_plain(self, cell: &str) -> Option<f64> {
        let finite = |text: &str| text.parse().ok().filter(|it: &f64| it.is_finite());
        if let Some(number) = finite(cell).filter(|_| self == Self::Point || !cell.contains('.')) {
            return Some(number);
        }
        let (mark, other) = if self == Self::Point { ('.', ',') } else { (',', '.') };
        let (sign, digits) = match cell.strip_prefix(['-', '−']) {
            Some(digits) => ("-", digits),
            None => ("", cell.strip_prefix('+').unwrap_or(cell)),
        };
        let (whole, fraction) = digits.split_once(mark).unwrap_or((digits, "0"));
        if !digits.starts_with(|c: char| c.is_ascii_digit() || c == mark)
            || digits == mark.encode_utf8(&mut [0; 4])
        {
            return None;
        }
        let groups = Vec::from_iter(
            whole.split(|c: char| c == other || c.is_whitespace() || "'’".contains(c)),
        );
        let is_grouped = groups[1..].iter().all(|it| it.len() == 3)
            && groups[0].len() <= 3
            && !whole.starts_with('0');
        (groups.len() == 1 || is_grouped)
            .then(|| finite(&format!("{sign}{}.{fraction}", groups.concat())))?
    }

    /// The one mark under which a cell is a number, if there is just one.
    pub fn shown_by(cell: &str) -> Option<Self> {
        match (Self::Point.read(cell), Self::Comma.read(cell)) {
            (Some(_), None) => Some(Self::Point),
            (None, Some(_)) => Some(Self::Comma),
            _ => None,
        }
    }
}

pub(crate) fn is_number(cell: &str) -> bool {
    Mark::Point.read(cell).or_else(|| Mark::Comma.read(cell)).is_some()
}

#[cfg(test)]
mod tests {
    use super::Mark::*;

    #[test]
    fn each_spelling_is_read_under_the_marks_that_it_fits() {
        for (cell, point, comma) in [
            ("12", Some(12.0), Some(12.0)),
            ("1.5", Some(1.5), None),
            ("−1,5", None, Some(-1.5)),
            ("1.234", Some(1.234), Some(1234.0)),
            ("0.125", Some(0.125), None),
            ("1,234.5", Some(1234.5), None),
            ("1 234 567,5", None, Some(1_234_567.5)),
            ("1,5E+03", None, Some(1500.0)),
            ("12.5 %", Some(0.125), None),
            ("1,23,4", None, None),
            ("inf", None, None),
            ("-", None, None),
            (",", None, None),
        ] {
            assert_eq!([Point.read(cell), Comma.read(cell)], [point, comma], "{cell}");
        }
    }
}
