//! What is followed all through a run: summaries of its metrics, and the condition that ends it.

use super::{
    condition::{Condition, Relation},
    plan::Declarations,
};
use crate::{Metric, Scenario};
use rolecall_input::{Given, Result, Unit, find, unknown};
use rolecall_kernel::Time;

const SUMMARIES: [(&str, &str); 3] = [
    ("peak", "The greatest value of"),
    ("peak_time", "The first time of the peak of"),
    ("mean", "The mean over time of"),
];
const STOP_TIME: &str = "stop_time";

/// On a metric, by its number.
type Bound = (usize, Relation, f64);

#[derive(Clone, Copy, Default)]
struct Summed {
    peak: Option<(f64, Time)>,
    sum: f64,
    count: f64,
}

impl Summed {
    fn with(self, time: Time, value: Option<f64>) -> Self {
        let Some(value) = value else { return self };
        let peak = self.peak.filter(|it| it.0 >= value).or(Some((value, time)));
        Self { peak, sum: self.sum + value, count: self.count + 1.0 }
    }
}

/// Metrics are numbered as a run reports them: the model's, the summaries, and the time of the stop.
#[derive(Clone, Default)]
pub(crate) struct Course {
    pub metrics: Vec<Metric>,
    /// The names of those that the user has picked.
    pub main: Vec<String>,
    /// Each with its metric, its kind, and the samples before the latest.
    summaries: Vec<(usize, &'static str, Summed)>,
    /// As it was written, too.
    pub stop: Option<(String, Condition<Bound>)>,
    warm_up: Time,
    unit: Unit,
    latest: Option<(Time, Vec<Option<f64>>)>,
    is_stopped: bool,
}

impl Course {
    pub fn new(model: &Declarations, scenario: &Scenario, warm_up: Time) -> Result<Self> {
        let (metrics, stop_when) =
            (&model.metrics, scenario.stop_when.as_ref().or(model.stop_when.as_ref()));
        let mut it =
            Self { metrics: metrics.to_vec(), warm_up, unit: model.unit, ..Self::default() };
        if let Some(given) = stop_when {
            let test = |name, relation, bound: Given| {
                Ok((it.find(&name)?, relation, bound.number(-1e300..=1e300)?))
            };
            it.stop = Some((given.text.clone(), Condition::read(given, test)?));
        }
        for given in &scenario.main_metrics {
            let name = match it.stop.as_ref().and(find(&given.text, &[STOP_TIME])) {
                Some(_) => STOP_TIME.into(),
                None => it.find(given).map(|at| it.metrics[at].name.clone())?,
            };
            it.main.extend((!it.main.contains(&name)).then_some(name));
        }
        if let Some(given) = stop_when {
            if metrics.iter().any(|it| it.name == STOP_TIME) {
                return Err(given.error(format!(
                    "gives the metric `{STOP_TIME}`, and the model has one of that name"
                )));
            }
            it.metrics.push(Metric::new(
                STOP_TIME,
                format!("When `{}` came to hold", given.text),
                it.unit.symbol(),
            ));
        }
        if !it.main.is_empty() {
            it.metrics
                .iter_mut()
                .for_each(|metric| metric.is_main = it.main.contains(&metric.name));
        } else if !it.metrics.iter().any(|metric| metric.is_main) {
            it.metrics.iter_mut().take(3).for_each(|metric| metric.is_main = true);
        }
        Ok(it)
    }

    /// A summary is added when it is first named.
    fn find(&mut self, given: &Given) -> Result<usize> {
        let names = Vec::from_iter(self.metrics.iter().map(|it| &*it.name));
        if let Some(at) = find(&given.text, &names) {
            return Ok(at);
        }
        let own = &names[..names.len() - self.summaries.len()];
        let (metric, kind) = given
            .text
            .rsplit_once('.')
            .ok_or_else(|| given.error(unknown("metric", &given.text, &names)))?;
        let metric = given.with(metric).one_of("metric", own)?;
        let (kind, meaning) =
            SUMMARIES[given.with(kind).one_of("summary", &SUMMARIES.map(|it| it.0))?];
        let (name, help) =
            (format!("{}.{kind}", own[metric]), format!("{meaning} {}", own[metric]));
        let unit =
            if kind == "peak_time" { self.unit.symbol() } else { &self.metrics[metric].unit };
        self.metrics.push(Metric::new(name, help, unit));
        self.summaries.push((metric, kind, Summed::default()));
        Ok(self.metrics.len() - 1)
    }

    /// Whether it needs no samples.
    pub fn is_idle(&self) -> bool {
        !self.has_summaries() && self.stop.is_none()
    }

    pub fn has_summaries(&self) -> bool {
        !self.summaries.is_empty()
    }

    /// Whether a metric speaks of the whole run, and not of one moment.
    pub fn is_summary(&self, metric: usize) -> bool {
        metric + self.summaries.len() + usize::from(self.stop.is_some()) >= self.metrics.len()
    }

    pub fn needs(&self, metric: usize) -> bool {
        let mut tests = self.stop.iter().flat_map(|it| it.1.0.iter().flatten());
        self.summaries.iter().any(|it| it.0 == metric) || tests.any(|it| it.0 == metric)
    }

    pub fn is_sampled_at(&self, time: Time) -> bool {
        self.latest.as_ref().is_some_and(|it| it.0 == time)
    }

    pub fn stops_at(&self, time: Time) -> bool {
        self.is_stopped && self.is_sampled_at(time)
    }

    /// Takes the model's metrics. A second sample of one time takes the place of the first.
    pub fn sample(&mut self, now: Time, values: Vec<Option<f64>>) {
        if let Some((time, before)) =
            self.latest.take().filter(|it| it.0 != now && it.0 >= self.warm_up)
        {
            self.summaries
                .iter_mut()
                .for_each(|(metric, _, summed)| *summed = summed.with(time, before[*metric]));
        }
        let values = self.complete(now, values);
        let passes = |(metric, relation, bound): &Bound| {
            values[*metric].is_some_and(|it| relation.holds(it, *bound))
        };
        self.is_stopped = self.stop.as_ref().is_some_and(|it| it.1.holds(passes));
        self.latest = Some((now, values));
    }

    /// All metrics, from the model's at present.
    pub fn complete(&self, now: Time, mut values: Vec<Option<f64>>) -> Vec<Option<f64>> {
        let earlier = self.latest.as_ref().filter(|it| it.0 != now && it.0 >= self.warm_up);
        for (metric, kind, summed) in &self.summaries {
            let summed =
                earlier.map_or(*summed, |(time, before)| summed.with(*time, before[*metric]));
            let Summed { peak, sum, count } =
                summed.with(now, values[*metric].filter(|_| now >= self.warm_up));
            values.push(peak.map(|(peak, time)| match *kind {
                "peak" => peak,
                "peak_time" => time.as_f64(),
                _ => sum / count,
            }));
        }
        values.extend(self.stop.as_ref().map(|_| self.stops_at(now).then(|| now.as_f64())));
        values
    }
}
