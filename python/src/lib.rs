//! The module `rolecall._native`. The package beside it gives it its Python face.

mod command;
mod context;
mod data;
mod engine;
mod failure;
mod live;
mod model;
mod rng;
mod table;
mod view;
mod waiting;
mod workers;

use pyo3::prelude::*;

#[pymodule]
mod _native {
    #[pymodule_export]
    use super::{
        command::{Scratch, call, main, set_program_file},
        context::{Context, Neighbour},
        live::Live,
        rng::Rng,
        table::Batch,
        view::View,
        workers::perform,
    };

    #[pymodule_init]
    fn init(_module: &pyo3::Bound<pyo3::types::PyModule>) -> pyo3::PyResult<()> {
        rolecall_hosts::PYTHON.get_or_init(|| super::engine::load);
        Ok(())
    }
}
