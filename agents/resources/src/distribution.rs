//! Distributions, as values and as text. The drawing is `rand_distr`'s.

use anyhow::{Context, anyhow, bail, ensure};
use rand_distr::{
    Binomial, Distribution as _, Gamma, LogNormal, Poisson, Triangular, Weibull,
    weighted::WeightedIndex,
};
use rolecall_kernel::{Error, Result, Rng};
use serde::{Deserialize, Serialize};
use std::{fmt, str::FromStr, sync::Arc};

/// The ways to write each. Where there are two, or the order is not obvious, the names must be given.
const FORMS: [(&str, &[&[&str]], bool); 10] = [
    ("constant", &[&["value"]], true),
    ("exponential", &[&["mean"], &["rate"]], false),
    ("uniform", &[&["min", "max"]], true),
    ("normal", &[&["mean", "sd"]], true),
    ("lognormal", &[&["mean", "sd"], &["mu", "sigma"]], false),
    ("gamma", &[&["shape", "scale"], &["mean", "sd"]], false),
    ("weibull", &[&["shape", "scale"]], false),
    ("triangular", &[&["min", "mode", "max"]], true),
    ("poisson", &[&["mean"]], true),
    ("binomial", &[&["n", "p"]], true),
];
const NAMES: &str = "constant, exponential, uniform, normal, lognormal, gamma, weibull, triangular, poisson, \
    binomial, weighted and empirical";

#[derive(Clone, Debug)]
enum Shape {
    Constant(f64),
    Exponential(f64),
    Uniform(f64, f64),
    Normal(f64, f64),
    LogNormal(LogNormal<f64>),
    Gamma(Gamma<f64>),
    Weibull(Weibull<f64>),
    Triangular(Triangular<f64>),
    Poisson(Poisson<f64>),
    Binomial(Binomial),
    Weighted(Arc<(Vec<f64>, WeightedIndex<f64>)>),
    Empirical(Arc<[f64]>),
}

/// A distribution of numbers. As text it is a number, or a form such as `lognormal(mean=20, sd=10)`.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Distribution {
    shape: Shape,
    mean: f64,
    least: f64,
    text: Arc<str>,
}

fn joined(items: impl IntoIterator<Item = String>) -> String {
    Vec::from_iter(items).join(", ")
}

impl Distribution {
    /// A number from it.
    #[inline]
    pub fn draw(&self, rng: &mut Rng) -> f64 {
        match &self.shape {
            Shape::Constant(value) => *value,
            Shape::Exponential(rate) => rng.exponential(*rate),
            Shape::Uniform(min, max) => rng.uniform(*min..*max),
            Shape::Normal(mean, sd) => rng.normal(*mean, *sd),
            Shape::LogNormal(it) => it.sample(rng),
            Shape::Gamma(it) => it.sample(rng),
            Shape::Weibull(it) => it.sample(rng),
            Shape::Triangular(it) => it.sample(rng),
            Shape::Poisson(it) => it.sample(rng),
            Shape::Binomial(it) => it.sample(rng) as f64,
            Shape::Weighted(it) => it.0[it.1.sample(rng)],
            Shape::Empirical(values) => values[rng.below(values.len())],
        }
    }

    /// Its mean.
    pub fn mean(&self) -> f64 {
        self.mean
    }

    /// Whether it always gives one number.
    pub fn is_constant(&self) -> bool {
        self.least == self.mean
    }

    /// Whether it can stand for a time or a length. A normal one must have its mean four deviations above 0.
    pub fn is_never_negative(&self) -> bool {
        self.least >= 0.0
    }

    /// Each value with a chance in proportion to its weight.
    pub fn weighted(choices: impl IntoIterator<Item = (f64, f64)>) -> Result<Self> {
        let (values, weights): (Vec<_>, Vec<_>) = choices.into_iter().unzip();
        let text = joined(values.iter().zip(&weights).map(|it| format!("{}={}", it.0, it.1)));
        let is_finite = values.iter().chain(&weights).all(|it| it.is_finite());
        let sum: f64 = values.iter().zip(&weights).map(|(value, weight)| value * weight).sum();
        let (mean, least) = (sum / weights.iter().sum::<f64>(), least(&values));
        let index = WeightedIndex::new(weights).ok().filter(|_| is_finite);
        let index = index.context("`weighted` needs weights from 0 up, and one above 0")?;
        let shape = Shape::Weighted(Arc::new((values, index)));
        Ok(Self { shape, mean, least, text: format!("weighted({text})").into() })
    }

