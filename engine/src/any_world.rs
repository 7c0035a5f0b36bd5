//! A world whose type is not known, with its randomness and the influences that wait for it.

use crate::{
    AnyReaction, Bids, Claims, World,
    jobs::{run_jobs, thread_count},
    objects::{BATCH, prefetch},
    outbox::Outbox,
    reaction::{Census, WorldRng},
};
use anyhow::{Context, ensure};
use parking_lot::Mutex;
use rolecall_kernel::{
    AgentId, AgentMap, Result, Rng, Time,
    custody::{Origin, Payload},
    shield,
};
use std::{
    any::{Any, TypeId, type_name},
    marker::PhantomData,
    sync::Arc,
};
use tokio::sync::RwLock;

/// What of an outbox has the world's own types. The outbox has an origin for each influence.
pub(crate) struct Influences<W: World> {
    pub emitted: Vec<W::Influence>,
    /// Of the latest reaction. There is none for an agent that was killed first.
    pub outcomes: Vec<Option<W::Outcome>>,
}

impl<W: World> Influences<W> {
    #[inline]
    fn new() -> Self {
        Self { emitted: Vec::new(), outcomes: Vec::new() }
    }

    /// Adds a handler's last influence, and gives all of that handler's their origin.
    #[inline(always)]
    pub fn sign(&mut self, last: Option<W::Influence>, origin: &Origin, out: &mut Outbox) {
        if let Some(last) = last {
            self.emitted.push(last);
            out.origins.resize(self.emitted.len(), *origin);
        }
    }
}

/// Fewer influences than this are not worth another thread.
const LEAST_SHARE: usize = 4096;

fn are_distinct(origins: &[Origin]) -> bool {
    let mut seen = AgentMap::default();
    origins.iter().all(|origin| seen.insert(origin.by, ()).is_none())
}

/// What the world needs in order to react.
pub(crate) struct ReactionSite<'a> {
    pub now: Time,
    pub census: Census<'a>,
    pub out: &'a mut Outbox,
    /// Whose influence it has reacted to last.
    pub origin: Origin,
}

pub(crate) type NewInfluences = fn() -> Box<dyn Any + Send>;

pub(crate) trait AnyWorld: Any + Send + Sync {
    fn type_name(&self) -> &'static str;
    fn get(&self) -> (&dyn Any, &WorldRng);
    /// With its [`Influences`] in the middle.
    fn get_mut(&mut self) -> (&mut dyn Any, &mut dyn Any, &mut WorldRng);
    fn evolve(&self) -> fn(&mut dyn Any, AnyReaction);
    fn advance(&mut self, now: Time);
    fn replace(&mut self, world: Payload) -> Result;
    /// Makes empty [`Influences`], for handlers on another thread.
    fn new_influences(&self) -> NewInfluences;
    fn append(&mut self, influences: &mut dyn Any);
    fn retain(&mut self, keeps: &mut dyn FnMut() -> bool);
    /// `order` has the present number of each.
    fn reorder(&mut self, order: &[u32]);
    fn bids(&mut self, origins: &[Origin]) -> Bids;
    /// Turns those influences into outcomes that the world can carry out on threads.
    fn react_apart(&mut self, origins: &[Origin], granted: &[bool]);
    /// Turns the other influences into outcomes. Those that are not `granted` are refused, and those past
    /// its end are granted. Without it, they are [combined](World::combine).
    fn react(
        &mut self,
        origins: &[Origin],
        granted: Option<&[bool]>,
        site: &mut ReactionSite,
    ) -> Result;
    fn prefetch(&self, agents: &[AgentId]);
    fn remove(&mut self, agent: AgentId) -> Result;
}

pub(crate) struct WorldState<W: World> {
    pub world: W,
    pub rng: WorldRng,
    /// The lock is never taken. It lets threads share the world.
    pub influences: Mutex<Influences<W>>,
}

impl<W: World> WorldState<W> {
    #[inline]
    pub fn new(world: W, rng: WorldRng) -> Self {
        Self { world, rng, influences: Mutex::new(Influences::new()) }
    }

    #[inline(always)]
    pub fn of(world: &mut dyn AnyWorld) -> &mut Self {
        (world as &mut dyn Any).downcast_mut().expect("an agent lives in a world of its type")
    }
}

