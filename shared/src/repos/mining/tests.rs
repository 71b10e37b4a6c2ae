//! Mining small histories that git builds.

use std::process::Command;

use slipway_recipes::vocabulary::SkipReason::{NoTestChange, NotMerged};

use super::*;
use crate::data::Location;
use crate::repos::forge::Originals;

/// `change FILE...` edits files, and `land SUBJECT` commits them.
const HELPERS: &str = r#"
    git init -q -b main . && git config user.name Tests && git config user.email t@example.invalid
    mkdir calc tests && n=0
    change() { n=$((n + 1)); for file; do echo "def test_$n(): return $n" >>"$file"; done; }
    land() { git add -A && git commit -qm "$1"; }
    fix() { change calc/__init__.py tests/test_calc.py && land "$1"; }
    fix Start"#;

struct Built(tempfile::TempDir, Git);

impl Built {
    fn new(script: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let mut shell = Command::new("sh");
        shell.args(["-ec", &format!("{HELPERS}\n{script}")]).env("GIT_CONFIG_GLOBAL", "/dev/null");
        assert!(shell.current_dir(&folder).status().unwrap().success());
        let git = Git::open_clone(folder.path()).unwrap();
        Self(folder, git)
    }

    fn id(&self, name: &str) -> String {
        self.1.resolve(name).unwrap()
    }

    fn mine(
        &self,
        recipe: Recipe,
        numbers: &[u64],
        landings: Vec<Landing>,
    ) -> Vec<(Candidate, Screening)> {
        let location = Location::Clone(self.0.path().into());
        let repo = Repo {
            origin: None,
            name: "calc".into(),
            location,
            git_ref: "HEAD".into(),
            pr_numbers: numbers.into(),
        };
        let selection =
            Selection { target: None, max_candidates: 2, history_limit: 99, max_prs: 99 };
        mine(&self.1, &repo, &selection, &Rules::defaults(recipe), landings)
    }

    fn source(&self, recipe: Recipe) -> Source {
        let commits = self.mine(recipe, &[], Vec::new()).remove(0).0.commits.unwrap();
        read_source(&self.1, &commits, &Rules::defaults(recipe), None, None).unwrap().unwrap()
    }

    fn commits(&self, recipe: Recipe, landings: Vec<Landing>) -> [String; 2] {
        let commits = self.mine(recipe, &[], landings).remove(0).0.commits.unwrap();
        [commits.base, commits.solved]
    }
}

fn outline(found: Vec<(Candidate, Screening)>) -> Vec<String> {
    let line = |(candidate, screening): (Candidate, _)| match screening {
        Screening::Skip(skip) => format!("{} {}", candidate.pr, skip.reason),
        other => format!("{} {other:?}: {}", candidate.pr, candidate.title),
    };
    found.into_iter().map(line).collect()
}

fn mine(
    git: &Git,
    repo: &Repo,
    selection: &Selection,
    rules: &Rules,
    landings: Vec<Landing>,
) -> Vec<(Candidate, Screening)> {
    let found = survey(git, repo, selection, rules, landings).unwrap().found;
    found.into_iter().map(|found| (found.candidate, found.screening)).collect()
}

#[test]
fn the_newest_come_first_and_only_those_to_try_count_against_the_limit() {
    let clone = Built::new(
        "fix 'One (#1)'; fix 'Two (#2)'; fix 'No pull request'; fix 'Three (#3)'
         change calc/__init__.py; land 'Four (#4)'",
    );
    assert_eq!(
        outline(clone.mine(Recipe::SweNext, &[], Vec::new())),
        [&format!("4 {NoTestChange}"), "3 Try: Three", "2 Try: Two", "1 BeyondLimit: One"]
    );
    assert_eq!(
        outline(clone.mine(Recipe::SweNext, &[1, 9, 1], Vec::new())),
        ["1 Try: One", &format!("9 {NotMerged}")]
    );
}

