//! The three comparison models at their two sizes.

use crate::bare;
use rolecall::lab::{Report, Run, Scenario};
use std::time::Duration;

/// One model at one size.
pub struct Workload {
    /// The model's name.
    pub model: &'static str,
    /// `small` or `large`.
    pub size: &'static str,
    /// The parameters, in the order in which the model declares them. A bare loop may take more.
    pub params: &'static [f64],
    /// The published mean and standard deviation of each metric at the end.
    pub expected: &'static [(&'static str, f64, f64)],
    /// Its bare loops, by name.
    pub bare: &'static [(&'static str, Implementation)],
}

/// Takes the parameters and a seed. Returns the time of set-up and steps, and the `expected` metrics.
pub type Implementation = fn(&[f64], u64) -> (Duration, Vec<f64>);

/// All six.
pub const WORKLOADS: [Workload; 6] = [
    Workload {
        model: "schelling",
        size: "small",
        params: &[40.0, 1000.0, 1.0, 3.0, 20.0],
        expected: &[("alike", 5.22, 0.09)],
        bare: &[
            ("bare, plain", bare::schelling::<false>),
            ("bare, vectorised", bare::schelling::<true>),
        ],
    },
    Workload {
        model: "schelling",
        size: "large",
        params: &[100.0, 8000.0, 2.0, 8.0, 20.0],
        expected: &[("alike", 16.29, 0.22)],
        bare: &[
            ("bare, plain", bare::schelling::<false>),
            ("bare, vectorised", bare::schelling::<true>),
        ],
    },
    Workload {
        model: "wolf-sheep",
        size: "small",
        params: &[25.0, 60.0, 40.0, 20.0, 0.2, 0.1],
        expected: &[("sheep", 87.0, 19.0), ("wolves", 36.0, 11.0), ("grass", 243.0, 43.0)],
        bare: &[("bare", bare::wolf_sheep)],
    },
    Workload {
        model: "wolf-sheep",
        size: "large",
        params: &[100.0, 1000.0, 500.0, 10.0, 0.4, 0.2],
        expected: &[("sheep", 1390.0, 150.0), ("wolves", 2600.0, 210.0), ("grass", 6100.0, 260.0)],
        bare: &[("bare", bare::wolf_sheep)],
    },
    Workload {
        model: "flocking",
        size: "small",
        params: &[100.0, 200.0, 5.0],
        expected: &[("alignment", 0.21, 0.10)],
        bare: &[("bare", bare::flocking)],
    },
    Workload {
        model: "flocking",
        size: "large",
        params: &[150.0, 400.0, 15.0],
        expected: &[("alignment", 0.13, 0.07)],
        bare: &[("bare", bare::flocking)],
    },
];

/// Runs a bundled model, and writes nothing.
pub fn execute(scenario: &Scenario, threads: usize) -> Report {
    let run = Run::new(&rolecall_demos::catalogue(), scenario).expect("valid parameters");
    run.threads(threads).execute().expect("no file is written")
}

impl Workload {
    /// Runs the bundled model. The time is its `elapsed_ms`.
    pub fn rolecall(&self, seed: u64) -> (Duration, Vec<f64>) {
        let catalogue = rolecall_demos::catalogue();
        let declared = catalogue.describe(self.model).expect("a bundled model").params;
        let set = |scenario: Scenario, (param, value): (&rolecall::lab::Param, _)| {
            scenario.set(&param.name, value)
        };
        let scenario = declared.iter().zip(self.params).fold(Scenario::new(self.model), set);
        let report = execute(&scenario.seed(seed), 1);
        let metric = |(name, ..): &(&str, _, _)| report.metric(name).expect("the run is done");
        (report.elapsed, self.expected.iter().map(metric).collect())
    }

    /// Checks an implementation's means over 30 seeds against the published ones.
    ///
    /// # Panics
    /// If one is off by more than 0.75 standard deviations, which is four standard errors.
    pub fn check(&self, who: &str, run: impl Fn(u64) -> (Duration, Vec<f64>)) {
        let runs: Vec<_> = (0..30).map(|seed| run(seed).1).collect();
        for (at, (metric, expected, sd)) in self.expected.iter().enumerate() {
            let mean = runs.iter().map(|metrics| metrics[at]).sum::<f64>() / 30.0;
            let (model, size) = (self.model, self.size);
            assert!(
                (mean - expected).abs() <= 0.75 * sd,
                "{who}, {size} {model}: {metric} is {mean}, not {expected}"
            );
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_bundled_models_agree_with_the_published_outcomes_at_both_sizes() {
        WORKLOADS.iter().for_each(|it| it.check("rolecall", |seed| it.rolecall(seed)));
    }

    #[test]
    fn so_do_the_bare_loops() {
        for it in &WORKLOADS {
            it.bare.iter().for_each(|(name, bare)| it.check(name, |seed| bare(it.params, seed)));
        }
    }
}
