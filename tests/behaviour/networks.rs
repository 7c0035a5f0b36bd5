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
        "a b 1.5 # the bridge, closed; see map\rb c % a lane\ra c 4#",
        "place_1,place_2,km\na,b,15e-1 # new\nb,c,1\na,c,4",
        "Id,Weight,Source,Target,Type\n0,1.5,a,b,Undirected\n1,1,b,c,Undirected\n2,4,a,c,Undirected",
        "here\tthere\tminutes\na\tb\t1.5\nb\tc\t1\na\tc\t4",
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

fn names_and_edges(text: &str) -> (String, usize) {
    let (topology, names) = Topology::parse(Path::new("net"), text).unwrap();
    (names.join("/"), topology.edges().len())
}

#[test]
fn a_header_is_no_edge_and_an_edge_is_no_header() {
    for (text, names) in [
        ("u v\n1 2\n2 3", "1/2/3"),
        ("caller,callee\n1,2\n2,3", "1/2/3"),
        ("FromNodeId\tToNodeId\nx\ty\ny\tz", "x/y/z"),
        ("person1,person2\nAda,Bea\nBea,Cy", "Ada/Bea/Cy"),
        ("node1 node2\nnode3 node4", "node1/node2/node3/node4"),
        ("start end\nend inn", "start/end/inn"),
        ("a b\nc d", "a/b/c/d"),
        ("C#,Room #5\n\"Lee, J\",quay#1", "C#/Room #5/Lee, J/quay#1"),
    ] {
        assert_eq!(names_and_edges(text), (names.into(), 2), "{text}");
    }
}

#[test]
fn a_matrix_market_file_has_its_declared_nodes_and_each_edge_once() {
    for text in [
        "%%MatrixMarket matrix coordinate pattern symmetric\n% four nodes\n4 4 2\n2 1\n3 2",
        "%MatrixMarket matrix coordinate real general\n4 4 4\n1 2 .5\n2 1 .5\n2 3 2\n3 2 2",
    ] {
        assert_eq!(names_and_edges(text), ("1/2/3/4".into(), 2));
    }
}

#[test]
fn what_is_no_edge_list_is_refused_by_name() {
    for (text, cause) in [
        ("%%MatrixMarket matrix array real general\n2 2\n0\n1\n1\n0", "`array`"),
        ("%%MatrixMarket matrix coordinate pattern general\n2 3 1\n1 3", "square"),
        ("%%MatrixMarket matrix coordinate pattern general\n3 3 2\n1 3", "2 entries"),
        ("*Vertices 2\n*Edges\n1 2", "Pajek"),
        ("from,to,km,minutes\na,b,1,2", "`km` and `minutes`"),
        ("a;b;1,200", "decimal comma"),
        ("a,b,1\nb,c,#DIV/0!", "net:2: `#DIV/0!`"),
        ("a,b,1\n#N/A,c,2", "net:2: `#N/A`"),
    ] {
        let error = Topology::parse(Path::new("net"), text).unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
}
