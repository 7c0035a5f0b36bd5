//! A fingerprint of a stage's state.

use super::{LENT, Stage};
use crate::{Result, World, codec::encode, error::shield};
use serde::Serialize;
use std::{any::Any, collections::BTreeSet, fmt};
use xxhash_rust::xxh3::Xxh3;

/// A hash of the clock, the world, the agents, their roles, and waiting timers and events.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Digest {
    /// The hash. It is shown as 32 hexadecimal digits.
    pub hash: u128,
    /// The types whose state it leaves out, because they are not
    /// [registered](crate::Kernel::register).
    pub omitted: Vec<&'static str>,
}

impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{:032x}", self.hash)
    }
}

impl<W: World> Stage<W> {
    /// The digest of the stage and of its activators' `events`. It fails if a type's serialisation does.
    pub fn digest(&self, events: &impl Serialize) -> Result<Digest> {
        shield(|| self.hash(events))
    }

    fn hash(&self, events: &impl Serialize) -> Result<Digest> {
        let (hasher, mut omitted) = (&mut Xxh3::new(), BTreeSet::new());
        let mut state = |value: &dyn Any, name: &'static str, hasher: &mut Xxh3| {
            match self.kernel().data_type(value.type_id()) {
                Some(data) => return (data.encode)(value, hasher),
                None if size_of_val(value) > 0 => {
                    _ = omitted.insert(self.kernel().type_name(value.type_id(), name))
                }
                None => {}
            }
            Ok(())
        };
        let land = self.floor.land.as_ref().expect(LENT);
        encode(&(self.now(), &land.chance, events, self.population()), hasher)?;
        state(&land.world, std::any::type_name::<W>(), hasher)?;
        for (id, slot) in self.floor.slots.of.iter() {
            let kind = &self.kinds[slot.pool()];
            let (agent, dice) = kind.pool.get(slot.index());
            encode(&(id, kind.name, dice), hasher)?;
            state(agent, kind.name, hasher)?;
        }
        let mut rosters: Vec<_> =
            self.floor.ledger.rosters.iter().filter(|roster| roster.count > 0).collect();
        rosters.sort_by_key(|roster| &roster.path);
        for roster in rosters {
            let players: Vec<_> = roster.players().filter(|agent| !agent.is_service()).collect();
            if !players.is_empty() {
                encode(&(&*roster.path, players), hasher)?;
            }
        }
        for (at, timer) in self.timers.iter() {
            encode(&(at, timer.ticket, timer.origin), hasher)?;
            if let Some(mail) = &timer.mail {
                state(mail.as_any(), mail.type_name(), hasher)?;
            }
        }
        Ok(Digest { hash: hasher.digest128(), omitted: omitted.into_iter().collect() })
    }
}
