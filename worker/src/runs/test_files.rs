//! Which changed files a reviewer should look at twice, since a change there can make a check pass.

const FOLDERS: [&str; 8] =
    ["test", "tests", "spec", "specs", "__tests__", "testdata", "fixtures", "snapshots"];
const WORDS: [&str; 5] = ["test", "tests", "spec", "conftest", "snap"];
const ENDS_OF_CLASSES: [&str; 3] = ["Test", "Tests", "Spec"];

/// It goes by names alone, so it misses tests that stand in a source file.
pub fn is_a_test(path: &str, check: Option<&str>) -> bool {
    let (folders, name) = path.rsplit_once('/').unwrap_or(("", path));
    let is_in =
        |list: &[&str], word: &str| list.iter().any(|listed| listed.eq_ignore_ascii_case(word));
    let is_named_by = |command: &str| {
        command.split(|letter: char| " \t/\\;&|'\"".contains(letter)).any(|word| word == name)
    };
    folders.split('/').any(|folder| is_in(&FOLDERS, folder))
        || name.split(['.', '_', '-']).any(|word| {
            is_in(&WORDS, word) || ENDS_OF_CLASSES.iter().any(|end| word.ends_with(end))
        })
        || check.is_some_and(is_named_by)
}

#[cfg(test)]
mod tests {
    use super::is_a_test;

    #[test]
    fn a_test_is_known_by_its_name_its_folder_or_the_check() {
        let tests = [
            "tests/a.rs",
            "src/a_test.go",
            "test_a.py",
            "a.spec.ts",
            "x/ATest.java",
            "conftest.py",
            "ci/run.sh",
        ];
        let others = ["src/latest.rs", "contest/a.py", "attestation.md", "rerun.sh"];
        for path in tests.iter().chain(&others) {
            assert_eq!(
                is_a_test(path, Some("sh ./ci/run.sh --all")),
                tests.contains(path),
                "{path}"
            );
        }
    }
}
