use std::fs;

use serde_json::json;

use super::chat;
use crate::support::{Sandbox, assert_contains, utf16};

const HEADER: &str = "--- a/f\n+++ b/f\n";

/// The file before, the hunks, and the file after.
const UNIFIED: &[(&str, &str, &str)] = &[
    ("a\nb\nc\n", "@@ -1,3 +1,3 @@\n a\n-b\n+B\n c\n", "a\nB\nc\n"),
    ("a\nb\nc\n", "@@ -40,9 +40,1 @@ miscounted\n b\n+x\n c\n\n", "a\nb\nx\nc\n"),
    ("x\ny\nx\ny\n", "@@ -3,2 +3,2 @@\n x\n-y\n+z\n", "x\ny\nx\nz\n"),
    ("a\nb\n", "@@ -0,0 +1 @@\n+top\n@@ -1,0 +3 @@\n+mid\n", "top\na\nmid\nb\n"),
    ("a\r\nb\r\n", "@@ -1,2 +1,3 @@\n a\n+new\n b\n", "a\r\nnew\r\nb\r\n"),
    ("a\r\nb\r\n", "@@ -2 +2 @@\r\n-b\r\n+c\r\n", "a\r\nc\r\n"),
    ("\u{feff}a\n", "@@ -1 +1 @@\n-a\n+b\n", "\u{feff}b\n"),
    ("a\n\nb\n", "@@ -1,3 +1,3 @@\n a\n\n-b\n+c\n", "a\n\nc\n"),
    ("a", "@@ -1 +1 @@\n-a\n\\ No newline at end of file\n+a\n", "a\n"),
    ("a\n", "@@ -1 +1 @@\n-a\n+b\n\\ No newline at end of file\n", "b"),
    ("-- a\nk\n", "@@ -1 +1 @@\n--- a\n+++ b\n@@ -2 +2 @@\n-k\n+l\n", "++ b\nl\n"),
    ("a\n", "@@ -1 +1 @@\n-a\n+b\n-- \n2.43.0\n\n", "b\n"),
    ("fn a\n  x\nfn b\n  x\n", "@@ fn b\n-  x\n+  y\n", "fn a\n  x\nfn b\n  y\n"),
    ("fn a\n  x\nfn b\n  x\n", "@@ ... @@ fn b\n-  x\n+  y\n", "fn a\n  x\nfn b\n  y\n"),
    ("x\ny\nx \n", "@@ -3 +3 @@\n-x\n+X\n", "x\ny\nX\n"),
    ("a\n\nb\n", "@@ -2,1 +2,2 @@\n+new\n\n", "a\nnew\n\nb\n"),
    ("a\nb\n\n", "@@ -1,0 +2 @@\n+new\n\n", "a\nnew\nb\n\n"),
    ("\u{feff}a\n", "@@ -1 +1 @@\n-\u{feff}a\n+\u{feff}b\n", "\u{feff}b\n"),
];

const CODEX: &[(&str, &str, &str)] = &[
    ("say \"a\" - b\nx\n", "@@\n say “a” – b\n-x\n+y\n", "say \"a\" - b\ny\n"),
    ("it’s\nx\n", "@@\n it's\n-x\n+y\n", "it’s\ny\n"),
    ("    if a:\n        x\n", "@@\n   if a:\n-       x\n+        y\n", "    if a:\n        y\n"),
    ("  x\n    x\n", "@@\n-    x\n+    y\n", "  x\n    y\n"),
    ("fn a\n  x\nfn b\n  x\n", "@@ fn b\n-  x\n+  y\n", "fn a\n  x\nfn b\n  y\n"),
    ("x\nm\nx\n", "@@\n-x\n+y\n*** End of File\n", "x\nm\ny\n"),
    ("a  \nb", " a\n-b\n+c\n", "a  \nc"),
    ("a\n", "@@\n+last\n", "a\nlast\n"),
    ("x\ny\nx\n\nz\n", "@@\n-x\n+X\n\n", "x\ny\nX\n\nz\n"),
    ("x\ny\n", "@@\n-x\n+X\n\n", "X\ny\n"),
    // A line with another indent never wins over the very line, whatever else speaks for it.
    ("    on\n\n  on\nd\n", "@@\n-  on\n+  off\n\n", "    on\n\n  off\nd\n"),
    ("    on\n  on\n", "@@ -1 +1 @@\n-  on\n+  off\n", "    on\n  off\n"),
];

