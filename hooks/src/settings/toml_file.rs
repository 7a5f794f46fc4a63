//! Editing TOML so that everything else in it, comments included, stays as it was.

use courier_core::{Error, Result};
use toml_edit::{ArrayOfTables, DocumentMut, InlineTable, Item, Table, TableLike, Value};

use super::wrong_kind;

pub fn parse(text: &str) -> Result<DocumentMut> {
    text.parse().map_err(|cause: toml_edit::TomlError| {
        let cause = courier_core::text::toml_error(text, cause.span(), cause.message());
        Error::invalid(format!("it is not valid TOML ({cause})"))
    })
}

/// `original` itself if nothing was edited, since printing can tidy what parsing accepted.
pub fn render(original: &str, document: &DocumentMut) -> Result<String> {
    let text = document.to_string();
    parse(&text)?;
    Ok(if text == parse(original)?.to_string() { original.to_owned() } else { text })
}

pub fn table<'a>(parent: &'a mut dyn TableLike, name: &str) -> Result<&'a mut dyn TableLike> {
    if !parent.contains_key(name) {
        let mut table = Table::new();
        table.set_implicit(true);
        parent.insert(name, Item::Table(table));
    }
    parent
        .get_mut(name)
        .and_then(Item::as_table_like_mut)
        .ok_or_else(|| wrong_kind(name, "a table"))
}

/// Leaves an equal value alone, however the user has spelt it.
pub fn set(table: &mut dyn TableLike, name: &str, value: impl Into<Value>) {
    let mut value = value.into();
    match table.get_mut(name).and_then(Item::as_value_mut) {
        Some(present) if same(present, &value) => {}
        Some(present) => {
            *value.decor_mut() = present.decor().clone();
            *present = value;
        }
        None => drop(table.insert(name, Item::Value(value))),
    }
}

pub fn same(left: &Value, right: &Value) -> bool {
    match (left, right) {
        (Value::String(left), Value::String(right)) => left.value() == right.value(),
        (Value::Boolean(left), Value::Boolean(right)) => left.value() == right.value(),
        (Value::Integer(left), Value::Integer(right)) => left.value() == right.value(),
        (Value::Array(left), Value::Array(right)) => {
            left.len() == right.len()
                && left.iter().zip(right).all(|(left, right)| same(left, right))
        }
        _ => false,
    }
}

/// The entry of an array of tables that `is_it` picks, or a new one at the end.
pub fn entry<'a>(
    document: &'a mut DocumentMut,
    name: &str,
    is_it: impl Fn(&dyn TableLike) -> bool,
) -> Result<&'a mut dyn TableLike> {
    let found = match document.entry(name).or_insert(Item::ArrayOfTables(ArrayOfTables::new())) {
        Item::ArrayOfTables(entries) => {
            if !entries.iter().any(|entry| is_it(entry)) {
                entries.push(Table::new());
            }
            entries
                .iter_mut()
                .map(|entry| entry as &mut dyn TableLike)
                .reduce(|chosen, next| if is_it(chosen) { chosen } else { next })
        }
        Item::Value(Value::Array(entries)) => {
            if !entries.iter().filter_map(Value::as_inline_table).any(|entry| is_it(entry)) {
                entries.push(InlineTable::new());
            }
            let entries = entries.iter_mut().filter_map(Value::as_inline_table_mut);
            entries
                .map(|entry| entry as &mut dyn TableLike)
                .reduce(|chosen, next| if is_it(chosen) { chosen } else { next })
        }
        _ => None,
    };
    found.ok_or_else(|| wrong_kind(name, "a list of tables"))
}

pub fn remove_entries(
    document: &mut DocumentMut,
    name: &str,
    is_it: impl Fn(&dyn TableLike) -> bool,
) {
    let mut comments = String::new();
    match document.get_mut(name) {
        Some(Item::ArrayOfTables(entries)) => {
            comments.extend(entries.iter().filter(|entry| is_it(*entry)).map(comments_above));
            entries.retain(|entry| !is_it(entry));
        }
        Some(Item::Value(Value::Array(entries))) => {
            entries.retain(|entry| !entry.as_inline_table().is_some_and(|entry| is_it(entry)))
        }
        _ => {}
    }
    keep_comments(document, &comments);
}

pub fn remove_nested(document: &mut DocumentMut, parent: &str, name: &str) {
    let removed = document
        .get_mut(parent)
        .and_then(Item::as_table_like_mut)
        .and_then(|parent| parent.remove(name));
    keep_comments(document, removed.as_ref().and_then(Item::as_table).map_or("", comments_above));
}

/// Courier writes no comments, so any above one of its tables are the user's.
fn comments_above(table: &Table) -> &str {
    table
        .decor()
        .prefix()
        .and_then(|prefix| prefix.as_str())
        .filter(|prefix| prefix.contains('#'))
        .unwrap_or_default()
}

fn keep_comments(document: &mut DocumentMut, comments: &str) {
    let trailing = format!("{comments}{}", document.trailing().as_str().unwrap_or_default());
    document.set_trailing(trailing);
}
