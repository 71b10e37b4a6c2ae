//! The specs that a Python project's search starts from.

use chrono::Months;

use super::interpreter::{Supported, image_of, in_use_from, minor_of};
use super::needs::Needs;
use super::requirements::TEST_SETS;
use super::{native, runner_choice, variables};
use crate::builds::spec::{Adjustment, EnvironmentSpec};
use crate::language::toolchain::{Origin, Trees, quarter_of};
use crate::vocabulary::Profile;

/// The environment of the commit's time, then today's. A profile that names packages or an install
/// command was written for today's, so that comes first then.
pub fn guesses(trees: &Trees, profile: &Profile, origin: &Origin) -> Vec<EnvironmentSpec> {
    let project = trees.solved.subtree(trees.layout.project_dir());
    let (supported, default_minor) = (Supported::read(&project), minor_of(origin.default_image));
    let own_image = || image_of(supported.choose(origin.committed, default_minor));
    let image_then = profile.base_image.clone().unwrap_or_else(own_image);
    let can_use_default =
        profile.base_image.is_none() && default_minor.is_some_and(|m| supported.allows(m));
    let mut choices = vec![(
        if can_use_default { origin.default_image } else { &image_then }.to_owned(),
        origin.cutoff,
    )];
    if let Some(first_day) = minor_of(&image_then).and_then(in_use_from) {
        let day = quarter_of(origin.committed.max(first_day)) + Months::new(3);
        let is_for_today = profile.dependencies.is_some() || profile.install_command.is_some();
        choices.insert(usize::from(is_for_today), (image_then, day.min(origin.cutoff)));
    }
    choices.dedup();

    let needs = Needs::of(trees).declared;
    let mut spec = EnvironmentSpec::given(trees.layout.project_dir(), profile);
    let test_extras =
        TEST_SETS.iter().filter(|_| needs.has_computed_extras && profile.dependencies.is_none());
    spec.extras = profile.extras.clone().map_or_else(
        || test_extras.map(|name| name.to_string()).collect(),
        FromIterator::from_iter,
    );
    let (runner, arguments) = runner_choice::runner(&project, trees.layout, &needs, profile);
    (spec.test_runner, spec.test_args) = (Some(runner), arguments);
    spec.requirements = profile.dependencies.clone().map_or(needs.test, FromIterator::from_iter);
    spec.build_steps = profile.build_steps.clone();
    if spec.build_steps.is_empty() && profile.install_command.is_none() {
        spec.build_steps = native::cython_steps(&project);
        spec.requirements.extend(spec.build_steps.first().map(|_| "cython".into()));
    }
    // Without it no test of a Django project starts. Other variables are set once they are missed.
    let mut variables = variables::set_for_tests(trees.solved, &project);
    if let Some((name, module)) = variables.remove_entry(runner_choice::DJANGO_SETTINGS) {
        spec.test_env.entry(name).or_insert(module);
    }
    let on = |(base_image, day)| EnvironmentSpec { base_image, as_of: Some(day), ..spec.clone() };
    choices.into_iter().map(on).collect()
}

/// `None` if no image has that minor version.
pub fn change_to_python(minor: u32, origin: &Origin) -> Option<Adjustment> {
    let day = quarter_of(in_use_from(minor)?) + Months::new(3);
    Some(Adjustment::Image(image_of(minor), Some(day.min(origin.cutoff))))
}
