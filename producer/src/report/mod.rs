//! A campaign as one HTML page, written in one pass and in bounded memory.

mod overview;
mod page;
mod story;
mod task;

use std::cell::Cell;
use std::io::{self, Write};

use futures::{TryStreamExt, future};
use serde::Serialize;
use serde_json::json;
use slipway_recipes::text::printable;
use slipway_recipes::vocabulary::ChangeId;
use slipway_shared::data::Candidate;
use slipway_shared::queue::machine::{Job, Status};
use slipway_shared::support::fault::Fault;

use crate::store::verdict;
use crate::subject::Subject;
use crate::ui::summary::Summary;
use page::Chunk;
pub use page::TITLE;
use story::Story;
use task::{Task, Tasks};

/// How many stories (the details of one pull request) are read at once, to hide storage latency.
const READ_AHEAD: usize = 8;
/// How many unreadable repositories are named. The rest are only counted.
const MAX_NAMED_REPOS: usize = 20;

#[derive(Clone, Copy)]
pub struct Bounds {
    /// The limit for each log, diff, instruction and list of tests.
    pub text_bytes: usize,
    /// The limit for all stories together, as compressed and encoded in the file.
    pub details_bytes: usize,
}

#[derive(Default)]
pub struct Written {
    pub pull_requests: u64,
    pub left_out: Option<LeftOut>,
    pub unread_artifacts: u64,
}

/// The stories that did not fit: every one from the row `first` on.
#[derive(Clone, Copy, Serialize)]
pub struct LeftOut {
    first: u64,
    pub number: u64,
}

pub async fn write(
    subject: &Subject,
    bounds: Bounds,
    out: &mut impl Write,
) -> anyhow::Result<Written> {
    let (repos, summary) = (subject.repos().await?, Summary::of(subject, true).await?);
    let (tasks, names) = (&Tasks::at(summary.destination()).await, &repos);
    out.write_all(page::start().as_bytes())?;

    let (mut list, mut problems) = (List::new(out, bounds), Vec::new());
    let (next_row, has_room) = (Cell::new(0), Cell::new(bounds.details_bytes > 0));
    let jobs = subject
        .rows()
        .try_filter(|(repo, _, job)| {
            if let (None, Status::Failed(why)) = (&job.candidate, &job.status) {
                let name = repos.get(*repo as usize).map_or("", String::as_str);
                problems.push(printable(&format!("{name} could not be read: {why}")));
            }
            future::ready(job.candidate.is_some())
        })
        .map_ok(|(repo, found, job)| {
            let row = next_row.replace(next_row.get() + 1);
            let is_wanted = has_room.get() && !job.outputs.is_empty();
            async move {
                let story = match found.filter(|_| is_wanted) {
                    Some(found) => Some(Story::read(found, row, &job, bounds.text_bytes).await),
                    None => None,
                };
                let task = tasks
                    .of(names.get(repo as usize).map_or("", String::as_str), found, &job)
                    .await;
                Ok::<_, Fault>((repo, job, task, story))
            }
        })
        .try_buffered(READ_AHEAD);
    let mut jobs = Box::pin(jobs);
    while let Some((repo, job, task, story)) = jobs.try_next().await? {
        list.add(repo, &job, task, story)?;
        has_room.set(list.written.left_out.is_none());
    }
    drop(jobs);
    let written = list.finish()?;

    if let more @ 1.. = problems.len().saturating_sub(MAX_NAMED_REPOS) {
        problems.truncate(MAX_NAMED_REPOS);
        problems.push(format!("{more} more repositories could not be read: see failures.jsonl."));
    }
    problems.extend(written.unread_note());
    let mut overview = overview::of(&repos, &subject.pages().await?, &summary);
    overview["problems"] = json!(problems);
    overview["left_out"] = json!(written.left_out);
    let mut chunk = Chunk::new("campaign");
    chunk.push(0, &overview)?;
    write!(out, "{}{}", chunk.take()?, page::END)?;
    Ok(written)
}

impl Written {
    pub fn unread_note(&self) -> Option<String> {
        let number = Some(self.unread_artifacts).filter(|number| *number > 0)?;
        Some(format!("Some logs are missing: {number} of the artifacts could not be read."))
    }
}

/// Writes a row for every pull request, and stories while there is room.
struct List<'a, W> {
    out: &'a mut W,
    rows: Chunk,
    stories: Chunk,
    room: usize,
    written: Written,
}

impl<'a, W: Write> List<'a, W> {
    fn new(out: &'a mut W, bounds: Bounds) -> Self {
        let (rows, stories) = (Chunk::new("rows"), Chunk::new("stories"));
        Self { out, rows, stories, room: bounds.details_bytes, written: Written::default() }
    }

    fn add(
        &mut self,
        repo: u32,
        job: &Job,
        task: Option<Task>,
        story: Option<Story>,
    ) -> io::Result<()> {
        let Some(Candidate { pr, title, .. }) = &job.candidate else { return Ok(()) };
        let (row, has_story) = (self.written.pull_requests, !job.outputs.is_empty());
        self.written.pull_requests += 1;
        let (reason, detail) = verdict(job);
        let (title, detail) = (printable(title), detail.map(printable));
        // In the order that `readRows` in assets/rows.js expects.
        let (name, state) = (ChangeId(*pr).to_string(), job.state());
        let cells = (
            repo,
            name,
            title,
            state,
            job.stage,
            job.furthest(),
            reason,
            detail,
            &job.spent,
            has_story,
            task,
        );
        self.rows.push(row, &cells)?;
        if self.rows.is_full() {
            self.out.write_all(self.rows.take()?.as_bytes())?;
        }
        match story.filter(|_| self.written.left_out.is_none()) {
            Some(story) => {
                self.written.unread_artifacts += story.unread();
                self.stories.push(row, &story)?;
            }
            None if has_story => self.leave_out(row, 1),
            None => {}
        }
        if self.stories.is_full() { self.write_stories() } else { Ok(()) }
    }

    fn write_stories(&mut self) -> io::Result<()> {
        let (first, number) = (self.stories.first, self.stories.items);
        let element = self.stories.take()?;
        if element.len() > self.room {
            self.leave_out(first, number);
            return Ok(());
        }
        self.room -= element.len();
        self.out.write_all(element.as_bytes())
    }

    fn leave_out(&mut self, first: u64, number: u64) {
        self.written.left_out.get_or_insert(LeftOut { first, number: 0 }).number += number;
    }

    fn finish(mut self) -> io::Result<Written> {
        self.write_stories()?;
        self.out.write_all(self.rows.take()?.as_bytes())?;
        Ok(self.written)
    }
}
