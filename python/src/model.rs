//! A Python function as a model. It is called once for each setting, to declare, and again for each run.

use crate::{
    context::{hand_over, take_over},
    data::{read_array, to_python, to_value},
    failure::in_python,
    table::{Seat, Store},
    view::{Hosted, show},
};
use anyhow::{Context, Result, ensure};
use parking_lot::Mutex;
use pyo3::prelude::*;
use rolecall::{observe::Probe, prelude::*};
use rolecall_hosts::{Guests, Program};
use rolecall_kernel::Data;
use rolecall_lab::hosted::{DynamicWorld, Location, Mark, Outline, Place, RoadMap, Scope};
use serde_json::{Map, Value};
use std::sync::Arc;

/// What is the same for every seed.
#[derive(FromPyObject, PartialEq)]
struct Declared {
    text: String,
    programs: Vec<(String, String)>,
    policies: Vec<(String, String)>,
    /// Each metric that is a function, with its help, its unit and whether it is a main one.
    measures: Vec<(String, String, String, bool)>,
}

#[derive(FromPyObject)]
struct Cohort<'py> {
    role: String,
    count: usize,
    /// Pairs of numbers.
    places: Option<Bound<'py, PyAny>>,
    is_in_degrees: bool,
    /// None for agents that take no place, and for a table.
    marks: Option<Vec<Bound<'py, PyAny>>>,
    columns: Option<Bound<'py, PyAny>>,
}

impl Declared {
    fn outline(&self, world: &str) -> Result<Outline> {
        let programs = self.programs.iter().map(|(file, text)| Program::new(file, text)).collect();
        let policy = |(role, name): &(String, String)| {
            let all = Policy::built_in();
            let at = rolecall_input::Given::new("activator", name)
                .one_of("policy", &Vec::from_iter(all.iter().map(Policy::name)))?;
            Ok((role.clone(), all[at].clone()))
        };
        Outline::read(
            &format!("{}\n{world}", self.text),
            programs,
            self.policies.iter().map(policy).collect::<Result<_>>()?,
        )
    }
}

pub struct PythonModel {
    function: Py<PyAny>,
    values: Value,
    live: Vec<String>,
    declared: Declared,
    outline: Outline,
    /// Its programs only name them.
    _classes: Py<PyAny>,
    /// That of its latest run, which the next is likely to have too.
    map: Mutex<Option<(MapSource, Arc<RoadMap>)>>,
}

/// A file, or else a name with GeoJSON, and whether only its connected part is wanted.
type MapSource = (String, String, bool);

impl PythonModel {
    fn read(function: &Py<PyAny>, params: &mut Params) -> Result<Self> {
        let (function, code, declared): (_, String, Vec<(String, Value, bool)>) =
            in_python(|py| {
                let all: Vec<(_, Bound<PyAny>, _)> =
                    function.call_method0(py, "parameters")?.extract(py)?;
                let all = all
                    .into_iter()
                    .map(|(name, default, is_live)| Ok((name, to_value(&default)?, is_live)));
                Ok((
                    function.clone_ref(py),
                    function.getattr(py, "fingerprint")?.extract(py)?,
                    all.collect::<PyResult<_>>()?,
                ))
            })?;
        params.note_code(&code);
        let (mut values, mut live) = (Map::new(), Vec::new());
        for (name, default, is_live) in declared {
            let value = match &default {
                Value::Bool(flag) => params.flag(&name, *flag, "").into(),
                Value::String(text) => params.text(&name, text, "").into(),
                Value::Array(items) => params.list(&name, items, "", ""),
                _ if let Some(whole) = default.as_i64() => {
                    params.number(&name, whole, -(1 << 53)..=1 << 53, "", "").into()
                }
                _ => params
                    .number(
                        &name,
                        default.as_f64().context("a parameter must be finite")?,
                        -1e15..=1e15,
                        "",
                        "",
                    )
                    .into(),
            };
            live.extend(is_live.then(|| name.clone()));
            values.insert(name, value);
        }
        let values = Value::from(values);
        let (declared, world, _classes): (Declared, String, _) = in_python(|py| {
            let built = function.bind(py).call_method1("build", (to_python(py, &values)?, 0))?;
            Ok((
                built.extract()?,
                built.getattr("world_text")?.extract()?,
                built.getattr("classes")?.unbind(),
            ))
        })?;
        Ok(Self {
            outline: declared.outline(&world)?,
            function,
            values,
            live,
            declared,
            _classes,
            map: Mutex::default(),
        })
    }

