//! What a viewer can see of a run. None of it changes the run.

use super::Running;
use crate::Inspection;
use rolecall_hosts::{Guest, OpenWorld, Program};
use rolecall_kernel::{AgentId, Look, Picture, Result, Rng, Role, Time, shield};
use rolecall_scheduler::View;
use serde_json::Value;

/// The most roles, and players of each, that are drawn where there is no space.
const MAX_BANDS: usize = 16;
const MAX_IN_BAND: usize = 3000;

/// A picture of a run.
#[derive(Debug)]
#[non_exhaustive]
pub struct Frame {
    /// When it was taken.
    pub time: Time,
    /// What the world shows.
    pub picture: Picture,
    /// For each figure, where the name of its type is in `type_names`.
    pub types: Vec<u16>,
    /// The names of the figures' types.
    pub type_names: Vec<String>,
}

pub(crate) trait Looks {
    /// The roles that the model declares, and all others that have players, with their counts.
    fn roles(&self) -> Vec<(String, usize)>;
    fn players(&self, role: &str, most: usize) -> Result<Vec<AgentId>>;
    fn inspect(&self, agent: AgentId) -> Option<Inspection>;
    fn everybody(&self) -> Vec<AgentId>;
    /// The world as data, or null.
    fn world(&self) -> Value;
    fn frame(&self) -> Result<Frame>;
    fn programs(&self) -> Vec<(Program, usize)>;
    /// The hierarchy and the components of a system of systems.
    fn system(&self) -> Option<Value>;
}

fn type_of<'a, W: OpenWorld>(view: &View<'a, W>, agent: AgentId) -> Option<&'a str> {
    let (name, it) = view.any_agent(agent)?;
    Some(it.downcast_ref::<Guest<W>>().map_or(name, Guest::type_name))
}

fn query<W: OpenWorld>(view: &View<W>, agent: AgentId, name: &str) -> Value {
    shield(|| view.world().query(agent, name, &Value::Null, &mut Rng::new(0))).unwrap_or_default()
}

impl<W: OpenWorld> Running<W> {
    /// Puts each agent where the world says that it is.
    fn draw_positions(&self, picture: &mut Picture) {
        let view = self.scheduler.view();
        // A world without positions would make an error for each agent.
        if view.everybody().take(100).all(|agent| query(&view, agent, "position").is_null()) {
            return;
        }
        view.everybody().for_each(|it| picture.figure_at(it, &query(&view, it, "position")));
        let far = |axis: usize| picture.figures.iter().fold(0.0, |far, it| it.at[axis].max(far));
        picture.extent = [0, 1].map(|axis| far(axis) + 1.0);
    }

    /// Gives each role a band with its players.
    fn draw_roles(&self, picture: &mut Picture) {
        let is_plumbing = |role: &str| {
            self.plan.system.is_some()
                && ["levels/", "sos/"].iter().any(|group| role.starts_with(group))
        };
        let roles =
            self.roles().into_iter().filter(|(role, count)| *count > 0 && !is_plumbing(role));
        let roles: Vec<_> = roles.take(MAX_BANDS).collect();
        let shown: usize = roles.iter().map(|(_, count)| *count.min(&MAX_IN_BAND)).sum();
        let (width, mut row) = ((shown * 2).isqrt().max(24).max(3 * roles.len()), 0);
        for (role, count) in roles {
            picture.labels.push(([0.6, row as f32 + 1.3], format!("{role}: {count}")));
            let players = self.players(&role, MAX_IN_BAND).unwrap_or_default();
            for (at, agent) in players.iter().enumerate() {
                let place = [1 + at % width, row + 2 + at / width].map(|part| part as f32 + 0.2);
                picture.figure(*agent, place, Look::Plain);
            }
            row += 2 + players.len().div_ceil(width);
        }
        picture.extent = [width as f32 + 1.4, row as f32 + 1.0];
    }
}

impl<W: OpenWorld> Looks for Running<W> {
    fn roles(&self) -> Vec<(String, usize)> {
        let (view, declared) = (self.scheduler.view(), &self.plan.outline.roles);
        let count = |name| Role::<()>::unannounced(name).map_or(0, |role| view.count(role));
        let others = view.roles().filter(|(role, _, count)| {
            *count > 0 && declared.iter().all(|(other, _)| other != role)
        });
        let declared = declared.iter().map(|(_, name)| (name.clone(), count(name)));
        declared.chain(others.map(|(_, name, count)| (name.into(), count))).collect()
    }

    fn players(&self, role: &str, most: usize) -> Result<Vec<AgentId>> {
        Ok(self.scheduler.view().players(Role::<()>::unannounced(role)?).take(most).collect())
    }

    fn inspect(&self, id: AgentId) -> Option<Inspection> {
        let (view, kernel) = (self.scheduler.view(), self.scheduler.kernel());
        let agent = view.any_agent(id)?.1;
        let guest = agent.downcast_ref::<Guest<W>>().map(Guest::state);
        Some(Inspection {
            id,
            type_name: type_of(&view, id)?.into(),
            roles: view.roles_of(id).map(|role| kernel.role_name(role).to_string()).collect(),
            position: query(&view, id, "position"),
            mark: query(&view, id, "mark"),
            state: guest.or_else(|| Some(kernel.to_data(agent)?.1)).unwrap_or_default(),
        })
    }

    fn everybody(&self) -> Vec<AgentId> {
        self.scheduler.view().everybody().collect()
    }

    fn world(&self) -> Value {
        let data = self.scheduler.kernel().to_data(self.scheduler.view().world());
        data.map_or(Value::Null, |(_, data)| data)
    }

    fn frame(&self) -> Result<Frame> {
        let (view, mut picture) = (self.scheduler.view(), Picture::default());
        shield(|| {
            (self.plan.draw)(&view, &mut picture);
            Ok(())
        })?;
        for fallback in [Self::draw_positions, Self::draw_roles] {
            if picture.extent == [0.0; 2] {
                picture.figures.clear();
                fallback(self, &mut picture);
            }
        }
        let mut names = Vec::<&str>::new();
        let number = |agent| {
            let name = type_of(&view, agent).unwrap_or_default();
            let known = names.iter().position(|other| std::ptr::eq(*other, name));
            known.unwrap_or_else(|| {
                names.push(name);
                names.len() - 1
            }) as u16
        };
        let types = picture.figures.iter().map(|figure| figure.agent).map(number).collect();
        let type_names = names.into_iter().map(String::from).collect();
        Ok(Frame { time: view.now(), picture, types, type_names })
    }

    fn programs(&self) -> Vec<(Program, usize)> {
        self.guests.programs()
    }

    fn system(&self) -> Option<Value> {
        let system = self.plan.outline.system.as_ref()?;
        Some((self.plan.system.as_ref()?.describe)(system, &self.scheduler.view()))
    }
}
