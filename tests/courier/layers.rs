//! The dependency directions and the "Never" column of docs/architecture.md.

use std::fs;
use std::path::{Path, PathBuf};

use toml::Table;

const LIBRARIES: [&str; 5] = ["src/core", "worker", "hooks", "launcher", "tui"];
const BINARY: &str = ".";

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

fn manifest(package: &str) -> Table {
    fs::read_to_string(root().join(package).join("Cargo.toml")).unwrap().parse().unwrap()
}

/// On any system, and not for its tests.
fn dependencies(package: &str) -> Vec<String> {
    let manifest = manifest(package);
    let targets =
        manifest.get("target").into_iter().flat_map(|all| all.as_table().unwrap().values());
    let lists = targets.filter_map(|target| target.get("dependencies"));
    let lists = lists.chain(manifest.get("dependencies"));
    lists.flat_map(|list| list.as_table().unwrap().keys().cloned()).collect()
}

fn packages_with(dependency: &str) -> Vec<&'static str> {
    let all = LIBRARIES.into_iter().chain([BINARY]);
    all.filter(|package| dependencies(package).iter().any(|name| name == dependency)).collect()
}

fn sources(folder: &Path) -> Vec<PathBuf> {
    let paths = folder.read_dir().unwrap().map(|entry| entry.unwrap().path());
    let paths = paths.filter(|path| !path.ends_with("tests"));
    let files = paths.flat_map(|path| if path.is_dir() { sources(&path) } else { vec![path] });
    files.filter(|file| file.extension().is_some_and(|kind| kind == "rs")).collect()
}

/// Every source file that has one of `words` in its code must lie in one of `homes`.
#[track_caller]
fn assert_confined(words: &[&str], homes: &[&str]) {
    let has_a_word = |file: &PathBuf| {
        let source = fs::read_to_string(file).unwrap();
        let mut code = source.lines().filter(|line| !line.trim_start().starts_with("//"));
        code.any(|line| words.iter().any(|word| line.contains(word)))
    };
    let all = ["src", "worker", "hooks", "launcher", "tui"].map(|top| sources(&root().join(top)));
    let (within, beyond): (Vec<_>, Vec<_>) = (all.into_iter().flatten().filter(has_a_word))
        .partition(|file| homes.iter().any(|home| file.starts_with(root().join(home))));
    assert!(!within.is_empty() && beyond.is_empty(), "{words:?} in {beyond:?}");
}

#[test]
fn the_binary_depends_on_every_library_and_each_library_on_the_core_alone() {
    assert_eq!(manifest(BINARY)["workspace"]["members"].as_array().unwrap().len(), LIBRARIES.len());
    assert_eq!(packages_with("courier-core"), ["worker", "hooks", "launcher", "tui", BINARY]);
    for library in ["courier-worker", "courier-hooks", "courier-launcher", "courier-tui"] {
        assert_eq!(packages_with(library), [BINARY], "{library}");
    }
}

#[test]
fn sql_the_runtime_mcp_and_drawing_each_have_one_package() {
    for (dependency, package) in
        [("rusqlite", "src/core"), ("tokio", "worker"), ("rmcp", "worker"), ("ratatui", "tui")]
    {
        assert_eq!(packages_with(dependency), [package], "{dependency}");
    }
}

#[test]
fn sql_stays_in_the_mailbox_and_only_the_worker_writes_to_it() {
    assert_confined(&["SELECT ", "INSERT INTO", "UPDATE ", "DELETE FROM"], &["src/core/mailbox"]);
    assert_confined(&["Mailbox::open"], &["src/core/mailbox", "worker/src/lifecycle.rs"]);
}

#[test]
fn hooks_open_no_database() {
    assert_confined(&["Reader::open", "client::reader"], &["src", "worker", "launcher", "tui"]);
}

#[test]
fn unsafe_code_stays_in_platform_modules() {
    assert_confined(&["unsafe_code"], &["src/core/platform", "worker/src/platform"]);
}