#[test]
fn a_merge_is_compared_with_its_parent_or_its_head_with_the_fork_point() {
    let clone = Built::new(
        "git tag fork; git checkout -qb topic; fix Work; git checkout -q main
         change calc/other.py; land Meanwhile
         git merge -q --no-ff -m 'Merge pull request #5 from a/topic' -m 'The title' topic",
    );
    assert_eq!(outline(clone.mine(Recipe::SweNext, &[], Vec::new())), ["5 Try: The title"]);
    assert_eq!(clone.commits(Recipe::SweNext, Vec::new()), [clone.id("main^"), clone.id("main")]);
    assert_eq!(clone.commits(Recipe::SweGen, Vec::new()), [clone.id("fork"), clone.id("topic")]);
}

#[test]
fn a_series_of_commits_is_one_pull_request() {
    let numbered = Built::new("fix 'First half (#6)'; fix 'Second half (#6)'");
    let whole = |clone: &Built| [clone.id("main~2"), clone.id("main")];
    assert_eq!(numbered.commits(Recipe::SweNext, Vec::new()), whole(&numbered));

    // Only the forge knows of this one, and it outweighs the subject's number.
    let plain = Built::new("fix 'First half'; fix 'Second half (#3)'");
    let landing = Landing {
        pr: 7,
        merge: plain.id("main"),
        head: plain.id("main"),
        commits: Some(2),
        originals: None,
    };
    assert_eq!(plain.mine(Recipe::SweNext, &[], vec![landing.clone()])[0].0.pr, 7);
    assert_eq!(plain.commits(Recipe::SweNext, vec![landing]), whole(&plain));
}

#[test]
fn a_fast_forward_that_the_forge_rebased_is_found_with_its_head_or_without() {
    let clone = Built::new(
        "export GIT_AUTHOR_DATE='1700000000 +0000' GIT_COMMITTER_DATE='1700000000 +0000'
         git checkout -qb topic; fix 'First half'; fix 'Second half'; git checkout -q main
         change calc/other.py; land Meanwhile; git tag base; git cherry-pick ..topic >/dev/null
         git tag landed; fix Later",
    );
    let landing = |head: String, merged_at: Option<i64>| {
        let marks = ["Second half\n", "Merge main", "First half"]
            .map(|text| Originals::mark(1_700_000_000, text));
        let originals = merged_at.map(|_| Originals { marks: marks.into(), merged_at });
        vec![Landing { pr: 7, merge: head.clone(), head, commits: Some(3), originals }]
    };
    for landings in [landing(clone.id("topic"), None), landing("a".repeat(40), Some(1_700_000_009))]
    {
        assert_eq!(
            outline(clone.mine(Recipe::SweNext, &[7], landings.clone())),
            ["7 Try: Second half"]
        );
        assert_eq!(
            clone.commits(Recipe::SweNext, landings),
            [clone.id("base"), clone.id("landed")]
        );
    }
    let backport = landing("a".repeat(40), Some(1_800_000_000));
    assert!(clone.mine(Recipe::SweNext, &[], backport).is_empty());
}

#[test]
fn a_source_has_both_states_and_the_words() {
    let clone = Built::new("git tag v1.2; fix 'The title (#1)\n\nThe body.'");
    let source = clone.source(Recipe::SweNext);
    assert!(source.states.fix.paths().eq(["calc/__init__.py"]));
    assert!(source.states.private.paths().eq(["tests/test_calc.py"]));
    assert_eq!([source.description.title, source.description.body], ["The title", "The body."]);
    assert_eq!(source.tag.unwrap().name, "v1.2");
}

#[test]
fn a_token_in_any_commit_s_message_goes_no_further() {
    let clone = Built::new(
        "t=ghp_$(seq -s a 20); git checkout -qb topic; fix \"Work with $t\"; git checkout -q main
         git merge -q --no-ff -m 'Merge pull request #5 from a/topic' -m \"Use $t\" -m \"Or $t.\" topic",
    );
    assert_eq!(outline(clone.mine(Recipe::SweNext, &[], Vec::new())), ["5 Try: Use [redacted]"]);
    let description = clone.source(Recipe::SweNext).description;
    assert_eq!(
        Vec::from_iter(description.texts()),
        ["Use [redacted]", "Or [redacted].", "Work with [redacted]"]
    );
}

