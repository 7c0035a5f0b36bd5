//! Resnick's termites (1994), which gather chips into piles with no plan.

use rolecall::{
    prelude::*,
    space::{Deed, Done, Patches, Turtles},
};
use serde::{Deserialize, Serialize};

const TERMITE: Role = Role::new("mound/termite");
const CHIP: &str = "chip";
/// How far a termite goes from a pile that it has worked on, before it works again.
const GETAWAY: f64 = 20.0;

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Termite {
    Unladen,
    Laden,
    Unloading,
}

impl Agent<Turtles> for Termite {
    type Mail = ();

    fn step(&mut self, cx: &mut Context<(), Turtles>) -> Result {
        match (*self, cx.world().tokens_here(cx.id(), CHIP) > 0) {
            (Self::Unladen, true) => cx.influence(Deed::Take(CHIP.into())),
            (Self::Unloading, false) => cx.influence(Deed::Drop(CHIP.into())),
            (state, on_chip) => {
                if state == Self::Laden && on_chip {
                    *self = Self::Unloading;
                }
                let swing = if *self == Self::Unloading { 180.0 } else { 50.0 };
                let turn = cx.rng().uniform(-swing..swing);
                cx.influence(Deed::Turn(turn));
                cx.influence(Deed::Forward(1.0));
            }
        }
        Ok(())
    }

    fn outcome(&mut self, done: Done, cx: &mut Context<(), Turtles>) -> Result {
        *self = match done {
            Done::Took => Self::Laden,
            Done::Dropped => Self::Unladen,
            _ => return Ok(()),
        };
        let side = f64::from(cx.world().lattice().width());
        cx.influence(Deed::Forward(GETAWAY.min(side / 3.0)));
        Ok(())
    }
}

/// The number of groups of chips that touch.
fn piles(mound: &Turtles) -> Option<f64> {
    let (mut chips, lattice, mut piles) = (mound.tokens(CHIP)?.clone(), mound.lattice(), 0.0);
    for cell in lattice.cells() {
        piles += f64::from(chips[cell].min(1));
        let mut pile = vec![cell];
        while let Some(cell) = pile.pop() {
            if std::mem::take(&mut chips[cell]) > 0 {
                pile.extend(lattice.adjacent(cell));
            }
        }
    }
    Some(piles)
}

/// Termites gather wood chips into piles
#[derive(Params)]
pub struct Termites {
    /// The world's width and height
    #[param(80, 3..=10_000, unit = "patches")]
    side: u32,
    /// The number of termites
    #[param(150, 0..=crate::MOST)]
    termites: usize,
    /// The share of patches with a chip
    #[param(0.15, 0.0..=1.0)]
    density: f64,
}

impl Model for Termites {
    type World = Turtles;

    fn declare(&self, plan: &mut Plan<Turtles>) {
        plan.agents("termite", TERMITE, self.termites, |_, _| Termite::Unladen);
        plan.schedule(Activator::new(TERMITE, Policy::shuffled()));
        plan.until(5000);
        plan.every(10);
        plan.metric("piles", "Groups of chips that touch", Probe::world(piles));
        let lying = |mound: &Turtles| Some(mound.tokens(CHIP)?.values().iter().sum::<u32>().into());
        plan.metric("lying", "Chips on the ground", Probe::world::<Option<f64>>(lying));
        let carried =
            Probe::sum(TERMITE, |termite: &Termite| (*termite != Termite::Unladen).into());
        plan.metric("carried", "Chips that termites carry", carried);
    }

    fn world(&self, rng: &mut Rng) -> Result<Turtles> {
        let mut mound =
            Turtles::new(Patches::new(Lattice::wrapped(self.side, self.side)?, |_| ()))?;
        mound.tokens_mut(CHIP).values_mut().fill_with(|| rng.chance(self.density).into());
        Ok(mound)
    }
}
