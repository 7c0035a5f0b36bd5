//! The quick benchmark: each comparison model beside its bare loop. Words pick rows, as in
//! `cargo bench --bench models -- wolf large`.

use rolecall_benches::{
    timing::{is_wanted, race},
    workload::WORKLOADS,
};

fn main() {
    println!("{:18} {:>26} {:>26} {:>6}", "median (quartiles)", "rolecall", "bare loop", "ratio");
    for it in &WORKLOADS {
        let row = format!("{} {}", it.model, it.size);
        if is_wanted(&row) {
            let [ours, bare] =
                race(30, [&mut |seed| it.rolecall(seed).0, &mut |seed| it.bare(seed).0]);
            println!("{row:18} {ours:>26} {bare:>26} {:6.2}", ours.ms() / bare.ms());
        }
    }
}
