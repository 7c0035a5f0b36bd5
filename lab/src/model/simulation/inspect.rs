//! What a viewer can see of a run. None of it changes the run.

use super::Simulation;
use crate::{Inspection, model::system};
use rolecall_engine::{Look, Picture};
use rolecall_hosts::{GuestState, Program};
use rolecall_kernel::{AgentId, Result, Role, Time, shield};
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

impl Simulation {
    fn type_of(&self, agent: AgentId) -> Option<&str> {
        self.typed
            .guest(agent)
            .map(GuestState::type_name)
            .or(self.stage().agent(agent).map(|it| it.0))
    }

    fn query(&self, agent: AgentId, name: &str) -> Value {
        shield(|| self.typed.query(agent, name)).unwrap_or_default()
    }

    /// Puts each agent where the world says that it is.
    fn draw_positions(&self, picture: &mut Picture) {
        // A world without positions would make an error for each agent.
        if self.stage().agents().take(100).all(|agent| self.query(agent, "position").is_null()) {
            return;
        }
        self.stage().agents().for_each(|it| picture.figure_at(it, &self.query(it, "position")));
        let far = |axis: usize| picture.figures.iter().fold(0.0, |far, it| it.at[axis].max(far));
        picture.extent = [0, 1].map(|axis| far(axis) + 1.0);
    }

    /// Gives each role a band with its players.
    fn draw_roles(&self, picture: &mut Picture) {
        let is_plumbing = |role: &str| {
            self.system().is_some()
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

    /// The roles that the model declares, and all others that have players, with their counts.
    pub fn roles(&self) -> Vec<(String, usize)> {
        let (stage, declared) = (self.stage(), &self.model.declarations.roles);
        let count = |name| Role::<()>::unannounced(name).map_or(0, |role| stage.count(role));
        let others = stage.roles().filter(|(role, _, count)| {
            *count > 0 && declared.iter().all(|(other, _)| other != role)
        });
        let declared = declared.iter().map(|(_, name)| (name.clone(), count(name)));
        declared.chain(others.map(|(_, name, count)| (name.into(), count))).collect()
    }

    pub fn players(&self, role: &str, most: usize) -> Result<Vec<AgentId>> {
        Ok(self.stage().players(Role::<()>::unannounced(role)?).take(most).collect())
    }

    pub fn inspect(&self, id: AgentId) -> Option<Inspection> {
        let (stage, kernel) = (self.stage(), self.stage().kernel());
        let guest = self.typed.guest(id).map(GuestState::state);
        Some(Inspection {
            id,
            type_name: self.type_of(id)?.into(),
            roles: stage.roles_of(id).map(|role| kernel.role_name(role).to_string()).collect(),
            position: self.query(id, "position"),
            mark: self.query(id, "mark"),
            state: guest
                .or_else(|| stage.show(id, |it| Some(kernel.to_data(it)?.1)))
                .or_else(|| {
                    stage
                        .is_process(id)
                        .then(|| serde_json::json!({"waits_for": stage.waits_for(id)}))
                })
                .unwrap_or_default(),
        })
    }

    pub fn everybody(&self) -> Vec<AgentId> {
        self.stage().agents().collect()
    }

    /// The world as data, or null.
    pub fn world(&self) -> Value {
        self.stage().kernel().to_data(self.stage().world()).map_or(Value::Null, |(_, data)| data)
    }

    pub fn frame(&self) -> Result<Frame> {
        let mut picture = Picture::default();
        shield(|| {
            self.typed.draw(&mut picture);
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
            let name = self.type_of(agent).unwrap_or_default();
            let known = names.iter().position(|other| std::ptr::eq(*other, name));
            known.unwrap_or_else(|| {
                names.push(name);
                names.len() - 1
            }) as u16
        };
        let types = picture.figures.iter().map(|figure| figure.agent).map(number).collect();
        let type_names = names.into_iter().map(String::from).collect();
        Ok(Frame { time: self.now(), picture, types, type_names })
    }

    pub fn programs(&self) -> Vec<(Program, usize)> {
        self.typed.guest_types().programs()
    }

    pub fn printed(&self) -> Vec<String> {
        self.typed.guest_types().printed()
    }

    /// The hierarchy and the components of a system of systems.
    pub fn describe_system(&self) -> Option<Value> {
        self.system().map(|(it, scheduler)| system::describe(it, &scheduler.view()))
    }
}
