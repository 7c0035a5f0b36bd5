//! What held agents cost in memory, and what births, deaths and changes of role cost in time.

use crate::timing::resident;
use rolecall::prelude::*;
use std::time::Instant;

const ROLES: [Role; 2] = [Role::new("bench/left"), Role::new("bench/right")];

pub(crate) fn with_scheduler<T>(
    seed: u64,
    work: impl AsyncFnOnce(&mut Scheduler) -> Result<T>,
) -> T {
    let runtime = tokio::runtime::Builder::new_current_thread().build().expect("a runtime");
    let run = async { work(&mut Scheduler::new(&Kernel::new(), (), seed)?).await };
    runtime.block_on(run).expect("no failure")
}

struct Ticker(u64);

impl Agent for Ticker {
    type Mail = ();

    fn step(&mut self, _: &mut Context) -> Result {
        self.0 += 1;
        Ok(())
    }
}

/// The bytes beyond its own state of each of `count` agents, after some shuffled steps.
pub fn held_bytes(count: u32) -> f64 {
    let run = |count, scheduler: &mut Scheduler| {
        scheduler.add(Activator::new(ROLES[0], Policy::shuffled()))?;
        (0..count).try_for_each(|_| scheduler.launch(ROLES[0], Ticker(0)).map(drop))?;
        scheduler.run_until(3).map(|()| resident())
    };
    // A run of one agent brings the code into memory.
    let before = with_scheduler(0, async |scheduler| run(1, scheduler));
    let after = with_scheduler(0, async |scheduler| run(count, scheduler));
    (after - before) / f64::from(count) - size_of::<Ticker>() as f64
}

/// In each turn it changes its role, or gives way to a child. A bystander sleeps.
struct Changer {
    role: usize,
    is_bystander: bool,
}

impl Agent for Changer {
    type Mail = ();

    fn start(&mut self, cx: &mut Context) -> Result {
        if self.is_bystander {
            cx.sleep();
        }
        Ok(())
    }

    fn step(&mut self, cx: &mut Context) -> Result {
        if cx.rng().chance(0.5) {
            cx.launch(ROLES[self.role], Self { ..*self });
            cx.stop();
        } else {
            cx.join(ROLES[1 - self.role]);
            cx.leave(ROLES[self.role]);
            self.role = 1 - self.role;
        }
        Ok(())
    }
}

/// A hundred agents change in each step, among `population` that share their roles, and each step is
/// published. Returns the nanoseconds per change, and the bytes that the process then occupies.
pub fn churn(population: u32, steps: u32) -> (f64, f64) {
    const CHANGERS: u32 = 100;
    with_scheduler(0, async |scheduler| {
        for role in ROLES {
            scheduler.add(Activator::new(role, Policy::events()))?;
        }
        for number in 0..population {
            let (role, is_bystander) = (number as usize % 2, number >= CHANGERS);
            scheduler.launch(ROLES[role], Changer { role, is_bystander })?;
        }
        scheduler.step()?;
        let began = Instant::now();
        (1..steps).try_for_each(|_| scheduler.step().map(drop))?;
        let (elapsed, view) = (began.elapsed(), scheduler.view());
        assert_eq!(view.count(ROLES[0]) + view.count(ROLES[1]), population as usize);
        Ok((elapsed.as_secs_f64() * 1e9 / view.turns() as f64, resident()))
    })
}
