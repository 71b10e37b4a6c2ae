//! Running copies of parts of tests, many in one launch, and remembering how each went.

use std::collections::BTreeMap;

use serde::Serialize;

use super::cutting::edited;
use super::outline::Outline;
use super::parts::Part;
use crate::base::text::{head, printable};
use crate::change::Suite;
use crate::contrast::Side;
use crate::language::checks::Edit;
use crate::pattern;
use crate::vocabulary::{Outcome, TestReport};

const MAX_GIST_LINES: usize = 4;
const MAX_GIST_BYTES: usize = 400;

/// A part of one of the study's tests, with some of its literals changed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Specimen {
    pub test: usize,
    pub part: Part,
    pub swap: Vec<Edit>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Setting {
    New,
    Old,
    /// On another day, and with another seed of hashing.
    OldElsewhere,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Went {
    Passed,
    /// With the runner's message.
    Failed(String),
    /// It did not compile, or was skipped.
    Unknown,
}

/// One launch. `assets/observer/observe.py` reads the fields.
#[derive(Clone, Serialize)]
pub struct ExampleTrial {
    #[serde(skip)]
    setting: Setting,
    #[serde(skip)]
    specimens: Vec<Specimen>,
    only: Vec<String>,
    texts: BTreeMap<String, String>,
    inside: BTreeMap<String, Vec<String>>,
}

impl ExampleTrial {
    pub fn side(&self) -> Side {
        if self.setting == Setting::New { Side::New } else { Side::Old }
    }

    pub fn is_elsewhere(&self) -> bool {
        self.setting == Setting::OldElsewhere
    }
}

/// An answer, or else the launch that it waits for.
pub type Tried<T> = Result<T, Box<ExampleTrial>>;

#[derive(Default)]
pub struct Lab(Vec<(Setting, Specimen, Went)>);

impl Lab {
    /// Asks for a launch unless all of them have been run.
    pub fn require(
        &self,
        setting: Setting,
        tests: &[Outline],
        wanted: impl IntoIterator<Item = Specimen>,
    ) -> Tried<()> {
        let mut specimens = Vec::new();
        for specimen in wanted {
            if self.find(setting, &specimen).is_none() && !specimens.contains(&specimen) {
                specimens.push(specimen);
            }
        }
        if specimens.is_empty() {
            return Ok(());
        }
        let (mut only, mut files) = (Vec::new(), BTreeMap::<&str, (&Outline, Vec<Edit>)>::new());
        for (number, Specimen { test, part, swap }) in specimens.iter().enumerate() {
            let (test, suffix) = (&tests[*test], format!("_x{number}"));
            only.push(test.stems().1 + &suffix);
            files
                .entry(&test.test.path)
                .or_insert((test, Vec::new()))
                .1
                .extend(test.copy(part, swap, &suffix));
        }
        let (mut texts, mut inside) = (BTreeMap::new(), BTreeMap::new());
        for (path, (Outline { test, .. }, edits)) in files {
            texts.insert(path.into(), edited(&test.text, &(0..test.text.len()), &edits));
            inside.extend((!test.inside.is_empty()).then(|| (path.into(), test.inside.clone())));
        }
        Err(ExampleTrial { setting, specimens, only, texts, inside }.into())
    }

    pub fn record(&mut self, trial: &ExampleTrial, report: &TestReport, suite: Suite) {
        for (specimen, copy) in trial.specimens.iter().zip(&trial.only) {
            let is_its = |id: &str| {
                suite.id(id).test() == copy
                    || id.strip_prefix(copy).is_some_and(|rest| rest.starts_with("::"))
            };
            let cases = Vec::from_iter(report.outcomes.iter().filter(|(id, _)| is_its(id)));
            let failures = cases.iter().filter(|(_, outcome)| outcome.is_failure());
            let messages = Vec::from_iter(
                failures.map(|(id, _)| report.messages.get(*id).map_or("", |own| own)),
            );
            let went = match cases.iter().any(|(_, outcome)| **outcome == Outcome::Passed) {
                _ if !messages.is_empty() => Went::Failed(messages.join("\n\n")),
                true => Went::Passed,
                false => Went::Unknown,
            };
            self.0.push((trial.setting, specimen.clone(), went));
        }
    }

    fn find(&self, setting: Setting, specimen: &Specimen) -> Option<&Went> {
        self.0.iter().find(|own| own.0 == setting && own.1 == *specimen).map(|(.., went)| went)
    }

    pub fn passes(&self, setting: Setting, specimen: &Specimen) -> bool {
        self.find(setting, specimen) == Some(&Went::Passed)
    }

    pub fn message(&self, setting: Setting, specimen: &Specimen) -> Option<&str> {
        match self.find(setting, specimen)? {
            Went::Failed(message) => Some(message),
            Went::Passed | Went::Unknown => None,
        }
    }

    /// A failure in a few lines, without the names and places of the copy.
    pub fn gist(&self, setting: Setting, tests: &[Outline], specimen: &Specimen) -> Option<String> {
        let test = &tests[specimen.test];
        let gist = printable(&(test.anatomy.gist)(self.message(setting, specimen)?));
        let gist = pattern!(r#"/tmp/[^\s'"]+|\b0x[0-9a-fA-F.]{3,}"#).replace_all(&gist, "…");
        let gist = gist.replace(&format!("{}_x", test.text(&test.name)), "example_x");
        let gist = pattern!(r"\B_x\d+\b").replace_all(&gist, "");
        let lines = gist.lines().map(str::trim).filter(|line| !line.is_empty());
        Some(head(&Vec::from_iter(lines.take(MAX_GIST_LINES)).join("\n"), MAX_GIST_BYTES).into())
    }
}
