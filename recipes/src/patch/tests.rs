use super::*;
use crate::base::diff::FileChange;
use crate::base::tree::tree_of;

const OLD: &str = "a\nb\nc\nd\n\nf\ng\nh\ni\nj\n";
const NAMES: &str = "--- a/src/x\n+++ b/src/x\n";
const HUNK: &str = "@@ -1,7 +1,8 @@\n a\n b\n c\n-d\n+D\n+E\n \n f\n g\n";
const NEW: &str = "a\nb\nc\nD\nE\n\nf\ng\nh\ni\nj\n";

fn workspace() -> FileTree {
    tree_of(&[("src/x", OLD), ("x", OLD)])
}

fn applied(patch: &str) -> Result<Patched, String> {
    apply(patch.as_bytes(), &workspace(), |path| {
        path.starts_with("src/") && !path.ends_with(".pyc")
    })
}

/// Each changed file's path and text, or `-` if it is gone.
#[track_caller]
fn changes(patch: &str) -> Vec<(String, String)> {
    let files = applied(patch).unwrap_or_else(|problem| panic!("{problem}\n{patch}")).files;
    let text = |file: Option<File>| file.map_or("-".into(), |file| file.text().into());
    FileChange::between(&workspace(), &files).into_iter().map(|c| (c.path, text(c.new))).collect()
}

fn owned(changes: &[(&str, &str)]) -> Vec<(String, String)> {
    changes.iter().map(|(path, text)| (path.to_string(), text.to_string())).collect()
}

#[test]
fn every_way_to_write_a_change_gives_the_whole_of_it() {
    let plain = format!("{NAMES}{HUNK}");
    let headed = |header: &str| plain.replace("@@ -1,7 +1,8 @@", header);
    let stray = "diff --git a/src/x.pyc b/src/x.pyc\nnew file mode 100644\nindex 0000000..1234567\n\
                 Binary files /dev/null and b/src/x.pyc differ\n";
    for patch in [
        plain.clone(),
        headed("@@ -1,4 +1,4 @@"),
        headed("@@ -1,3 +1,3 @@"),
        headed("@@ -1,2 +1,9 @@"),
        headed("@@ -1,8 +1,9 @@"),
        headed("@@ -1,7 +1,9 @@"),
        headed("@@ -1,30 +1,40 @@"),
        headed("@@ -90,7 +90,8 @@ fn f()"),
        headed("@@ ... @@"),
        format!("\u{feff}{}", plain.replace('\n', "\r\n").trim_end()),
        plain.replace("\n \n", "\n\n"),
        plain.replace(" b\n", " b  \n"),
        plain.replace(" a\n b\n c\n", " 1\n 2\n 3\n").replace(" g\n", " 7\n"),
        plain.replace(" \n f\n g\n", ""),
        plain.replace(" a/", " ").replace(" b/", " "),
        plain.replace(NAMES, "--- src/x.orig\t2026-01-01 10:00:00\n+++ ./src/x 2026-01-01 10:00:01\n"),
        plain.lines().map(|line| format!("    {line}\n")).collect(),
        format!("Here:\n- a list\n\n```diff\n{plain}```\n+1 from me\n"),
        format!("{plain}\n- Made `d` large\n- Added a line\n\nThat is all.\n"),
        format!("Subject: [PATCH] Mend\n\n---\n src/x | 3 ++-\n\ndiff --git a/src/x b/src/x\n{plain}-- \n2.39.5\n\n"),
        format!("{stray}diff --git a/src/x b/src/x\nindex 1..2 100644\n{plain}{stray}"),
        format!("Binary files a/logo.png and b/logo.png differ\n{plain}Only in b: notes\n"),
        format!("{plain}{plain}"),
        "*** a/src/x\n--- b/src/x\n***************\n*** 3,5 ****\n  c\n! d\n  \n--- 3,6 ----\n  c\n! D\n! E\n  \n".into(),
    ] {
        assert_eq!(changes(&patch), owned(&[("src/x", NEW)]), "{patch}");
    }
    assert_eq!(applied(&format!("{plain}{stray}")).unwrap().left_out, ["src/x.pyc"]);
    let wide = Vec::from_iter(format!("\u{feff}{plain}").encode_utf16().flat_map(u16::to_le_bytes));
    assert_eq!(apply(&wide, &workspace(), |_| true).unwrap().files.text("src/x").unwrap(), NEW);
    assert_eq!(changes(" \n"), []);
}

#[test]
fn what_cannot_be_applied_whole_is_refused() {
    let plain = format!("{NAMES}{HUNK}");
    for (patch, problem) in [
        (
            format!("{plain}@@ -9,2 +10,2 @@\n i\n-k\n+K\n"),
            "src/x: the hunk at line 13 fits nowhere",
        ),
        (format!("{plain}@@ -9,2 +10,1 @@\n h\n-k\n"), "fits nowhere"),
        (format!("{plain}-k\n"), "fits nowhere"),
        (format!("{plain}h\n-i\n+I\n"), "line 14 is a change outside any hunk"),
        (
            format!("{plain}--- a/src/y\n+++ b/src/y\n@@ -1 +1 @@\n-a\n+b\n"),
            "src/y: there is no such file",
        ),
        (
            format!("{plain}diff --git a/x b/x\nindex 1..2\n"),
            "no change follows the header at line 13",
        ),
        (
            format!("{plain}Binary files a/src/d.bin and b/src/d.bin differ\n"),
            "names src/d.bin, which is graded",
        ),
        (format!("{plain}Only in b/src: y\n"), "names src/y, which is graded"),
        (plain.replace("src/x", "../x"), "names no file in the workspace"),
        ("--- /dev/null\n+++ b/x/y\n@@ -0,0 +1 @@\n+a\n".into(), "below a file"),
        ("--- /dev/null\n+++ b/x\n@@ -0,0 +1 @@\n+a\n".into(), "exists already"),
        ("--- a/x\n+++ /dev/null\n@@ -1 +0,0 @@\n-a\n".into(), "holds more"),
        (HUNK.into(), "names no file"),
        ("I could not solve it.".into(), "holds no diff"),
    ] {
        let refusal = applied(&patch).expect_err(&patch);
        assert!(refusal.contains(problem), "{refusal}\n{patch}");
    }
}

