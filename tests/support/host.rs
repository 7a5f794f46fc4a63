//! A host for Courier to start: a shell script, under a name that is not a shell's.

use super::Sandbox;
use super::sandbox::BINARY;

/// A sandbox whose agents end with it.
pub struct Staffed(Sandbox);

impl Staffed {
    pub fn new() -> Self {
        Self::with("gemini", include_str!("host.sh"))
    }

    pub fn with(harness: &str, script: &str) -> Self {
        let sandbox = Sandbox::new();
        let (program, script) = (sandbox.home.join("host"), sandbox.write("host.sh", script));
        std::os::unix::fs::symlink("/bin/bash", &program).unwrap();
        sandbox.configure(&format!(
            "[agents.{harness}]\nexecutable = {program:?}\nargs = [{script:?}]\nenv.COURIER = {BINARY:?}\n\
             env.COURIER_DB = {:?}\nenv.HARNESS_COURIER_APPS = {:?}",
            sandbox.db, sandbox.apps
        ));
        Self(sandbox)
    }

    /// Returns the agent's record.
    pub fn start(&self, alias: &str, arguments: &[&str]) -> serde_json::Value {
        let spawn = ["spawn", "gemini", "--headless", "--json", "--name", alias];
        serde_json::from_str(&self.ok(&[&spawn, arguments].concat())).unwrap()
    }

    pub fn prompts(&self) -> Vec<String> {
        let prompts = std::fs::read_to_string(self.home.join("prompts")).unwrap_or_default();
        prompts.lines().map(str::to_owned).collect()
    }
}

impl std::ops::Deref for Staffed {
    type Target = Sandbox;

    fn deref(&self) -> &Sandbox {
        &self.0
    }
}

impl Drop for Staffed {
    fn drop(&mut self) {
        let _ = self.command(&["stop", "--all"]).output();
    }
}
