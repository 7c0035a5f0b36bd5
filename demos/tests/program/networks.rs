//! Scripted models on a network.

use super::*;

const SUMS: &str = "until = 1\nmetrics = { out.sum = 'out', into.sum = 'into' }";
/// Each adds up its edges' weights, times its own `n` and that of the other end.
const SCRIPT: &str = "return {
  start = function(self, cx) cx:show(self.n) end,
  step = function(self, cx)
    self.out, self.into = 0, 0
    for _, it in cx:neighbours(1) do self.out += it.weight * self.n * it.mark ^ 2 end
    for _, it in cx:query('incoming') do self.into += it.weight * self.n ^ 2 * it.mark end
    assert(#cx:query('adjacent') == cx:count(1))
  end }";

#[test]
fn an_edge_list_and_graphml_give_each_row_its_own_edges() {
    for (seed, is_directed) in (0..6).zip([false, true].into_iter().cycle()) {
        let mut rng = Rng::new(seed);
        let pairs = (1..9)
            .flat_map(|a| (1..9).map(move |b| (a, b)))
            .filter(|(a, b)| a < b || (is_directed && a > b));
        let mut edges =
            Vec::from_iter(pairs.map(|(a, b)| (a, b, 1 + rng.below(15))).filter(|it| it.2 <= 5));
        rng.shuffle(&mut edges);
        let sum: usize = edges
            .iter()
            .map(|(a, b, weight)| weight * (a * b * b + if is_directed { 0 } else { b * a * a }))
            .sum();
        let list =
            String::from_iter(edges.iter().map(|(a, b, weight)| format!("{weight};p{a};p{b}\r\n")));
        let xml = edges.iter().map(|(a, b, it)| {
            format!("<edge source='p{a}' target='p{b}'><data key='w'>{it}</data></edge>")
        });
        let xml = format!(
            "<?xml version='1.0'?><graphml><key id='w' for='edge' attr.name='weight'/><graph edgedefault='{}directed'>{}</graph></graphml>",
            if is_directed { "" } else { "un" },
            String::from_iter(xml)
        );
        let people = String::from_iter((1..10).rev().map(|n| format!("p{n},{n}\n")));
        for (file, more) in [
            (format!("Weight;Source;Target\r\n{list}"), format!(", directed = {is_directed}")),
            (xml, String::new()),
        ] {
            let model = format!("{SUMS}\nworld = {{ space = 'network', edges = 'e.txt'{more} }}");
            let folder = with_files(
                scripted_model(&model, "from = 'p.csv'", SCRIPT),
                &[("e.txt", &file), ("p.csv", &format!("ID,n\n{people}"))],
            );
            let metrics = json_in(folder, "run m.toml")["metrics"].take();
            assert_eq!([&metrics["out"], &metrics["into"]], [sum; 2], "{file}");
        }
    }
}

#[test]
fn each_generator_has_its_mean_degree_and_draws_from_the_seed() {
    for (edges, degree, is_drawn) in [
        ("'random', degree = 6", 6.0, true),
        ("'small-world', degree = 6, rewire = 0.3", 6.0, true),
        ("'scale-free', degree = 6", 6.0, true),
        ("'ring', degree = 4", 4.0, false),
        ("'star'", 2.0, false),
    ] {
        let model = format!(
            "until = 1\nworld = {{ space = 'network', edges = {edges} }}\nmetrics = {{ d.mean = 'd', spread.sum = 'square' }}"
        );
        let folder = scripted_model(
            &model,
            "count = 1000",
            "return { step = function(self, cx) self.d = cx:count(1) self.square = self.d ^ 2 end }",
        );
        let [first, again, other] = [1, 1, 2]
            .map(|seed| json_in(&folder, &format!("run m.toml --seed {seed}"))["metrics"].take());
        assert!(
            (first["d"].as_f64().unwrap() - degree).abs() < 0.4
                && first == again
                && (first != other) == is_drawn,
            "{edges}: {first}"
        );
    }
}

#[test]
fn agents_make_and_break_edges_and_a_newborn_gets_a_node() {
    let script = "return {
      step = function(self, cx)
        if cx:now() == 1 then for _, it in cx:query('all') do cx:influence({ link = { agent = it.agent, weight = 2 } }) end end
        if cx:now() == 2 and cx:id() == 1 then cx:influence({ unlink = 2 }) cx:launch('g/a') end
      end,
      outcome = function(self, done) self.done = (self.done or 0) + (done and 1 or 0) end,
      finish = function(self, cx) self.degree = cx:count(1) end }";
    let folder = scripted_model(
        "until = 3\nworld.space = 'network'\nmetrics = { done.sum = 'done', degree.sum = 'degree', n.count = 'g/a' }",
        "count = 4",
        script,
    );
    for policy in ["shuffled", "buffered"] {
        let metrics =
            json_in(&folder, &format!("run m.toml --activator {policy}"))["metrics"].take();
        assert_eq!([&metrics["done"], &metrics["degree"], &metrics["n"]], [7, 10, 5]);
    }
}

#[test]
fn people_and_edges_that_do_not_match_are_refused() {
    for (people, edges, cause) in [
        ("id,n\n1,1\n2,2", "1,2\n2,3", "the node `3`, which is the `id` of no agent"),
        ("id,n\n1,1\n1,2", "1,2", "p.csv:3: column `id`: `1` is in an earlier row too"),
        ("who,n\n1,1", "1,2", "a column `id` or `node`"),
        ("id,n\n1,1\n2,2", "1,2,1\n2,1,3", "has two weights"),
        ("id,n\n1,1\n2,2", "source,target,weight\n1,2,heavy", "e.csv:2: column 3"),
    ] {
        let folder = scripted_model(
            "world = { space = 'network', edges = 'e.csv' }",
            "from = 'p.csv'",
            SCRIPT,
        );
        assert_refused(
            with_files(folder, &[("p.csv", people), ("e.csv", edges)]),
            "run m.toml",
            cause,
        );
    }
}
