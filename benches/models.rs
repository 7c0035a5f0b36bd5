//! The quick benchmark: each comparison model beside its bare loop. Words pick rows, as in
//! `cargo bench --bench models -- wolf large`.

use rolecall_benches::{
    timing::{is_wanted, race},
    workload::WORKLOADS,
};

fn main() {
    println!("{:28} {:>26} {:>26} {:>6}", "median (quartiles)", "rolecall", "bare loop", "ratio");
    for (it, (name, bare)) in
        WORKLOADS.iter().flat_map(|it| it.bare.iter().map(move |bare| (it, bare)))
    {
        let (row, params) =
            (format!("{} {}, {name}", it.model, it.size), std::hint::black_box(it.params));
        if is_wanted(&row) {
            let [ours, bare] =
                race(30, [&mut |seed| it.rolecall(seed).0, &mut |seed| bare(params, seed).0]);
            println!("{row:28} {ours:>26} {bare:>26} {:6.2}", ours.ms() / bare.ms());
        }
    }
}
