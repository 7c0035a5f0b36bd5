//! The runs at one address: the first, and those that restarts have made of it.
//!
//! The first belongs to whoever serves it, so it is only ever paused. Any other is stopped when it is no longer shown,
//! and only its curves are kept.

use crate::frame::{Frames, Inks};
use anyhow::{Context, Result};
use axum::extract::FromRef;
use parking_lot::Mutex;
use rolecall_lab::{Change, Changed, Curves, Glance, Live, Restart, State};
use serde_json::{Value, json};
use std::{path::PathBuf, sync::Arc};

/// With the first.
const MAX_LISTED: usize = 7;

enum Course {
    Open(Live, Arc<Frames>),
    Over(Curves),
}

struct Member {
    number: u32,
    /// Its seed, policies and parameters when it was made, each in words.
    settings: Vec<String>,
    forked_at: Option<String>,
    course: Course,
}

#[derive(Default)]
struct List {
    members: Vec<Member>,
    shown: u32,
    /// The one that is beside it, and keeps up with it.
    twin: Option<u32>,
    made: u32,
}

#[derive(Clone)]
pub struct Runs {
    list: Arc<Mutex<List>>,
    /// It is held while a run is made.
    making: Arc<Mutex<()>>,
    folder: Option<PathBuf>,
    inks: Arc<Inks>,
}

impl FromRef<Runs> for Live {
    fn from_ref(runs: &Runs) -> Self {
        runs.shown().1
    }
}

fn policies(schedule: &Value) -> Vec<String> {
    let own = |line: &Value| {
        line["policy"].as_str().map_or_else(|| policies(&line["inner"]), |it| vec![it.into()])
    };
    schedule.as_array().into_iter().flatten().flat_map(own).collect()
}

fn settings(Glance { status, .. }: &Glance) -> Vec<String> {
    let mut policies = policies(&status.schedule);
    policies.dedup();
    let param = |(name, it): (&String, &Value)| {
        format!("{name}={:.40}", it.as_str().map_or_else(|| it.to_string(), String::from))
    };
    let params = status.params.as_object().into_iter().flatten().map(param);
    [format!("seed {}", status.seed), policies.join(" and ")].into_iter().chain(params).collect()
}

impl List {
    fn open(&self, number: u32) -> Option<(&Live, &Arc<Frames>)> {
        match &self.members.iter().find(|it| it.number == number)?.course {
            Course::Open(live, frames) => Some((live, frames)),
            Course::Over(_) => None,
        }
    }

    /// Its number, and what sets it apart from the others.
    fn label(&self, member: &Member) -> String {
        let own = member
            .settings
            .iter()
            .filter(|it| !self.members.iter().all(|other| other.settings.contains(it)));
        let words = Vec::from_iter(
            own.cloned().chain(member.forked_at.iter().map(|it| format!("forked at {it}"))),
        );
        format!(
            "Run {}{}{}",
            member.number,
            if words.is_empty() { "" } else { ": " },
            words.join(", ")
        )
    }
}

impl Runs {
    pub fn new(first: &Live) -> Result<Self> {
        let runs = Self {
            list: Arc::default(),
            making: Arc::default(),
            folder: first.glance()?.folder,
            inks: Arc::default(),
        };
        let number = runs.add(first.clone(), None)?;
        runs.list.lock().shown = number;
        Ok(runs)
    }

    fn add(&self, live: Live, forked_at: Option<String>) -> Result<u32> {
        let (settings, frames) =
            (settings(&live.glance()?), Arc::new(Frames::new(live.clone(), self.inks.clone())));
        let mut list = self.list.lock();
        list.made += 1;
        let member =
            Member { number: list.made, settings, forked_at, course: Course::Open(live, frames) };
        list.members.push(member);
        if list.members.len() > MAX_LISTED {
            let oldest = list.members.iter().position(|it| matches!(it.course, Course::Over(_)));
            oldest.map(|at| list.members.remove(at));
        }
        Ok(list.made)
    }

    /// With its number.
    pub fn shown(&self) -> (u32, Live) {
        let list = self.list.lock();
        (list.shown, list.open(list.shown).expect("it is open while it is shown").0.clone())
    }

    fn twin(&self) -> Option<Live> {
        let list = self.list.lock();
        Some(list.open(list.twin?)?.0.clone())
    }

    pub fn frames(&self, number: u32) -> Option<Arc<Frames>> {
        Some(self.list.lock().open(number)?.1.clone())
    }

    /// Lets the twin catch up.
    pub fn tend_twin(&self) {
        self.twin().map(|twin| twin.follow(&self.shown().1));
    }

    /// Where the run with a number, which is not the first, writes its results.
    pub fn folder_of(&self, number: u32) -> Option<PathBuf> {
        self.folder.as_ref().map(|it| it.join(format!("run-{number}")))
    }

