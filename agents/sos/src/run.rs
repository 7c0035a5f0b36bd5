//! A system as agents: one for each component, a head for each composite, and the modeller.
//!
//! News of a loss or a gain goes up through the levels, so each hop takes time. A decision is one
//! exchange within an instant: a head surveys those below it, repairs what they describe, and hands
//! out the result. So nobody ever sees a half-changed organisation.

mod component;
mod head;
mod mail;
mod modeller;

pub use mail::{Duty, Mail, Posting};
pub use modeller::Journal;

use crate::{
    Outline, System,
    formation::{Miss, form},
    organisation::{Composite, Organisation, Unit},
    system::{Roles, Spec, TOP, members},
};
use component::Component;
use head::Head;
use modeller::Modeller;
use rolecall_activators::{Entry, Policy};
use rolecall_kernel::{Context, Result, Role, RoleError, Time};
use rolecall_levels::{Emitted, InLevels, LevelState, Levels, Surroundings};
use rolecall_scheduler::{Scheduler, View};
use serde::{Deserialize, Serialize};
use std::sync::Arc;

/// Its players get a [`Posting`] whenever a component's health or duties change.
pub const OBSERVER: Role<Posting> = Role::new("sos/observer");
/// The components that are coupled to others.
pub const VIRTUAL: Role<Mail> = Role::new("sos/virtual");
const MODELLER: Role<Mail> = Role::new("sos/modeller");
const COMPONENT: Role<Mail> = Role::new("sos/component");

/// The world of a running system. Agents of your own can live in it too.
pub type World = Levels<Tier>;
type Cx<'a> = Context<'a, Mail, World>;

/// One level of a running system. All that its agents can perceive there is the declaration.
#[derive(Serialize, Deserialize)]
pub struct Tier {
    spec: Arc<Spec>,
    /// The roles of all levels.
    levels: Vec<Role<Mail>>,
}

impl LevelState for Tier {
    type Influence = ();
    type Mail = Mail;

    fn react(&mut self, _: Vec<Emitted<()>>, _: &mut Surroundings<Self>) -> Result {
        Ok(())
    }
}

impl Tier {
    /// Writes to the head of a composite, who gets the mail at its level's next reaction.
    fn post(
        &self,
        cx: &mut Cx,
        from: Role<Mail>,
        (path, level): (&str, usize),
        mail: mail::Body,
    ) -> Result {
        Ok(cx.post(self.levels[level], from, head_of(cx, path)?, Mail(mail))?)
    }

    fn top(&self) -> (&str, usize) {
        (TOP, self.levels.len() - 1)
    }

    /// Some roles in the group of a composite.
    fn roles(&self, cx: &Cx, path: &str, roles: Roles) -> Result<Vec<Role<Mail>>, RoleError> {
        members(roles)
            .map(|role| cx.role(&format!("{path}/{}", self.spec.roles[role].name)))
            .collect()
    }
}

fn head_of(cx: &Cx, path: &str) -> Result<Role<Mail>, RoleError> {
    cx.role(&format!("{path}/head"))
}

/// Leaves and joins roles, so that `new` take the place of `played`.
fn recast(cx: &mut Cx, played: &mut Vec<Role<Mail>>, new: Vec<Role<Mail>>) {
    new.iter().filter(|role| !played.contains(role)).for_each(|role| cx.join(*role));
    played.iter().filter(|role| !new.contains(role)).for_each(|role| cx.leave(*role));
    *played = new;
}

impl System {
    /// The names of the roles whose players live at each level: `levels/NAME`.
    #[doc(hidden)]
    pub fn level_roles(&self) -> impl Iterator<Item = String> {
        self.levels().map(|level| format!("levels/{level}"))
    }

    /// Its levels, each of which can write to those above it.
    pub fn world(&self) -> World {
        self.try_world().expect("the levels were checked when they were read")
    }

