//! A property: whatever settings a user has, an install and an uninstall give the same bytes back.

use fastrand::Rng;

use super::{CODEX, GEMINI, JSON_FILES, KIMI, OPENCODE, install, uninstall};
use crate::support::{Sandbox, assert_contains};

/// `COURIER_FUZZ` multiplies this.
const SEEDS: u64 = 40;

#[test]
fn generated_settings_come_back_byte_for_byte() {
    let times = std::env::var("COURIER_FUZZ").map_or(1, |times| times.parse().unwrap());
    for seed in 0..SEEDS * times {
        let (mut rng, sandbox) = (Rng::with_seed(seed), Sandbox::new());
        let paths = JSON_FILES.into_iter().chain([CODEX, KIMI]);
        let files: Vec<_> = paths.map(|path| (path, settings(path, &mut rng))).collect();
        files.iter().for_each(|(path, content)| drop(sandbox.write(path, content)));

        for _ in 0..rng.u8(1..=2) {
            let flags: Vec<_> =
                ["--allow-tools", "--approvals"].into_iter().filter(|_| rng.bool()).collect();
            install(&sandbox, &flags);
        }
        files.iter().for_each(|(path, _)| assert_contains(&sandbox.read(path), &["--harness"]));
        uninstall(&sandbox);
        for (path, content) in files {
            assert_eq!(sandbox.read(path), content, "seed {seed}, {path}");
        }
    }
}

fn settings(path: &str, rng: &mut Rng) -> String {
    let mut text = if path.ends_with(".toml") {
        toml(path == KIMI, rng)
    } else {
        let mut writer = JsonWriter {
            indent: pick(rng, &["", "  ", "    ", "\t"]),
            has_comments: [GEMINI, OPENCODE].contains(&path),
            has_trailing_commas: path == OPENCODE,
            rng: rng.fork(),
        };
        writer.write(&json_settings(rng), 0)
    };
    text += pick(rng, &["", "\n", "\n\n"]);
    if rng.u8(..3) == 0 { text.replace('\n', "\r\n") } else { text }
}

