//! Running a few closures on a scheduler's threads, through code that is compiled once.

use rayon::prelude::*;

/// Work for one thread.
pub type Job<'a> = Box<dyn FnOnce() + Send + 'a>;

/// The number of threads of the pool that this one belongs to, or else 1.
pub fn thread_count() -> usize {
    rayon::current_thread_index().map_or(1, |_| rayon::current_num_threads())
}

/// Runs them on the pool that this thread belongs to, or else one after another.
pub fn run_jobs(jobs: Vec<Job>) {
    match thread_count().min(jobs.len()) {
        0 | 1 => jobs.into_iter().for_each(|job| job()),
        _ => jobs.into_par_iter().for_each(|job| job()),
    }
}
