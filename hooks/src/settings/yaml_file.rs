//! Continue's `config.yaml`. Courier's server is one marked line in its list, so all else stays as it was written.

use courier_core::{Error, Result};
use serde_json::Value;
use yaml_rust2::{Yaml, YamlLoader};

const MARK: &str = " # Written by `courier install`.";

/// Makes the top-level `list` hold this server, or none of Courier's.
pub fn set_server(text: &str, list: &str, server: Option<Value>) -> Result<String> {
    let key = format!("{list}:");
    let Some(mut server) = server else {
        // A key that Courier added stays if the user has put servers of their own under it.
        let keeps_key = |line: &str| line == format!("{key}{MARK}") && has_items_under(text, &key);
        let kept = text.split_inclusive('\n').filter_map(|line| match line.trim_end() {
            ours if keeps_key(ours) => Some(format!("{key}\n")),
            ours if ours.ends_with(MARK) => None,
            _ => Some(line.to_owned()),
        });
        return Ok(ending_as(text, kept.collect()));
    };
    server["name"] = "courier".into();
    let theirs = set_server(text, list, None)?;
    let count = servers_in(&theirs, list)?.len();
    let mut lines: Vec<_> = theirs.lines().map(String::from).collect();
    match lines.iter().position(|line| is_key(line, &key)) {
        Some(at) => {
            let indent = first_item(&lines[at + 1..])
                .map_or("  ", |item| &item[..item.len() - item.trim_start().len()]);
            lines.insert(at + 1, format!("{indent}- {server}{MARK}"));
        }
        None => lines.extend([format!("{key}{MARK}"), format!("  - {server}{MARK}")]),
    }
    let edited = lines.join("\n") + "\n";
    let names = servers_in(&edited, list).unwrap_or_default();
    if names.len() != count + 1
        || names.iter().filter(|server| server["name"].as_str() == Some("courier")).count() != 1
    {
        return Err(Error::invalid(format!(
            "its `{list}` has a server named `courier` already, or is not a list with an item on each line"
        )));
    }
    Ok(ending_as(text, edited))
}

/// A file that had no line end after its last line gets none.
fn ending_as(before: &str, mut after: String) -> String {
    if !before.is_empty() && !before.ends_with('\n') && after.ends_with('\n') {
        after.pop();
    }
    after
}

fn is_key(line: &str, key: &str) -> bool {
    line.strip_prefix(key)
        .is_some_and(|rest| rest.trim().is_empty() || rest.trim().starts_with('#'))
}

/// The first of the lines that says anything and is not Courier's, if it is an item of a list.
fn first_item(lines: &[impl AsRef<str>]) -> Option<&str> {
    let says_anything = |line: &&str| {
        !line.ends_with(MARK) && !line.trim().is_empty() && !line.trim().starts_with('#')
    };
    lines
        .iter()
        .map(AsRef::as_ref)
        .find(says_anything)
        .filter(|line| line.trim_start().starts_with('-'))
}

fn has_items_under(text: &str, key: &str) -> bool {
    let after: Vec<_> = text.lines().skip_while(|line| !is_key(line, key)).skip(1).collect();
    first_item(&after).is_some()
}

fn servers_in(text: &str, list: &str) -> Result<Vec<Yaml>> {
    let documents = YamlLoader::load_from_str(text)
        .map_err(|cause| Error::invalid(format!("it is not valid YAML ({cause})")))?;
    Ok(documents.first().and_then(|document| document[list].as_vec().cloned()).unwrap_or_default())
}
