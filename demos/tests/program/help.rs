//! What each command says of itself.

use super::*;

/// The commands below these words, and the words themselves, that have no example.
fn without_example(words: &str) -> Vec<String> {
    let help = text(&shell(".", &format!("{words} -h")).output().unwrap().stdout);
    let section = |title: &str| {
        let rest = help.split_once(&format!("\n{title}:\n")).unwrap_or_default().1;
        rest.lines().take_while(|line| !line.is_empty()).map(str::trim)
    };
    let own = (!section("Example").any(|it| it.starts_with(words))).then(|| words.into());
    let commands = section("Commands").filter_map(|line| line.split(' ').next());
    let below = commands.filter(|it| *it != "help").map(|it| format!("{words} {it}"));
    own.into_iter().chain(below.flat_map(|words| without_example(&words))).collect()
}

#[test]
fn each_command_has_an_example() {
    assert_eq!(without_example("rolecall"), [""; 0]);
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
