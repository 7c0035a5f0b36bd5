//! Rows of contenders that take turns, each with its ratio to the first and its target.

use crate::timing::{Spread, is_wanted};
use std::process::{Command, Stdio, exit};

/// Tells a child process which row, contender and round it is to measure.
const TRIAL: &str = "ROLECALL_TRIAL";

/// How the first contender of a row should compare with another.
#[derive(Clone, Copy)]
pub enum Target {
    /// The ratio is only shown.
    None,
    /// The first takes at most this many times as much.
    AtMost(f64),
    /// The other takes at least this many times as much.
    Ahead(f64),
}

type Measure<'a> = Box<dyn Fn(u64) -> f64 + 'a>;

/// One comparison, in which less is better.
pub struct Row<'a> {
    name: String,
    unit: &'static str,
    rounds: u64,
    is_apart: bool,
    contenders: Vec<(&'a str, Target, Measure<'a>)>,
}

impl<'a> Row<'a> {
    /// A row whose contenders run in this process, after a round to warm up.
    pub fn new(name: impl Into<String>, unit: &'static str, rounds: u64) -> Self {
        Self { name: name.into(), unit, rounds, is_apart: false, contenders: Vec::new() }
    }

    /// Gives each measurement a fresh process, so that none inherits another's heap.
    pub fn apart(self) -> Self {
        Self { is_apart: true, ..self }
    }

    /// Adds a contender, which is given the round's number.
    pub fn with(
        mut self,
        name: &'a str,
        target: Target,
        measure: impl Fn(u64) -> f64 + 'a,
    ) -> Self {
        self.contenders.push((name, target, Box::new(measure)));
        self
    }

    /// Whether this process is to measure it.
    pub fn is_due(&self) -> bool {
        is_wanted(&self.name) && std::env::var_os(TRIAL).is_none()
    }

    fn measure(&self, contender: usize, round: u64) -> f64 {
        if !self.is_apart {
            return self.contenders[contender].2(round);
        }
        let mut child = Command::new(std::env::current_exe().expect("this program has a path"));
        child.env(TRIAL, format!("{}/{contender}/{round}", self.name)).stderr(Stdio::inherit());
        let printed = child.output().expect("this program starts").stdout;
        String::from_utf8_lossy(&printed).trim().parse().expect("the trial ends with a number")
    }

    /// Measures and prints it, and returns the medians, unless the command line leaves it out.
    pub fn run(self) -> Option<Vec<f64>> {
        if let Ok(trial) = std::env::var(TRIAL) {
            let (contender, round) =
                trial.strip_prefix(&format!("{}/", self.name))?.split_once('/')?;
            println!(
                "{}",
                self.contenders[contender.parse::<usize>().ok()?].2(round.parse().ok()?)
            );
            exit(0);
        }
        self.is_due().then_some(())?;
        let (mut values, warm_up) =
            (vec![Vec::new(); self.contenders.len()], u64::from(!self.is_apart));
        for round in 0..warm_up + self.rounds {
            for (contender, values) in values.iter_mut().enumerate() {
                values.extend(Some(self.measure(contender, round)).filter(|_| round >= warm_up));
            }
        }
        let spreads = Vec::from_iter(values.into_iter().map(Spread::of));
        println!("{}: {}", self.name, self.unit);
        for (number, ((name, target, _), spread)) in
            self.contenders.iter().zip(&spreads).enumerate()
        {
            let ratio = (number > 0).then(|| judge(spreads[0].median() / spread.median(), *target));
            println!(
                "{}",
                format!("  {name:22} {spread:>24}   {}", ratio.unwrap_or_default()).trim_end()
            );
        }
        Some(spreads.into_iter().map(Spread::median).collect())
    }
}

/// Puts into words how the first contender's share of another's figure meets a target.
pub fn judge(share: f64, target: Target) -> String {
    let verdict = |holds| if holds { "holds" } else { "MISSED" };
    match target {
        Target::None => format!("{share:5.2} times that"),
        Target::AtMost(most) => {
            format!("{share:5.2} times that; at most {most}: {}", verdict(share <= most))
        }
        Target::Ahead(least) => {
            format!(
                "{:5.2} times ahead; at least {least}: {}",
                1.0 / share,
                verdict(1.0 / share >= least)
            )
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_target_holds_only_on_its_own_side() {
        let holds = |share, target| judge(share, target).ends_with("holds");
        assert!(holds(1.5, Target::AtMost(1.5)) && !holds(1.51, Target::AtMost(1.5)));
        assert!(holds(0.25, Target::Ahead(4.0)) && !holds(0.26, Target::Ahead(4.0)));
    }
}
