//! Editing JSON so that everything else in it, order and indentation included, stays as it was.

use std::path::Path;

use courier_core::{Error, Result, limits, text};
use jsonc_parser::ParseOptions;
use jsonc_parser::cst::{CstArray, CstInputValue, CstNode, CstObject, CstRootNode};
use serde_json::{Value, json};

use super::legacy::is_legacy_hook;
use super::servers::Servers;
use super::wrong_kind;

/// A JSON file that is being edited.
pub struct Document {
    pub root: CstObject,
    /// In an uninstall, what the file held before the install. Otherwise `Null`.
    pub original: Value,
}

/// For hosts that load strict JSON only: an entry in a file that they reject would do nothing.
pub fn edit(
    text: &str,
    original: &str,
    change: impl FnOnce(&Document) -> Result<()>,
) -> Result<String> {
    if !text.trim().is_empty() {
        serde_json::from_str::<Value>(text).map_err(|cause| {
            Error::invalid(format!(
                "it is not valid JSON ({cause}); its host takes no comments or trailing commas"
            ))
        })?;
    }
    edit_in(Dialect::Comments, text, original, change)
}

/// What a host takes beyond strict JSON.
#[derive(Clone, Copy, PartialEq)]
pub enum Dialect {
    Comments,
    CommentsAndTrailingCommas,
}

impl Dialect {
    fn options(self) -> ParseOptions {
        ParseOptions {
            allow_comments: true,
            allow_trailing_commas: self == Self::CommentsAndTrailingCommas,
            allow_loose_object_property_names: false,
            allow_missing_commas: false,
            allow_single_quoted_strings: false,
            allow_hexadecimal_numbers: false,
            allow_unary_plus_numbers: false,
            allow_bare_decimal_point_numbers: false,
            allow_non_finite_numbers: false,
            allow_extended_string_escapes: false,
        }
    }
}

/// A host's settings, or `Null` if there are none that it would load.
pub fn read(dialect: Dialect, path: &Path) -> Value {
    let text = text::read_file(path, limits::SETTINGS_FILE_BYTES).unwrap_or_default();
    parse_in(dialect, &text).unwrap_or_default()
}

/// The value in a text of any dialect.
pub fn parse(text: &str) -> Option<Value> {
    parse_in(Dialect::CommentsAndTrailingCommas, text)
}

fn parse_in(dialect: Dialect, text: &str) -> Option<Value> {
    CstRootNode::parse(text, &dialect.options()).ok()?.to_serde_value()
}

pub fn edit_in(
    dialect: Dialect,
    text: &str,
    original: &str,
    change: impl FnOnce(&Document) -> Result<()>,
) -> Result<String> {
    let source = if text.trim().is_empty() { "{}\n" } else { text };
    let root = CstRootNode::parse(source, &dialect.options())
        .map_err(|cause| Error::invalid(format!("it is not valid JSON ({cause})")))?;
    let before = root.to_serde_value();
    let object =
        root.object_value().ok_or_else(|| Error::invalid("it does not hold a JSON object"))?;
    change(&Document { root: object, original: parse(original).unwrap_or_default() })?;
    Ok(if root.to_serde_value() == before { text.to_owned() } else { root.to_string() })
}

/// Adds to the list at `path` those of the rules that it lacks.
pub fn add_rules(document: &Document, path: &[&str; 2], rules: &[Value]) -> Result<()> {
    let [parent, name] = *path;
    let list = object(&document.root, &[parent])?
        .array_value_or_create(name)
        .ok_or_else(|| wrong_kind(name, "a list"))?;
    let present: Vec<_> = list.elements().iter().filter_map(CstNode::to_serde_value).collect();
    for rule in rules.iter().filter(|rule| !present.contains(rule)) {
        list.append(input(rule));
    }
    Ok(())
}

/// Removes the rules from the list at `path`, but for those that the user had before the install.
pub fn remove_rules(document: &Document, path: &[&str; 2], rules: &[Value]) {
    let [parent, name] = *path;
    let Some(list) = find(&document.root, &[parent]).and_then(|parent| parent.array_value(name))
    else {
        return;
    };
    let is_theirs = |rule: &Value| {
        document.original[parent][name].as_array().is_some_and(|theirs| theirs.contains(rule))
    };
    let mut ours = list.elements();
    ours.retain(|entry| {
        entry.to_serde_value().is_some_and(|rule| rules.contains(&rule) && !is_theirs(&rule))
    });
    if !ours.is_empty() {
        ours.into_iter().for_each(CstNode::remove);
        prune(document, path);
    }
}

