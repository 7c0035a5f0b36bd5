//! A table in Python. Its columns are NumPy's, and the engine's rows only say where in them each agent is.

use crate::{
    context::{lend, outside_turn},
    data::{read_array, to_python, to_value, write_array},
    failure::{in_python, refused},
};
use anyhow::{Context as _, Result, ensure};
use parking_lot::{Mutex, RwLock};
use pyo3::{IntoPyObjectExt, prelude::*, types::PySlice};
use rolecall::{
    Context,
    table::{Agents, Row, Rows, Table},
};
use rolecall_hosts::{Guests, Host};
use rolecall_kernel::Data;
use rolecall_lab::hosted::{Action, DynamicWorld, Mark};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de, ser};
use serde_json::Value;
use std::sync::{Arc, OnceLock, Weak};

type Turns<'b, 'a> = rolecall::table::Batch<'b, 'a, Data, DynamicWorld>;
type Snapshot = Arc<Vec<(String, Vec<f64>)>>;

/// The columns of one table in one run.
pub struct Store {
    pub number: u32,
    pub columns: Py<PyAny>,
    pub guests: OnceLock<Guests<DynamicWorld>>,
    /// For the digest and the inspector, which read row by row.
    snapshot: Mutex<Option<Snapshot>>,
}

/// A row is serialised with no world at hand.
static STORES: RwLock<Vec<Weak<Store>>> = RwLock::new(Vec::new());

impl Store {
    pub fn new(columns: Py<PyAny>) -> Arc<Self> {
        let mut all = STORES.write();
        let number = all.iter().position(|it| it.strong_count() == 0).unwrap_or(all.len());
        let store = Arc::new(Self {
            number: number as u32,
            columns,
            guests: OnceLock::new(),
            snapshot: Mutex::default(),
        });
        let length = all.len().max(number + 1);
        all.resize(length, Weak::new());
        all[number] = Arc::downgrade(&store);
        store
    }

    fn find(number: u32) -> Result<Arc<Self>> {
        STORES.read()[number as usize].upgrade().context("the table's run has ended")
    }

    fn snapshot(&self) -> Result<Snapshot> {
        if let Some(known) = self.snapshot.lock().clone() {
            return Ok(known);
        }
        let columns = in_python(|py| {
            let all: Vec<(String, Bound<PyAny>)> =
                self.columns.bind(py).call_method0("as_floats")?.extract()?;
            all.into_iter().map(|(name, array)| Ok((name, read_array(&array)?))).collect()
        })?;
        Ok(self.snapshot.lock().insert(Arc::new(columns)).clone())
    }

    /// False if the class has no such handler.
    fn call(
        &self,
        handler: &str,
        seats: &[u32],
        with: Option<&Value>,
        cx: &mut Turns,
    ) -> Result<bool> {
        *self.snapshot.lock() = None;
        BATCH.set(&mut (cx, self), || {
            in_python(|py| {
                let with = Vec::from_iter(with.map(|it| to_python(py, it)).transpose()?);
                self.columns
                    .call_method1(py, "call", (handler, index(py, seats)?, with))?
                    .is_truthy(py)
            })
        })
    }
}

/// A slice if they are adjacent, and otherwise their bytes.
pub fn index<'py>(py: Python<'py>, seats: &[u32]) -> PyResult<Bound<'py, PyAny>> {
    let first = seats.first().map_or(0, |it| *it as isize);
    match seats.iter().zip(first as u32..).fold(true, |all, (seat, next)| all & (*seat == next)) {
        true => PySlice::new(py, first, first + seats.len() as isize, 1).into_bound_py_any(py),
        false => write_array(py, seats.iter().map(|it| it.to_ne_bytes()))?.into_bound_py_any(py),
    }
}

#[derive(Row)]
pub struct Seat {
    pub store: u32,
    pub seat: u32,
    /// NaN for none.
    pub first_mark: f64,
}

fn mark(number: f64) -> Mark {
    if number.is_nan() { Mark::None } else { Mark::Number(number) }
}

impl Table<DynamicWorld> for Seat {
    type Mail = Data;

    fn mark(&self) -> impl rolecall::Mark {
        mark(self.first_mark)
    }

    fn step(rows: Rows<Self>, cx: &mut Turns) -> Result<()> {
        ensure!(
            rows.store.iter().fold(true, |all, it| all & (*it == rows.store[0])),
            "the rows of two tables play one role"
        );
        Store::find(rows.store[0])?.call("step", rows.seat, None, cx).map(drop)
    }

    fn outcome(&mut self, outcome: Value, cx: &mut Context<Data, DynamicWorld>) -> Result<()> {
        match outcome {
            Value::Null => Ok(()),
            _ => Store::find(self.store)?
                .call("outcome", &[self.seat], Some(&outcome), &mut Turns::of_one(cx))
                .map(drop),
        }
    }

    fn receive(&mut self, mail: Data, cx: &mut Context<Data, DynamicWorld>) -> Result<()> {
        if !Store::find(self.store)?.call(
            "receive",
            &[self.seat],
            Some(mail.value()),
            &mut Turns::of_one(cx),
        )? {
            cx.leave_unread(mail);
        }
        Ok(())
    }
}

