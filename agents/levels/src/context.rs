//! What an agent can do in levels.

use crate::{
    LevelError, LevelState, Levels,
    reaction::{Pending, Queued, Request},
};
use parking_lot::Mutex;
use rolecall_engine::{Agent, Context, Reaction};
use rolecall_kernel::{AgentId, Role};

type Result<T = ()> = std::result::Result<T, LevelError>;

/// The verbs of an agent in [`Levels`]. It acts from the level for which it is stepped, or else
/// from the first that it lives in. Each change takes effect at the next reaction of the level concerned.
pub trait InLevels<'a, S: LevelState>: sealed::Sealed<'a, S> {
    /// A level as it last reacted.
    fn perceive(&self, level: Role<S::Mail>) -> Result<&'a S> {
        self.cx().world().perceive(self.level()?, level)
    }

    /// Emits an influence into a level.
    fn emit(&mut self, level: Role<S::Mail>, influence: S::Influence) -> Result {
        queue(self, level, Pending::Influence(influence))
    }

    /// Writes, as a player of `from`, to a player of `to`. The mail arrives when `level` next reacts.
    fn post(
        &mut self,
        level: Role<S::Mail>,
        from: Role<S::Mail>,
        to: Role<S::Mail>,
        mail: S::Mail,
    ) -> Result {
        queue(self, level, Pending::Letter(self.cx().sender(from), to, mail))
    }

    /// Comes to live in another level too.
    fn enter(&mut self, level: Role<S::Mail>) -> Result {
        queue(self, level, Pending::Enter(self.cx().id()))
    }

    /// Leaves a level. An agent that is left with none ends.
    fn quit(&mut self, level: Role<S::Mail>) -> Result {
        queue(self, level, Pending::Leave(self.cx().id()))
    }

    /// Leaves every level, and so ends. An aggregate splits: its parts go back to their level.
    fn retire(&mut self) {
        self.cx_mut().influence(Queued(Request::Retire));
    }

    /// Launches an agent into a level.
    fn bear(
        &mut self,
        level: Role<S::Mail>,
        agent: impl Agent<Levels<S>, Mail = S::Mail>,
    ) -> Result {
        queue(self, level, birth(level, agent, Default::default()))
    }

    /// Puts one agent of a higher level in the place of some of this one's, which keep their state
    /// but take no turns here. The outcome is false if one of them is absent, or is another's part.
    fn aggregate(
        &mut self,
        parts: Vec<AgentId>,
        level: Role<S::Mail>,
        whole: impl Agent<Levels<S>, Mail = S::Mail>,
    ) -> Result {
        let (levels, from) = (self.cx().world(), self.level()?);
        levels.check_included(from, levels.number(level)?)?;
        queue(self, level, birth(level, whole, (parts, from)))
    }
}

fn birth<S: LevelState>(
    level: Role<S::Mail>,
    agent: impl Agent<Levels<S>, Mail = S::Mail>,
    parts: (Vec<AgentId>, usize),
) -> Pending<S> {
    let launch = Box::new(move |rx: &mut Reaction<Levels<S>>| rx.launch(level, agent));
    Pending::Birth(Mutex::new(Some(launch)), parts)
}

fn queue<'a, S: LevelState>(
    agent: &mut (impl sealed::Sealed<'a, S> + ?Sized),
    level: Role<S::Mail>,
    pending: Pending<S>,
) -> Result {
    let target = agent.cx().world().target(agent.level()?, level)?;
    agent.cx_mut().influence(Queued(Request::Queue(target, pending)));
    Ok(())
}

impl<'a, S: LevelState> InLevels<'a, S> for Context<'a, S::Mail, Levels<S>> {}

mod sealed {
    use super::*;

    pub trait Sealed<'a, S: LevelState> {
        fn cx(&self) -> &Context<'a, S::Mail, Levels<S>>;
        fn cx_mut(&mut self) -> &mut Context<'a, S::Mail, Levels<S>>;

        fn level(&self) -> Result<usize> {
            let (cx, world) = (self.cx(), self.cx().world());
            let own = world.residents.get(cx.id()).filter(|it| it.levels != 0);
            let acting = world.levels.iter().position(|level| cx.acts_as(level.role));
            acting.or(own.map(|it| it.levels.trailing_zeros() as usize)).ok_or(LevelError::NoLevel)
        }
    }

    impl<'a, S: LevelState> Sealed<'a, S> for Context<'a, S::Mail, Levels<S>> {
        fn cx(&self) -> &Self {
            self
        }

        fn cx_mut(&mut self) -> &mut Self {
            self
        }
    }
}
