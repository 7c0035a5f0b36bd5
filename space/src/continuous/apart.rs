//! Carrying out influences on several threads. One that leaves its agent in its bucket only
//! overwrites that agent's item, so it has the same effect whenever it comes.

use super::{Continuous, Point};
use crate::Act;
use rolecall_engine::{Job, run_jobs, thread_count};
use rolecall_kernel::AgentId;

type Pending<P, T> = (AgentId, Option<Act<P, T>>, Option<bool>);
/// An agent's bucket and its place in that, with its new point and mark.
type Overwrite<P, T> = ((u32, u32), Option<P>, Option<T>);

impl<P: Point + Send + Sync, T: Send + Sync> Continuous<P, T> {
    fn take_overwrite(&self, (agent, act, outcome): &mut Pending<P, T>) -> Option<Overwrite<P, T>> {
        let home = *self.homes.get(*agent)?;
        let place = match act.as_ref()? {
            Act::Show(_) => None,
            Act::Move(to) | Act::MoveAndShow(to, _) => {
                Some(self.fit(*to).filter(|to| self.bucket(*to) == home.0 as usize)?)
            }
        };
        *outcome = Some(true);
        Some(match act.take()? {
            Act::Show(mark) | Act::MoveAndShow(_, mark) => (home, place, Some(mark)),
            Act::Move(_) => (home, place, None),
        })
    }

    /// Each thread sorts some influences by the thread whose buckets they concern, and then writes its own.
    pub(super) fn act_within_buckets(&mut self, pending: &mut [Pending<P, T>]) {
        let (threads, space) = (thread_count(), &*self);
        let (share, buckets) =
            (pending.len().div_ceil(threads).max(1), self.buckets.len().div_ceil(threads));
        let lists = || Vec::from_iter((0..threads).map(|_| Vec::new()));
        let mut sorted = Vec::from_iter((0..threads).map(|_| Vec::new()));
        run_jobs(Vec::from_iter(pending.chunks_mut(share).zip(&mut sorted).map(
            |(pending, sorted)| {
                Box::new(move || {
                    let mut own = lists();
                    for overwrite in pending.iter_mut().filter_map(|it| space.take_overwrite(it)) {
                        own[overwrite.0.0 as usize / buckets].push(overwrite);
                    }
                    *sorted = own;
                }) as Job
            },
        )));
        run_jobs(Vec::from_iter(self.buckets.chunks_mut(buckets).enumerate().map(
            |(thread, own)| {
                let lists = Vec::from_iter(
                    sorted.iter_mut().filter_map(|it| it.get_mut(thread).map(std::mem::take)),
                );
                Box::new(move || {
                    for ((bucket, slot), place, mark) in lists.into_iter().flatten() {
                        let item = &mut own[bucket as usize - thread * buckets][slot as usize];
                        item.place = place.unwrap_or(item.place);
                        mark.into_iter().for_each(|mark| item.mark = mark);
                    }
                }) as Job
            },
        )));
    }
}
