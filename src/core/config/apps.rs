//! The `[apps.*]` tables: where each desktop app is installed, and how to reach its page.

use std::path::PathBuf;

use serde::{Deserialize, Deserializer, de};

use super::expand::{Plain, absolute_path};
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
}