impl Serialize for Seat {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        let columns =
            Store::find(self.store).and_then(|it| it.snapshot()).map_err(ser::Error::custom)?;
        to.collect_map(columns.iter().map(|(name, values)| (name, values[self.seat as usize])))
    }
}

impl<'de> Deserialize<'de> for Seat {
    fn deserialize<D: Deserializer<'de>>(_: D) -> Result<Self, D::Error> {
        Err(de::Error::custom("a row of a Python table is made by its model"))
    }
}

trait Stepping {
    fn see(&self) -> (&DynamicWorld, Agents<'_>, f64);
    fn bits(&mut self) -> u64;
    fn wear(&mut self, rows: &[i64], marks: &[f64]);
    fn act(&mut self, row: usize, act: &mut dyn FnMut(&mut dyn Host));
    fn launch(&mut self, role: &str, seat: u32, first_mark: f64) -> Result<()>;
}

impl Stepping for (&mut Turns<'_, '_>, &Store) {
    fn see(&self) -> (&DynamicWorld, Agents<'_>, f64) {
        (self.0.world(), self.0.agents(), self.0.now().as_f64())
    }

    fn bits(&mut self) -> u64 {
        self.0.rng().bits()
    }

    fn wear(&mut self, rows: &[i64], marks: &[f64]) {
        let marks =
            rows.iter().zip(marks).map(|(row, it)| (self.0.agents().get(*row as usize), mark(*it)));
        self.0.influence_together(Action::Dress(marks.collect()));
    }

    fn act(&mut self, row: usize, act: &mut dyn FnMut(&mut dyn Host)) {
        let guests = self.1.guests.get().expect("it has been launched");
        self.0.act(row, |cx| guests.host(cx, act));
    }

    fn launch(&mut self, role: &str, seat: u32, first_mark: f64) -> Result<()> {
        let young = Seat { store: self.1.number, seat, first_mark };
        self.0.act(0, |cx| Ok(cx.role::<Data>(role).map(|role| cx.launch(role, young))?))
    }
}

scoped_tls_hkt::scoped_thread_local!(static mut BATCH: for<'a> &'a mut (dyn Stepping + 'a));

fn with_batch<T>(work: impl FnOnce(&mut dyn Stepping) -> T) -> PyResult<T> {
    if BATCH.is_set() { Ok(BATCH.with(|batch| work(batch))) } else { Err(outside_turn()) }
}

fn sums<'py>(
    py: Python<'py>,
    radius: f64,
    is_weighted: bool,
    value: impl Fn(&Mark) -> f64 + Sync,
) -> PyResult<Bound<'py, PyAny>> {
    let sums = with_batch(|batch| batch.see().0.sums(batch.see().1, radius, is_weighted, value))?
        .map_err(refused)?;
    write_array(py, sums.into_iter().map(f64::to_ne_bytes))?.into_bound_py_any(py)
}

#[pyclass(frozen, subclass, module = "rolecall._native")]
pub struct Batch;

#[pymethods]
impl Batch {
    #[new]
    fn new() -> Self {
        Self
    }

    /// The clock.
    #[getter]
    fn now(&self) -> PyResult<f64> {
        with_batch(|batch| batch.see().2)
    }

    fn _ids<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        with_batch(|batch| {
            write_array(py, batch.see().1.iter().map(|it| u64::from(it).to_ne_bytes()))
        })??
        .into_bound_py_any(py)
    }

    fn _bits(&self) -> PyResult<u64> {
        with_batch(|batch| batch.bits())
    }

    fn _counts<'py>(
        &self,
        py: Python<'py>,
        radius: f64,
        mark: &Bound<PyAny>,
    ) -> PyResult<Bound<'py, PyAny>> {
        match Mark::of(&to_value(mark)?) {
            Mark::None => sums(py, radius, false, |_| 1.0),
            Mark::Number(wanted) => sums(py, radius, false, |it| {
                f64::from(matches!(*it, Mark::Number(it) if it == wanted))
            }),
            Mark::Flag(flag) => sums(py, radius, false, |it| {
                f64::from(*it == Mark::Flag(flag) || *it == Mark::Number(flag.into()))
            }),
            wanted => sums(py, radius, false, |it| f64::from(*it == wanted)),
        }
    }

    fn _sums<'py>(&self, py: Python<'py>, radius: f64) -> PyResult<Bound<'py, PyAny>> {
        sums(py, radius, true, |mark| match *mark {
            Mark::Number(number) => number,
            Mark::Flag(flag) => flag.into(),
            _ => 0.0,
        })
    }

    fn _wear(&self, rows: &Bound<PyAny>, marks: &Bound<PyAny>) -> PyResult<()> {
        let (rows, marks) = (read_array(rows)?, read_array(marks)?);
        with_batch(|batch| batch.wear(&rows, &marks))
    }

    fn _act(&self, row: usize, act: &Bound<PyAny>) -> PyResult<()> {
        let mut acted = Ok(());
        with_batch(|batch| {
            batch.act(row, &mut |host| acted = lend(host, || act.call1((row,)).map(drop)))
        })?;
        acted
    }

    fn _launch(&self, role: &str, first: u32, marks: &Bound<PyAny>) -> PyResult<()> {
        let marks = read_array(marks)?;
        with_batch(|batch| {
            (first..).zip(marks).try_for_each(|(seat, mark)| batch.launch(role, seat, mark))
        })?
        .map_err(refused)
    }
}
