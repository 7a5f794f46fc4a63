//! Skills: folders with a SKILL.md whose front matter gives a name and a description.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use courier_core::{Error, Result, text};
use serde::Serialize;
use yaml_rust2::parser::{Event, Parser};

use super::project::Project;
use crate::programs::OwnFiles;

/// A later folder's skill replaces an earlier one's of the same name, and the user's come first.
const PROJECT_FOLDERS: [&str; 2] = [".agents/skills", ".a_harness_mcp/skills"];
const SKILL_FILE: &str = "SKILL.md";
const NAME_CHARS: usize = 64;
const DESCRIPTION_CHARS: usize = 1024;

#[derive(Default, Serialize)]
pub struct Skills {
    pub found: Vec<Skill>,
    /// Why each broken one was skipped.
    pub problems: Vec<String>,
}

#[derive(Serialize)]
pub struct Skill {
    pub name: String,
    pub description: String,
    pub folder: PathBuf,
    /// The folder that its files cannot leave.
    #[serde(skip)]
    within: PathBuf,
}

impl Skills {
    pub fn find(root: &Path, own: &OwnFiles) -> Result<Self> {
        let project = Project::open(root, Some(own))?;
        let mut skills = Self::default();
        skills.add_all(&own.user_folder().join("skills"), None, own);
        for folder in PROJECT_FOLDERS {
            match project.resolve(folder) {
                Ok(folder) => skills.add_all(&root.join(folder.path()), Some(root), own),
                Err(cause) => skills.problems.push(format!("skipped some skills: {cause}")),
            }
        }
        skills.found.sort_by(|left, right| left.name.cmp(&right.name));
        Ok(skills)
    }

    fn add_all(&mut self, parent: &Path, project: Option<&Path>, own: &OwnFiles) {
        let entries = parent.read_dir().into_iter().flatten().flatten();
        let visible = entries.filter(|entry| !entry.file_name().to_string_lossy().starts_with('.'));
        let mut folders: Vec<_> =
            visible.map(|entry| entry.path()).filter(|path| path.is_dir()).collect();
        folders.sort();
        for folder in folders {
            match Skill::load(&folder, project, own) {
                Ok(skill) => {
                    self.found.retain(|other| other.name != skill.name);
                    self.found.push(skill);
                }
                Err(cause) => self
                    .problems
                    .push(format!("skipped the skill in {}: {cause}", folder.display())),
            }
        }
    }

    pub(super) fn named(&self, name: &str) -> Result<&Skill> {
        self.found.iter().find(|skill| skill.name == name).ok_or_else(|| {
            let suggestion =
                text::suggestion(name, self.found.iter().map(|skill| skill.name.as_str()));
            Error::not_found(format!(
                "there is no skill {:?}.{suggestion} get_context lists them, and any that are broken.",
                text::cut(name, NAME_CHARS)
            ))
        })
    }
}

impl Skill {
    /// The user's own links may lead anywhere. A project's may not: it may be anyone's.
    fn load(folder: &Path, project: Option<&Path>, own: &OwnFiles) -> Result<Self> {
        let folder = folder.to_owned();
        let file = folder.join(SKILL_FILE);
        let target = courier_core::platform::canonical(&file);
        let within = project.or(target.parent()).unwrap_or(&folder).to_owned();
        let mut fields = front_matter(&read(&within, &file, own)?)?;
        let mut field = |key: &str| {
            let value = fields.remove(key).map(|value| text::one_line(&value));
            value.filter(|value| !value.is_empty()).ok_or_else(|| {
                Error::invalid(format!("its front matter has no `{key}`. Add one, as text."))
            })
        };
        let name = field("name")?;
        let description = field("description")?;
        if name.chars().count() > NAME_CHARS {
            return Err(Error::invalid(format!(
                "its `name` is over {NAME_CHARS} characters. Shorten it."
            )));
        }
        Ok(Self {
            name,
            description: text::cut(&description, DESCRIPTION_CHARS).to_owned(),
            folder,
            within,
        })
    }

    /// Its SKILL.md, or another file of its folder.
    pub(super) fn text(&self, file: Option<&str>, own: &OwnFiles) -> Result<String> {
        read(&self.within, &self.folder.join(file.unwrap_or(SKILL_FILE)), own)
    }
}

fn read(within: &Path, file: &Path, own: &OwnFiles) -> Result<String> {
    let folder = Project::open(within, Some(own))?;
    let file = folder.resolve(file)?;
    let decoded = text::decode(&folder.read(&file)?);
    Ok(decoded.map_err(|cause| Error::invalid(format!("{file}: {cause}.")))?.0)
}

fn front_matter(skill: &str) -> Result<BTreeMap<String, String>> {
    let mut lines = skill.trim_start().lines();
    let is_rule = |line: &str| line.trim_end() == "---";
    if !lines.next().is_some_and(is_rule) || !lines.clone().any(is_rule) {
        return Err(Error::invalid(
            "it has no front matter. Begin it with `name` and `description` between two `---` lines.",
        ));
    }
    // The blank line stands for the rule, so that an error's line number is the file's.
    let yaml: String =
        lines.take_while(|line| !is_rule(line)).flat_map(|line| ["\n", line]).collect();
    top_level_texts(&yaml).map_err(|cause| {
        Error::invalid(format!(
            "its front matter is not YAML ({cause}). Quote a value that holds a colon."
        ))
    })
}

/// Reads events, not a tree: building one expands aliases, with which a small file can fill memory.
fn top_level_texts(yaml: &str) -> Result<BTreeMap<String, String>, yaml_rust2::ScanError> {
    let mut parser = Parser::new_from_str(yaml);
    let mut depth = 0;
    let mut items = Vec::new();
    loop {
        let event = parser.next_token()?.0;
        match event {
            Event::StreamEnd => break,
            Event::Scalar(text, ..) if depth == 1 => items.push(text),
            Event::Alias(_) if depth == 1 => items.push(String::new()),
            Event::MappingStart(..) | Event::SequenceStart(..) => {
                items.extend((depth == 1).then(String::new));
                depth += 1;
            }
            Event::MappingEnd | Event::SequenceEnd => depth -= 1,
            _ => {}
        }
    }
    Ok(items.as_chunks().0.iter().map(|[key, value]| (key.clone(), value.clone())).collect())
}
