//! Memory, tasks, threads and file handles level off. They are the process's, so one test runs at a time.
#![cfg(target_os = "linux")]

#[path = "../../tests/support/random.rs"]
mod random;

use rolecall::{
    guest::{Guests, Program},
    lab::{Run, Scenario},
    live::{Change, Cohort, Console},
    mail::Data,
    observe::{Filter, Tracer},
    prelude::*,
    world::json,
};
use std::{
    io::Read,
    sync::Mutex,
    time::{Duration, Instant},
};
use tokio::runtime::{Builder, Runtime};

#[global_allocator]
static HEAP: peak_alloc::PeakAlloc = peak_alloc::PeakAlloc;

/// After a first half of some rounds, the second may add `bytes` for each, beside the allocator's noise.
fn assert_levels_off(rounds: u64, bytes: usize, runtime: &Runtime, mut round: impl FnMut(u64)) {
    let count = |folder| std::fs::read_dir(folder).unwrap().count();
    let look = || {
        let tasks = runtime.metrics().num_alive_tasks();
        [HEAP.current_usage(), tasks, count("/proc/self/task"), count("/proc/self/fd")]
    };
    let half = random::rounds(rounds) / 2;
    (0..half).for_each(&mut round);
    let [heap, tasks, threads, files] = look();
    (half..2 * half).for_each(&mut round);
    let most = [heap + bytes * half as usize + (256 << 10), tasks + 2, threads + 4, files + 2];
    // What has just been closed may take a moment to go.
    let began = Instant::now();
    while look().iter().zip(most).any(|(now, most)| *now > most) {
        assert!(began.elapsed() < Duration::from_secs(20), "{:?} is past {most:?}", look());
        std::thread::yield_now();
    }
    println!(
        "bytes, tasks, threads, files: {:?}, then {:?}",
        [heap, tasks, threads, files],
        look()
    );
}

fn alone(test: impl FnOnce(&Runtime) -> Result) {
    static ALONE: Mutex<()> = Mutex::new(());
    let _alone = ALONE.lock();
    test(&Builder::new_multi_thread().worker_threads(2).enable_all().build().unwrap()).unwrap();
}

const OUTSIDE: Role<u32> = Role::new("outside/member");
const INSIDE: Role<u32> = Role::new("inside/member");
const ECHO: &str = "return { receive = function(self, mail, cx) cx:reply(mail) end }";

/// It passes mail on, and goes in and out of custody.
struct Wanderer(bool);

impl Agent for Wanderer {
    type Mail = u32;

    fn receive(&mut self, hops: u32, cx: &mut Context<u32>) -> Result {
        self.0 = !self.0;
        if self.0 {
            cx.join(INSIDE)
        } else {
            cx.leave(INSIDE)
        }
        hops.checked_sub(1).into_iter().for_each(|hops| cx.send(OUTSIDE, hops));
        cx.after(1e6, 0);
        Ok(())
    }
}

#[test]
fn a_thousand_kernels_leave_nothing() {
    alone(|runtime| {
        let life = async |round: u64| -> Result {
            let kernel = Kernel::new();
            let scheduler = Scheduler::new(&kernel, (), round)?.start().await?;
            scheduler.add(Activator::new(INSIDE, Policy::shuffled())).await?;
            kernel.launch_many(OUTSIDE, (0..10).map(|_| Wanderer(false))).await;
            kernel.broadcast(OUTSIDE, 3).await?;
            scheduler.step(2).await?;
            kernel.shutdown().await;
            Ok(())
        };
        assert_levels_off(1000, 0, runtime, |round| runtime.block_on(life(round)).unwrap());
        // Without a shutdown, agents end with their runtime.
        assert_levels_off(1000, 0, runtime, |_| {
            let own = Builder::new_current_thread().enable_all().build().unwrap();
            own.block_on(async { Kernel::new().launch(OUTSIDE, Wanderer(false)).await }).unwrap();
        });
        Ok(())
    });
}

#[test]
fn a_kernel_with_churn_injections_and_tracers_levels_off() {
    alone(|runtime| {
        let _inside = runtime.enter();
        let kernel = Kernel::new();
        let (guests, desk) = (Guests::<()>::new(&kernel)?, kernel.role::<Data>("desk/echo")?);
        let scheduler = runtime.block_on(Scheduler::new(&kernel, (), 0)?.start())?;
        let churn = async |round: u64| -> Result {
            let policy = Policy::built_in().swap_remove(round as usize % 7);
            let entry = scheduler.add(Activator::new(INSIDE, policy)).await?;
            let (_tracer, _reader) = Tracer::follow(&kernel, Filter::all(), 10).await?;
            guests.inject(&Program::new("echo.luau", ECHO))?;
            let echo = kernel.launch(desk, guests.agent("echo", json!({}))?).await?;
            let crowd = kernel.launch_many(OUTSIDE, (0..20).map(|_| Wanderer(false))).await;
            kernel.broadcast(OUTSIDE, 5).await?;
            let _: Data = kernel.ask(desk, Data::new(json!(round)), Duration::MAX).await?;
            scheduler.run_until(round).await?;
            for agent in crowd {
                kernel.kill(agent?).await?;
            }
            kernel.stop(echo).await?;
            scheduler.remove(&entry).await.map(drop).map_err(Into::into)
        };
        assert_levels_off(1000, 0, runtime, |round| runtime.block_on(churn(round)).unwrap());
        runtime.block_on(kernel.shutdown());
        Ok(())
    });
}

#[test]
fn a_served_run_with_injections_and_viewers_grows_only_by_its_log() {
    alone(|runtime| {
        let market = Scenario::new("market").set("clients", 200).until(1e9);
        let live = Run::new(&rolecall_demos::catalogue(), &market)?.start()?;
        let mut console = Console::bind("0")?;
        console.serve(&live)?;
        let round = |_| {
            let cohort = Some(Cohort::new("market/client", 1));
            let changed =
                live.change(Change::Inject(Program::new("idle.luau", "return {}"), cohort));
            let viewer = ureq::Agent::config_builder().proxy(None).build().new_agent();
            for route in ["page/glance", "page/frame?run=1", "mail?last=5", "trace?last=5"] {
                live.step(1).unwrap();
                let mut answer = viewer.get(format!("{}{route}", console.url())).call().unwrap();
                answer.body_mut().as_reader().read_exact(&mut [0]).unwrap();
            }
            live.change(Change::Kill(changed.unwrap().agents[0])).unwrap();
        };
        assert_levels_off(100, 4 << 10, runtime, round);
        live.stop().map(drop)
    });
}
