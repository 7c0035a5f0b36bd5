//! A column of arrivals. They are times since the start, or dates, of which the earliest day is the start.

use jiff::{SignedDuration, civil, fmt::strtime::BrokenDownTime};
use rolecall::{Result, Time, anyhow, bail};

/// After `tidy`. The last of each list depends on whether days or months come first.
const DAY_FIRST: [&str; 4] = ["%Y %m %d", "%d %B %Y", "%B %d %Y", "%d %m %Y"];
const MONTH_FIRST: [&str; 4] = ["%Y %m %d", "%d %B %Y", "%B %d %Y", "%m %d %Y"];
const CLOCKS: [&str; 5] = ["", " %H:%M", " %H:%M:%S%.f", " %I:%M %p", " %I:%M:%S %p"];
const WEEKDAYS: [&str; 7] = ["MON", "TUE", "WED", "THU", "FRI", "SAT", "SUN"];

/// Puts spaces between the parts of the date, and takes a weekday and an offset from UTC off.
fn tidy(text: &str) -> (String, SignedDuration) {
    let text = text.to_uppercase();
    let (date, clock) =
        text.split_at(text.find(':').map_or(text.len(), |at| {
            text[..at].trim_end_matches(|c: char| c.is_ascii_digit()).len()
        }));
    let date = date.strip_suffix('T').unwrap_or(date).split(|c: char| !c.is_alphanumeric());
    let parts =
        date.filter(|part| !part.is_empty() && !WEEKDAYS.iter().any(|day| part.starts_with(day)));
    let (clock, offset) = clock.split_at(clock.find(['+', '-']).unwrap_or(clock.len()));
    let offset = BrokenDownTime::parse("%z", offset.replace(':', ""))
        .ok()
        .and_then(|it| it.offset())
        .map_or(Err(offset), |it| Ok(it.seconds()));
    let clock = clock
        .trim_end_matches("UTC")
        .trim_end_matches('Z')
        .replace("AM", " AM")
        .replace("PM", " PM");
    let words = Vec::from_iter(
        parts.chain(clock.split_whitespace()).chain(offset.err().filter(|it| !it.is_empty())),
    );
    (words.join(" "), SignedDuration::from_secs(offset.unwrap_or(0).into()))
}

fn dated(text: &str, dates: [&str; 4]) -> Option<(civil::DateTime, SignedDuration)> {
    let (text, offset) = tidy(text);
    let years = dates
        .into_iter()
        .flat_map(|date| [Some(date.into()), date.ends_with('Y').then(|| date.replace('Y', "y"))])
        .flatten();
    let dates = years.flat_map(|date: String| [date.replace('B', "b"), date]);
    let formats = dates.flat_map(|date| CLOCKS.map(|clock| format!("{date}{clock}")));
    let mut moments = formats.filter_map(|format| civil::DateTime::strptime(format, &text).ok());
    moments.find(|it| (1969..2200).contains(&it.year())).map(|moment| (moment, offset))
}

/// Seconds, or like `6h 30m`, `06:30` or `6:30 PM`.
fn since_start(text: &str) -> Option<f64> {
    let clock = |format: &str| {
        civil::Time::strptime(format.trim(), tidy(text).0)
            .ok()
            .map(|it| it.duration_since(civil::Time::midnight()))
    };
    let span = |text: &str| text.to_lowercase().parse::<SignedDuration>().ok();
    let span = span(text)
        .or_else(|| span(&format!("{text}:00")))
        .or_else(|| CLOCKS[3..].iter().copied().find_map(clock));
    text.parse().ok().or(span.map(|span| span.as_secs_f64()))
}

/// Each text is given with its line.
pub fn read(texts: &[(usize, String)]) -> Result<Vec<Time>> {
    let unclear =
        |(line, text): &(usize, String), why: &str| anyhow!("{line}: arrival: `{text:.60}` {why}");
    const UNKNOWN: &str =
        "is no time; write it like 2026-03-01 06:30, or from the start like 06:30 or 90m";
    let [days, months] = [DAY_FIRST, MONTH_FIRST]
        .map(|order| Vec::from_iter(texts.iter().map(|(_, text)| dated(text, order))));
    if days.iter().chain(&months).all(Option::is_none) {
        // Spreadsheets count days from 1900, which makes the years 2009 to 2064 these numbers.
        if texts.iter().all(|(_, text)| {
            text.replace(',', ".")
                .parse()
                .is_ok_and(|days: f64| (40_000.0..60_000.0).contains(&days))
        }) {
            bail!(unclear(
                &texts[0],
                "may be seconds or a spreadsheet's date; format the column as dates, or add an `s`"
            ));
        }
        let time = |it: &(usize, String)| {
            since_start(&it.1)
                .and_then(|seconds| Time::new(seconds).ok())
                .ok_or_else(|| unclear(it, UNKNOWN))
        };
        return texts.iter().map(time).collect();
    }
    let [days, months] = [days, months].map(|all| {
        all.iter().enumerate().map(|(at, it)| it.ok_or(at)).collect::<Result<Vec<_>, _>>()
    });
    let moments = match (days, months) {
        (Ok(days), Ok(months)) if days != months => {
            let at = days.iter().zip(&months).position(|(a, b)| a != b).unwrap_or(0);
            bail!(unclear(
                &texts[at],
                "may have its day or its month first; write dates like 2026-03-01"
            ))
        }
        (Ok(moments), _) | (_, Ok(moments)) => moments,
        (Err(one), Err(other)) => {
            let text = &texts[one.max(other)];
            bail!(unclear(
                text,
                if since_start(&text.1).is_some() {
                    "has no date, but other rows have"
                } else {
                    UNKNOWN
                }
            ))
        }
    };
    let since = |(moment, offset): &(civil::DateTime, SignedDuration)| {
        moment.duration_since(civil::DateTime::ZERO) - *offset
    };
    let start = moments
        .iter()
        .min_by_key(|it| since(it))
        .map(|(moment, offset)| since(&(moment.start_of_day(), *offset)))
        .unwrap_or_default();
    Ok(moments
        .iter()
        .map(|it| Time::new((since(it) - start).as_secs_f64()))
        .collect::<Result<_, _>>()?)
}
