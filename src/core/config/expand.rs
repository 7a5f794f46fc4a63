//! Paths as the config file writes them: with variables, and with `~`.

use std::path::PathBuf;

use serde::{Deserialize, Deserializer, de};

/// Text that may hold a path. `"D:\temp\new"` is valid TOML, for a tab and a line break.
#[derive(Deserialize)]
#[serde(try_from = "String")]
pub(super) struct Plain(pub(super) String);

impl TryFrom<String> for Plain {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        if text.contains(char::is_control) {
            return Err("a backslash between double quotes has made a control character");
        }
        Ok(Self(text))
    }
}

pub(super) fn absolute_path<'de, D: Deserializer<'de>>(
    deserializer: D,
    of: &str,
) -> Result<PathBuf, D::Error> {
    let Plain(written) = Plain::deserialize(deserializer)?;
    let path = expand_home(expand_variables(&written, |name| std::env::var(name).ok()));
    if !is_absolute(&path) {
        return Err(de::Error::custom(format!("`{path}` is not the absolute path of a {of}")));
    }
    Ok(path.into())
}

/// A Windows path counts on any system, so that one file can serve several machines.
fn is_absolute(path: &str) -> bool {
    std::path::Path::new(path).is_absolute()
        || matches!(
            path.as_bytes(),
            [b'A'..=b'Z' | b'a'..=b'z', b':', b'\\' | b'/', ..] | [b'\\', b'\\', _, ..]
        )
}

pub(super) fn expand_home(path: String) -> String {
    let rest = path.strip_prefix('~').filter(|rest| rest.starts_with(['/', '\\']));
    match (rest, std::env::home_dir()) {
        (Some(rest), Some(home)) => format!("{}{rest}", home.display()),
        _ => path,
    }
}

/// Replaces `%NAME%`, `${NAME}` and `$NAME`. One that is not set stays as it is written.
pub(super) fn expand_variables(text: &str, value_of: impl Fn(&str) -> Option<String>) -> String {
    let (mut expanded, mut rest) = (String::new(), text);
    while let Some(start) = rest.find(['%', '$']) {
        let (before, from_sign) = rest.split_at(start);
        let known = variable_at(from_sign).and_then(|(name, after)| Some((value_of(name)?, after)));
        let (value, after) = known.unwrap_or_else(|| (from_sign[..1].to_owned(), &from_sign[1..]));
        expanded.extend([before, &value]);
        rest = after;
    }
    expanded + rest
}

/// The name of the variable that `text` starts with, and the text after it.
fn variable_at(text: &str) -> Option<(&str, &str)> {
    if let Some(rest) = text.strip_prefix('%') {
        return rest.split_once('%');
    }
    if let Some(rest) = text.strip_prefix("${") {
        return rest.split_once('}');
    }
    let rest = text.strip_prefix('$')?;
    let end = rest.find(|letter: char| !letter.is_ascii_alphanumeric() && letter != '_');
    Some(rest.split_at(end.unwrap_or(rest.len())))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn variables_expand_in_each_spelling() {
        let value_of = |name: &str| matches!(name, "A" | "P(x86)").then(|| "值$A".to_owned());
        let expanded = expand_variables(r"%P(x86)%\$A\${A}b\$Ab\%B%\5%\$", value_of);
        assert_eq!(expanded, r"值$A\值$A\值$Ab\$Ab\%B%\5%\$");
    }

    #[test]
    fn a_leading_tilde_is_the_home_folder() {
        let home = std::env::home_dir().unwrap();
        assert_eq!(PathBuf::from(expand_home("~/kimi".into())), home.join("kimi"));
    }
}