    /// One of some measured values, each as likely as the others.
    pub fn empirical(values: impl IntoIterator<Item = f64>) -> Result<Self> {
        let values = Arc::<[f64]>::from_iter(values);
        let is_sound = !values.is_empty() && values.iter().all(|it| it.is_finite());
        ensure!(is_sound, "`empirical` needs one number or more");
        let text = format!("empirical({})", joined(values.iter().map(f64::to_string))).into();
        let (mean, least) = (values.iter().sum::<f64>() / values.len() as f64, least(&values));
        Ok(Self { shape: Shape::Empirical(values), mean, least, text })
    }
}

fn least(values: &[f64]) -> f64 {
    values.iter().copied().fold(f64::INFINITY, f64::min)
}

fn mean_and_least(name: &str, first_key: &str, numbers: &[f64]) -> (f64, f64) {
    match (name, first_key, numbers) {
        ("constant", _, &[value]) => (value, value),
        ("uniform" | "triangular", ..) => {
            (numbers.iter().sum::<f64>() / numbers.len() as f64, numbers[0])
        }
        ("normal", _, &[mean, sd]) => (mean, mean - 4.0 * sd),
        (_, "mean", &[mean, 0.0]) => (mean, mean),
        (_, "rate", &[rate]) => (1.0 / rate, 0.0),
        (_, "mu", &[mu, sigma]) => (libm::exp(mu + sigma * sigma / 2.0), 0.0),
        ("weibull", _, &[shape, scale]) => (scale * libm::tgamma(1.0 + 1.0 / shape), 0.0),
        (_, "shape" | "n", &[one, other]) => (one * other, 0.0),
        _ => (numbers[0], 0.0),
    }
}

/// `None` if the numbers are out of range.
fn shape(name: &str, first_key: &str, numbers: &[f64]) -> Option<Shape> {
    Some(match (name, first_key, numbers) {
        ("constant", _, &[value]) => Shape::Constant(value),
        ("exponential", "mean", &[mean]) if mean > 0.0 => Shape::Exponential(1.0 / mean),
        ("exponential", "rate", &[rate]) if rate > 0.0 => Shape::Exponential(rate),
        ("exponential" | "poisson", "mean", &[0.0]) => Shape::Constant(0.0),
        ("uniform", _, &[min, max]) if min <= max => Shape::Uniform(min, max),
        ("normal", _, &[mean, sd]) if sd >= 0.0 => Shape::Normal(mean, sd),
        ("lognormal" | "gamma", "mean", &[mean, 0.0]) if mean >= 0.0 => Shape::Constant(mean),
        ("lognormal", "mean", &[mean, sd]) if mean > 0.0 => {
            Shape::LogNormal(LogNormal::from_mean_cv(mean, sd / mean).ok()?)
        }
        ("lognormal", "mu", &[mu, sigma]) if sigma >= 0.0 => {
            Shape::LogNormal(LogNormal::new(mu, sigma).ok()?)
        }
        ("gamma", "shape", &[shape, scale]) => Shape::Gamma(Gamma::new(shape, scale).ok()?),
        ("gamma", "mean", &[mean, sd]) if sd > 0.0 => {
            Shape::Gamma(Gamma::new(mean * mean / (sd * sd), sd * sd / mean).ok()?)
        }
        ("weibull", _, &[shape, scale]) => Shape::Weibull(Weibull::new(scale, shape).ok()?),
        ("triangular", _, &[min, mode, max]) => {
            Shape::Triangular(Triangular::new(min, max, mode).ok()?)
        }
        ("poisson", _, &[mean]) => Shape::Poisson(Poisson::new(mean).ok()?),
        ("binomial", _, &[n, p]) if n.fract() == 0.0 && (0.0..1e15).contains(&n) => {
            Shape::Binomial(Binomial::new(n as u64, p).ok()?)
        }
        _ => return None,
    })
}

