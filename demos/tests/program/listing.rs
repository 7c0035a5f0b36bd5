//! The commands, flags and routes that `api/` lists.

use super::{served::Served, *};

/// Adds a line for a command and for each of its flags, and so on for its own commands.
fn list(words: &str, lines: &mut Vec<String>) {
    let help = text(&shell(".", &format!("{words} -h")).output().unwrap().stdout);
    let section = |title: &str| {
        let rest = help.split_once(&format!("\n{title}:\n")).unwrap_or_default().1;
        rest.lines().take_while(|line| !line.is_empty()).map(str::trim)
    };
    assert!(section("Example").any(|it| it.starts_with(words)), "`{words}` has no example");
    let head = |line: &str| line.split("  ").next().unwrap().to_string();
    let arguments = section("Arguments").filter(|it| it.starts_with(['<', '['])).map(head);
    lines.push(Vec::from_iter([words.into()].into_iter().chain(arguments)).join(" "));
    let is_own = |flag: &&str| !["-h,", "-V,", "--json"].iter().any(|it| flag.starts_with(it));
    let flags = section("Options").filter(|it| it.starts_with('-')).filter(is_own);
    lines.extend(flags.map(|flag| format!("{words} {}", head(flag))));
    for command in section("Commands").map(head).filter(|it| it != "help") {
        list(&format!("{words} {command}"), lines);
    }
}

#[test]
fn the_commands_and_flags_are_those_listed_and_each_command_has_an_example() {
    let (mut lines, listing) = (Vec::new(), read("../api", "command-line.txt"));
    list("rolecall", &mut lines);
    let gone = Vec::from_iter(listing.lines().filter(|it| !lines.iter().any(|line| line == it)));
    assert!(gone.is_empty(), "these were released, and must stay: {gone:#?}");
    lines.retain(|line| !listing.lines().any(|it| it == line));
    assert!(lines.is_empty(), "add these to the listing:\n{}\n", lines.join("\n"));
}

#[test]
fn each_listed_route_answers_with_its_listed_fields() {
    let run = Served::start("wolf-sheep --paused");
    for line in read("../api", "routes.txt").lines() {
        let (request, fields) = line.split_once(" ->").unwrap();
        let words = Vec::from_iter(request.split(' '));
        let request =
            ureq::http::Request::builder().method(words[0]).uri(run.url.clone() + words[1]);
        let request = request.header("content-type", "application/json").body(words[2..].concat());
        let client = ureq::Agent::config_builder().proxy(None).build().new_agent();
        let body = client.run(request.unwrap()).unwrap().body_mut().read_to_vec().unwrap();
        let answer: Value = serde_json::from_slice(&body).unwrap_or_default();
        assert!(fields.split_whitespace().all(|it| answer.get(it).is_some()), "{line}: {answer}");
    }
}

#[test]
fn completions_are_a_script_that_bash_can_use() {
    let script = "source <(rolecall completions bash); COMP_WORDS=(rolecall sweep --va); COMP_CWORD=2; \
        _rolecall rolecall --va sweep; echo $COMPREPLY";
    assert_eq!(
        text(&shell(".", &format!("bash -c '{script}'")).output().unwrap().stdout),
        "--vary\n"
    );
}
