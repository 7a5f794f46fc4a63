//! The `[apps.*]` tables: where each desktop app is installed, and how to reach its page.

use std::path::PathBuf;

use serde::{Deserialize, Deserializer, de};

use crate::Harness;

#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "Tables")]
pub struct Apps {
    pub kimi: App,
    pub zcode: App,
}

#[derive(Clone, Debug, PartialEq)]
pub struct App {
    pub harness: Harness,
    /// The product's name, for people.
    pub name: &'static str,
    /// Absolute, with its variables expanded. It need not exist.
    pub executable: PathBuf,
    pub port: u16,
    /// Replaces the app's own page address. `*` stands for any run of characters.
    pub page_url: Option<String>,
    /// What the launcher passes besides the debugging flags.
    pub args: Vec<String>,
    pub wake_by: WakeBy,
}

impl App {
    /// Whether it is installed, or the config file says that it should be.
    pub fn is_wanted(&self) -> bool {
        let is_default = Apps::default().all().iter().any(|app| app.executable == self.executable);
        !is_default || self.executable.is_file()
    }
}

/// How a wake enters the app's page.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum WakeBy {
    /// The app's own client where it has the expected shape, else the composer.
    #[default]
    Auto,
    Client,
    Composer,
}

impl Default for Apps {
    fn default() -> Self {
        let app = |harness, name, port| App {
            harness,
            name,
            executable: format!(r"C:\Program Files\{name}\{name}.exe").into(),
            port,
            page_url: None,
            args: Vec::new(),
            wake_by: WakeBy::Auto,
        };
        Self {
            kimi: app(Harness::Kimi, "Kimi Code", 49371),
            zcode: app(Harness::Zcode, "ZCode", 49372),
        }
    }
}

impl Apps {
    pub fn all(&self) -> [&App; 2] {
        [&self.kimi, &self.zcode]
    }

    pub fn of(&self, harness: Harness) -> Option<&App> {
        self.all().into_iter().find(|app| app.harness == harness)
    }
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Tables {
    kimi: Table,
    zcode: Table,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Table {
    #[serde(deserialize_with = "executable")]
    executable: Option<PathBuf>,
    #[serde(deserialize_with = "port")]
    port: Option<u16>,
    #[serde(deserialize_with = "page_url")]
    page_url: Option<String>,
    args: Vec<Plain>,
    wake_by: WakeBy,
}

/// Text that may hold a path. `"D:\temp\new"` is valid TOML, for a tab and a line break.
#[derive(Deserialize)]
#[serde(try_from = "String")]
struct Plain(String);

impl TryFrom<String> for Plain {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        if text.contains(char::is_control) {
            return Err("a backslash between double quotes has made a control character");
        }
        Ok(Self(text))
    }
}

impl Table {
    fn over(self, default: App) -> App {
        App {
            executable: self.executable.unwrap_or(default.executable),
            port: self.port.unwrap_or(default.port),
            page_url: self.page_url,
            args: self.args.into_iter().map(|Plain(argument)| argument).collect(),
            wake_by: self.wake_by,
            ..default
        }
    }
}

impl TryFrom<Tables> for Apps {
    type Error = String;

    fn try_from(tables: Tables) -> Result<Self, String> {
        let defaults = Self::default();
        let (kimi, zcode) = (tables.kimi.over(defaults.kimi), tables.zcode.over(defaults.zcode));
        if kimi.port == zcode.port {
            return Err(format!("kimi and zcode both have port {}; each needs its own", kimi.port));
        }
        Ok(Self { kimi, zcode })
    }
}

fn port<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<u16>, D::Error> {
    match u16::deserialize(deserializer) {
        Ok(port @ 1024..) => Ok(Some(port)),
        _ => Err(de::Error::custom("expected a port from 1024 to 65535, without quotes")),
    }
}

fn page_url<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<String>, D::Error> {
    let pattern = String::deserialize(deserializer)?;
    if !pattern.contains("://") {
        return Err(de::Error::custom(
            "expected a URL pattern, as in \"http://127.0.0.1:58627/*\"",
        ));
    }
    Ok(Some(pattern))
}

fn executable<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<PathBuf>, D::Error> {
    absolute_path(deserializer, "program").map(Some)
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
    use crate::config::Config;

    #[test]
    fn a_table_changes_only_what_it_names() {
        let source = "[apps.kimi]\nexecutable = 'D:\\张 三\\Kimi.exe'\n[apps.zcode]\nport = 1024";
        let Apps { kimi, zcode } = toml::from_str::<Config>(source).unwrap().apps;
        assert_eq!((kimi.executable.to_str(), kimi.port), (Some(r"D:\张 三\Kimi.exe"), 49371));
        let default = Some(r"C:\Program Files\ZCode\ZCode.exe");
        assert_eq!((zcode.executable.to_str(), zcode.port), (default, 1024));
    }

    #[test]
    fn bad_tables_are_refused() {
        for line in [
            "other.port = 2000",
            "kimi.colour = 1",
            "kimi.executable = ' '",
            "kimi.executable = 3",
            "kimi.executable = 'Kimi.exe'",
            "kimi.executable = 'C:Kimi.exe'",
            r"kimi.executable = '%COURIER_NOT_SET%\Kimi.exe'",
            "kimi.port = 1023",
            "kimi.port = 65536",
            "kimi.port = true",
            "kimi.port = 2000.0",
            "kimi.port = '2000'",
            "kimi.port = 49372",
            "kimi.page_url = ''",
            "kimi.wake_by = 'keys'",
        ] {
            assert!(toml::from_str::<Config>(&format!("[apps]\n{line}")).is_err(), "{line}");
        }
    }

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
