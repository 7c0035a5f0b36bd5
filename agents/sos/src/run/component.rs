//! An elementary component. It alone knows its health, and it tells whoever believes otherwise.

use super::{
    COMPONENT, Cx, Duty, MODELLER, MONITOR, Mail, OBSERVER, Posting, Tier, VIRTUAL, World, head_of,
    mail::Body, recast,
};
use crate::{
    organisation::Unit,
    system::{Path, is_within},
};
use rolecall_engine::Agent;
use rolecall_kernel::{Result, Role, Time};
use rolecall_levels::InLevels;
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
pub(super) struct Component {
    level: Role<Mail>,
    pub unit: Unit,
    roles: Vec<Role<Mail>>,
    /// Whether it has asked the top for a home. Until then nobody knows of it, and afterwards the
    /// top does, even while its mail is on the way. On its way back from another site it does not ask.
    is_known: bool,
}

impl Component {
    pub fn new(level: Role<Mail>, unit: Unit, is_newcomer: bool) -> Self {
        Self { level, unit, roles: Vec::new(), is_known: !is_newcomer }
    }

    /// Tells its heads of its health.
    fn report(&self, tier: &Tier, cx: &mut Cx) -> Result {
        for (path, level) in self.unit.parents() {
            let roles = tier.roles(cx, path, self.unit.job_in(path).map_or(0, |job| job.roles))?;
            let from = roles.first().or(self.roles.first()).copied().unwrap_or(COMPONENT);
            tier.post(cx, from, (path, level), Body::health(&self.unit))?;
        }
        Ok(())
    }

    /// Takes up the roles of its jobs, looks for a home if it has none, and tells the observers.
    fn settle(&mut self, tier: &Tier, cx: &mut Cx) -> Result {
        let (unit, mut roles) = (&self.unit, Vec::new());
        for job in &unit.jobs {
            roles.extend(tier.roles(cx, &job.composite, job.roles)?);
        }
        let held = unit.jobs.iter().filter(|job| job.roles == 0).map(|job| &job.composite);
        for keeper in held.chain(unit.keeper.iter().map(|(path, _)| path)) {
            roles.push(cx.role(&format!("{keeper}/spare"))?);
        }
        roles.extend(unit.is_virtual().then_some(VIRTUAL));
        recast(cx, &mut self.roles, roles);
        if !self.is_known && unit.health > 0.0 {
            self.is_known = true;
            tier.post(cx, COMPONENT, tier.top(), Body::Arrival(Box::new(unit.clone())))?;
        }
        let duty = |job: &crate::organisation::Job| Duty {
            composite: job.composite.to_string(),
            roles: tier.spec.role_names(job.roles),
            from: job.from,
        };
        let posting = Posting {
            component: unit.number,
            kind: tier.spec.kinds[unit.kind].name.clone(),
            health: unit.health,
            is_virtual: unit.is_virtual(),
            duties: unit.jobs.iter().map(duty).collect(),
            keeper: unit.keeper.as_ref().map(|(path, _)| path.to_string()),
            home: unit.home.to_string(),
            address: cx.address(),
        };
        cx.broadcast(OBSERVER, posting);
        cx.send(MONITOR, Mail(Body::Component(Box::new(unit.clone()))));
        Ok(())
    }

    fn take(&mut self, given: Unit, decider: &Path, tier: &Tier, cx: &mut Cx) -> Result {
        let others = self
            .unit
            .jobs
            .iter()
            .map(|job| &job.composite)
            .filter(|path| !is_within(path, decider));
        for other in others {
            cx.send(head_of(cx, other)?, Mail(Body::Reassigned(Box::new(given.clone()))));
        }
        let way_home = self.unit.travel_to(&tier.spec, &self.unit.home);
        (self.unit.jobs, self.unit.keeper) = (given.jobs, given.keeper);
        self.is_known = self.unit.parents().next().is_some();
        if !self.is_known && way_home > Time::ZERO {
            self.is_known = true;
            cx.after(way_home, Mail(Body::Home));
        }
        self.settle(tier, cx)?;
        if given.revision == self.unit.revision { Ok(()) } else { self.report(tier, cx) }
    }
}

impl Agent<World> for Component {
    type Mail = Mail;

    fn start(&mut self, cx: &mut Cx) -> Result {
        self.unit.address = Some(cx.address().cast());
        cx.sleep();
        self.settle(cx.perceive(self.level)?, cx)
    }

    fn receive(&mut self, Mail(body): Mail, cx: &mut Cx) -> Result {
        let tier = cx.perceive(self.level)?;
        match body {
            Body::Assignment(unit, decider) => self.take(*unit, &decider, tier, cx),
            Body::Condition(health) => {
                (self.unit.health, self.unit.revision) = (health, self.unit.revision + 1);
                self.report(tier, cx)?;
                self.settle(tier, cx)
            }
            Body::Home => {
                self.is_known = self.unit.parents().next().is_some();
                self.settle(tier, cx)
            }
            other => anyhow::bail!("a component cannot take {other:?}"),
        }
    }

    /// One that ends in any way has failed for good.
    fn end(&mut self, cx: &mut Cx) -> Result {
        if cx.is_run_over() {
            return Ok(());
        }
        (self.unit.health, self.unit.revision) = (0.0, self.unit.revision + 1);
        for (path, _) in self.unit.parents() {
            cx.send(head_of(cx, path)?, Mail(Body::health(&self.unit)));
        }
        (self.unit.jobs, self.unit.keeper, self.unit.address) = (Vec::new(), None, None);
        self.settle(cx.perceive(self.level)?, cx)?;
        cx.send(MODELLER, Mail(Body::Lost(self.unit.number)));
        Ok(())
    }
}
