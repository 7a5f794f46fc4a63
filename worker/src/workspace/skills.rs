//! Skills: folders with a SKILL.md whose front matter gives a name and a description.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use courier_core::{Error, Result, text};
use serde::Serialize;
use yaml_rust2::parser::{Event, Parser};

use super::project::Project;
use crate::programs::OwnFiles;

/// A later folder's skill replaces an earlier one's of the same name, and the user's come first.
const PROJECT_FOLDERS: [&str; 4] =
    [".github/skills", ".claude/skills", ".agents/skills", ".a_harness_mcp/skills"];
const SKILL_FILE: &str = "SKILL.md";
const NAME_CHARS: usize = 64;
const DESCRIPTION_CHARS: usize = 1024;
/// The index is in every request to the model.
const INDEX_CHARS: usize = 12_000;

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

/// A folder of skills.
struct Shelf<'a> {
    folder: PathBuf,
    /// `None` for the user's own.
    project: Option<&'a Path>,
}

impl Skills {
    pub fn find(root: &Path, own: &OwnFiles) -> Result<Self> {
        let mut by_name = BTreeMap::new();
        let mut problems = Vec::new();
        for shelf in shelves(root, own)? {
            let loaded = shelf.map_or_else(
                |cause| vec![Err(format!("skipped some skills: {cause}"))],
                |it| it.load_all(own),
            );
            for skill in loaded {
                match skill {
                    Ok(skill) => drop(by_name.insert(skill.name.clone(), skill)),
                    Err(problem) => problems.push(problem),
                }
            }
        }
        Ok(Self { found: by_name.into_values().collect(), problems })
    }

    /// Each skill with its description. If that is too long, the descriptions are shortened, and then left out.
    pub(super) fn index(&self) -> String {
        let listed = |chars| self.found.iter().map(|skill| skill.line(chars)).collect::<String>();
        let fits = |index: &String| index.chars().count() <= INDEX_CHARS;
        if let Some(whole) = Some(listed(DESCRIPTION_CHARS)).filter(fits) {
            return whole;
        }
        let names = || {
            let names: Vec<_> = self.found.iter().map(|skill| skill.name.as_str()).collect();
            text::brief_chars(&names.join(", "), INDEX_CHARS)
        };
        format!(
            "There are {}, so this list is shortened. `get_skill` with a `query` searches all their descriptions.\n\n{}",
            self.found.len(),
            [200, 80].into_iter().map(listed).find(fits).unwrap_or_else(names)
        )
    }

    /// A line for each skill that has any of the query's words, those with the most first. With no words, for all.
    pub(super) fn matching(&self, query: &str) -> String {
        let query = query.to_lowercase();
        let count_in = |line: &str| {
            let line = line.to_lowercase();
            query.split_whitespace().filter(|word| line.contains(word)).count()
        };
        let mut lines: Vec<_> =
            self.found.iter().map(|skill| skill.line(DESCRIPTION_CHARS)).collect();
        lines.retain(|line| query.trim().is_empty() || count_in(line) > 0);
        lines.sort_by_cached_key(|line| Reverse(count_in(line)));
        lines.concat()
    }

    /// A skill lies in a folder of its name as a rule, and is then found without reading its neighbours.
    pub(super) fn named(root: &Path, own: &OwnFiles, name: &str) -> Result<Skill> {
        let is_it = |skill: &Skill| skill.name == name;
        for shelf in shelves(root, own)?.into_iter().flatten().rev() {
            let among_all = || shelf.load_all(own).into_iter().flatten().rfind(is_it);
            if let Some(skill) = shelf.load_folder(name, own).filter(is_it).or_else(among_all) {
                return Ok(skill);
            }
        }
        let all = Self::find(root, own)?.found;
        Err(Error::not_found(format!(
            "there is no skill {:?}.{} get_context lists them, and any that are broken.",
            text::cut(name, NAME_CHARS),
            text::suggestion(name, all.iter().map(|skill| skill.name.as_str()))
        )))
    }
}

/// The weakest first.
fn shelves<'a>(root: &'a Path, own: &OwnFiles) -> Result<Vec<Result<Shelf<'a>>>> {
    let project = Project::open(root, Some(own))?;
    let users = Shelf { folder: own.user_folder().join("skills"), project: None };
    let projects = PROJECT_FOLDERS.map(|folder| {
        Ok(Shelf { folder: root.join(project.resolve(folder)?.path()), project: Some(root) })
    });
    Ok([Ok(users)].into_iter().chain(projects).collect())
}

impl Shelf<'_> {
    fn load_folder(&self, name: &str, own: &OwnFiles) -> Option<Skill> {
        let is_plain =
            Path::new(name).file_name().is_some_and(|it| it == name) && !name.starts_with('.');
        is_plain.then(|| Skill::load(&self.folder.join(name), self.project, own).ok())?
    }

    /// Of two with one name, the one in the folder of that name comes last, and wins.
    fn load_all(&self, own: &OwnFiles) -> Vec<Result<Skill, String>> {
        let entries = self.folder.read_dir().into_iter().flatten().flatten();
        let visible = entries.filter(|entry| !entry.file_name().to_string_lossy().starts_with('.'));
        let mut folders: Vec<_> =
            visible.map(|entry| entry.path()).filter(|path| path.is_dir()).collect();
        folders.sort();
        let load = |folder: &PathBuf| {
            Skill::load(folder, self.project, own)
                .map_err(|cause| format!("skipped the skill in {}: {cause}", folder.display()))
        };
        let mut loaded: Vec<_> = folders.iter().map(load).collect();
        loaded.sort_by_key(|it| it.as_ref().is_ok_and(|skill| skill.folder.ends_with(&skill.name)));
        loaded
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
        // Claude Code takes the folder's name for one that is left out.
        let folder_name =
            || text::one_line(&folder.file_name().unwrap_or_default().to_string_lossy());
        let name = field("name").unwrap_or_else(|_| folder_name());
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

    fn line(&self, most_chars: usize) -> String {
        format!("- {}: {}\n", self.name, text::brief_chars(&self.description, most_chars))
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
