//! What the queries for many agents at once have in common: threads and vector instructions.

use rolecall_engine::{Agents, Job, run_jobs, thread_count};
use rolecall_kernel::AgentId;
use smallvec::{SmallVec, smallvec};

/// A value for each of some agents, which reads as a slice.
pub type PerAgent<T> = SmallVec<[T; 2]>;

/// Fewer values than this are not worth another thread.
const SHARE: usize = 1 << 14;

/// Whether it is quicker to answer for every site than for each of these agents.
#[inline(always)]
pub(crate) fn are_many(agents: Agents, sites: usize) -> bool {
    agents.len() > 64 && 8 * agents.len() > sites
}

#[inline(never)]
fn share_out<V: Send>(values: &mut [V], unit: usize, fill: &(dyn Fn(usize, &mut [V]) + Sync)) {
    let share = values.len().div_ceil(4 * thread_count()).max(SHARE).next_multiple_of(unit);
    let job = |(at, part)| Box::new(move || fill(at * share, part)) as Job;
    run_jobs(values.chunks_mut(share).enumerate().map(job).collect());
}

/// Fills `values` in parts that are multiples of `unit`, on the scheduler's threads if it has any.
/// `fill` is given where a part begins, and is compiled for each instruction set.
#[inline(always)]
pub(crate) fn fill<V: Send>(values: &mut [V], unit: usize, fill: impl Fn(usize, &mut [V]) + Sync) {
    share_out(values, unit, &|start, part| {
        #[cfg(target_arch = "x86_64")]
        if is_x86_feature_detected!("avx2") {
            #[target_feature(enable = "avx2")]
            fn with_avx2(work: impl FnOnce()) {
                work();
            }
            // SAFETY: The processor has just said that it has these instructions.
            #[allow(unsafe_code)]
            return unsafe {
                with_avx2(
                    #[inline(always)]
                    || fill(start, part),
                )
            };
        }
        fill(start, part);
    });
}

#[inline(always)]
pub(crate) fn per_agent<V: Copy + Default + Send>(
    agents: Agents,
    value: impl Fn(AgentId) -> V + Sync,
) -> PerAgent<V> {
    if agents.len() == 1 {
        return SmallVec::from_buf_and_len([value(agents.get(0)), V::default()], 1);
    }
    let mut values: PerAgent<V> = smallvec![V::default(); agents.len()];
    share_out(&mut values, 1, &|start, part| {
        part.iter_mut().zip(start..).for_each(|(it, row)| *it = value(agents.get(row)));
    });
    values
}