    fn map(&self, source: MapSource) -> Result<Arc<RoadMap>> {
        if let Some((_, map)) = self.map.lock().as_ref().filter(|it| it.0 == source) {
            return Ok(map.clone());
        }
        let map = if source.1.is_empty() {
            RoadMap::open(&source.0)
        } else {
            RoadMap::parse(&source.0, &source.1)
        }?;
        let map = Arc::new(if source.2 { map.connected() } else { map });
        Ok(self.map.lock().insert((source, map)).1.clone())
    }
}

/// It holds Python's lock for a whole stretch, and gives the run global generators of its own.
fn scope(seed: u64) -> Scope {
    let generators = in_python(|py| {
        Ok(py.import("rolecall._randomness")?.call_method1("GlobalGenerators", (seed,))?.unbind())
    });
    let generators = generators.expect("the package is whole");
    Arc::new(move |work| {
        Python::attach(|py| {
            let swap = || {
                generators
                    .call_method0(py, "swap")
                    .map(drop)
                    .unwrap_or_else(|error| error.write_unraisable(py, None))
            };
            swap();
            work();
            swap();
        })
    })
}

fn launch(
    scheduler: &mut Scheduler<DynamicWorld>,
    guests: &Guests<DynamicWorld>,
    rng: &mut Rng,
) -> Result<()> {
    let hosted = scheduler
        .view()
        .world()
        .host
        .clone()
        .and_then(|it| it.downcast::<Hosted>().ok())
        .context("another world")?;
    let cohorts: Vec<(String, String, Py<PyAny>)> =
        in_python(|py| hosted.built.call_method0(py, "take_newcomers")?.extract(py))?;
    for ((name, role, newcomers), number) in cohorts.into_iter().zip(0..) {
        let (typed, stream) = (scheduler.kernel().role::<Data>(&role)?, rng.numbered(number));
        let launched = if let Some((_, store)) = hosted.stores.iter().find(|it| it.0 == role) {
            store.guests.get_or_init(|| guests.clone());
            let rows = (0..).zip(in_python(|py| read_array(newcomers.bind(py)))?);
            scheduler.launch_all(
                typed,
                rows.map(|(seat, first_mark)| Ok(Seat { store: store.number, seat, first_mark })),
                &stream,
            )
        } else {
            let states = Vec::from_iter(
                in_python(|py| newcomers.extract::<Vec<_>>(py))?.into_iter().map(hand_over),
            );
            let launched = scheduler.launch_all(
                typed,
                states.iter().map(|it| guests.agent(&name, it.clone())),
                &stream,
            );
            launched.inspect_err(|_| states.iter().for_each(|it| drop(take_over(it))))
        };
        launched.with_context(|| format!("a `{name}` has no place"))?;
    }
    Ok(())
}

/// Plans the places and the marks of a world's first agents, and fills its fields.
fn furnish(world: &mut DynamicWorld, map: Option<&RoadMap>, built: &Bound<PyAny>) -> PyResult<()> {
    let mut stores = Vec::new();
    for Cohort { role, count, places, is_in_degrees, marks, columns } in
        built.call_method0("cohorts")?.extract::<Vec<_>>()?
    {
        let mut places: Vec<f64> =
            places.map(|it| read_array(&it)).transpose()?.unwrap_or_default();
        for (pair, row) in places.as_chunks_mut().0.iter_mut().zip(0..) {
            let (Some(map), [x, y]) = (map, *pair) else { break };
            let location = if is_in_degrees {
                Location::Degrees { lon: x, lat: y }
            } else {
                Location::Point(Place { x, y })
            };
            let spot = location.on(map).map_err(|error| {
                crate::failure::refused(format!("row {row} of `{role}`: {error}"))
            })?;
            *pair = map.point(spot).into();
        }
        let place =
            |at: usize| places.get(2 * at..2 * at + 2).map(|it| Place { x: it[0], y: it[1] });
        for (at, mark) in marks.into_iter().flatten().enumerate() {
            world.planned.push_back((place(at), Mark::of(&to_value(&mark)?)));
        }
        if let Some(columns) = columns {
            world.planned.extend((0..count).map(|at| (place(at), Mark::None)));
            stores.push((role, Store::new(columns.unbind())));
        }
    }
    for layer in &mut world.layers {
        let lattice = *layer.field.lattice();
        let values =
            built.call_method1("grid", (&layer.name, lattice.width(), lattice.height()))?;
        if !values.is_none() {
            layer.field.values_mut().copy_from_slice(&read_array(&values)?);
        }
    }
    world.host = Some(Arc::new(Hosted { built: built.clone().unbind(), stores }));
    Ok(())
}

