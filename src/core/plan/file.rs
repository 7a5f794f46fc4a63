//! Reading a plan's file. It finds the mistakes that need no mailbox.

use std::collections::HashMap;
use std::path::Path;

use toml::de::{DeTable, DeValue};

use super::table::{Source, Table, Value};
use super::{Comment, Entry, Lines, OwnPool, Plan, PlanName, Step, StepId, order};
use crate::model::Terms;
use crate::{Alias, Error, Harness, Result, limits, text};

const TOP_KEYS: &[&str] =
    &["name", "check", "review", "land", "rounds", "max_tokens", "pools", "tasks"];
const POOL_KEYS: &[&str] = &["harness", "size", "args", "model"];
const TASK_KEYS: &[&str] = &["id", "to", "body", "after", "check", "review", "land", "rounds"];
/// For a plan whose own name is missing or wrong, so that the rest can still be checked.
const UNNAMED: &str = "unnamed";

impl Plan {
    /// As much of the plan as is sound, and the mistakes in the rest.
    pub fn read(path: &Path) -> Result<(Self, Vec<Comment>)> {
        let text = text::read_file(path, limits::SETTINGS_FILE_BYTES)
            .map_err(|cause| Error::file("read", path, cause))?;
        Self::parse(&text)
    }

    pub fn parse(text: &str) -> Result<(Self, Vec<Comment>)> {
        let source = Source::of(text);
        let mut plan = Self {
            name: UNNAMED.parse()?,
            name_line: 1,
            max_tokens: None,
            pools: Vec::new(),
            entries: Vec::new(),
        };
        match DeTable::parse(text) {
            Ok(document) => {
                plan.fill(&source, &Table::new(&source, document.get_ref(), 1, "a plan", TOP_KEYS))
            }
            Err(error) => {
                let line = source.line(error.span().unwrap_or_default());
                let complaint = text::toml_error(text, error.span(), error.message());
                source.object(line, complaint.trim_start_matches(&format!("line {line}: ")));
            }
        }
        Ok((plan, source.into_mistakes()))
    }

    fn fill(&mut self, source: &Source, top: &Table) {
        top.require(&["name", "tasks"]);
        self.name = top.parsed("name").unwrap_or_else(|| self.name.clone());
        self.name_line = top.line_of("name");
        self.max_tokens = top.number("max_tokens", 1..=i64::MAX as u64);
        let own = self.read_pools(source, top);
        let reader = StepReader { source, own: &own };
        let defaults = reader.gates(top, Default::default());
        let tasks = top.read("tasks", "a list of tables, each under [[tasks]]", |value| {
            value.as_array().filter(|it| !it.is_empty())
        });
        let tasks = tasks.map_or(&[][..], |tasks| tasks);
        if let Some(extra) = tasks.get(limits::PLAN_TASKS) {
            return source.object(
                source.line(extra.span()),
                format!("a plan has at most {} tasks. Split it.", limits::PLAN_TASKS),
            );
        }
        self.entries = tasks.iter().filter_map(|task| reader.entry(task, &defaults)).collect();
        let declared = tasks.iter().filter_map(|task| task.get_ref().get("id")?.get_ref().as_str());
        order::arrange(source, &mut self.entries, declared.collect());
    }

    /// Returns each pool's full name, by the name that the file gives it.
    fn read_pools(&mut self, source: &Source, top: &Table) -> HashMap<String, Alias> {
        let mut names = HashMap::new();
        for (key, value) in top
            .read("pools", "tables, as in [pools.coders]", DeValue::as_table)
            .into_iter()
            .flatten()
        {
            let line = source.line(key.span());
            let name = key
                .get_ref()
                .parse::<PlanName>()
                .and_then(|own| format!("{}.{own}", self.name).parse::<Alias>());
            let Ok(name) = name.inspect_err(|cause| source.object(line, format!("{cause}.")))
            else {
                continue;
            };
            names.insert(key.get_ref().to_string(), name.clone());
            self.pools.extend(read_pool(source, value, name).map(|pool| (pool, line)));
        }
        self.pools.sort_by_key(|(_, line)| *line);
        let agents: usize = self.pools.iter().map(|(pool, _)| pool.members.len()).sum();
        if let Some((_, line)) = self.pools.last().filter(|_| agents > limits::AGENTS) {
            source.object(
                *line,
                format!(
                    "the pools have {agents} agents, and Courier starts at most {}.",
                    limits::AGENTS
                ),
            );
        }
        names
    }
}

