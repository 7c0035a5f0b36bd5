//! All of a run that needs the model's types, and so is compiled for each model.

use crate::{
    Model, Plan,
    model::{natives::Batch, prepared::Prepared},
};
use anyhow::Context;
use rolecall_activators::Schedule;
use rolecall_engine::{Custom, Picture, Stage, World};
use rolecall_hosts::{Bridge, Guest, GuestState, GuestTypes, Guests};
use rolecall_kernel::{AgentId, AnyRole, Data, Kernel, Result, Rng, Time};
use rolecall_scheduler::Scheduler;
use serde_json::Value;
use std::{any::Any, sync::Arc};

pub(crate) struct Planned<M: Model> {
    pub model: Arc<M>,
    pub plan: Arc<Plan<M::World>>,
}

impl<M: Model> Clone for Planned<M> {
    fn clone(&self) -> Self {
        Self { model: self.model.clone(), plan: self.plan.clone() }
    }
}

pub(crate) trait AnyModel: Any + Send + Sync {
    fn build(&self, kernel: &Kernel, seed: u64, rng: &mut Rng) -> Result<Box<dyn TypedRun>>;
}

impl<M: Model> AnyModel for Planned<M> {
    fn build(&self, kernel: &Kernel, seed: u64, rng: &mut Rng) -> Result<Box<dyn TypedRun>> {
        let world = self.model.world(rng).context("the world cannot be built")?;
        let (mut scheduler, guests) = (Scheduler::new(kernel, world, seed)?, Guests::new(kernel)?);
        scheduler.parts_mut().0.expect_agents::<Guest<M::World>, M::World>(());
        Ok(Box::new(Typed { scheduler, guests, planned: self.clone() }))
    }
}

/// A number is a position in one of the plan's lists.
pub(crate) trait TypedRun: Send {
    fn parts(&self) -> (&Stage, &Schedule);
    fn parts_mut(&mut self) -> (&mut Stage, &mut Schedule);
    fn scheduler(&self) -> &dyn Any;
    fn scheduler_mut(&mut self) -> &mut dyn Any;
    /// Takes the parameters and the plan of a setting of the same model.
    fn adopt(&mut self, model: &Prepared) -> Result;
    fn adjust(&mut self, number: usize);
    fn launch_declared(&mut self, number: usize, rng: &mut Rng) -> Result;
    fn populate(&mut self, rng: &mut Rng) -> Result;
    fn launch_natives(&mut self, number: usize, batch: &Batch) -> Result<Vec<AgentId>>;
    fn launch_guests(&mut self, name: &str, batch: &Batch) -> Result<Vec<AgentId>>;
    fn measure(&self, number: usize, values: &mut Vec<Option<f64>>) -> Result;
    fn query(&self, agent: AgentId, name: &str) -> Result<Value>;
    fn draw(&self, picture: &mut Picture);
    fn node_of(&self, agent: AgentId) -> Option<usize>;
    fn guest_types(&self) -> &GuestTypes;
    fn guest(&self, agent: AgentId) -> Option<&GuestState>;
    fn guest_loader(&self) -> Custom;
    fn lost_bridges(&self) -> Vec<(Time, AgentId)>;
    /// Returns the role that the bridge is to leave.
    fn disconnect(&mut self, bridge: AgentId) -> Option<Option<AnyRole>>;
}

struct Typed<M: Model> {
    scheduler: Scheduler<M::World>,
    guests: Guests<M::World>,
    planned: Planned<M>,
}

impl<M: Model> TypedRun for Typed<M> {
    fn parts(&self) -> (&Stage, &Schedule) {
        self.scheduler.parts()
    }

    fn parts_mut(&mut self) -> (&mut Stage, &mut Schedule) {
        self.scheduler.parts_mut()
    }

    fn scheduler(&self) -> &dyn Any {
        &self.scheduler
    }

    fn scheduler_mut(&mut self) -> &mut dyn Any {
        &mut self.scheduler
    }

    fn adopt(&mut self, model: &Prepared) -> Result {
        let planned = (&*model.any_model as &dyn Any).downcast_ref();
        self.planned.clone_from(planned.context("another model")?);
        self.scheduler.parts_mut().0.set_params(self.planned.model.clone());
        let natives = model.declarations.natives.iter().zip(&self.planned.plan.natives);
        natives
            .rev()
            .for_each(|((name, ..), native)| self.guests.offer(name, native.spawn.clone()));
        Ok(())
    }

    fn adjust(&mut self, number: usize) {
        self.planned.plan.adjustments[number](&mut self.scheduler);
    }

    fn launch_declared(&mut self, number: usize, rng: &mut Rng) -> Result {
        self.planned.plan.launches[number](&mut self.scheduler, &self.guests, rng)
    }

    fn populate(&mut self, rng: &mut Rng) -> Result {
        self.planned.model.populate(&mut self.scheduler, rng)
    }

    fn launch_natives(&mut self, number: usize, batch: &Batch) -> Result<Vec<AgentId>> {
        (self.planned.plan.natives[number].launch)(&mut self.scheduler, batch)
    }

    fn launch_guests(&mut self, name: &str, batch: &Batch) -> Result<Vec<AgentId>> {
        let role = self.scheduler.kernel().role::<Data>(batch.role)?;
        let guests = self.guests.agents(name, batch.state, batch.numbers.len())?;
        self.scheduler.launch_all(role, guests, &batch.stream)
    }

    fn measure(&self, number: usize, values: &mut Vec<Option<f64>>) -> Result {
        self.planned.plan.readings[number](&self.scheduler.view(), values)
    }

    fn query(&self, agent: AgentId, name: &str) -> Result<Value> {
        self.scheduler.view().world().query(agent, name, &Value::Null, &mut Rng::new(0))
    }

    fn draw(&self, picture: &mut Picture) {
        match &self.planned.plan.draw {
            Some(draw) => draw(&self.scheduler.view(), picture),
            None => self.scheduler.view().world().draw(picture),
        }
    }

    fn node_of(&self, agent: AgentId) -> Option<usize> {
        self.planned.plan.place.as_ref().map(|place| place(&self.scheduler.view(), agent))
    }

    fn guest_types(&self) -> &GuestTypes {
        self.guests.types()
    }

    fn guest(&self, agent: AgentId) -> Option<&GuestState> {
        self.scheduler.view().agent::<Guest<M::World>>(agent).map(|guest| &**guest)
    }

    fn guest_loader(&self) -> Custom {
        self.guests.loader()
    }

    fn lost_bridges(&self) -> Vec<(Time, AgentId)> {
        let bridges = self.parts().0.agents_of::<Bridge<M::World>>();
        bridges.filter_map(|(agent, bridge)| Some((bridge.lost_at()?, agent))).collect()
    }

    fn disconnect(&mut self, bridge: AgentId) -> Option<Option<AnyRole>> {
        let (now, mut role) = (self.parts().0.now(), None);
        let disconnect =
            |it: &mut Bridge<M::World>| role = Some(it.disconnect(now).map(Into::into));
        self.parts_mut().0.change(bridge, disconnect);
        role
    }
}