    fn make(&self, restart: &Restart) -> Result<u32> {
        let number = self.list.lock().made + 1;
        self.add(self.shown().1.restart(restart, self.folder_of(number))?, restart.at.clone())
    }

    /// Shows some runs, and puts all others aside.
    fn show(&self, shown: u32, twin: Option<u32>) -> Result<()> {
        let others = {
            let mut list = self.list.lock();
            (list.shown, list.twin) = (shown, twin);
            let numbers = list
                .members
                .iter()
                .map(|it| it.number)
                .filter(|it| *it != shown && Some(*it) != twin);
            Vec::from_iter(numbers.filter_map(|it| Some((it, list.open(it)?.0.clone()))))
        };
        for (number, live) in others {
            _ = live.pause();
            if number > 1 {
                let (curves, stopped) = (live.curves().unwrap_or_default(), live.stop());
                let mut list = self.list.lock();
                list.members
                    .iter_mut()
                    .filter(|it| it.number == number)
                    .for_each(|it| it.course = Course::Over(curves.clone()));
                stopped?;
            }
        }
        Ok(())
    }

    /// The new run has the old one's pace. From the start, it runs unless the old one was paused.
    pub fn restart(&self, restart: &Restart) -> Result<()> {
        let _making = self.making.lock();
        let old = self.shown().1.glance()?.status;
        self.show(self.make(restart)?, None)?;
        let new = self.shown().1;
        new.pace(old.pace)?;
        let goes_on = restart.at.is_none()
            && old.state != State::Paused
            && new.glance()?.status.state == State::Paused;
        if goes_on { new.resume() } else { Ok(()) }
    }

    /// Puts the same seed under another policy beside the run, or takes that away. A run that has had
    /// interventions is restarted first, so that the policy is all that differs.
    pub fn compare(&self, policy: Option<String>) -> Result<()> {
        let _making = self.making.lock();
        let Some(policy) = policy else { return self.show(self.shown().0, None) };
        let mut restart = Restart::default();
        restart.activators.push(policy);
        let twin = self.make(&restart)?;
        if !self.shown().1.curves()?.marks.is_empty() {
            let (pace, again) =
                (self.shown().1.glance()?.status.pace, self.make(&Restart::default())?);
            return self.show(again, Some(twin)).and_then(|()| self.shown().1.pace(pace));
        }
        self.show(self.shown().0, Some(twin))
    }

    pub fn return_to_first(&self) -> Result<()> {
        let _making = self.making.lock();
        self.show(1, None)
    }

    /// The twin gets it too, at the same time, unless it is a policy.
    pub fn change(&self, change: Change) -> Result<Changed> {
        let mut changed = self.shown().1.change(change.clone())?;
        if let Some(twin) = self.twin().filter(|_| !matches!(change, Change::Activator(_)))
            && let Err(error) = twin.run_to(changed.time).and_then(|()| twin.change(change))
        {
            changed.notes.push(format!("the run beside it has not taken the change: {error:#}"));
        }
        Ok(changed)
    }

    pub fn curves(&self, number: u32) -> Result<Curves> {
        let list = self.list.lock();
        let live = match &list
            .members
            .iter()
            .find(|it| it.number == number)
            .context("that run is no longer kept")?
            .course
        {
            Course::Over(curves) => return Ok(curves.clone()),
            Course::Open(live, _) => live.clone(),
        };
        drop(list);
        live.curves()
    }

    /// Each run's number and label, with the shown one first.
    pub fn labels(&self) -> Vec<(u32, String)> {
        let list = self.list.lock();
        let mut labels = Vec::from_iter(list.members.iter().map(|it| (it.number, list.label(it))));
        labels.sort_by_key(|it| it.0 != list.shown);
        labels
    }

    pub fn glance(&self) -> Result<Value> {
        self.tend_twin();
        let twin = self.list.lock().twin;
        let ((number, live), twin) = (self.shown(), twin.zip(self.twin()));
        let twin = twin.and_then(|(number, live)| {
            Some(json!({"number": number, "glance": live.glance().ok()?}))
        });
        // A restart may stop the run before it has answered.
        let glance = live.glance().or_else(|_| self.shown().1.glance())?;
        Ok(json!({"number": number, "glance": glance, "twin": twin, "labels": self.labels()}))
    }

    /// Stops those that restarts have made.
    pub fn stop_later_ones(&self) {
        let list = self.list.lock();
        let open = Vec::from_iter((2..=list.made).filter_map(|it| Some(list.open(it)?.0.clone())));
        drop(list);
        open.into_iter().for_each(|live| _ = live.stop());
    }

    /// Stops all, and gives the report of the one that is shown.
    pub fn stop(&self) -> Result<Value> {
        let (report, first) =
            (self.shown().1.stop(), self.list.lock().open(1).map(|it| it.0.clone()));
        self.stop_later_ones();
        first.map(|it| it.stop());
        Ok(report?.to_json())
    }
}
