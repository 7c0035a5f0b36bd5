//! The quick benchmark: Rolecall beside bare loops and bare tokio. Words pick rows, as in
//! `cargo bench --bench quick -- wolf large`.

use rolecall_benches::rows;

fn main() {
    rows::models(&[]);
    rows::actors(&[]);
    rows::events(&[]);
    rows::tracer();
}