#[test]
fn a_head_is_the_solution_only_if_it_is_what_landed() {
    let history = |landing: &str| {
        Built::new(&format!(
            "seq 20 >>calc/__init__.py; land More; git tag fork; git checkout -qb topic; fix 'The plan'
             git update-ref refs/pull/5/head HEAD; git checkout -q main
             sed -i 1d calc/__init__.py; land Meanwhile; {landing}"
        ))
    };
    let squashed = history("git merge -q --squash topic; land 'Mend it (#5)'");
    assert_eq!(
        squashed.commits(Recipe::SweGen, Vec::new()),
        [squashed.id("fork"), squashed.id("topic")]
    );
    assert_eq!(squashed.source(Recipe::SweNext).description.commits, ["The plan"]);

    let cited = history("fix 'Mend it another way (#5)'");
    assert_eq!(cited.commits(Recipe::SweGen, Vec::new()), [cited.id("main^"), cited.id("main")]);
    assert_eq!(cited.source(Recipe::SweNext).description.commits, [""; 0]);
}

#[test]
fn files_are_read_as_a_checkout_has_them_and_no_filter_runs() {
    let clone = Built::new(
        r"printf '*.csv eol=crlf filter=x\n*.lf eol=lf\n' >.gitattributes; git config filter.x.smudge 'echo ran'
          printf 'a\nb\n' | tee tests/a.csv >tests/a.lf; fix 'Mend it (#1)'",
    );
    let private = clone.source(Recipe::SweNext).states.private;
    assert_eq!(
        ["tests/a.csv", "tests/a.lf"].map(|path| private.text(path).unwrap()),
        ["a\r\nb\r\n", "a\nb\n"]
    );
}

