//! Schelling's model, with nothing but the library.

use rolecall::prelude::*;

const RESIDENT: Role = Role::new("town/resident");
type Town = Grid<bool>;
struct Resident(bool);

impl Agent<Town> for Resident {
    type Mail = ();

    fn start(&mut self, cx: &mut Context<(), Town>) -> Result {
        cx.influence(Act::Show(self.0));
        Ok(())
    }

    fn step(&mut self, cx: &mut Context<(), Town>) -> Result {
        let alike = cx.world().count(cx.id(), 1, |colour| *colour == self.0);
        if alike < 3
            && let Some(cell) = cx.world().random_vacancy(cx.rng())
        {
            cx.influence(Act::Move(cell));
        }
        Ok(())
    }
}

#[tokio::main]
async fn main() -> Result {
    let mut scheduler = Scheduler::new(&Kernel::new(), Town::new(Lattice::bounded(40, 40)?), 1)?;
    scheduler.add(Activator::new(RESIDENT, Policy::shuffled()))?;
    for number in 0..1000 {
        scheduler.launch(RESIDENT, Resident(number % 2 == 0))?;
    }
    scheduler.run_until(20)?;
    let town = scheduler.view().world();
    let alike = town.all().map(|one| town.count(one.agent, 1, |colour| colour == one.mark));
    println!("{} like neighbours on average", alike.sum::<usize>() as f64 / 1000.0);
    Ok(())
}
