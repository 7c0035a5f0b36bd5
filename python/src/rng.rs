//! The random stream of the agent whose turn it is.

use crate::{context::with_host, failure::refused};
use pyo3::prelude::*;
use rolecall::process::Distribution;

/// An agent's random numbers. They follow from the run's seed, whatever the others draw.
#[pyclass(frozen, subclass, module = "rolecall._native")]
pub struct Rng(Option<String>);

impl Rng {
    #[inline]
    fn draw<T>(&self, mut draw: impl FnMut(&mut rolecall::Rng) -> T) -> PyResult<T> {
        let mut drawn = None;
        with_host(|host| host.draw_from(self.0.as_deref(), &mut |rng| drawn = Some(draw(rng))))?;
        drawn.ok_or_else(|| {
            refused("a look at a run draws no random numbers, as that would change it")
        })
    }
}

#[pymethods]
impl Rng {
    #[new]
    #[pyo3(signature = (stream=None))]
    fn new(stream: Option<String>) -> Self {
        Self(stream)
    }

    /// A number from 0 up to 1.
    fn random(&self) -> PyResult<f64> {
        self.draw(rolecall::Rng::unit)
    }

    /// True with a probability.
    fn chance(&self, probability: f64) -> PyResult<bool> {
        if probability.is_nan() {
            Err(refused("nan is no probability"))
        } else {
            self.draw(|rng| rng.unit() < probability)
        }
    }

    /// A whole number from `low` up to `high`, or from 0 up to `low`. The end is left out.
    #[pyo3(signature = (low, high=None))]
    fn integers(&self, low: i64, high: Option<i64>) -> PyResult<i64> {
        let (low, high) = high.map_or((0, low), |high| (low, high));
        let count = high
            .checked_sub(low)
            .filter(|it| *it > 0)
            .ok_or_else(|| refused(format!("there is no number from {low} up to {high}")))?;
        self.draw(|rng| low + rng.below(count as usize) as i64)
    }

    /// One of some items, each as likely.
    fn choice<'py>(&self, items: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
        match items.len()? {
            0 => Err(refused("there is nothing to choose from")),
            count => items.get_item(self.draw(|rng| rng.below(count))?),
        }
    }

    #[pyo3(signature = (name, a, b=0.0, c=0.0))]
    fn _draw(&self, name: &str, a: f64, b: f64, c: f64) -> PyResult<f64> {
        let distribution = match name {
            "exponential" if a > 0.0 => return self.draw(|rng| rng.exponential(a)),
            "exponential" => Distribution::exponential(a),
            "uniform" => Distribution::uniform(a, b),
            "normal" => Distribution::normal(a, b),
            "lognormal" => Distribution::lognormal(a, b),
            "gamma" => Distribution::gamma(a, b),
            "weibull" => Distribution::weibull(a, b),
            "triangular" => Distribution::triangular(a, b, c),
            "poisson" => Distribution::poisson(a),
            "binomial" => Distribution::binomial(a, b),
            text => text.parse::<Distribution>().map_err(anyhow::Error::msg),
        };
        let distribution = distribution.map_err(refused)?;
        self.draw(|rng| distribution.draw(rng))
    }
}
