//! Distributions: their moments, their pinned draws, and how they are written.

use rolecall::prelude::*;

/// Each with its mean, its variance, and its first draw under seed 1.
const KNOWN: [(&str, f64, f64, f64); 13] = [
    ("exponential(mean=4)", 4.0, 16.0, 5.541151333084644),
    ("Exponential( rate = 4 )", 0.25, 0.0625, 0.3463219583177902),
    ("uniform(2, 8)", 5.0, 3.0, 6.498489448148181),
    ("normal(mean=3 sd=2)", 3.0, 4.0, 0.6849012572882165),
    ("lognormal(sd=10, mean=20)", 20.0, 100.0, 26.28875895413133),
    ("lognormal(mu=0, sigma=0.5)", 1.133148, 0.364696, 1.5030405562843177),
    ("gamma(shape=2, scale=3)", 6.0, 18.0, 8.867185423768053),
    ("weibull(shape=2, scale=3)", 2.658681, 1.931417, 1.6100187150907523),
    ("triangular(2, 4, 9)", 5.0, 2.166667, 6.040471059024942),
    ("poisson(30)", 30.0, 30.0, 34.0),
    ("binomial(n=200, p=0.25)", 50.0, 37.5, 55.0),
    ("weighted(1=3, 5=1)", 2.0, 3.0, 1.0),
    ("empirical(1, 2, 6)", 3.0, 4.666667, 6.0),
];

#[test]
fn each_has_its_mean_its_variance_and_its_pinned_draw() {
    for (text, mean, variance, first) in KNOWN {
        let (distribution, mut rng) = (text.parse::<Distribution>().unwrap(), Rng::new(1));
        let draws = Vec::from_iter((0..100_000).map(|_| distribution.draw(&mut rng)));
        let average = |of: &dyn Fn(f64) -> f64| draws.iter().map(|it| of(*it)).sum::<f64>() / 1e5;
        assert!((average(&|it| it) - mean).abs() < 4.0 * (variance / 1e5).sqrt(), "{text}");
        assert!((average(&|it| (it - mean).powi(2)) / variance - 1.0).abs() < 0.04, "{text}");
        assert!((draws[0] / first - 1.0).abs() < 1e-14, "{text}: {}", draws[0]);
    }
}

#[test]
fn what_could_be_read_in_two_ways_or_is_out_of_range_is_refused() {
    for (text, cause) in [
        ("exponential(5)", "`exponential(mean=…)` or `exponential(rate=…)`"),
        ("lognormal(3, 1)", "`lognormal(mean=…, sd=…)` or"),
        ("triangular(2, 9, 4)", "out of range, or of order"),
        ("normal(mean=1, sd=-1)", "out of range"),
        ("gamma(shape=2, scale=nan)", "`nan` is no number"),
        ("binomial(2.5, 0.5)", "out of range"),
        ("weighted(1=0)", "one above 0"),
        ("empirical()", "one number or more"),
        ("zipf(2)", "there is no distribution `zipf`"),
        ("five", "must be a number, or a form"),
    ] {
        let error = text.parse::<Distribution>().unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
    assert_eq!(
        Distribution::lognormal(20.0, 10.0).unwrap().to_string(),
        "lognormal(mean=20, sd=10)"
    );
}