/// Makes the object at `path` hold Courier's server with these fields, or not hold it.
pub fn set_server(document: &Document, path: &[&str], wanted: Option<Value>) -> Result<()> {
    let root = &document.root;
    let property = |name: &str| find(root, path)?.get(name);
    let entry = |name: &str| {
        let server = property(name)?.to_serde_value()?;
        let command = server["command"].as_str().or(server["command"][0].as_str());
        Some((command.map(str::to_owned), format!("{} {}", server["command"], server["args"])))
    };
    let remove = |names: &[&str]| {
        names.iter().filter_map(|name| property(name)).for_each(|server| server.remove())
    };
    let Some(mut fields) = wanted else {
        let ours = Servers::for_uninstall(entry);
        remove(&ours);
        if !ours.is_empty() {
            prune(document, path);
        }
        return Ok(());
    };
    let servers = Servers::for_install(entry)?;
    remove(&servers.superseded);
    if let Some(arguments) = fields.get_mut("args").and_then(Value::as_array_mut) {
        arguments.retain(|argument| servers.takes(argument.as_str().unwrap_or_default()));
    }
    merge(&object(root, &[path, &[servers.name]].concat())?, &fields);
    Ok(())
}

/// Makes the list of hook groups at `path` hold this handler, or none of ours. No other hook
/// moves: Codex trusts a hook by its position. With a `matcher`, it runs only where that applies.
pub fn set_hook(
    document: &Document,
    path: &[&str],
    matcher: Option<&str>,
    wanted: Option<Value>,
    is_ours: fn(&Value) -> bool,
) -> Result<()> {
    let root = &document.root;
    let Some((event, parents)) = path.split_last() else { return Ok(()) };
    let groups = find(root, parents).and_then(|events| events.array_value(event));
    let handlers = groups
        .iter()
        .flat_map(CstArray::elements)
        .filter_map(|group| handlers_of(&group))
        .flat_map(|handlers| handlers.elements());
    // An install takes the place of harness-courier's hook.
    let is_install = wanted.is_some();
    let is_ours =
        |handler: &Value| is_ours(handler) || (is_install && is_legacy_hook(&handler.to_string()));
    let ours: Vec<_> = handlers
        .filter(|handler| handler.to_serde_value().is_some_and(|handler| is_ours(&handler)))
        .collect();
    match (wanted, ours.first().and_then(CstNode::as_object), groups) {
        (Some(fields), Some(handler), _) => {
            merge(&handler, &fields);
            ours.into_iter().skip(1).for_each(CstNode::remove);
        }
        (Some(fields), None, _) => {
            let groups = object(root, parents)?
                .array_value_or_create(event)
                .ok_or_else(|| wrong_kind(event, "a list"))?;
            groups.append(input(&match matcher {
                Some(matcher) => json!({"matcher": matcher, "hooks": [fields]}),
                None => json!({"hooks": [fields]}),
            }));
        }
        (None, Some(_), Some(groups)) => {
            let is_only_ours = |group: &CstNode| {
                let handlers = handlers_of(group).map(|list| list.elements()).unwrap_or_default();
                let mut values = handlers.iter().filter_map(CstNode::to_serde_value);
                !handlers.is_empty() && values.all(|handler| is_ours(&handler))
            };
            // A group that others follow stays, though empty, so that those keep their positions.
            let last: Vec<_> =
                groups.elements().into_iter().rev().take_while(is_only_ours).collect();
            ours.into_iter().for_each(CstNode::remove);
            last.into_iter().for_each(CstNode::remove);
            prune(document, path);
        }
        _ => {}
    }
    Ok(())
}

fn handlers_of(group: &CstNode) -> Option<CstArray> {
    group.as_object()?.array_value("hooks")
}

fn find(root: &CstObject, path: &[&str]) -> Option<CstObject> {
    path.iter().try_fold(root.clone(), |parent, name| parent.object_value(name))
}

fn object(root: &CstObject, path: &[&str]) -> Result<CstObject> {
    path.iter().try_fold(root.clone(), |parent, name| {
        parent.object_value_or_create(name).ok_or_else(|| wrong_kind(name, "an object"))
    })
}

/// Sets these fields, and keeps any others that the user has added.
fn merge(target: &CstObject, fields: &Value) {
    for (name, value) in fields.as_object().into_iter().flatten() {
        match target.get(name) {
            Some(present) if present.to_serde_value().as_ref() == Some(value) => {}
            Some(present) => present.set_value(input(value)),
            None => drop(target.append(name, input(value))),
        }
    }
}

/// Removes the containers along `path` that the install made, if they now hold nothing, not even a comment.
pub fn prune(document: &Document, path: &[&str]) {
    for (depth, name) in path.iter().enumerate().rev() {
        let original =
            path[..=depth].iter().try_fold(&document.original, |value, name| value.get(name));
        let property = find(&document.root, &path[..depth]).and_then(|parent| parent.get(name));
        let Some(property) = property.filter(|_| original.is_none()) else { continue };
        let written = property.value().map(|value| value.to_string()).unwrap_or_default();
        if matches!(written.split_whitespace().collect::<String>().as_str(), "{}" | "[]") {
            property.remove();
        }
    }
}

fn input(value: &Value) -> CstInputValue {
    match value {
        Value::Null => CstInputValue::Null,
        Value::Bool(flag) => CstInputValue::Bool(*flag),
        Value::Number(number) => CstInputValue::Number(number.to_string()),
        Value::String(text) => CstInputValue::String(text.clone()),
        Value::Array(items) => CstInputValue::Array(items.iter().map(input).collect()),
        Value::Object(fields) => CstInputValue::Object(
            fields.iter().map(|(name, value)| (name.clone(), input(value))).collect(),
        ),
    }
}
