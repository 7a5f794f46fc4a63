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

/// All other code asks `courier_core::hosts` for a fact.
#[test]
fn only_a_hosts_own_modules_know_its_name() {
    let names = ["Claude", "Copilot", "Gemini", "Kilo", "Opencode", "Pi", "Qwen"]
        .map(|name| format!("Harness::{name}"));
    let homes = [
        "src/core/hosts",
        "hooks",
        "worker/src/routes/terminal",
        "worker/src/routes/transcript",
        "src/demo",
    ];
    assert_confined(&names.each_ref().map(String::as_str), &homes);
}

#[test]
fn unsafe_code_stays_in_platform_modules() {
    assert_confined(
        &["unsafe_code"],
        &["src/core/platform", "worker/src/platform", "src/bin/courier-client/platform.rs"],
    );
}

/// Each folder of the worker, with the folders that it may use besides `runtime` and `platform`.
const WORKER_LAYERS: [(&str, &[&str]); 14] = [
    ("doors", &["hub", "ops", "workspace"]),
    ("hub", &[]),
    ("workspace", &["ops", "programs", "routes"]),
    ("runs", &["ops", "programs"]),
    ("oversight", &["ops", "routes"]),
    ("ops", &["memory", "programs", "routes"]),
    ("programs", &[]),
    ("dispatch", &["routes"]),
    ("agents", &["routes"]),
    ("routes", &[]),
    ("memory", &[]),
    ("search_model.rs", &[]),
    ("runtime", &[]),
    ("platform", &[]),
];

/// The words, `::` and other signs of the code, without its comments.
fn tokens(source: &str) -> Vec<&str> {
    let is_in_word = |letter: char| letter.is_alphanumeric() || letter == '_';
    let mut tokens = Vec::new();
    for mut rest in source.lines().map(str::trim).filter(|line| !line.starts_with("//")) {
        while let Some(first) = rest.chars().next() {
            let length = match first {
                _ if rest.starts_with("::") => 2,
                _ if is_in_word(first) => {
                    rest.find(|letter| !is_in_word(letter)).unwrap_or(rest.len())
                }
                _ => first.len_utf8(),
            };
            tokens.push(&rest[..length]);
            rest = rest[length..].trim_start();
        }
    }
    tokens
}

/// Follows the path or the group of paths that `tokens` starts with, from a module `depth` levels
/// below the crate's root. Adds each name that is looked up in the root, and returns what is left.
fn follow<'a>(tokens: &'a [&'a str], depth: usize, found: &mut Vec<String>) -> &'a [&'a str] {
    match tokens {
        ["crate", "::", rest @ ..] => follow(rest, 0, found),
        ["super", "::", rest @ ..] => follow(rest, depth.saturating_sub(1), found),
        ["{", group @ ..] => {
            let mut rest = follow(group, depth, found);
            loop {
                rest = match rest {
                    [",", "}", after @ ..] | ["}", after @ ..] => return after,
                    [",", next @ ..] => follow(next, depth, found),
                    [_, after @ ..] => after,
                    [] => return rest,
                }
            }
        }
        [name, rest @ ..] => {
            found.extend((depth == 0).then(|| (*name).to_owned()));
            match rest {
                ["::", rest @ ..] => follow(rest, depth + 1, found),
                _ => rest,
            }
        }
        [] => tokens,
    }
}

/// The names in the crate's root that the `crate::` and `super::` paths of a file lead to.
fn root_names_in(source: &str, depth: usize) -> Vec<String> {
    let tokens = tokens(source);
    let mut rest = tokens.as_slice();
    let mut found = Vec::new();
    // For each open brace, whether it opened a module.
    let mut braces = Vec::new();
    while !rest.is_empty() {
        rest = match rest {
            ["crate" | "super", "::", ..] => {
                let inline_modules = braces.iter().filter(|is_module| **is_module).count();
                follow(rest, depth + inline_modules, &mut found)
            }
            ["mod", _, "{", after @ ..] => {
                braces.push(true);
                after
            }
            _ => {
                match rest[0] {
                    "{" => braces.push(false),
                    "}" => drop(braces.pop()),
                    _ => {}
                }
                &rest[1..]
            }
        };
    }
    found
}

#[test]
fn every_form_of_a_path_is_followed() {
    let source = "use crate::{a::{self, X}, b as c,\n d::Y,};\n// crate::no\nuse super::{own, super::e::Z};\n\
                  fn f() { crate::g::h(); super::super::i::j() }\nmod tests { use super::super::own; }\nuse crate::*;";
    assert_eq!(root_names_in(source, 2), ["a", "b", "d", "e", "g", "i", "*"]);
}

#[test]
fn the_workers_folders_use_only_those_below_them() {
    let worker = root().join("worker/src");
    let mut breaches = Vec::new();
    for file in sources(&worker) {
        let path = file.strip_prefix(&worker).unwrap();
        if path == Path::new("lib.rs") || path == Path::new("lifecycle.rs") {
            continue;
        }
        let layer = WORKER_LAYERS.iter().find(|(folder, _)| path.starts_with(folder));
        let (folder, below) = layer.unwrap_or_else(|| panic!("{path:?} lies in no layer"));
        let is_allowed = |name: &str| {
            let is_base = name == "platform" || (name == "runtime" && *folder != "platform");
            name == *folder || is_base || below.contains(&name)
        };
        let depth = path.components().count() - usize::from(path.ends_with("mod.rs"));
        let used = root_names_in(&fs::read_to_string(&file).unwrap(), depth);
        breaches.extend(
            used.iter()
                .filter(|name| !is_allowed(name))
                .map(|name| format!("{path:?} uses {name}")),
        );
    }
    assert!(breaches.is_empty(), "{breaches:#?}");
}
