//! A system as agents: one for each component, a head for each composite, the modeller and
//! the monitor.
//!
//! News of a loss or a gain goes up through the levels, so each hop takes time. A decision is one
//! exchange within an instant: a head surveys those below it, repairs what they describe, and hands
//! out the result. So nobody ever sees a half-changed organisation.

mod account;
mod component;
mod decision;
mod head;
mod journal;
mod mail;
mod modeller;
mod monitor;
mod record;
mod targets;
mod uptime;
mod wear;

pub use journal::Journal;
pub use mail::{Duty, Mail, Posting};
pub use uptime::{Performance, Uptime};

use crate::{
    Lack, Message, Outline, System,
    formation::{Miss, form},
    message::MAX_MESSAGES,
    organisation::{Composite, Organisation, Unit},
    system::{Roles, Spec, TOP, members},
};
use component::Component;
use head::Head;
use modeller::Modeller;
use monitor::Monitor;
use rolecall_activators::{Entry, Policy};
use rolecall_engine::{Context, Custom};
use rolecall_input::InputError;
use rolecall_kernel::{Result, Role, RoleError};
use rolecall_levels::{Emitted, InLevels, LevelState, Levels, Surroundings};
use rolecall_scheduler::{Scheduler, View};
use serde::{Deserialize, Serialize};
use std::sync::Arc;
use wear::Wear;

/// Its players get a [`Posting`] whenever a component's health or duties change.
pub const OBSERVER: Role<Posting> = Role::new("sos/observer");
/// The components that are coupled to others.
pub const VIRTUAL: Role<Mail> = Role::new("sos/virtual");
const MODELLER: Role<Mail> = Role::new("sos/modeller");
const MONITOR: Role<Mail> = Role::new("sos/monitor");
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
    const IS_PASSIVE: bool = true;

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

/// A composite with all below it, from what each one's own head knows.
fn assemble<'a>(path: &str, own: &dyn Fn(&str) -> Option<&'a Composite>) -> Option<Composite> {
    let mut root = own(path)?.clone();
    root.children =
        root.children.iter().map(|it| assemble(&it.path, own)).collect::<Option<_>>()?;
    Some(root)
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

    /// Forms it, and launches its agents. It is an [`InputError`] if a
    /// random disturbance can never strike.
    pub fn launch(&self, scheduler: &mut Scheduler<World>) -> Result {
        let (organisation, result) = form(&self.0);
        if result.is_ok() {
            targets::check(&self.0, &organisation)?;
        }
        self.launch_as(organisation, result.err(), scheduler)
    }

    /// Refuses what [`launch`](Self::launch) would, before there is a run.
    #[doc(hidden)]
    pub fn check_disturbances(&self) -> Result<(), InputError> {
        match (!self.0.random.is_empty()).then(|| form(&self.0)) {
            Some((formed, Ok(_))) => targets::check(&self.0, &formed),
            _ => Ok(()),
        }
    }

    /// How a checkpoint of format 1 is read, where that differs.
    #[doc(hidden)]
    pub fn format_1() -> Custom {
        Modeller::of_format_1()
    }

    /// The name of each pool of repair crews, and of its role.
    #[doc(hidden)]
    pub fn crews(&self) -> impl Iterator<Item = (&str, String)> {
        self.0.crews.iter().map(|crew| (&*crew.name, crew.role_name()))
    }

    /// Gives a restored run the whole declaration, and a monitor if the checkpoint has none.
    #[doc(hidden)]
    pub fn resume(scheduler: &mut Scheduler<World>, system: &Self) -> Result {
        scheduler.world_mut().states_mut().for_each(|tier| tier.spec = system.0.clone());
        if scheduler.view().count(MONITOR) == 0 {
            let levels = system.roles(scheduler)?;
            let monitor = Monitor::joining(&system.0, &levels, &scheduler.view());
            scheduler.launch((MONITOR, levels[levels.len() - 1]), monitor)?;
        }
        Ok(())
    }

    fn roles(&self, scheduler: &Scheduler<World>) -> Result<Vec<Role<Mail>>, RoleError> {
        self.level_roles().map(|name| scheduler.kernel().role(&name)).collect()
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
        kernel.register::<Monitor>("monitor")?;
        let levels = self.roles(scheduler)?;
        let (lowest, top) = (levels[0], levels[levels.len() - 1]);
        Wear::prepare(&self.0, scheduler)?;
        scheduler.launch((MODELLER, OBSERVER, top), Modeller::new(&self.0, top))?;
        scheduler.launch((MONITOR, top), Monitor::new(top, scheduler.view().warm_up()))?;
        for unit in &mut organisation.units {
            let component = Component::new(lowest, unit.clone(), false);
            unit.address = Some(scheduler.launch((COMPONENT, lowest), component)?.cast());
        }
        let roles = (kernel.role::<Mail>(&format!("{TOP}/head"))?, top);
        scheduler.launch(roles, Head::top(top, organisation, miss)).map(drop)
    }

    /// The organisation of a run as it stands. Players that are still on their way count for nothing.
    pub fn outline(&self, view: &View<World>) -> Option<Outline> {
        let mut top = Outline::bare(&self.0, &self.snapshot(view)?.formed_by(view.now()));
        if self.0.goals.iter().any(|goal| goal.deadline.is_some())
            && let Some((monitor, spec)) = Monitor::of(view)
            && let Some(late) = monitor.record(spec, view.now()).missed
        {
            top.is_met = false;
            top.lacks.push(Lack::other(&late, "time before the deadline"));
        }
        Some(top)
    }

    /// The latest hundred things worth telling about a run, in order.
    pub fn messages(view: &View<World>) -> Vec<Message> {
        let mut all =
            Vec::from_iter(Journal::of(view).into_iter().flat_map(|it| it.messages.clone()));
        if let Some((monitor, spec)) = Monitor::of(view) {
            all.extend(monitor.record(spec, view.now()).messages);
            all.extend(monitor.misses(spec));
        }
        all.sort_by_key(|it| it.time);
        all.split_off(all.len().saturating_sub(MAX_MESSAGES))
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
        let own = |path: &str| {
            let role = Role::<Mail>::unannounced(&format!("{path}/head")).ok()?;
            view.agents(role).next().map(Head::composite)
        };
        let units: Vec<Unit> =
            view.agents::<Component>(COMPONENT).map(|it| it.unit.clone()).collect();
        Some(Organisation { root: assemble(TOP, &own)?, units })
    }

    /// Whether no news is on its way, and no head has a decision to take.
    #[doc(hidden)]
    pub fn is_settled(&self, view: &View<World>) -> bool {
        let levels = self.level_roles().filter_map(|name| Role::<Mail>::unannounced(&name).ok());
        view.world().is_quiet()
            && levels.flat_map(|level| view.agents::<Head>(level)).all(Head::is_at_rest)
    }
}
