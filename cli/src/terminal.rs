//! Messages, tables, the progress bar and Ctrl-C.

use crate::embedding::EMBEDDING;
use indicatif::{ProgressBar, ProgressStyle};
use rolecall_input::printable;
use rolecall_lab::Progress;
use signal_hook::{
    consts::{SIGINT, SIGTERM},
    flag::{register, register_conditional_shutdown},
};
use std::{
    io::Write,
    sync::{
        LazyLock, Once,
        mpsc::{self, RecvTimeoutError},
    },
    time::Duration,
};

/// Writes a line to standard error, which may be closed.
pub fn say(kind: &str, message: &str) {
    EMBEDDING.with_borrow_mut(|it| match it.progress {
        Some(_) => it.said.push((kind.into(), message.into())),
        None => _ = writeln!(std::io::stderr(), "{kind}: {}", printable(message)),
    });
}

/// Rows in aligned columns, indented.
pub fn table<R: IntoIterator<Item = String>>(rows: impl IntoIterator<Item = R>) -> String {
    let rows: Vec<Vec<_>> =
        rows.into_iter().map(|row| row.into_iter().map(|it| printable(&it)).collect()).collect();
    let width = |at: usize| rows.iter().filter_map(|row| Some(row.get(at)?.chars().count())).max();
    let widths: Vec<_> = (0..).map_while(width).collect();
    let line = |row: &Vec<String>| {
        let cells =
            row.iter().zip(&widths).map(|(cell, width)| format!("  {cell:0$}", width.min(&200)));
        cells.collect::<String>().trim_end().to_string() + "\n"
    };
    rows.iter().map(line).collect()
}

/// What Ctrl-C interrupts.
pub fn interruption() -> Progress {
    static PROGRESS: LazyLock<Progress> = LazyLock::new(Progress::default);
    PROGRESS.clone()
}

/// Whether the program was started to ignore a hang-up, as by `nohup`.
#[cfg(unix)]
#[allow(unsafe_code)]
fn ignores_hang_up() -> bool {
    // SAFETY: Zeros are a valid `sigaction`, and without a new action the call only fills it in.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(libc::SIGHUP, std::ptr::null(), &mut action);
        action.sa_sigaction == libc::SIG_IGN
    }
}

/// The first Ctrl-C interrupts it, and a second ends the process. A hang-up only interrupts it, as a
/// terminal that closes may send two.
pub fn interruptible() -> Progress {
    static HANDLERS: Once = Once::new();
    HANDLERS.call_once(|| {
        for signal in [SIGINT, SIGTERM] {
            let (flag, status) = (interruption().flag(), crate::Exit::Interrupted as i32);
            register_conditional_shutdown(signal, status, flag.clone())
                .and_then(|_| register(signal, flag))
                .expect("these signals can be caught");
        }
        #[cfg(unix)]
        if !ignores_hang_up() {
            register(libc::SIGHUP, interruption().flag()).expect("this signal can be caught");
        }
    });
    interruption()
}

/// Does long work that is [`interruptible`], with a bar if standard error is a terminal.
pub fn attend<T>(work: impl FnOnce(Progress) -> T) -> T {
    let work = |progress: Progress| {
        let result = work(progress.clone());
        if let Some(letter) = progress.dead_letter() {
            say(
                "warning",
                &format!("runs had dead letters, which may decide this answer; one {letter}"),
            );
        }
        result
    };
    if let Some(progress) = EMBEDDING.with_borrow(|it| it.progress.clone()) {
        return work(progress);
    }
    let progress = interruptible();
    let style = ProgressStyle::with_template("{bar:40} {percent:>3}%  {elapsed} gone, {eta} to go");
    let bar = ProgressBar::new(1000).with_style(style.expect("the template is valid"));
    if bar.is_hidden() {
        return work(progress);
    }
    let ((working, done), watched) = (mpsc::channel::<()>(), progress.clone());
    std::thread::scope(|scope| {
        scope.spawn(move || {
            while done.recv_timeout(Duration::from_millis(100)) == Err(RecvTimeoutError::Timeout) {
                bar.set_position((watched.share() * 1000.0) as u64);
            }
            bar.finish_and_clear();
        });
        let _working = working;
        work(progress)
    })
}
