//! The spatial prisoner's dilemma of Nowak and May (1992). Huberman and Glance (1993) showed that
//! its patterns last only if all sites move at once.

use rolecall::prelude::*;
use serde::{Deserialize, Serialize};

const SITE: Role = Role::new("lattice/site");

/// Each site shows whether it cooperates.
type Board = Grid<bool>;

#[derive(Serialize, Deserialize)]
struct Site {
    temptation: f64,
}

impl Agent<Board> for Site {
    type Mail = ();

    fn step(&mut self, cx: &mut Context<(), Board>) -> Result {
        let board = cx.world();
        let Some(me) = board.find(cx.id()) else { return Ok(()) };
        let rivals = board.around(me.place, 1);
        // Among its own kind alone, a site can only keep its strategy.
        if board.count(me.agent, 1, |other| other != me.mark) == 0 {
            return Ok(());
        }
        let (mut cooperator, mut defector) = (0f64, 0f64);
        for site in rivals {
            let partners = board.count(site.agent, 1, |cooperates| *cooperates) as f64;
            match site.mark {
                true => cooperator = cooperator.max(partners + 1.0),
                false => defector = defector.max(partners * self.temptation),
            }
        }
        // A tie such as 5 × 1.6 against 8 must not be broken by rounding.
        if (cooperator - defector).abs() > 1e-12 && (cooperator > defector) != *me.mark {
            cx.influence(Act::Show(cooperator > defector));
        }
        Ok(())
    }
}

/// Sites play the prisoner's dilemma, and copy their best neighbour
#[derive(Params)]
pub struct Dilemma {
    /// The board's width and height
    #[param(99, 1..=4000, unit = "cells")]
    side: u32,
    /// What a defector earns from a cooperator
    #[param(1.9, 0.0..=100.0)]
    temptation: f64,
    /// Whether opposite edges meet
    #[param(false)]
    wrap: bool,
    /// Their random share at the start; 0 is one, in the centre
    #[param(0.0, 0.0..=1.0)]
    defectors: f64,
}

impl Model for Dilemma {
    type World = Board;

    fn declare(&self, plan: &mut Plan<Board>) {
        plan.agent_type::<Site>("site");
        plan.schedule(Activator::new(SITE, Policy::buffered()));
        let temptation = self.temptation;
        plan.live("temptation", move |run| {
            run.change_agents(|site: &mut Site| site.temptation = temptation)
        });
        plan.until(200);
        let cooperators = |board: &Board| board.all().filter(|site| *site.mark).count() as f64;
        plan.metric("cooperators", "Sites that cooperate", Probe::world(cooperators));
    }

    fn world(&self, _: &mut Rng) -> Result<Board> {
        let lattice = if self.wrap { Lattice::wrapped } else { Lattice::bounded };
        Ok(Grid::new(lattice(self.side, self.side)?))
    }

    fn populate(&self, scheduler: &mut Scheduler<Board>, rng: &mut Rng) -> Result {
        let centre = Cell::new(self.side as i32 / 2, self.side as i32 / 2);
        for cell in scheduler.view().world().lattice().cells() {
            let defects =
                if self.defectors == 0.0 { cell == centre } else { rng.chance(self.defectors) };
            let site = Site { temptation: self.temptation };
            scheduler
                .launch_at(SITE, site, |board, site| Ok(board.put(site.id(), cell, !defects)?))?;
        }
        Ok(())
    }
}
