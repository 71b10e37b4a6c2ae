//! What a pull request opens to, read from its stages' artifacts and cut to size.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use serde::Serialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use slipway_recipes::audit::Audit;
use slipway_recipes::text::{head, printable, tail};
use slipway_shared::data::{Log, Stage};
use slipway_shared::queue::machine::Job;
use slipway_shared::support::fault::Result;
use slipway_worker::destination::AUDITS;
use slipway_worker::work::outputs::{
    AUDIT_LOG, Authored, Contrasted, DIFF_LOG, FAIL_TO_PASS_LOG, INSTRUCTION_LOG, LABELS_LOG,
    OWN_TESTS_LOG, TESTS_DIFF_LOG, Verified,
};

use crate::audit_file::read_audit;
use crate::store::Found;

#[derive(Default, Serialize)]
pub struct Story {
    row: u64,
    instruction: Option<String>,
    review: Option<String>,
    diff: Option<String>,
    tests_diff: Option<String>,
    audit: Option<String>,
    fail_to_pass: Option<Tests>,
    pass_to_pass: Option<Tests>,
    stages: BTreeMap<Stage, Told>,
    is_cut: bool,
    #[serde(skip)]
    max_bytes: usize,
}

#[derive(Serialize)]
struct Tests {
    /// Those that the pull request adds or alters come first. This is how many they are.
    own: usize,
    names: Vec<String>,
    total: usize,
}

#[derive(Serialize)]
#[serde(rename_all = "snake_case")]
enum Told {
    Logs(Vec<Log>),
    /// Why the stage's artifact could not be read.
    Problem(String),
}

impl Story {
    /// `max_bytes` bounds each text.
    pub async fn read(found: &Found, row: u64, job: &Job, max_bytes: usize) -> Self {
        let mut story = Self { row, max_bytes, ..Self::default() };
        let earlier = job.rounds.iter().flat_map(|round| round.outputs.keys());
        for &stage in BTreeSet::from_iter(earlier.chain(job.outputs.keys())) {
            let told = match story.read_rounds(found, job, stage).await {
                Ok(logs) => Told::Logs(logs.iter().map(|log| story.both_ends(log)).collect()),
                Err(fault) => Told::Problem(printable(&fault.to_string())),
            };
            story.stages.insert(stage, told);
        }
        if let Some(audit) = later_audit(found, job).await {
            story.audit = Some(story.start(&audit.to_text()));
        }
        story
    }

    /// How many of its artifacts could not be read.
    pub fn unread(&self) -> u64 {
        self.stages.values().filter(|told| matches!(told, Told::Problem(_))).count() as u64
    }

    /// The stage's logs, those of earlier rounds first.
    async fn read_rounds(&mut self, found: &Found, job: &Job, stage: Stage) -> Result<Vec<Log>> {
        let mut all = Vec::new();
        for (round, number) in job.rounds.iter().zip(1..) {
            let logs = found.logs_in(round, stage).await?.into_iter();
            all.extend(
                logs.map(|log| Log::new(format!("round {number}: {}", log.title), log.text)),
            );
        }
        all.extend(self.read_stage(found, job, stage).await?);
        Ok(all)
    }

    /// Takes what the stage adds to the story, and gives its other logs.
    async fn read_stage(&mut self, found: &Found, job: &Job, stage: Stage) -> Result<Vec<Log>> {
        let mut logs = match stage {
            Stage::Contrast => {
                let (contrasted, mut logs) = without(found, job, stage, FAIL_TO_PASS_LOG).await?;
                let own = logs.extract_if(.., |log| log.title == OWN_TESTS_LOG).last();
                let own = BTreeSet::from_iter(own.iter().flat_map(|log| log.text.lines()));
                if let Some(Contrasted::Found { contrast, .. }) = contrasted {
                    self.fail_to_pass = Some(self.tests(&contrast.fail_to_pass, &own));
                    self.pass_to_pass = Some(self.tests(&contrast.pass_to_pass, &own));
                }
                logs
            }
            Stage::Author => {
                let (authored, logs) = without(found, job, stage, INSTRUCTION_LOG).await?;
                if let Some(Authored::Written(instruction)) = authored {
                    self.instruction = Some(self.start(&instruction.text));
                }
                logs
            }
            _ => found.output::<IgnoredAny>(job, stage).await?.logs,
        };
        logs.retain(|log| {
            match &*log.title {
                DIFF_LOG => self.diff = Some(self.start(&log.text)),
                TESTS_DIFF_LOG => self.tests_diff = Some(self.start(&log.text)),
                LABELS_LOG => self.review = Some(self.start(&log.text)),
                AUDIT_LOG => self.audit = Some(self.start(&log.text)),
                _ => return true,
            }
            false
        });
        Ok(logs)
    }

    fn start(&mut self, text: &str) -> String {
        self.is_cut |= text.len() > self.max_bytes;
        printable(&head(text, self.max_bytes))
    }

    /// A prompt explains itself at its start, and a test run at its end.
    fn both_ends(&mut self, log: &Log) -> Log {
        let (text, half) = (log.text.trim_end(), self.max_bytes / 2);
        let kept = if text.len() > self.max_bytes {
            self.is_cut = true;
            printable(&format!("{}\n{}", head(text, half), tail(text, half)))
        } else {
            printable(text)
        };
        Log::new(printable(&log.title), kept)
    }

    fn tests(&self, all: &[String], own: &BTreeSet<&str>) -> Tests {
        let (own, others): (Vec<_>, Vec<_>) =
            all.iter().partition(|name| own.contains(name.as_str()));
        let mut bytes = 0;
        let fitting = own.iter().chain(&others).take_while(|name| {
            bytes += name.len();
            bytes <= self.max_bytes
        });
        Tests {
            own: own.len(),
            names: fitting.map(|name| printable(name)).collect(),
            total: all.len(),
        }
    }
}

/// A stage's result, and its logs but for the one that repeats the result.
async fn without<T: DeserializeOwned + Send + 'static>(
    found: &Found,
    job: &Job,
    stage: Stage,
    title: &str,
) -> Result<(Option<T>, Vec<Log>)> {
    let mut output = found.output::<T>(job, stage).await?;
    output.logs.retain(|log| output.value.is_none() || log.title != title);
    Ok((output.value, output.logs))
}

/// What `producer audit` left in the campaign's destination, if that judged this very task.
async fn later_audit(found: &Found, job: &Job) -> Option<Audit> {
    let folder = Path::new(&found.campaign().await.ok()?.output.destination).join(AUDITS);
    if !job.is_exported() || !folder.is_dir() {
        return None;
    }
    let entry = found.output::<Verified>(job, Stage::Verify).await.ok()?.value?.entry;
    let audit = read_audit(&folder.join(format!("{}.json", entry.task))).ok()??;
    (audit.digest == entry.digest).then_some(audit)
}