#[test]
fn only_hashes_that_git_knows_belong_to_the_history() {
    let clone = Built::new(r#"fix "Since $(git rev-parse --short=9 HEAD), not abcdef012 (#1)""#);
    let known = clone.source(Recipe::SweNext).description.history.commits;
    assert_eq!(known, [clone.id("main^")[..9].into(), clone.id("main")].into());
}

#[test]
fn a_huge_file_or_message_is_refused_by_the_screen() {
    let clone = Built::new(
        "truncate -s 65M tests/huge; fix 'One (#1)'; git rm -q tests/huge; land Drop
         change calc/__init__.py tests/test_calc.py; { echo 'Two (#2)'; echo; seq 60000; } | git commit -qaF -",
    );
    assert_eq!(
        outline(clone.mine(Recipe::SweNext, &[], Vec::new())),
        ["2 too_large", "1 too_large"]
    );
}

impl Built {
    /// Each change with its verdict, and for one to try, the subject of the commit before it.
    fn listed(&self, rules: &Rules) -> Vec<String> {
        let location = Location::Clone(self.0.path().into());
        let repo = Repo {
            name: "c".into(),
            location,
            git_ref: "HEAD".into(),
            pr_numbers: vec![],
            origin: None,
        };
        let selection =
            Selection { target: None, max_candidates: 99, history_limit: 99, max_prs: 99 };
        let line = |(candidate, screening): (Candidate, _)| {
            let name = ChangeId(candidate.pr).number().map_or(candidate.title, |n| n.to_string());
            let Screening::Skip(skip) = screening else {
                let base = self.1.objects().unwrap().known_commit(&candidate.commits.unwrap().base);
                return format!("{name} after {}", base.unwrap().subject());
            };
            format!("{name} {}", skip.reason)
        };
        mine(&self.1, &repo, &selection, rules, Vec::new()).into_iter().map(line).collect()
    }
}

fn defaults() -> Rules {
    Rules::defaults(Recipe::SweNext)
}

/// `own NAME SUBJECT` is a fix in files of its own, so that branches merge without conflicts.
const OWN_FILES: &str = r#"
    for name in a b c d; do echo "x = 1" >calc/$name.py; done; land Modules
    own() { change calc/$1.py tests/test_$1.py && land "$2"; }"#;

#[test]
fn pull_requests_are_found_through_a_release_branch_and_backports_are_duplicates() {
    let clone = Built::new(&format!(
        "{OWN_FILES}; git branch 1.x; own a 'One (#1)'; own b 'Two (#2)'; git checkout -q 1.x
         git checkout -qb topic; own c Work; git checkout -q 1.x
         git merge -q --no-ff -m 'Merge pull request #3 from a/topic' topic
         git cherry-pick -n main; land 'Mend it for 1.x (#4)'
         own d \"Adapted (#5)\n\n(cherry picked from commit $(git rev-parse main^))\"
         git checkout -q main; git merge -q --no-ff -m 'Merge 1.x into main (#6)' 1.x"
    ));
    assert_eq!(
        clone.listed(&defaults()),
        [
            "6 branch_merge",
            "5 duplicate",
            "4 duplicate",
            "3 after Modules",
            "2 after One (#1)",
            "1 after Modules"
        ]
    );
    // Asked for alone, a backport is the only one of its kind.
    assert_eq!(outline(clone.mine(Recipe::SweNext, &[5], Vec::new())), ["5 Try: Adapted"]);
}

#[test]
fn what_a_topic_branch_cites_or_merged_in_its_fork_is_part_of_its_pull_request() {
    let clone = Built::new(&format!(
        "{OWN_FILES}; git checkout -qb topic; own a 'Mend it (#70)'; git checkout -qb help; own b Help
         git checkout -q topic; git merge -q --no-ff -m 'Merge pull request #1 from b/help' -m Help help
         git checkout -q main; git merge -q --no-ff -m 'Merge pull request #80 from a/topic' topic"
    ));
    assert_eq!(clone.listed(&defaults()), ["80 after Modules", "Help duplicate"]);
}

#[test]
fn a_pull_request_that_another_amended_in_review_is_no_merge_of_branches() {
    let clone = Built::new(&format!(
        "{OWN_FILES}; git checkout -qb topic; own a Work; git checkout -qb help; own b Help
         git checkout -q topic; git merge -q --no-ff -m 'Merge pull request #81 from a/help' help
         git checkout -q main; git merge -q --no-ff -m 'Merge pull request #80 from a/topic' topic"
    ));
    assert_eq!(clone.listed(&defaults())[0], "80 after Modules");
}

#[test]
fn a_pull_request_that_is_asked_for_may_be_on_a_branch_that_was_never_merged() {
    let clone = Built::new(
        "git checkout -qb 1.x; git checkout -qb topic; fix 'Cites (#8)'; git checkout -q 1.x
         git merge -q --no-ff -m 'Merge pull request #7 from a/topic' -m Old topic; git checkout -q main",
    );
    let found = outline(clone.mine(Recipe::SweNext, &[7, 8], Vec::new()));
    assert_eq!(found, ["7 Try: Old", "8 not_merged"]);
    assert_eq!(clone.listed(&defaults()), [""; 0]);
}

#[test]
fn a_rebase_is_found_by_its_patches_but_not_if_only_a_part_landed() {
    let clone = Built::new(&format!(
        "{OWN_FILES}; git checkout -qb one; own a First; own b Second; git update-ref refs/pull/5/head HEAD
         git checkout -qb two main; own c Rejected; own d Taken; git update-ref refs/merge-requests/6/head HEAD
         git checkout -q main; fix Meanwhile; git cherry-pick one^ one two >/dev/null"
    ));
    assert_eq!(clone.listed(&defaults()), ["5 after Meanwhile"]);
    let with_commits = clone.listed(&Rules { commits: true, ..defaults() });
    assert_eq!(
        with_commits[..3],
        ["Taken after Second", "5 after Meanwhile", "Meanwhile after Modules"]
    );
}

#[test]
fn a_number_that_is_used_twice_leaves_the_older_one_to_go_by_its_commit() {
    let clone = Built::new("fix 'Before the move (#1)'; fix Moved; fix 'After it (#1)'");
    assert_eq!(clone.listed(&defaults()), ["1 after Moved", "Before the move after Start"]);
}

#[test]
fn dates_are_inclusive_and_later_commits_do_not_use_up_the_limits() {
    let clone = Built::new(
        "for day in 1 2 3 4; do export GIT_COMMITTER_DATE=2020-01-0${day}T23:59:59Z; fix \"Day (#$day)\"; done",
    );
    let day = |text: &str| text.parse().ok();
    let rules = Rules { since: day("2020-01-02"), until: day("2020-01-03"), ..defaults() };
    assert_eq!(clone.listed(&rules), ["3 after Day (#2)", "2 after Day (#1)"]);
    let graph = graph::Graph::newest(&clone.1, &clone.id("main"), 1, rules.until);
    assert!(graph.is_ok_and(|graph| graph.position(&clone.id("main^")).is_some()));
}
