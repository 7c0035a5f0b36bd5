//! The agent that makes one component fail and be repaired, by its kind's `mtbf` and `mttr`.

use super::{MODELLER, Mail, World, mail::Body};
use crate::system::{Crew, Reliability, Spec};
use rolecall_engine::{Agent, Context};
use rolecall_kernel::{Answer, Result, Role, Time};
use rolecall_resources::{Distribution, Request, Resource, Resources, Response, Servers};
use rolecall_scheduler::Scheduler;
use serde::{Deserialize, Serialize};

pub(super) const WEAR: Role<Turn> = Role::new("sos/wear");

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Turn {
    Fails,
    Repaired,
    Crew(Answer<Response>),
}

impl From<Answer<Response>> for Turn {
    fn from(answer: Answer<Response>) -> Self {
        Self::Crew(answer)
    }
}

impl Crew {
    pub(crate) fn role_name(&self) -> String {
        format!("sos/crew {}", self.name)
    }
}

#[derive(Serialize, Deserialize)]
pub(super) struct Wear {
    component: u32,
    uptime: Distribution,
    repair: Option<Distribution>,
    crew: Option<Resource>,
}

/// A time that has been drawn. One past the end of the clock never comes.
pub(super) fn drawn(seconds: f64) -> Time {
    Time::new(seconds.max(0.0)).unwrap_or(Time::MAX).max(Time::TICK)
}

impl Wear {
    pub fn new(spec: &Spec, component: u32, it: &Reliability) -> Result<Self> {
        let crew = it.crew.map(|crew| Role::unannounced(&spec.crews[crew].role_name()));
        let crew = crew.transpose()?.map(Resource);
        Ok(Self { component, uptime: it.uptime.clone(), repair: it.repair.clone(), crew })
    }

    /// Registers what it needs, and launches the crews.
    pub fn prepare(spec: &Spec, scheduler: &mut Scheduler<World>) -> Result {
        let (kernel, mut crews) = (scheduler.kernel().clone(), Resources::default());
        kernel.register::<Self>("wear")?;
        kernel.register::<Turn>("wear mail")?;
        if spec.crews.is_empty() {
            return Ok(());
        }
        kernel.register::<Resources>("resources")?;
        kernel.register::<Request>("resource request")?;
        kernel.register::<Response>("resource response")?;
        scheduler.parts_mut().0.expect_answer::<Response, Turn>();
        for crew in &spec.crews {
            crews =
                crews.with(Resource(kernel.role(&crew.role_name())?), Servers::new(crew.count))?;
        }
        let crews = crews.warm_up(scheduler.view().warm_up());
        scheduler.launch(crews.roles(), crews).map(drop)
    }

    fn run(&self, cx: &mut Context<Turn, World>) {
        let uptime = drawn(self.uptime.draw(cx.rng()));
        cx.after(uptime, Turn::Fails);
    }
}

impl Agent<World> for Wear {
    type Mail = Turn;

    fn start(&mut self, cx: &mut Context<Turn, World>) -> Result {
        self.run(cx);
        Ok(())
    }

    fn receive(&mut self, turn: Turn, cx: &mut Context<Turn, World>) -> Result {
        match turn {
            Turn::Fails => {
                cx.send(MODELLER, Mail(Body::Worn(self.component)));
                match (self.repair.as_ref().map(|it| drawn(it.draw(cx.rng()))), self.crew) {
                    (Some(work), Some(crew)) => _ = crew.serve(work).ask(cx),
                    (Some(work), None) => _ = cx.after(work, Turn::Repaired),
                    // Somebody else may mend it, and then it can fail again.
                    (None, _) => self.run(cx),
                }
            }
            Turn::Repaired | Turn::Crew(Answer { reply: Ok(Response::Done), .. }) => {
                cx.send(MODELLER, Mail(Body::Repaired(self.component)));
                self.run(cx);
            }
            Turn::Crew(Answer { reply, .. }) => {
                anyhow::bail!("no crew repairs component {}: {reply:?}", self.component)
            }
        }
        Ok(())
    }
}
