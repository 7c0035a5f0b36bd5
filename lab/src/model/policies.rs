//! Policies as users spell them: `shuffled`, `buffered:first`, `poisson:2`.

use rolecall_activators::{Conflict, Policy};
use rolecall_input::{Given, Result, find};

const ALIASES: [(&str, &str); 3] =
    [("simultaneous", "buffered"), ("event-based", "events"), ("synchronous", "sequential")];

const SYNCHRONOUS: &str = "`synchronous` is taken to mean `sequential`, as in MaDKit; \
    for agents that all perceive one state, use `buffered`";

/// The policies that have names.
#[derive(Clone)]
pub(crate) struct Policies(pub Vec<Policy>);

impl Policies {
    /// Adds to `notes` what the user should be told.
    pub fn read(&self, given: &Given, notes: &mut Vec<String>) -> Result<Policy> {
        let (mut name, detail) =
            given.split(':').map_or((given.clone(), None), |(a, b)| (a, Some(b)));
        let names: Vec<_> = self.0.iter().map(Policy::name).collect();
        let alias = find(&name.text, &ALIASES.map(|(alias, _)| alias));
        if let Some((alias, meant)) =
            alias.filter(|_| find(&name.text, &names).is_none()).map(|at| ALIASES[at])
        {
            name = name.with(meant);
            if alias == "synchronous" && !notes.iter().any(|note| note == SYNCHRONOUS) {
                notes.push(SYNCHRONOUS.into());
            }
        }
        let policy = self.0[name.one_of("policy", &names)?].clone();
        match detail {
            None => Ok(policy),
            Some(rate) if policy.name() == "poisson" => {
                Ok(Policy::poisson(rate.number(1e-9..=1e6)?))
            }
            Some(rule) => with_conflict(policy, &rule),
        }
    }
}

pub(crate) fn with_conflict(policy: Policy, rule: &Given) -> Result<Policy> {
    let names: Vec<_> = Conflict::ALL.iter().map(|rule| rule.name()).collect();
    let misplaced = rule.error(format!(
        "`{policy}` takes no conflict rule, as its influences are never simultaneous; `buffered` does"
    ));
    policy.with_conflict(Conflict::ALL[rule.one_of("conflict rule", &names)?]).ok_or(misplaced)
}