    fn try_world(&self) -> Result<World> {
        let roles = self
            .level_roles()
            .map(|name| Role::unannounced(&name))
            .collect::<Result<Vec<_>, _>>()?;
        let mut world = Levels::new();
        for (number, (name, period)) in self.0.levels.iter().enumerate() {
            world.add(
                name,
                roles[number],
                *period,
                Tier { spec: self.0.clone(), levels: roles.clone() },
            )?;
            for lower in &roles[..number] {
                world.includes(roles[number], *lower)?.influences(*lower, roles[number])?;
            }
        }
        Ok(world)
    }

    /// The schedule that runs its [`world`](Self::world).
    pub fn entries(&self) -> Vec<Entry<World>> {
        self.world().entries(Policy::events())
    }

    /// Forms it, and launches its agents.
    pub fn launch(&self, scheduler: &mut Scheduler<World>) -> Result {
        let (organisation, result) = form(&self.0);
        self.launch_as(organisation, result.err(), scheduler)
    }

    pub(crate) fn launch_as(
        &self,
        mut organisation: Organisation,
        miss: Option<Miss>,
        scheduler: &mut Scheduler<World>,
    ) -> Result {
        let kernel = scheduler.kernel().clone();
        kernel.register::<World>("levels")?;
        kernel.register::<Mail>("system mail")?;
        kernel.register::<Posting>("posting")?;
        kernel.register::<Component>("component")?;
        kernel.register::<Head>("head")?;
        kernel.register::<Modeller>("modeller")?;
        let levels =
            self.level_roles().map(|name| kernel.role(&name)).collect::<Result<Vec<_>, _>>()?;
        let (lowest, top) = (levels[0], levels[levels.len() - 1]);
        scheduler.launch((MODELLER, OBSERVER, top), Modeller::new(&self.0, top))?;
        for unit in &mut organisation.units {
            let component = Component::new(lowest, unit.clone(), false);
            unit.address = Some(scheduler.launch((COMPONENT, lowest), component)?);
        }
        let roles = (kernel.role::<Mail>(&format!("{TOP}/head"))?, top);
        scheduler.launch(roles, Head::top(top, organisation, miss)).map(drop)
    }

    /// The organisation of a run as it stands. Players that are still on their way count for nothing.
    pub fn outline(&self, view: &View<World>) -> Option<Outline> {
        fn leave_out_latecomers(composite: &mut Composite, now: Time) {
            composite.roles *= u128::from(composite.from <= now);
            composite.children.iter_mut().for_each(|child| leave_out_latecomers(child, now));
        }
        let mut organisation = self.snapshot(view)?;
        leave_out_latecomers(&mut organisation.root, view.now());
        organisation
            .units
            .iter_mut()
            .for_each(|unit| unit.jobs.retain(|job| job.from <= view.now()));
        Some(Outline::bare(&self.0, &organisation))
    }

    /// The composite that an agent is the head of, or as a component has for its home.
    pub fn composite_of<'a>(
        view: &View<'a, World>,
        agent: rolecall_kernel::AgentId,
    ) -> Option<&'a str> {
        let head = view.agent::<Head>(agent).map(|it| &*it.composite().path);
        head.or_else(|| Some(&*view.agent::<Component>(agent)?.unit.home))
    }

    /// What the heads know of the composites, and the components of themselves.
    pub(crate) fn snapshot(&self, view: &View<World>) -> Option<Organisation> {
        fn tree(view: &View<World>, path: &str) -> Option<crate::organisation::Composite> {
            let role = Role::<Mail>::unannounced(&format!("{path}/head")).ok()?;
            let mut root = view.agents::<Head>(role).next()?.composite().clone();
            root.children =
                root.children.iter().map(|child| tree(view, &child.path)).collect::<Option<_>>()?;
            Some(root)
        }
        let units: Vec<Unit> =
            view.agents::<Component>(COMPONENT).map(|it| it.unit.clone()).collect();
        Some(Organisation { root: tree(view, TOP)?, units })
    }

    /// Whether no news is on its way, and no head has a decision to take.
    #[doc(hidden)]
    pub fn is_settled(&self, view: &View<World>) -> bool {
        let levels = self.level_roles().filter_map(|name| Role::<Mail>::unannounced(&name).ok());
        view.world().is_quiet()
            && levels.flat_map(|level| view.agents::<Head>(level)).all(Head::is_at_rest)
    }
}
