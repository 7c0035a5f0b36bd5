//! An ambulance. It waits where the fleet posts it, and finishes its call first unless it breaks down.

use super::{
    Ambulances,
    control::{CONTROL, Call, News},
};
use rolecall::{
    prelude::*,
    sos::{System, World},
    space::{Route, Spot},
};
use serde::{Deserialize, Serialize};

pub const AMBULANCE: Role<Order> = Role::new("city/ambulance");

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Order {
    /// To wait at the station with this number.
    Post(usize),
    BreakDown,
    Attend(Call),
    /// The bridge has closed or opened.
    Reroute,
    /// Its timer, with the number of its task.
    Done(u64),
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Task {
    Free,
    ToCall(Call),
    AtScene(Call),
    ToHospital,
    AtHospital,
    Broken,
}

/// A route, and when it is begun.
#[derive(Clone, Serialize, Deserialize)]
pub struct Way(pub Route, pub Time);

impl Way {
    pub fn spot_at(&self, now: Time) -> Spot {
        self.0.spot_at((now - self.1).as_f64())
    }
}

#[derive(Serialize, Deserialize)]
pub struct Ambulance {
    pub number: u32,
    pub station: usize,
    pub task: Task,
    tasks: u64,
    pub way: Way,
}

type Cx<'a> = Context<'a, Order, World>;

impl Ambulance {
    pub fn new(number: usize, station: usize, spot: Spot) -> Self {
        Self {
            number: number as u32,
            station,
            task: Task::Free,
            tasks: 0,
            way: Way(Route::at(spot), Time::ZERO),
        }
    }

    /// Begins a task from where it is, and tells the control room.
    fn begin(&mut self, task: Task, cx: &mut Cx) -> Result {
        let (model, here) = (cx.params::<Ambulances>(), self.way.spot_at(cx.now()));
        let (to, stay) = match task {
            Task::Free => (model.city.stations[self.station].spot, None),
            Task::ToCall(call) => (call.spot, Some(0.0)),
            Task::AtScene(call) => (here, Some(call.scene_s)),
            Task::ToHospital => (model.city.hospital, Some(0.0)),
            Task::AtHospital => (here, Some(model.handover_s)),
            Task::Broken => (here, None),
        };
        let (route, begins) = model.city.way(here, to, cx.now());
        (self.task, self.tasks) = (task, self.tasks + 1);
        if let Some(stay) = stay {
            cx.after(begins - cx.now() + Time::new(route.time() + stay)?, Order::Done(self.tasks));
        }
        self.way = Way(route, begins);
        cx.send(CONTROL, News::Status(self.number, (task == Task::Free).then(|| self.way.clone())));
        Ok(())
    }

    fn break_down(&mut self, cx: &mut Cx) -> Result {
        let earlier = self.task;
        self.begin(Task::Broken, cx)?;
        if let Task::ToCall(call) = earlier {
            cx.send(CONTROL, News::HandedBack(call));
        }
        Ok(())
    }
}

impl Agent<World> for Ambulance {
    type Mail = Order;

    fn start(&mut self, cx: &mut Cx) -> Result {
        cx.join(cx.role::<Order>(&super::radio(self.number))?);
        self.begin(Task::Free, cx)
    }

    fn receive(&mut self, order: Order, cx: &mut Cx) -> Result {
        match (order, self.task) {
            (Order::Post(station), task) => {
                let has_moved = std::mem::replace(&mut self.station, station) != station;
                if task == Task::Broken || (task == Task::Free && has_moved) {
                    self.begin(Task::Free, cx)?;
                }
            }
            (Order::BreakDown, _) => self.break_down(cx)?,
            (Order::Attend(call), Task::Free) => self.begin(Task::ToCall(call), cx)?,
            (Order::Attend(call), _) => cx.send(CONTROL, News::HandedBack(call)),
            (Order::Reroute, task @ (Task::Free | Task::ToCall(_) | Task::ToHospital)) => {
                self.begin(task, cx)?
            }
            (Order::Done(number), task) if number == self.tasks => match task {
                Task::ToCall(call) => {
                    cx.send(CONTROL, News::Reached(call));
                    self.begin(Task::AtScene(call), cx)?;
                }
                Task::AtScene(call) if call.needs_hospital => self.begin(Task::ToHospital, cx)?,
                Task::ToHospital => self.begin(Task::AtHospital, cx)?,
                _ => self.begin(Task::Free, cx)?,
            },
            _ => {}
        }
        Ok(())
    }

    /// However it ends, its call goes to another, and the fleet has lost it.
    fn end(&mut self, cx: &mut Cx) -> Result {
        if !cx.is_run_over() {
            self.break_down(cx)?;
            System::lose(cx, self.number);
        }
        Ok(())
    }
}