#[test]
fn files_are_added_moved_copied_and_deleted() {
    let removed = String::from_iter(OLD.lines().map(|line| format!("-{line}\n")));
    let moved = "diff --git a/x b/y z\nsimilarity index 90%\nrename from x\nrename to y z\n--- a/x\n+++ b/y z\t\n";
    let new = "@@ -0,0 +1 @@\n+n\n\\ No newline at end of file\n";
    for (patch, expected) in [
        (format!("--- /dev/null\n+++ src/n\n{new}"), vec![("src/n", "n")]),
        (format!("--- lib/x\n+++ lib/x\n{new}"), vec![("lib/x", "n")]),
        (format!("--- a/n\n+++ b/n\n{new}+m\n"), vec![("n", "n\nm\n")]),
        (format!("--- /dev/null\n+++ \"b/\\303\\251\"\n{new}"), vec![("é", "n")]),
        (
            "diff --git a/e f b/e f\nnew file mode 100644\nindex 0000000..e69de29\n".into(),
            vec![("e f", "")],
        ),
        (format!("--- a/x\n+++ /dev/null\n@@ -1,10 +0,0 @@\n{removed}"), vec![("x", "-")]),
        (
            format!("--- a/x\n+++ b/x\t1970-01-01 00:00:00\n@@ -1,10 +0,0 @@\n{removed}"),
            vec![("x", "-")],
        ),
        (format!("{moved}{HUNK}"), vec![("x", "-"), ("y z", NEW)]),
        (format!("{}{HUNK}", moved.replace("rename", "copy")), vec![("y z", NEW)]),
    ] {
        assert_eq!(changes(&patch), owned(&expected), "{patch}");
    }
    let files = applied("diff --git a/x b/x\nold mode 100644\nnew mode 100755\n").unwrap().files;
    assert_eq!(files.get("x"), Some(&File::executable(OLD)));
}

#[test]
fn a_file_keeps_its_line_ends_and_its_encoding() {
    let old = FileTree::from_iter([("x", File::regular(&b"\xe9\r\nb\r\n"[..]))]);
    let patch = b"--- a/x\n+++ b/x\n@@ -1,2 +1,2 @@\n \xe9\n-b\n+\xff\n";
    let new = apply(patch, &old, |_| true).unwrap().files;
    assert_eq!(new.get("x").unwrap().content, &b"\xe9\r\n\xff\r\n"[..]);
}

#[test]
fn git_s_binary_patches_are_followed() {
    let old = Vec::from_iter((0..=255).chain(0..=255_u8));
    let tree = FileTree::from_iter([("d", File::regular(old.clone()))]);
    let patch = "diff --git a/d b/d\nGIT binary patch\ndelta 14\nVcmZo*X=d4=!^oVMT0T+d3IHEt1jhgX\n\ndelta 10\nRcmZo>X<*r)!#Gjr3IGvD19|`e\n\n\
                 diff --git a/n b/n\nnew file mode 100644\nGIT binary patch\nliteral 3\nKcmZQzWC8#H2LJ>B\n\nliteral 0\nHcmV?d00001\n\n";
    let new = apply(patch.as_bytes(), &tree, |_| true).unwrap().files;
    assert_eq!(new.get("d").unwrap().content, [&old[..300], b"new", &old[300..]].concat());
    assert_eq!(new.get("n").unwrap().content, &b"\0\x01\x02"[..]);
}

/// A cut between two hunks leaves a valid patch, so each of these has one.
#[test]
fn a_random_patch_that_is_cut_or_miscounted_applies_whole_or_not_at_all() {
    let mut random = fastrand::Rng::with_seed(26);
    for _ in 0..300 {
        let old = Vec::from_iter((0..random.usize(1..14)).map(|line| format!("{line}\n")));
        let (mut new, at) = (old.clone(), random.usize(..old.len()));
        for edit in 0..random.usize(1..4) {
            let at = (at + random.usize(..4)).min(new.len());
            let added = (0..random.usize(..3)).map(|line| format!("new {edit} {line}\n"));
            let added = Vec::from_iter(added);
            new.splice(at..(at + random.usize(..2)).min(new.len()), added);
        }
        let [old, new] = [old, new].map(|lines| tree_of(&[("x", &lines.concat())]));
        let patch =
            String::from_iter(FileChange::between(&old, &new).iter().map(FileChange::unified));
        let result = |patch: &str| apply(patch.as_bytes(), &old, |_| true).map(|all| all.files);
        assert_eq!(result(&patch).as_ref(), Ok(&new), "{patch}");
        for (end, _) in patch.match_indices('\n') {
            assert!(result(&patch[..=end]).ok().is_none_or(|files| files == new), "{end}\n{patch}");
        }
        let counts = format!("@@ -$1,{} +1,{} @@", random.usize(1..12), random.usize(1..12));
        let miscounted = crate::pattern!(r"@@ -(\d+).*").replace(&patch, counts);
        assert!(result(&miscounted).ok().is_none_or(|files| files == new), "{miscounted}");
        assert_eq!(
            result(&format!("```\n{miscounted}```\n"))
                .ok()
                .filter(|_| old != new)
                .unwrap_or(old.clone()),
            new
        );
    }
}