fn pick(rng: &mut Rng, choices: &[&'static str]) -> &'static str {
    choices[rng.usize(..choices.len())]
}

/// Each with an even chance, in any order.
fn some_of<T>(rng: &mut Rng, mut all: Vec<T>) -> Vec<T> {
    all.retain(|_| rng.bool());
    rng.shuffle(&mut all);
    all
}

enum Json {
    Text(&'static str),
    List(Vec<Json>),
    Object(Vec<(&'static str, Json)>),
}

/// The places that the hosts' installers write to, each absent, empty or in use, among others.
fn json_settings(rng: &mut Rng) -> Json {
    use Json::{List, Object, Text};
    let servers = |rng: &mut Rng| {
        let server = || {
            Object(vec![("command", Text(r#""C:\\Program Files\\x.exe""#)), ("args", List(vec![]))])
        };
        some_of(rng, vec![("other", server()), ("草", server())])
    };
    let events = |rng: &mut Rng| {
        let mut groups = || {
            let hook = || {
                Object(vec![
                    ("type", Text(r#""command""#)),
                    ("command", Text(r#""say \"done\" // x""#)),
                ])
            };
            let group = |hooks| Object(vec![("hooks", List(hooks))]);
            List(some_of(
                rng,
                vec![group(vec![hook()]), group(vec![]), group(vec![hook(), hook()])],
            ))
        };
        let all = ["Stop", "SessionStart", "AfterAgent", "PreToolUse", "TheirOwn"]
            .map(|event| (event, groups()));
        some_of(rng, all.into())
    };
    let zcodes = vec![("events", Object(events(rng))), ("enabled", Text("true"))];
    let hooks = events(rng).into_iter().chain(some_of(rng, zcodes)).collect();
    let nested = vec![("servers", Object(servers(rng)))];
    let mcp = servers(rng).into_iter().chain(some_of(rng, nested)).collect();
    let allowed =
        some_of(rng, vec![Text(r#""Bash(ls:*)""#), Text(r#""mcp__courier__courier_search""#)]);
    let permissions = some_of(rng, vec![("allow", List(allowed)), ("deny", List(vec![]))]);
    let all = vec![
        ("mcpServers", Object(servers(rng))),
        ("mcp", Object(mcp)),
        ("hooks", Object(hooks)),
        ("permissions", Object(permissions)),
        ("theme", Text(r#""d\u00e9j\u00e0 草""#)),
        ("ratio", Text("1.50e+2")),
        ("nothing", Text("null")),
    ];
    Object(some_of(rng, all))
}

struct JsonWriter {
    /// With none, all is on one line.
    indent: &'static str,
    has_comments: bool,
    has_trailing_commas: bool,
    rng: Rng,
}

impl JsonWriter {
    fn write(&mut self, value: &Json, depth: usize) -> String {
        let (brackets, items): (_, Vec<_>) = match value {
            Json::Text(text) => return (*text).to_owned(),
            Json::List(items) => {
                (["[", "]"], items.iter().map(|item| self.write(item, depth + 1)).collect())
            }
            Json::Object(fields) => {
                let colon = pick(&mut self.rng, &[": ", ": ", ":", " : "]);
                let field = |(name, value): &(&str, Json)| {
                    format!("\"{name}\"{colon}{}", self.write(value, depth + 1))
                };
                (["{", "}"], fields.iter().map(field).collect())
            }
        };
        let is_flat = self.indent.is_empty() || self.rng.u8(..4) == 0;
        let mut text = brackets[0].to_owned();
        for (index, item) in items.iter().enumerate() {
            let has_comma =
                index + 1 < items.len() || (self.has_trailing_commas && self.rng.bool());
            text += &format!(
                "{}{item}{}",
                self.gap(is_flat, depth + 1),
                if has_comma { "," } else { "" }
            );
        }
        text + &self.gap(is_flat, depth) + brackets[1]
    }

    fn gap(&mut self, is_flat: bool, depth: usize) -> String {
        let has_comment = self.has_comments && self.rng.u8(..6) == 0;
        if is_flat {
            return pick(&mut self.rng, if has_comment { &[" /* mine */ "] } else { &["", " "] })
                .to_owned();
        }
        let comments = [" // mine\n", "\n// \"old\": {},\n", " /* mine */\n"];
        let line_end = pick(
            &mut self.rng,
            if has_comment { &comments } else { &["\n", "\n", "\n", "\n\n", " \n"] },
        );
        format!("{line_end}{}", self.indent.repeat(depth))
    }
}

/// `has_hooks` is for Kimi's file, whose list of hooks the installer adds to.
fn toml(has_hooks: bool, rng: &mut Rng) -> String {
    let mut keys = some_of(
        rng,
        vec!["model = 'x'", "# a comment", "retries=3  # why", "", r#""quoted key" = """a\nb""""#],
    );
    let mut tables = some_of(
        rng,
        vec!["[tui]", "[projects.'C:\\work']\ntrust_level = \"trusted\"", "# between"],
    );
    let (as_keys, as_tables): (&[_], &[_]) = if has_hooks {
        (
            &[
                "hooks = []",
                "hooks = [\n  # none\n]",
                "hooks = [ { event = 'Stop', command = 'x' }, ]",
            ],
            &[
                "[[hooks]]\nevent = 'Stop'\ncommand = 'x'  # mine",
                "# mine\n[[ hooks ]]\n  event=\"PreToolUse\"\n  command=\"y\"",
            ],
        )
    } else {
        (
            &[
                "mcp_servers = {}",
                "mcp_servers = { z = { command = 'z' } }",
                "mcp_servers.z.command = 'z'",
            ],
            &[
                "[mcp_servers]\n# none yet",
                "[mcp_servers.z]\ncommand = 'z'\n[mcp_servers.z.env]\nA = '1'",
                "[mcp_servers.\"y y\"]",
            ],
        )
    };
    if rng.bool() {
        keys.push(pick(rng, as_keys));
    } else {
        tables.extend(some_of(rng, as_tables.into()));
    }
    rng.shuffle(&mut keys);
    rng.shuffle(&mut tables);
    let parts: Vec<_> = keys.into_iter().chain(tables).collect();
    parts.join(pick(rng, &["\n", "\n\n"]))
}
