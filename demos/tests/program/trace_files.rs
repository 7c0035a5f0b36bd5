//! `rolecall trace FILE`

use super::*;

#[test]
fn each_filter_keeps_what_a_plain_search_of_the_file_does() {
    let folder = &tempfile::tempdir().unwrap();
    json_in(folder, "run market --until 3 --trace mail");
    let parse = |text: String| Vec::from_iter(text.lines().map(|it| it.parse::<Value>().unwrap()));
    let trace =
        |flags: &str| parse(text(&rolecall(folder, &format!("trace mail {flags} --json")).stdout));
    let all = parse(read(folder, "mail"));
    let (last, broker) = (all.iter().rfind(|it| !it["cause"].is_null()).unwrap(), "market/broker");
    let keeps = |flags: &str, test: &dyn Fn(&Value) -> bool| {
        assert_eq!(
            trace(flags),
            Vec::from_iter(all.iter().filter(|it| test(it)).cloned()),
            "{flags}"
        )
    };
    keeps("--group Market", &|_| true);
    keeps("--from market/broker", &|it| it["from_role"] == broker);
    keeps("--to-role market/broker", &|it| it["to_role"] == broker);
    keeps(&format!("--agent {}", last["to"]), &|it| {
        it["from"] == last["to"] || it["to"] == last["to"]
    });
    keeps(&format!("--conversation {}", last["conversation"]), &|it| {
        it["conversation"] == last["conversation"]
    });
    keeps("--dead", &|it| it["outcome"] == "dead");
    assert_eq!([trace("--count 2"), trace("--last 2")], [&all[..2], &all[all.len() - 2..]]);
    let chain = trace(&format!("--causes {}", last["id"]));
    assert!(
        chain.len() > 1
            && chain[0]["cause"].is_null()
            && chain.windows(2).all(|it| it[1]["cause"] == it[0]["id"])
    );
    assert!(text(&rolecall(folder, "trace mail --mermaid").stdout).starts_with("sequenceDiagram"));
    assert_refused(folder, "trace mail --role market/brokr", "did you mean `market/broker`");
    assert_refused(folder, "trace @ships.csv", "ships.csv:1: is no line of a trace");
}
