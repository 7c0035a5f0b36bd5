use rolecall::{Rng, space::Topology};
use std::{collections::BTreeSet, path::Path};

fn degrees(topology: &Topology) -> Vec<usize> {
    let others = |node| BTreeSet::from_iter(topology.adjacent(node).filter(|other| *other != node));
    let degrees: Vec<_> = (0..topology.size()).map(|node| others(node).len()).collect();
    assert_eq!(
        degrees.iter().sum::<usize>(),
        2 * topology.edges().len(),
        "a loop or a double edge"
    );
    degrees
}

#[test]
fn generators_make_simple_graphs_with_the_right_degrees() {
    let rng = &mut Rng::new(1);
    assert_eq!(degrees(&Topology::complete(5).unwrap()), [4; 5]);
    assert_eq!(degrees(&Topology::star(4).unwrap()), [3, 1, 1, 1]);
    assert_eq!(degrees(&Topology::ring(7, 2).unwrap()), [4; 7]);
    assert_eq!(degrees(&Topology::random(6, 1.0, rng).unwrap()), [5; 6]);
    let ends: usize = degrees(&Topology::random(2000, 0.01, rng).unwrap()).iter().sum();
    assert!(ends.abs_diff(39_980) < 1200, "{ends}");
    let small_world = Topology::small_world(1000, 3, 0.1, rng).unwrap();
    assert_eq!(degrees(&small_world).iter().sum::<usize>(), 6000);
    assert!(small_world.shortest_path(0, 500, rng).unwrap().0 < 15.0);
    let scale_free = degrees(&Topology::scale_free(3000, 2, rng).unwrap());
    assert!(scale_free[3..].iter().all(|it| *it >= 2) && scale_free.iter().any(|it| *it > 50));
    assert!(Topology::complete(1_000_000).is_err());
}

#[test]
fn an_edge_list_reads_alike_however_it_was_saved() {
    let spellings = [
        "a b 1.5\nb c 1\na c 4",
        "# roads\r\nSource,Target,Weight\r\n\"a\",\"b\",1.5\r\n,,\r\nb,c,\r\na,c,4\r\n",
        "Roads of 2026\n\nfrom;to;km\na;b;1,5\nb;c;1\na;c;4",
    ];
    for text in spellings {
        let (topology, names) = Topology::parse(Path::new("roads"), text).unwrap();
        assert_eq!(
            (topology.shortest_path(0, 2, &mut Rng::new(0)), names.concat()),
            (Some((2.5, vec![0, 1, 2])), "abc".into())
        );
    }
    let error = Topology::parse(Path::new("roads"), "a b\nc").unwrap_err().to_string();
    assert!(error.starts_with("roads:2: `c`"), "{error}");
}