impl<W: World> AnyWorld for WorldState<W> {
    fn type_name(&self) -> &'static str {
        type_name::<W>()
    }

    fn get(&self) -> (&dyn Any, &WorldRng) {
        (&self.world, &self.rng)
    }

    fn get_mut(&mut self) -> (&mut dyn Any, &mut dyn Any, &mut WorldRng) {
        (&mut self.world, self.influences.get_mut(), &mut self.rng)
    }

    fn evolve(&self) -> fn(&mut dyn Any, AnyReaction) {
        |world, rx| world.downcast_mut::<W>().expect("it is this world").evolve(&mut rx.typed())
    }

    fn advance(&mut self, now: Time) {
        self.world.advance(now);
    }

    fn replace(&mut self, world: Payload) -> Result {
        self.world = world.open().context("the world is of another type")?;
        Ok(())
    }

    fn new_influences(&self) -> NewInfluences {
        || Box::new(Influences::<W>::new())
    }

    fn append(&mut self, influences: &mut dyn Any) {
        let theirs: &mut Influences<W> = influences.downcast_mut().expect("made by this world");
        self.influences.get_mut().emitted.append(&mut theirs.emitted);
    }

    fn retain(&mut self, keeps: &mut dyn FnMut() -> bool) {
        self.influences.get_mut().emitted.retain(|_| keeps());
    }

    fn reorder(&mut self, order: &[u32]) {
        let emitted = &mut self.influences.get_mut().emitted;
        let mut old = Vec::from_iter(emitted.drain(..).map(Some));
        emitted.extend(order.iter().map(|at| old[*at as usize].take().expect("each comes once")));
    }

    fn bids(&mut self, origins: &[Origin]) -> Bids {
        let (world, emitted) = (&self.world, &mut self.influences.get_mut().emitted);
        let share = origins.len().div_ceil(thread_count()).max(LEAST_SHARE);
        let mut shares = Vec::from_iter(origins.chunks(share).map(|_| Bids::default()));
        let parts = origins.chunks(share).zip(emitted.chunks_mut(share)).zip(&mut shares);
        run_jobs(Vec::from_iter(parts.map(|((origins, influences), share)| {
            Box::new(move || {
                let (mut claims, mut bids) = (Claims::default(), Bids::default());
                for (Origin { by, .. }, influence) in origins.iter().zip(influences) {
                    bids.add(*by, claims.of(world, *by, influence));
                }
                *share = bids;
            }) as _
        })));
        shares.into_iter().reduce(Bids::join).unwrap_or_default()
    }

    fn react_apart(&mut self, origins: &[Origin], granted: &[bool]) {
        let Some(react) = W::REACT_APART.filter(|_| {
            origins.len() > LEAST_SHARE && !granted.contains(&false) && are_distinct(origins)
        }) else {
            return;
        };
        let Influences { emitted, outcomes } = self.influences.get_mut();
        let pending =
            origins.iter().zip(emitted.drain(..)).map(|(origin, it)| (origin.by, Some(it), None));
        let mut pending = Vec::from_iter(pending);
        react(&mut self.world, &mut pending);
        outcomes.clear();
        for (_, influence, outcome) in pending {
            emitted.extend(influence);
            outcomes.push(outcome);
        }
    }

    fn react(
        &mut self,
        origins: &[Origin],
        granted: Option<&[bool]>,
        ReactionSite { now, census, out, origin: latest }: &mut ReactionSite,
    ) -> Result {
        let Self { world, rng, influences } = self;
        let Influences { emitted, outcomes } = influences.get_mut();
        // With a guard for each reaction, each would wait for the last one's write to memory.
        shield(|| {
            if emitted.len() == origins.len() {
                outcomes.clear();
            }
            let mut influences = emitted.drain(..);
            let Some(granted) = granted else {
                let rx = AnyReaction::new(*now, latest, rng, census.reborrow(), out);
                let all = origins.iter().map(|origin| origin.by).zip(influences).collect();
                outcomes.extend(world.combine(all, &mut rx.typed()).into_iter().map(Some));
                let (from, to) = (origins.len(), outcomes.len());
                ensure!(from == to, "`combine` turned {from} influences into {to} outcomes");
                return Ok(());
            };
            outcomes.resize_with(origins.len(), || None);
            let is_all = influences.len() == origins.len();
            let open = origins.iter().zip(outcomes).enumerate().filter(|(_, it)| it.1.is_none());
            for ((number, (origin, outcome)), influence) in open.zip(&mut influences) {
                if is_all && number % BATCH == BATCH - 1 {
                    prefetch(world, origins[number + 1..].iter().take(BATCH).map(|it| it.by));
                }
                *latest = *origin;
                let acts = census.may_act(origin.by);
                let rx = &mut AnyReaction::new(*now, origin, rng, census.reborrow(), out).typed();
                *outcome = acts.then(|| match granted.get(number) {
                    Some(false) => world.refused(origin.by, influence, rx),
                    _ => world.react(origin.by, influence, rx),
                });
            }
            Ok(())
        })
    }

    fn prefetch(&self, agents: &[AgentId]) {
        prefetch(&self.world, agents.iter().copied());
    }

    #[inline]
    fn remove(&mut self, agent: AgentId) -> Result {
        shield(|| {
            self.world.remove(agent);
            Ok(())
        })
    }
}

pub(crate) type WorldLock = Arc<RwLock<dyn AnyWorld>>;

/// The lock that a free agent takes. The empty world needs none.
#[derive(Clone, Default)]
pub(crate) struct Home(pub Option<WorldLock>);

impl Home {
    /// Equal for two homes in one world.
    pub fn identity(&self) -> usize {
        self.0.as_ref().map_or(0, |world| Arc::as_ptr(world).addr())
    }
}

/// A world behind a lock, in which free agents can live. See
/// [`Launch::launch_in`](crate::Launch::launch_in).
pub struct SharedWorld<W>(pub(crate) WorldLock, pub(crate) PhantomData<fn() -> W>);

impl<W: World> SharedWorld<W> {
    /// Shares a world, whose own stream comes from `seed`.
    pub fn new(world: W, seed: u64) -> Self {
        let state = WorldState::new(world, WorldRng::new(&Rng::new(seed)));
        Self(Arc::new(RwLock::new(state)), PhantomData)
    }

    /// Looks at the world between the agents' turns.
    pub async fn read<T>(&self, look: impl FnOnce(&W) -> T) -> T {
        look(self.0.read().await.get().0.downcast_ref().expect("it was made with this type"))
    }

    pub(crate) fn home(&self) -> Home {
        Home((TypeId::of::<W>() != TypeId::of::<()>()).then(|| self.0.clone()))
    }
}

impl<W> Clone for SharedWorld<W> {
    fn clone(&self) -> Self {
        Self(self.0.clone(), PhantomData)
    }
}
