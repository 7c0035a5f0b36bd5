//! The migration from format 1, which held the stage's tables as they lay in memory.

use super::{
    AgentHead, Head, Snapshot,
    mail::{load_links, load_timers},
    roles::{Organisation, RoleRecord},
};
use crate::{Loader, Stage, Wake};
use rolecall_kernel::{AgentId, AgentMap, Result, RoleId, Ticket};
use std::sync::Arc;

/// The role, its name, its group, the seats, since when each was taken, the number of players, the
/// cursor, the watchers, and whether it was followed.
type Roster = (RoleId, Arc<str>, usize, Vec<AgentId>, Vec<u32>, usize, usize, Vec<Ticket>, bool);
/// The number of a roster, and of a seat in it.
type Seat = (u32, u32);

impl Stage {
    /// Like [`read`](Self::read), for a checkpoint of format 1.
    pub fn read_format_1(&self, from: &mut Loader) -> Result<Snapshot> {
        let (issuer, now, seed, world_rng, indexes, vacant) = from.get()?;
        let (wakes, removed, _allowance): (AgentMap<Wake>, _, usize) = from.get()?;
        let (mail, set_ups, first_dead_letter) = (from.get()?, from.get()?, None);
        let head = Head {
            issuer,
            now,
            seed,
            world_rng,
            indexes,
            vacant,
            removed,
            mail,
            first_dead_letter,
            set_ups,
        };
        let (world, mut agents) = (from.any_of(Some(self.world().type_id()))?, Vec::new());
        for _ in 0..from.get::<usize>()? {
            let ((id, rng_state, has_links), agent): ((_, _, bool), _) = (from.get()?, from.any()?);
            let links = has_links.then(|| load_links(from, &self.questions)).transpose()?;
            let (wake, role_wakes, roles) = (wakes.get(id).copied(), None, Vec::new());
            agents.push((
                AgentHead { id, rng_state, wake, role_wakes, roles, has_links },
                agent,
                links,
            ));
        }
        let (timers, (names, conversions, joins, groups)) = (load_timers(from)?, from.get()?);
        let role =
            |((_, name, _, seats, since, _, cursor, watchers, _), mail): (Roster, _)| RoleRecord {
                name,
                mail,
                players: seats.into_iter().zip(since).collect(),
                cursor,
                watchers,
            };
        let roles = from.get::<Vec<_>>()?.into_iter().map(role).collect();
        let (first, more): (AgentMap<Seat>, AgentMap<Vec<Seat>>) = from.get()?;
        for (agent, ..) in &mut agents {
            let seats =
                first.get(agent.id).into_iter().chain(more.get(agent.id).into_iter().flatten());
            agent.roles = seats.map(|(roster, _)| *roster).collect();
        }
        let organisation = Organisation { names, conversions, joins, groups, roles };
        Ok(Snapshot { head, world, agents, timers, organisation })
    }
}