impl Model for PythonModel {
    type World = DynamicWorld;

    fn declare(&self, plan: &mut Plan<DynamicWorld>) {
        self.outline.declare(plan, scope, launch);
        plan.register::<Seat>("row");
        for (number, (name, help, unit, is_main)) in self.declared.measures.iter().enumerate() {
            let measure = move |view: &rolecall_scheduler::View<DynamicWorld>| {
                let built = &Hosted::of(view.world()).context("another world")?.built;
                show(view, || {
                    in_python(|py| built.call_method1(py, "measure", (number,))?.extract(py))
                })
            };
            plan.metric(name, help, Probe::fallible(measure));
            plan.unit_of(&[name], unit);
            plan.main_metrics(is_main.then_some(&**name).as_slice());
        }
        for name in &self.live {
            let values = self.values.clone();
            let adjust = move |scheduler: &mut Scheduler<DynamicWorld>| {
                let built = Hosted::of(scheduler.view().world()).map(|it| &it.built);
                built.map(|it| {
                    in_python(|py| it.call_method1(py, "set_params", (to_python(py, &values)?,)))
                });
            };
            plan.live(name, adjust);
        }
    }

    fn world(&self, rng: &mut Rng) -> Result<DynamicWorld> {
        let seed = rng.bits();
        let (built, declared, text, edges): (_, Declared, String, _) = in_python(|py| {
            let built = self
                .function
                .bind(py)
                .call_method1("build", (to_python(py, &self.values)?, seed))?;
            let edges: Option<[Bound<PyAny>; 3]> = built.call_method0("edges")?.extract()?;
            let edges = edges.map(|[from, to, weights]| {
                let ends = read_array::<i64>(&from)?.into_iter().zip(read_array::<i64>(&to)?);
                PyResult::Ok(
                    ends.zip(read_array(&weights)?)
                        .map(|((from, to), weight)| (from as usize, to as usize, weight))
                        .collect(),
                )
            });
            Ok((
                built.clone().unbind(),
                built.extract()?,
                built.getattr("world_text")?.extract()?,
                edges.transpose()?,
            ))
        })?;
        ensure!(
            declared == self.declared,
            "only a model's world and its first agents may depend on chance; its types, resources, arrivals and metrics do"
        );
        let map = in_python(|py| built.call_method0(py, "map")?.extract::<Option<MapSource>>(py))?;
        let map = map.map(|source| self.map(source)).transpose()?;
        let mut world = declared.outline(&text)?.world(edges, map.clone(), rng)?;
        in_python(|py| furnish(&mut world, map.as_deref(), built.bind(py))).map(|()| world)
    }
}

/// The bundled models, after those that `finder.find(name)` gives.
pub fn catalogue(finder: Py<PyAny>) -> Catalogue {
    rolecall_demos::catalogue().hosting(move |name| {
        let found = in_python(|py| {
            finder.call_method1(py, "find", (name,))?.extract::<Option<(String, Py<PyAny>)>>(py)
        })
        .transpose()?;
        let (about, function) = found
            .map_or_else(|error| (String::new(), Err(error.to_string())), |it| (it.0, Ok(it.1)));
        Some((about, move |params: &mut Params| {
            PythonModel::read(function.as_ref().map_err(|it| anyhow::anyhow!("{it}"))?, params)
        }))
    })
}
