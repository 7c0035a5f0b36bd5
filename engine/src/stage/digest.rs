//! A fingerprint of a stage's state.

use super::Stage;
use crate::Wake;
use rolecall_kernel::{Result, encode, shield};
use serde::Serialize;
use std::{any::Any, collections::BTreeSet, fmt};
use xxhash_rust::xxh3::Xxh3;

/// A hash of the clock, the world, the agents, their roles and sleep, and waiting timers and events.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Digest {
    /// The hash. It is shown as 32 hexadecimal digits.
    pub hash: u128,
    /// The types whose state it leaves out, because they are not
    /// [registered](rolecall_kernel::Kernel::register).
    pub omitted: Vec<&'static str>,
}

impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{:032x}", self.hash)
    }
}

impl Stage {
    /// The digest of the stage and of its activators' `events`. It fails if a type's serialisation does.
    pub fn digest(&self, events: &impl Serialize) -> Result<Digest> {
        shield(|| self.hash(events))
    }

    fn hash(&self, events: &impl Serialize) -> Result<Digest> {
        let (mut hasher, bytes, mut omitted) = (Xxh3::new(), &mut Vec::new(), BTreeSet::new());
        let mut state = |value: &dyn Any, name: &'static str, bytes: &mut Vec<u8>| {
            match self.kernel().data_type(value.type_id()) {
                Some(data) => return (data.encode)(value, bytes),
                None if size_of_val(value) > 0 => {
                    _ = omitted.insert(self.kernel().type_name(value.type_id(), name))
                }
                None => {}
            }
            Ok(())
        };
        let (world, world_rng) = self.world.peek().get();
        encode(&(self.now(), world_rng, events, self.population()), bytes)?;
        state(world, self.world.peek().type_name(), bytes)?;
        for (id, slot) in self.state.slots.of.iter() {
            let held = &self.types[slot.population()];
            let is_past = |wake: &&Wake| matches!(wake, Wake::At(at, _) if *at <= self.now());
            let wake = self.state.wakes.get(id).filter(|wake| !is_past(wake));
            held.population.show(slot.index(), &mut |agent, rng_state| {
                encode(&(id, held.name, rng_state, wake), bytes)?;
                // A future shows only in what it does.
                if held.is_process { Ok(()) } else { state(agent, held.name, bytes) }
            })?;
            if bytes.len() > 1 << 16 {
                hasher.update(bytes.drain(..).as_slice());
            }
        }
        let mut rosters: Vec<_> =
            self.state.ledger.rosters.iter().filter(|roster| roster.count > 0).collect();
        rosters.sort_by_key(|roster| &roster.path);
        for roster in rosters {
            let players: Vec<_> = roster.players().filter(|agent| !agent.is_service()).collect();
            if !players.is_empty() {
                encode(&(&*roster.path, players), bytes)?;
            }
        }
        for (at, timer) in self.timers.iter() {
            encode(&(at, timer.ticket, timer.origin), bytes)?;
            if let Some(mail) = &timer.mail {
                state(mail.as_any(), mail.type_name(), bytes)?;
            }
        }
        self.extras().into_iter().try_for_each(|extras| encode(&extras, bytes))?;
        hasher.update(bytes);
        Ok(Digest { hash: hasher.digest128(), omitted: omitted.into_iter().collect() })
    }
}
