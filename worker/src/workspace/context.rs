//! A workspace's instructions: our guidelines, the user's rules, the project's, and an index of skills.

use std::io::{ErrorKind, Write};
use std::path::Path;

use courier_core::workspace::Grant;
use courier_core::{Error, Result, platform, text};
use serde::Serialize;

use super::Skills;
use super::project::{FILE_BYTES, Project};
use crate::programs::OwnFiles;

const RULES_FILE: &str = "AGENTS.md";
/// The first that exists is the project's.
const PROJECT_RULES: [&str; 2] = [".a_harness_mcp/AGENTS.md", RULES_FILE];
/// Instructions are in every request to the model.
const LAYER_CHARS: usize = 32_000;

#[derive(Serialize)]
pub struct Context {
    pub text: String,
    /// What was left out, and why. The text ends with them too.
    pub problems: Vec<String>,
}

impl Context {
    /// A layer that cannot be read is reported and left out, so that the client still connects.
    pub fn read(grant: &Grant, own: &OwnFiles) -> Self {
        let Grant { project, mode } = grant;
        let text = include_str!("base_guidelines.md").to_owned();
        let mut context = Self { text, problems: Vec::new() };
        context.add("Project", &format!("{}\nMode: {mode}. {}", project.display(), mode.meaning()));
        context.add_rules("The user's rules", user_rules(own.user_folder()).map(Some));
        context.add_rules("The project's rules", project_rules(project, own));
        match Skills::find(project, own) {
            Ok(skills) => context.add_skills(skills),
            Err(cause) => context.problems.push(cause.message),
        }
        let problems =
            context.problems.iter().map(|problem| format!("- {}\n", text::one_line(problem)));
        context.add("Problems to tell the user of", &problems.collect::<String>());
        context
    }

    fn add(&mut self, heading: &str, body: &str) {
        if !body.trim().is_empty() {
            self.text += &format!("\n# {heading}\n\n{}\n", body.replace("\r\n", "\n").trim());
        }
    }

    fn add_rules(&mut self, heading: &str, rules: Result<Option<(String, String)>>) {
        match rules {
            Ok(Some((file, rules))) => {
                let kept = text::cut(&rules, LAYER_CHARS);
                if kept.len() < rules.len() {
                    self.problems.push(format!(
                        "only the first {LAYER_CHARS} characters of {file} are shown. Shorten it."
                    ));
                }
                self.add(&format!("{heading} ({file})"), kept);
            }
            Ok(None) => {}
            Err(cause) => self.problems.push(cause.message),
        }
    }

    fn add_skills(&mut self, Skills { found, problems }: Skills) {
        let index: String = found
            .iter()
            .map(|skill| format!("- {}: {}\n", skill.name, skill.description))
            .collect();
        self.add("Skills (when one fits the task, read it first with `get_skill`)", &index);
        self.problems.extend(problems);
    }
}

fn user_rules(folder: &Path) -> Result<(String, String)> {
    let path = folder.join(RULES_FILE);
    let created = platform::create_private_folder(folder)
        .and_then(|()| platform::private_file().write(true).create_new(true).open(&path))
        .and_then(|mut file| file.write_all(include_bytes!("default_agents.md")));
    if let Some(cause) = created.err().filter(|cause| cause.kind() != ErrorKind::AlreadyExists) {
        return Err(Error::file("create", &path, cause));
    }
    let rules =
        text::read_file(&path, FILE_BYTES).map_err(|cause| Error::file("read", &path, cause))?;
    Ok((path.display().to_string(), rules))
}

fn project_rules(root: &Path, own: &OwnFiles) -> Result<Option<(String, String)>> {
    let project = Project::open(root, Some(own))?;
    for name in PROJECT_RULES {
        if let Some(bytes) = project.read_if_present(&project.resolve(name)?)? {
            let rules = text::decode(&bytes)
                .map_err(|cause| Error::invalid(format!("{name}: {cause}.")))?;
            return Ok(Some((name.to_owned(), rules.0)));
        }
    }
    Ok(None)
}