/// A pool with a wrong value is kept, so that the tasks which name it are not blamed too.
fn read_pool(source: &Source, value: Value, name: Alias) -> Option<OwnPool> {
    let table = Table::of(source, value, "a pool", POOL_KEYS)?;
    table.require(&["harness"]);
    let known: Vec<_> = Harness::with_programs().into_iter().map(Harness::as_str).collect();
    let harness = table.read("harness", &format!("one of {}", known.join(", ")), |value| {
        value.as_str()?.parse().ok().filter(|harness: &Harness| harness.facts().program.is_some())
    });
    let size = table.number("size", 1..=limits::AGENTS as u64).unwrap_or(1);
    Some(OwnPool {
        members: (1..=size).filter_map(|number| format!("{name}-{number}").parse().ok()).collect(),
        name,
        harness: harness.unwrap_or(Harness::Shell),
        model: table.text("model").map(str::to_owned),
        args: table.texts("args").into_iter().flatten().map(str::to_owned).collect(),
    })
}

struct StepReader<'a> {
    source: &'a Source,
    own: &'a HashMap<String, Alias>,
}

impl StepReader<'_> {
    fn entry(&self, task: Value, defaults: &(Terms, Lines)) -> Option<Entry> {
        let table = Table::of(self.source, task, "a task", TASK_KEYS)?;
        table.require(&["id", "to", "body"]);
        let (id, to) = (table.parsed("id"), self.target(&table, "to"));
        let body = table.text("body").and_then(|body| table.checked("body", check_body(body)));
        let after = table.texts("after").into_iter().flatten();
        let mut after: Vec<StepId> =
            after.filter_map(|earlier| table.checked("after", earlier.parse())).collect();
        after.sort();
        after.dedup();
        let (mut terms, lines) = self.gates(&table, defaults.clone());
        if table.get("rounds").is_none() && !terms.needs_a_folder() && terms.review.is_none() {
            terms.rounds = None;
        }
        table.checked("rounds", terms.check_limits());
        let lines = Lines {
            id: table.line_of("id"),
            to: table.line_of("to"),
            after: table.line_of("after"),
            ..lines
        };
        Some(Entry {
            step: Step { id: id?, to: to?, after, terms, body: body.unwrap_or_default() },
            wave: 0,
            lines,
        })
    }

    /// The gates that the table names, in place of those that it has by default.
    fn gates(&self, table: &Table, (mut terms, mut lines): (Terms, Lines)) -> (Terms, Lines) {
        let check = || {
            let named = Terms { check: Some(table.text("check")?.to_owned()), ..Terms::default() };
            table.checked("check", named.check_limits()).and(named.check)
        };
        replace_gate(table, "check", (&mut terms.check, &mut lines.check), check);
        replace_gate(table, "review", (&mut terms.review, &mut lines.review), || {
            self.target(table, "review")
        });
        replace_gate(table, "land", (&mut terms.land, &mut lines.land), || table.parsed("land"));
        terms.rounds = table
            .number("rounds", 1..=limits::ROUNDS.into())
            .map(|rounds| rounds as u32)
            .or(terms.rounds);
        (terms, lines)
    }

    /// A pool of the plan's own wins over any alias of that name.
    fn target(&self, table: &Table, key: &str) -> Option<Alias> {
        let named: Alias = table.parsed(key)?;
        Some(self.own.get(named.as_str()).cloned().unwrap_or(named))
    }
}

/// `false` turns a default off.
fn replace_gate<T>(
    table: &Table,
    key: &str,
    (gate, line): (&mut Option<T>, &mut usize),
    read: impl FnOnce() -> Option<T>,
) {
    if let Some(value) = table.get(key) {
        *gate = if value.get_ref().as_bool() == Some(false) { None } else { read() };
        *line = table.line_of(key);
    }
}

/// Line breaks are made plain, so that saving the file on another system changes no task.
fn check_body(written: &str) -> Result<String> {
    let body = written.replace("\r\n", "\n");
    if body.chars().nth(limits::BODY_CHARS).is_some() {
        return Err(Error::invalid(format!(
            "it is over the limit of {} characters. Put the long part in a file, and name that.",
            limits::BODY_CHARS
        )));
    }
    limits::check_body(&body).map(|()| body)
}
