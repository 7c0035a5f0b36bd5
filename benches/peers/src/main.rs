//! The whole comparison. Each line has a median, its quartiles, and the row's first line as a ratio
//! to it. Words pick rows, as in `cargo run --release -- ring two`.

mod peers;

use peers::{actix, kameo, krabmaga, nexosim, ractor};
use rolecall_benches::{
    rows::{self, Actors},
    table::Target::{self, Ahead},
};

fn main() {
    rows::models(&[("krABMaga", krabmaga::of)]);
    rows::threads();
    rows::actors(&[
        Actors { name: "actix", run: actix::run, threads: 1, time: Ahead(1.0), memory: Ahead(1.0) },
        Actors {
            name: "ractor",
            run: ractor::run,
            threads: 2,
            time: Ahead(3.0),
            memory: Target::None,
        },
        Actors {
            name: "kameo",
            run: kameo::run,
            threads: 2,
            time: Ahead(3.0),
            memory: Target::None,
        },
    ]);
    rows::events(&[("NeXosim", nexosim::run)]);
    rows::tracer();
    rows::scale();
    rows::tables();
    rows::churn();
}
