//! Finding processes that wait for each other for ever.
//!
//! A claim counts as blocked only if nothing else can make its agent go on. It is stuck if it could not
//! be granted even when all that are not stuck have released their servers.

use super::{Entry, State, Task};
use rolecall_kernel::{AgentId, Time};
use std::collections::BTreeMap;

/// A blocked claim that is in another's way at a pool: by so many servers that its agent holds, or else
/// by its place in the line.
#[derive(Clone, Copy)]
struct Obstacle {
    slot: u32,
    pool: usize,
    held: Option<f64>,
}

impl Entry {
    fn is_blocked(&self) -> bool {
        !self.is_granted
            && self.deadline == Time::MAX
            && self.envelope.is_sender_blocked()
            && matches!(self.task, Task::Hold | Task::Work(..))
    }
}

impl State {
    fn claims_of(&self, agent: AgentId) -> impl Iterator<Item = &Entry> {
        self.of_agents.get(agent).into_iter().flatten().map(|slot| self.entry(*slot))
    }

    fn obstacles(&self, entry: &Entry) -> Vec<Obstacle> {
        let mut obstacles = Vec::new();
        for (number, needed) in entry.needs() {
            let (pool, before) = (&self.pools[number], obstacles.len());
            let mut to_come = pool.kind.capacity() - pool.amount;
            for holder in pool.holders.iter().map(|it| self.entry(it.slot)) {
                if to_come >= needed {
                    break;
                }
                let held = holder.needs().find(|it| it.0 == number).map(|it| it.1);
                let blocked = self.claims_of(holder.agent()).find(|it| it.is_blocked());
                match blocked.filter(|_| matches!(holder.task, Task::Hold)) {
                    Some(claim) => {
                        obstacles.push(Obstacle { slot: claim.place.slot, pool: number, held })
                    }
                    None => to_come += held.unwrap_or_default(),
                }
            }
            if to_come >= needed {
                obstacles.truncate(before);
            }
            // An earlier claim for one server is stuck only if this one is.
            if pool.wide > 0 && !pool.kind.allows_overtaking() {
                let earlier = pool.lines[0].range(..entry.place).map(|it| self.entry(it.slot));
                let blocked = earlier.filter(|it| it.is_wide() && it.is_blocked());
                obstacles.extend(blocked.map(|it| Obstacle {
                    slot: it.place.slot,
                    pool: number,
                    held: None,
                }));
            }
        }
        obstacles
    }

    /// One of the obstacles that are decisive, as far as they are among the stuck.
    fn decisive(&self, slot: u32, stuck: &BTreeMap<u32, Vec<Obstacle>>) -> Option<Obstacle> {
        self.entry(slot).needs().find_map(|(pool, needed)| {
            let all =
                || stuck[&slot].iter().filter(|it| it.pool == pool && stuck.contains_key(&it.slot));
            let is_short = self.pools[pool].kind.capacity()
                - all().filter_map(|it| it.held).sum::<f64>()
                < needed;
            all().find(|it| is_short || it.held.is_none()).copied()
        })
    }

    /// The cycle in words, if the claim that has just come closes one.
    pub(super) fn deadlock(&self, slot: u32) -> Option<String> {
        let entry = self.entry(slot);
        let holds = || self.claims_of(entry.agent()).any(|it| it.is_granted);
        // A wide claim that is last in all its lines, and whose agent holds nothing, is in nobody's way.
        let is_ahead =
            || entry.needs().any(|it| self.pools[it.0].lines[0].last() != Some(&entry.place));
        if !entry.is_blocked() || !(holds() || (entry.is_wide() && is_ahead())) {
            return None;
        }
        let (mut stuck, mut unseen) = (BTreeMap::new(), vec![slot]);
        while let Some(next) = unseen.pop() {
            stuck.entry(next).or_insert_with(|| {
                let obstacles = self.obstacles(self.entry(next));
                unseen.extend(obstacles.iter().map(|it| it.slot));
                obstacles
            });
        }
        loop {
            let free = Vec::from_iter(
                stuck.keys().copied().filter(|it| self.decisive(*it, &stuck).is_none()),
            );
            if free.contains(&slot) {
                return None;
            } else if free.is_empty() {
                break;
            }
            free.iter().for_each(|it| _ = stuck.remove(it));
        }
        let (mut seen, mut steps) = (vec![slot], Vec::new());
        loop {
            let last = seen[seen.len() - 1];
            let Obstacle { slot: next, pool, held } = self.decisive(last, &stuck)?;
            let ([agent, other], name) =
                ([last, next].map(|it| self.entry(it).agent()), &self.pools[pool].name);
            steps.push(match held {
                Some(_) => format!("agent {agent} waits for `{name}`, which agent {other} holds"),
                None => format!("agent {agent} waits for `{name}` behind agent {other}"),
            });
            if seen.contains(&next) || steps.len() == 100 {
                return Some(format!(
                    "processes wait for each other for ever: {}",
                    steps.join("; ")
                ));
            }
            seen.push(next);
        }
    }
}
