//! When an instant runs away, the guests that feed it are removed before the run is given up.

use super::Stage;
use crate::{AgentId, World, outbox::Origin};
use anyhow::anyhow;
use std::mem::take;

impl<W: World> Stage<W> {
    pub(super) fn is_guest(&self, agent: AgentId) -> bool {
        let slot = self.floor.slots.of.get(agent);
        slot.is_some_and(|slot| self.kinds[slot.pool()].is_guest)
    }

    /// Fails an agent for `cause` if it is a guest, and says whether it is.
    #[cold]
    pub(super) fn expel(&mut self, origin: Origin, cause: &str) -> bool {
        let is_guest = self.is_guest(origin.by);
        if is_guest && self.floor.slots.alive(origin.by).is_some() {
            self.fail(origin, anyhow!("{cause}"));
        }
        is_guest
    }

    /// Expels the guests that have influences or requests pending, and drops those.
    /// False if there are none.
    pub(super) fn expel_pending(&mut self, cause: &str) -> bool {
        let mut out = take(&mut self.floor.out);
        let before = out.requests.len() + out.origins.len();
        out.requests.retain(|(origin, _)| !self.expel(*origin, cause));
        let influences = take(&mut out.origins).into_iter().zip(take(&mut out.influences));
        (out.origins, out.influences) =
            influences.filter(|(origin, _)| !self.expel(*origin, cause)).unzip();
        let after = out.requests.len() + out.origins.len();
        self.floor.out = out;
        after < before
    }
}
