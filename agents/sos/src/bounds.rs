//! A group's bounds, each as a least sum over its players: a maximum needs one player that is large
//! enough, and a minimum bars those that are too small.

use crate::system::{Fold, Group, Roles, Spec, members, reaches};

#[derive(Clone, Copy)]
pub(crate) enum About {
    Players(usize),
    Total(usize, usize),
    Capacity(usize),
}

#[derive(Clone, Copy)]
pub(crate) struct Bound {
    pub about: About,
    pub roles: Roles,
    pub needs: f64,
}

impl Bound {
    /// Those that ask for anything.
    pub fn all(spec: &Spec, group: &Group, mission: &[f64]) -> Vec<Self> {
        let mut all = Vec::new();
        let mut add = |about, roles, needs: f64| {
            all.extend((needs > 0.0).then_some(Self { about, roles, needs }))
        };
        for (number, role) in members(group.roles).map(|number| (number, &spec.roles[number])) {
            add(About::Players(number), 1 << number, role.min as f64);
            for (at, total) in role.total.iter().enumerate() {
                add(About::Total(number, at), 1 << number, *total);
            }
        }
        for (at, (formula, needs)) in group.formulas.iter().zip(mission).enumerate() {
            add(About::Capacity(at), formula.roles, *needs);
        }
        all
    }

    /// What one player adds to it.
    pub fn gain(&self, group: &Group, roles: Roles, capacities: &[f64]) -> f64 {
        match self.about {
            _ if roles & self.roles == 0 => 0.0,
            About::Players(_) => 1.0,
            About::Total(_, at) => capacities[at],
            About::Capacity(at) => {
                let formula = &group.formulas[at];
                match (formula.fold, formula.scale * capacities[formula.of]) {
                    (Fold::Sum, value) => value,
                    (Fold::Count, _) => formula.scale,
                    (_, value) => self.needs * f64::from(reaches(value, self.needs)),
                }
            }
        }
    }
}

/// The roles that a player cannot take, since it would bring a minimum below the mission.
pub(crate) fn barred(group: &Group, mission: &[f64], capacities: &[f64]) -> Roles {
    let too_small = group.formulas.iter().zip(mission).filter(|(formula, needs)| {
        formula.fold == Fold::Min && !reaches(formula.scale * capacities[formula.of], **needs)
    });
    too_small.fold(0, |all, (formula, _)| all | formula.roles)
}
