//! Running the events of one entry, from instant to instant while nothing else is due.

use super::{ActiveEntry, Schedule, State};
use anyhow::anyhow;
use rolecall_engine::{RoleEvent, Stage};
use rolecall_kernel::{Failure, Time};

/// Passes the role events to every event queue.
#[inline(always)]
pub(super) fn apply_events(lines: &mut [ActiveEntry], now: Time, role_events: &mut Vec<RoleEvent>) {
    for line in lines {
        if let State::Events(event_queue) = &mut line.state {
            for role_event in &*role_events {
                event_queue.apply_events(*role_event, now);
            }
        }
    }
    role_events.clear();
}

/// Whether no line but one has anything to do up to a time. Conditions are tested at every instant.
#[inline(always)]
fn is_alone(lines: &[ActiveEntry], number: usize, until: Time) -> bool {
    let is_idle = |line: &ActiveEntry| {
        !matches!(line.state, State::Rule(..) | State::OnDemand(_)) && !line.is_due(until)
    };
    lines.len() == 1 || lines[..number].iter().chain(&lines[number + 1..]).all(is_idle)
}

impl Schedule {
    /// `began` is the number of turns before the present instant.
    pub(super) fn run_events(
        &mut self,
        number: usize,
        stage: &mut Stage,
        began: &mut u64,
        goes_on: &mut impl FnMut(Time, Time) -> bool,
    ) -> Result<(), Failure> {
        let (lines, taken) = (&mut self.lines[..], &mut self.shared.turns_taken);
        loop {
            let most = (stage.limits.queued as u64).saturating_add(16 * stage.population() as u64);
            // Up to here the clock may move on, as far as the stage is concerned.
            let horizon = match stage.has_traffic() {
                true => Time::ZERO,
                false => stage.next_timer().unwrap_or(Time::MAX),
            };
            let (mut is_over, mut runaway) = (false, None);
            let mut next = |now: &mut Time, role_events: &mut Vec<RoleEvent>, has_traffic: bool| {
                apply_events(lines, *now, role_events);
                is_over = true;
                let event_queue = lines[number].event_queue()?;
                event_queue.end_turn(*now);
                let at = event_queue.next()?;
                if at > *now {
                    let is_free = at < horizon && !has_traffic && is_alone(lines, number, at);
                    (is_free && goes_on(*now, at)).then_some(())?;
                    (*now, *began) = (at, *taken);
                }
                let turn = lines[number].event_queue()?.begin_turn()?;
                *taken += 1;
                is_over = *taken - *began > most;
                if is_over {
                    runaway = Some(turn);
                }
                (!is_over).then_some(turn)
            };
            let mut now = stage.now();
            if let Some(turn) = next(&mut now, stage.role_events(), false) {
                stage.advance_to(now);
                stage.step_events(turn, &mut next)?;
            }
            if let Some((agent, role)) = runaway {
                let cause = anyhow!("it is woken again and again, and time cannot go on");
                return Err(stage.halt(Some((agent, Some(role))), &cause));
            } else if is_over {
                return Ok(());
            }
        }
    }
}