#[test]
fn hunks_are_placed_by_their_text_and_keep_the_files_form() {
    let sandbox = Sandbox::new();
    let mut client = chat(&sandbox, "workspace-write");
    let unified =
        UNIFIED.iter().map(|(before, hunks, after)| (before, format!("{HEADER}{hunks}"), after));
    let codex = CODEX.iter().map(|(before, hunks, after)| {
        (before, format!("*** Begin Patch\n*** Update File: f\n{hunks}*** End Patch\n"), after)
    });
    for (before, patch, after) in unified.chain(codex) {
        sandbox.write("project/f", before);
        client.call("apply_patch", json!({"patch": patch}));
        assert_eq!(sandbox.read("project/f"), *after, "{patch}");
    }
    let file = sandbox.write("project/f", utf16("一\r\n"));
    client.call("apply_patch", json!({"patch": format!("{HEADER}@@ -1 +1 @@\n-一\n+二\n")}));
    assert_eq!(fs::read(file).unwrap(), utf16("二\r\n"));
}

#[test]
fn gits_other_prefixes_are_no_part_of_a_path() {
    let sandbox = Sandbox::new();
    let mut client = chat(&sandbox, "workspace-write");
    for patch in [
        "diff --git c/w/f i/w/f\nnew file mode 100644\n--- /dev/null\n+++ i/w/f\n@@ -0,0 +1 @@\n+1\n",
        "diff --git i/w/f w/w/f\n--- i/w/f\n+++ w/w/f\n@@ -1 +1 @@\n-1\n+2\n",
        "--- i/w/f\n+++ w/w/f\n@@ -1 +1 @@\n-2\n+3\n",
        "--- w/f\n+++ w/f\n@@ -1 +1 @@\n-3\n+4\n",
    ] {
        client.call("apply_patch", json!({"patch": patch}));
    }
    assert_eq!(sandbox.read("project/w/f"), "4\n");
    sandbox.write("project/f", "4\n");
    client.call("apply_patch", json!({"patch": "--- x/f\n+++ w/f\n@@ -1 +1 @@\n-4\n+5\n"}));
    assert_eq!(["project/f", "project/w/f"].map(|path| sandbox.read(path)), ["4\n", "5\n"]);
}

#[test]
fn both_formats_add_move_and_delete() {
    let git = "diff --git \"a/d/\\303\\251 x\" \"b/d/\\303\\251 x\"\nnew file mode 100644\n--- /dev/null\n\
               +++ \"b/d/\\303\\251 x\"\n@@ -0,0 +1 @@\n+new\n\
               diff --git a/gone b/gone\ndeleted file mode 100644\n--- a/gone\n+++ /dev/null\n@@ -1 +0,0 @@\n-old\n\
               diff --git a/here b/there\nsimilarity index 100%\nrename from here\nrename to there\n";
    let codex = "*** Begin Patch\n*** Add File: d/é x\n+new\n\n*** Delete File: gone\n\
                 *** Update File: here\n*** Move to: there\n*** End Patch";
    for patch in [git, codex] {
        let sandbox = Sandbox::new();
        let former = ["project/gone", "project/here"].map(|path| sandbox.write(path, "old\n"));
        let changed =
            chat(&sandbox, "workspace-write").call("apply_patch", json!({"patch": patch}));
        assert_eq!(
            changed["files"][2],
            json!({"change": "moved", "path": "there", "from": "here"})
        );
        assert_eq!(
            [sandbox.read("project/d/é x"), sandbox.read("project/there")],
            ["new\n", "old\n"]
        );
        assert!(former.iter().all(|path| !path.exists()));
    }
}

