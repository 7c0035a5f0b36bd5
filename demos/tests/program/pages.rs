//! The manual's commands. Its Rust is run as doc tests, and the page on many machines with a server.

use super::*;
use std::fs;

fn pages() -> Vec<(std::path::PathBuf, String)> {
    let docs = fs::read_dir("../docs").unwrap().map(|it| it.unwrap().path());
    let pages = docs.filter(|it| it.extension().unwrap() == "md").chain(["../README.md".into()]);
    pages.map(|path| (path.clone(), fs::read_to_string(path).unwrap())).collect()
}

#[test]
#[ignore = "it needs Python, and takes a minute"]
fn each_command_works_and_prints_what_is_shown() {
    for (path, page) in pages().iter().filter(|(path, _)| !path.ends_with("cluster.md")) {
        let program = if path.ends_with("first-rust-model.md") { "epidemic " } else { "rolecall " };
        manual::follow(&page.replace("cargo run --release -- ", program));
    }
}

#[test]
fn the_tutorial_shows_what_new_writes() {
    let folder = tempfile::tempdir().unwrap();
    json_in(&folder, "new .");
    assert!(read("../docs", "first-rust-model.md").contains(&read(&folder, "src/main.rs")));
}

#[test]
fn each_link_leads_to_a_file_and_a_heading() {
    for (path, page) in pages() {
        let links = page.split("](").skip(1).map(|rest| rest.split(')').next().unwrap());
        for link in links.filter(|link| !link.contains("://")) {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { path.clone() } else { path.with_file_name(file) };
            let name = |line: &str| {
                let words = line.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
                words.replace(|c: char| !c.is_alphanumeric() && c != '-', "")
            };
            let has_heading = || {
                read(".", target.to_str().unwrap())
                    .lines()
                    .any(|it| it.starts_with('#') && name(it) == anchor)
            };
            assert!(target.exists() && (anchor.is_empty() || has_heading()), "{path:?}: {link}");
        }
    }
}

#[test]
fn each_bundled_file_is_among_the_examples() {
    let folder = tempfile::tempdir().unwrap();
    json_in(&folder, "examples .");
    let mut diff = Command::new("diff");
    diff.args([
        "-rq",
        "-xsrc",
        "-xtests",
        "-xexamples",
        "-xhunter",
        "-xdata",
        "-xrebuild",
        "-x[CL_.]*",
        ".",
    ]);
    assert_eq!(text(&diff.arg(folder.path()).output().unwrap().stdout), "");
}

#[test]
fn a_new_package_is_named_after_its_folder_and_depends_on_the_commit_that_was_installed() {
    let note = "[v1]\n\"rolecall-demos 0.2.0 (git+https://example.org/r.git?branch=x#0123abc)\" = [\"rebuilt\"]\n";
    let root =
        with_files(tempfile::tempdir().unwrap(), &[(".crates.toml", note), ("bin/.keep", "")]);
    rebuild(root.path().join("bin"));
    assert!(
        shell(&root, "bin/rebuilt new '3 ponds' && rolecall new lake")
            .output()
            .unwrap()
            .status
            .success()
    );
    let [installed, built] = ["3 ponds", "lake"].map(|it| read(root.path().join(it), "Cargo.toml"));
    assert!(
        installed.contains("name = \"model-3-ponds\"")
            && installed.contains("git = \"https://example.org/r.git\", rev = \"0123abc\"")
    );
    assert!(built.contains("name = \"lake\"") && built.contains("path = "));
}
