//! A bound that fails, in words and numbers.

use crate::system::Spec;
use rolecall_input::short;
use rolecall_kernel::Time;
use serde::{Deserialize, Serialize};
use std::fmt;

/// A bound that fails.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Lack {
    /// The composite whose bound it is.
    pub composite: String,
    /// What is bounded, in words.
    pub bound: String,
    /// What is needed.
    pub needs: f64,
    /// What there is.
    pub has: f64,
    /// The unit of both.
    pub unit: String,
}

impl Lack {
    pub(crate) fn capacity(
        spec: &Spec,
        composite: &str,
        capacity: usize,
        needs: f64,
        has: f64,
    ) -> Self {
        let (bound, unit) = spec.capacities[capacity].clone();
        Self { composite: composite.into(), bound, needs, has, unit }
    }

    pub(crate) fn total(
        spec: &Spec,
        composite: &str,
        role: usize,
        capacity: usize,
        has: f64,
    ) -> Self {
        let (role, lack) = (&spec.roles[role], Self::capacity(spec, composite, capacity, 0.0, has));
        Self {
            bound: format!("total {} in the role {}", lack.bound, role.name),
            needs: role.total[capacity],
            ..lack
        }
    }

    pub(crate) fn each(
        spec: &Spec,
        composite: &str,
        role: usize,
        capacity: usize,
        has: f64,
    ) -> Self {
        let (role, lack) = (&spec.roles[role], Self::capacity(spec, composite, capacity, 0.0, has));
        Self {
            bound: format!("{} of each {}", lack.bound, role.name),
            needs: role.each[capacity],
            ..lack
        }
    }

    pub(crate) fn players(spec: &Spec, composite: &str, role: usize, has: f64) -> Self {
        let role = &spec.roles[role];
        let each = spec.capacities.iter().zip(&role.each).filter(|(_, least)| **least > 0.0);
        let each: Vec<_> = each
            .map(|((name, unit), least)| format!("{name} of {} {unit}", short(*least)))
            .collect();
        let each = if each.is_empty() {
            String::new()
        } else {
            format!(", each with {}", each.join(" and "))
        };
        Self {
            needs: role.min as f64,
            has,
            ..Self::other(composite, &format!("players in the role {}{each}", role.name))
        }
    }

    pub(crate) fn time(composite: &str, takes: Time, left: Time) -> Self {
        Self {
            needs: takes.as_f64(),
            has: left.as_f64(),
            unit: "s".into(),
            ..Self::other(composite, "time before the deadline")
        }
    }

    pub(crate) fn other(composite: &str, bound: &str) -> Self {
        Self {
            composite: composite.into(),
            bound: bound.into(),
            needs: 1.0,
            has: 0.0,
            unit: String::new(),
        }
    }
}

impl fmt::Display for Lack {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let [needs, has, lacks] = [self.needs, self.has, self.needs - self.has]
            .map(|it| format!("{} {}", short(it), self.unit));
        let [needs, has, lacks] = [&needs, &has, &lacks].map(|it| it.trim_end());
        write!(
            f,
            "{} lacks {}: it needs {needs} and can have {has}, so it is short by {lacks}",
            self.composite, self.bound
        )
    }
}