fn number(text: &str) -> Result<f64> {
    let number = text.parse().ok().filter(|it: &f64| it.is_finite());
    number.with_context(|| format!("`{text:.40}` is no number"))
}

fn parse(text: &str) -> Result<Distribution> {
    let lower = text.to_lowercase().replace('=', " = ");
    let Some((name, rest)) = lower.strip_suffix(')').and_then(|it| it.split_once('(')) else {
        let hint = "it must be a number, or a form such as `exponential(mean=5)`";
        let mean = number(text).context(hint)?;
        return Ok(Distribution {
            shape: Shape::Constant(mean),
            mean,
            least: mean,
            text: text.into(),
        });
    };
    let words = Vec::from_iter(rest.split([',', ' ', '\t', '\n']).filter(|it| !it.is_empty()));
    let pair = |words: &[&'_ str]| matches!(words, [_, "=", _]);
    let pairs =
        words.chunks(3).all(pair).then(|| Vec::from_iter(words.chunks(3).map(|it| (it[0], it[2]))));
    let plain = || words.iter().map(|word| number(word)).collect::<Result<Vec<_>>>();
    let name = name.trim();
    let (_, forms, is_positional) = match name {
        "empirical" => return Distribution::empirical(plain()?),
        "weighted" => {
            let pairs = pairs.context("write `weighted(VALUE=WEIGHT, …)`")?.into_iter();
            let choices = pairs.map(|(value, weight)| Ok((number(value)?, number(weight)?)));
            return Distribution::weighted(choices.collect::<Result<Vec<_>>>()?);
        }
        _ => match FORMS.into_iter().find(|form| form.0 == name) {
            Some(form) => form,
            None => bail!("there is no distribution `{name:.40}`; there are {NAMES}"),
        },
    };
    let values = |keys: &[&str]| match &pairs {
        Some(pairs) if pairs.len() == keys.len() => {
            keys.iter().map(|key| Some(pairs.iter().find(|it| it.0 == *key)?.1)).collect()
        }
        None if is_positional && words.len() == keys.len() => Some(words.clone()),
        _ => None,
    };
    let Some((keys, values)) = forms.iter().find_map(|keys| Some((keys, values(keys)?))) else {
        let form = |keys: &&[&str]| {
            format!("`{name}({})`", joined(keys.iter().map(|it| format!("{it}=…"))))
        };
        bail!("write {}", Vec::from_iter(forms.iter().map(form)).join(" or "));
    };
    let numbers = values.into_iter().map(number).collect::<Result<Vec<_>>>()?;
    let shape =
        shape(name, keys[0], &numbers).context("its numbers are out of range, or of order")?;
    let (mean, least) = mean_and_least(name, keys[0], &numbers);
    Ok(Distribution { shape, mean, least, text: text.into() })
}

impl FromStr for Distribution {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        parse(text.trim()).map_err(|error| anyhow!("`{text:.80}` is no distribution: {error}"))
    }
}

impl TryFrom<String> for Distribution {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        text.parse()
    }
}

impl From<Distribution> for String {
    fn from(distribution: Distribution) -> Self {
        distribution.to_string()
    }
}

impl fmt::Display for Distribution {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(&self.text)
    }
}

macro_rules! constructors {
    ($($(#[$doc:meta])* $name:ident($($key:ident),*);)*) => {
        impl Distribution {$(
            $(#[$doc])*
            pub fn $name($($key: f64),*) -> Result<Self> {
                let keys = [$(format!("{}={}", stringify!($key), $key)),*];
                format!("{}({})", stringify!($name), joined(keys)).parse()
            }
        )*}
    };
}

constructors! {
    /// The wait for what happens `rate` times in a unit on average.
    exponential(rate);
    /// Any number between two.
    uniform(min, max);
    /// With a mean and a standard deviation.
    normal(mean, sd);
    /// With the mean and the standard deviation of its values, and not of their logarithms.
    lognormal(mean, sd);
    /// Its mean is `shape` times `scale`.
    gamma(shape, scale);
    /// With a `shape` above 1, the chance of an end grows with age.
    weibull(shape, scale);
    /// From the least value over the likeliest to the greatest.
    triangular(min, mode, max);
    /// A count of independent events.
    poisson(mean);
    /// The successes in `n` tries, each with the chance `p`.
    binomial(n, p);
}