#[test]
fn a_patch_with_one_bad_part_changes_nothing() {
    let sandbox = Sandbox::new();
    sandbox.write("project/f", "a\n");
    sandbox.write("project/other", "one\ntwo\n");
    let mut client = chat(&sandbox, "workspace-write");
    let good =
        format!("{HEADER}@@ -1 +1 @@\n-a\n+b\n--- /dev/null\n+++ b/new/file\n@@ -0,0 +1 @@\n+x\n");
    for (bad, cause) in [
        ("--- a/other\n+++ b/other\n@@ -1 +1 @@\n-three\n+x\n", "other: hunk 1 does not fit"),
        ("--- a/other\n+++ b/other\n@@ -1,2 +1,2 @@\n-one\n+x\ntwo\n", "starts with a space"),
        ("--- a/other\n+++ /dev/null\n@@ -1 +0,0 @@\n-one\n", "more than the patch deletes"),
        ("--- /dev/null\n+++ b/other\n@@ -0,0 +1 @@\n+x\n", "already exists"),
        ("--- a/absent\n+++ b/absent\n@@ -1 +1 @@\n-a\n+x\n", "does not exist"),
        ("diff --git a/p b/p\nGIT binary patch\n", "binary"),
        // This one fails only when it is written, after the others have been.
        ("--- /dev/null\n+++ b/new/file/below\n@@ -0,0 +1 @@\n+x\n", "cannot write"),
    ] {
        let refusal = client.refused("apply_patch", json!({"patch": format!("{good}{bad}")}));
        assert_contains(&refusal, &[cause, "Nothing was changed"]);
        assert_eq!(sandbox.read("project/f"), "a\n");
        assert_eq!(fs::read_dir(sandbox.home.join("project")).unwrap().count(), 2, "{bad}");
    }
    let cut_short = json!({"patch": "*** Begin Patch\n*** Delete File: f\n"});
    assert_contains(&client.refused("apply_patch", cut_short), &["cut short"]);
    assert_contains(
        &client.refused("apply_patch", json!({"patch": "please fix it"})),
        &["changes no file"],
    );
}

#[test]
fn a_patch_that_would_apply_in_part_or_by_a_guess_is_refused() {
    let sandbox = Sandbox::new();
    let before = "a\r\nx\r\nb\r\nx\r\n";
    sandbox.write("project/f", before);
    let mut client = chat(&sandbox, "workspace-write");
    let unified = |hunks: &str| format!("{HEADER}{hunks}");
    let codex =
        |hunks: &str| format!("*** Begin Patch\n*** Update File: f\n{hunks}*** End Patch\n");
    let (good, add) = ("@@ -1 +1 @@\n-a\n+A\n", "*** Add File: g\n+g\n");
    let link =
        "diff --git a/g b/g\nnew file mode 120000\n--- /dev/null\n+++ b/g\n@@ -0,0 +1 @@\n+g\n";
    for (patch, cause) in [
        (unified("@@ -1,4 +1,4 @@\n a\n-x\n-b\n+X"), "cut short"),
        (codex(good) + add, "Put every change between"),
        (add.to_owned() + &codex(good), "Put every change between"),
        (format!("Binary files a/i and b/i differ\n{}", unified(good)), "binary files"),
        (unified("@@ ... @@\n-x\n+y\n"), "in 2 places"),
        (codex("@@\n-x\n+y\n"), "in 2 places"),
        (codex("@@\n a\n+new\n*** End of File\n"), "do not end the file"),
        (unified("@@ -1 +1 @@\n-a\r\n+a\n"), "leaves f as it is"),
        (codex("*** Move to: f\n"), "leaves f as it is"),
        (link.to_owned(), "links"),
        (codex("@@\n a\n-z\n+y\n"), "line 2 is \"x\" in the file and \"z\" in the patch"),
        (
            "diff --git a/f b/f\ndeleted file mode 100644\n".to_owned(),
            "more than the patch deletes",
        ),
    ] {
        let refusal = client.refused("apply_patch", json!({"patch": patch}));
        assert_contains(&refusal, &[cause, "Nothing was changed"]);
        assert_eq!(sandbox.read("project/f"), before, "{patch}");
        assert!(!sandbox.home.join("project/g").exists(), "{patch}");
    }
}

#[test]
fn a_new_file_keeps_its_form_and_an_empty_one_is_deleted_with_no_hunk() {
    let sandbox = Sandbox::new();
    let empty = sandbox.write("project/e", "");
    let mut client = chat(&sandbox, "workspace-write");
    let lines = "+\u{feff}a\r\n+b\r\n";
    for patch in [
        format!("--- /dev/null\n+++ b/one\n@@ -0,0 +1,2 @@\n{lines}"),
        format!("*** Begin Patch\n*** Add File: two\n{lines}*** End Patch\nThat is all.\n"),
        "diff --git a/e b/e\ndeleted file mode 100644\n".to_owned(),
    ] {
        client.call("apply_patch", json!({"patch": patch}));
    }
    assert_eq!(
        [sandbox.read("project/one"), sandbox.read("project/two")],
        ["\u{feff}a\r\nb\r\n"; 2]
    );
    assert!(!empty.exists());
}
