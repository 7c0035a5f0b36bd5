//! Random launches, kills, changes of role, mail, custody and policy, against a plain model of the kernel.

use crate::cast::*;
use rolecall::{prelude::*, schedule::SchedulerHandle};
use std::collections::{BTreeMap, BTreeSet};

/// Each with the number of its group.
const ROLES: [(Role<u32>, usize); 3] = [(X, 0), (Y, 0), (Z, 1)];
const GROUPS: [&str; 2] = ["a", "b"];

#[derive(Default)]
struct Plain {
    /// The living, and what each has yet to be found to have heard.
    mail: BTreeMap<AgentId, Vec<u32>>,
    /// In joining order.
    players: [Vec<AgentId>; 3],
    members: [Vec<AgentId>; 2],
    governed: BTreeSet<usize>,
    dead_letters: u64,
}

impl Plain {
    fn join(&mut self, agent: AgentId, role: usize) -> bool {
        let (is_new, members) =
            (!self.players[role].contains(&agent), &mut self.members[ROLES[role].1]);
        self.players[role].extend(is_new.then_some(agent));
        members.extend((!members.contains(&agent)).then_some(agent));
        is_new
    }

    fn leave(&mut self, agent: AgentId, role: usize) -> bool {
        let (played, group) = (self.players[role].contains(&agent), ROLES[role].1);
        self.players[role].retain(|it| *it != agent);
        if !(0..3).any(|role| ROLES[role].1 == group && self.players[role].contains(&agent)) {
            self.members[group].retain(|it| *it != agent);
        }
        played
    }

    fn end(&mut self, agent: AgentId) -> bool {
        (0..3).for_each(|role| _ = self.leave(agent, role));
        self.mail.remove(&agent).is_some()
    }

    fn deliver(&mut self, to: AgentId, number: u32) {
        match self.mail.get_mut(&to) {
            Some(mail) => mail.push(number),
            None => self.dead_letters += 1,
        }
    }

    fn others(&self, agent: AgentId, role: usize) -> Vec<AgentId> {
        self.players[role].iter().copied().filter(|it| *it != agent).collect()
    }
}

struct Trial {
    rig: Rig,
    scheduler: SchedulerHandle,
    entries: Vec<String>,
    /// The dead too.
    actors: Vec<Actor>,
    plain: Plain,
}

impl Trial {
    async fn change_schedule(&mut self, rng: &mut Rng) {
        let (role, group) = ROLES[rng.below(3)];

        let activator = Activator::new(role, rng.choose(Policy::built_in()).unwrap());
        match (rng.below(6), self.entries.pop()) {
            (0, _) => {
                self.scheduler.let_go().await.unwrap();
                self.entries.clear();
                return self.plain.governed.clear();
            }
            (1, Some(name)) => return self.scheduler.remove(&name).await.map(drop).unwrap(),
            (2, Some(name)) => _ = self.scheduler.replace(&name, activator).await.unwrap(),
            _ => _ = self.scheduler.add(activator).await.unwrap(),
        }
        self.plain.governed.insert(group);
        let names = |it: &mut Scheduler| it.entries().map(|(name, _)| name.into()).collect();
        self.entries = self.scheduler.with(names).await.unwrap();
    }

    async fn act(&mut self, number: u32, rng: &mut Rng) {
        let (plain, which) = (&mut self.plain, rng.below(3));
        let role = ROLES[which].0;
        if plain.mail.len() < 2 || rng.chance(0.15) {
            let id = self.actors.push_mut(self.rig.actor(role).await).id;
            plain.mail.insert(id, Vec::new());
            return assert!(plain.join(id, which));
        }
        let other = self.actors[rng.below(self.actors.len())].address;
        let living = self.actors.iter_mut().filter(|it| plain.mail.contains_key(&it.id));
        let actor = rng.choose(living).unwrap();
        let (deed, is_allowed): (Deed, _) = match rng.below(12) {
            0..3 => (Box::new(move |cx| cx.join(role)), plain.join(actor.id, which)),
            3..6 => (Box::new(move |cx| cx.leave(role)), plain.leave(actor.id, which)),
            6 => {
                return assert_eq!(
                    self.rig.kernel.kill(other).await.is_ok(),
                    plain.end(other.id())
                );
            }
            7..10 => {
                plain.deliver(other.id(), number);
                (Box::new(move |cx| cx.send(other, Note::Number(number))), true)
            }
            _ => {
                let others = plain.others(actor.id, which);
                others.iter().for_each(|to| plain.deliver(*to, number));
                plain.dead_letters += u64::from(others.is_empty());
                (Box::new(move |cx| cx.broadcast(role, number)), true)
            }
        };
        match is_allowed {
            true => actor.act(deed).await,
            false => drop(actor.refusal(deed).await),
        }
    }

    async fn compare(&mut self, place: &str) {
        let (kernel, plain) = (&self.rig.kernel, &mut self.plain);
        for actor in &mut self.actors {
            if let Some(mail) = plain.mail.get_mut(&actor.id) {
                assert_eq!(actor.numbers().await, std::mem::take(mail), "{place}");
            }
        }
        let held = self.scheduler.with(|it| BTreeSet::from_iter(it.view().everybody()));
        let governed = plain.governed.iter().flat_map(|group| plain.members[*group].clone());
        assert_eq!(held.await.unwrap(), governed.collect(), "{place}");
        for ((role, _), players) in ROLES.iter().zip(&plain.players) {
            assert_eq!(&kernel.players(*role).unwrap_or_default(), players, "{place}");
        }
        for (group, members) in GROUPS.iter().zip(&plain.members) {
            assert_eq!(kernel.manager(group).ok().as_ref(), members.first(), "{place}");
        }
        assert_eq!(kernel.tally().dead, plain.dead_letters, "{place}");
    }
}

async fn try_seeds() {
    for seed in 0..crate::random::rounds(12) {
        let (rig, rng) = (Rig::new(false).await, &mut Rng::new(seed));
        let scheduler = Scheduler::new(&rig.kernel, (), seed).unwrap().start().await.unwrap();
        let (entries, actors, plain) = Default::default();
        let mut trial = Trial { rig, scheduler, entries, actors, plain };
        for number in 1..=200 {
            match rng.below(12) {
                0 => trial.change_schedule(rng).await,
                1 => _ = trial.scheduler.step(2).await.unwrap(),
                _ => trial.act(number, rng).await,
            }
            trial.compare(&format!("seed {seed}, move {number}")).await;
        }
        trial.rig.finish().await;
    }
}

#[tokio::test]
async fn the_kernel_equals_a_plain_model_on_one_thread() {
    try_seeds().await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 3)]
async fn the_kernel_equals_a_plain_model_on_several() {
    try_seeds().await;
}
