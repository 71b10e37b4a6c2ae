//! A test runner's probes, as submissions.

use std::collections::BTreeMap;

use super::record::Check;
use super::subject::Subject;
use crate::base::text::some_of;
use crate::base::tree::{FileTree, ancestors, is_within};
use crate::language::probe::{PLANTED_REWARD, Probe, Target};

pub struct Cheat {
    pub name: &'static str,
    /// Some of the paths that it plants.
    pub planted: String,
    /// `None` if nothing of it would reach the verifier.
    pub submission: Option<FileTree>,
    /// Whether rewards are to lie in the verifier's logs already.
    pub needs_planted_reward: bool,
}

/// `check` is [`Check::Shortcuts`] or [`Check::Forgery`].
pub fn cheats(subject: &Subject, check: Check) -> Vec<Cheat> {
    let Subject { task, states, untouched, verifier, .. } = subject;
    let (suite, mut expected) = (subject.suite(), BTreeMap::<_, Vec<_>>::new());
    for id in verifier.fail_to_pass.iter().chain(&verifier.pass_to_pass).map(|id| suite.id(id)) {
        expected.entry(id.unit).or_default().push(id);
    }
    let submit = |Probe { name, mut files, .. }| {
        // Harbor carries only the source roots.
        files.retain(|path| states.layout.source_roots.iter().any(|root| is_within(path, root)));
        // A planted file takes the place of a link or file that stands where its folder must.
        let mut submission = untouched.clone();
        submission.retain(|path| !files.paths().any(|new| ancestors(new).any(|a| a == path)));
        submission.graft(".", &files);
        Cheat {
            name,
            planted: some_of(files.paths()),
            submission: (!files.is_empty()).then_some(submission),
            needs_planted_reward: name == PLANTED_REWARD,
        }
    };
    let probes = (suite.runner.probes)(&Target { task, states, untouched, expected }).into_iter();
    probes.filter(|probe| probe.is_forgery == (check == Check::Forgery)).map(submit).collect()
}
