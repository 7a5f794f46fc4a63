//! A repository whose worktrees scripts work in, for the tests of gates.

use serde_json::Value;

use super::{Running, Sandbox, eventually, text};

const CONFIG: &str = "[checks]\nenv.PATH = '/usr/bin:/bin'\n";

/// Runs the real git with words that have spaces between them, and returns what it prints.
#[track_caller]
pub fn git(sandbox: &Sandbox, folder: &str, words: &str) -> String {
    let settings = "-c user.name=a -c user.email=a@example.org -c protocol.file.allow=always";
    let mut git = sandbox.program("/usr/bin/git");
    git.env("PATH", "/usr/bin:/bin").current_dir(sandbox.home.join(folder));
    let run = git.args(settings.split(' ')).args(words.split(' ')).output().unwrap();
    assert!(run.status.success(), "git {words}: {run:?}");
    String::from_utf8(run.stdout).unwrap()
}

/// The repository `shop` has `main` checked out, with the file `list`. Each worktree has the name of its branch.
pub struct Shop(Sandbox);

impl Shop {
    /// With a script of each name, joined in a worktree of that name.
    pub fn with(scripts: &[&str]) -> Self {
        let shop = Self(Sandbox::new());
        #[cfg(unix)]
        std::os::unix::fs::symlink("/usr/bin/git", shop.home.join("git")).unwrap();
        shop.set("");
        git(&shop, ".", "init -b main shop");
        shop.commit("shop", "list", "1\n2\n3\n4\n5\n6\n7\n8\n9\n");
        scripts.iter().for_each(|name| shop.join(name));
        shop
    }

    /// These lines follow the heading `[checks]`.
    pub fn set(&self, settings: &str) {
        self.configure(&format!("{CONFIG}{settings}"));
    }

    pub fn add_worktree(&self, name: &str) {
        git(self, "shop", &format!("worktree add -b {name} ../{name}"));
    }

    pub fn join(&self, name: &str) {
        self.add_worktree(name);
        let joined =
            Running::start(self.command(&["join", name]).current_dir(self.home.join(name)))
                .finish();
        assert_eq!(joined.code, Some(0), "{joined:?}");
    }

    /// Returns the commit.
    pub fn commit(&self, folder: &str, file: &str, content: &str) -> String {
        self.write(format!("{folder}/{file}"), content);
        git(self, folder, "add -A");
        git(self, folder, "commit -m work");
        git(self, folder, "rev-parse HEAD").trim().to_owned()
    }

    pub fn tip(&self, branch: &str) -> Option<String> {
        let listed =
            git(self, "shop", &format!("for-each-ref --format=%(objectname) refs/heads/{branch}"));
        listed.lines().next().map(str::to_owned)
    }

    /// Sends a task, which the script fetches.
    #[track_caller]
    pub fn give(&self, script: &str, gates: &[&str]) -> String {
        let id = self.ok(&[&["send", script, "Mend the list."], gates].concat());
        self.ok(&["inbox", "--as", script]);
        id
    }

    #[track_caller]
    pub fn report(&self, script: &str, id: &str) {
        self.ok(&["reply", id, "All tests pass.", "--as", script]);
    }

    /// The task's Status, once its `field` is `value`.
    #[track_caller]
    pub fn await_field(&self, id: &str, field: &str, value: &str) -> Value {
        eventually(&format!("its {field} is {value}"), || {
            Some(self.status(id)).filter(|status| status[field] == value)
        })
    }

    /// Fetches the task that has come back, and returns why.
    #[track_caller]
    pub fn rework(&self, script: &str, id: &str) -> String {
        self.await_field(id, "stage", "rework");
        let mail = self.json(&["inbox", "--as", script]);
        text(
            &mail.as_array().unwrap().iter().find(|message| message["id"] == id).unwrap()["rework"],
        )
    }

    /// The Status of the task's open review.
    #[track_caller]
    pub fn await_review(&self, id: &str) -> Value {
        let review = eventually("a review is open", || {
            let round = self.status(id)["rounds"].as_array()?.last()?.clone();
            round["review"]["id"]
                .as_str()
                .filter(|_| round["review"]["verdict"].is_null())
                .map(str::to_owned)
        });
        self.status(&review)
    }

    pub fn await_file(&self, path: &str) {
        eventually(&format!("{path} is there"), || self.home.join(path).exists().then_some(()));
    }
}

impl std::ops::Deref for Shop {
    type Target = Sandbox;

    fn deref(&self) -> &Sandbox {
        &self.0
    }
}
