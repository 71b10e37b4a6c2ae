//! What a task is like, for choosing among many. Part of the output contract: values may be added.

use serde::{Deserialize, Serialize};
use strum::{Display, VariantNames};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Labels {
    pub kind: Label<Kind>,
    pub size: Label<Size>,
    pub difficulty: Label<Difficulty>,
    pub instruction: Label<Soundness>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Label<T> {
    pub value: T,
    pub by: Judge,
}

impl<T> Label<T> {
    pub(crate) fn by_rule(value: T) -> Self {
        Self { value, by: Judge::Rule }
    }

    pub(crate) fn by_model(value: T) -> Self {
        Self { value, by: Judge::Model }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Judge {
    Rule,
    Model,
    SolveRate,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, Display, VariantNames)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Kind {
    Bug,
    Feature,
    Performance,
    Refactoring,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Size {
    Small,
    Medium,
    Large,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, Display, VariantNames)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Difficulty {
    Easy,
    Medium,
    Hard,
}

impl Difficulty {
    pub(crate) fn of_solve_rate(rate: f64) -> Label<Self> {
        let value = match rate {
            0.75.. => Self::Easy,
            ..=0.25 => Self::Hard,
            _ => Self::Medium,
        };
        Label { value, by: Judge::SolveRate }
    }
}

/// How far an instruction was checked, and what came of it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Soundness {
    /// A model found a sentence for each thing that the tests check.
    Reviewed,
    /// A model wrote it, or it shows examples of all that the failing tests check.
    Sound,
    /// It is the pull request's own words, which may leave much out or give the fix away.
    Thin,
    /// Only tasks from before release 0.3 have these three.
    NamesInternals,
    OffTopic,
    TellsRemedy,
}

impl std::fmt::Display for Labels {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self { kind, size, difficulty, instruction } = self;
        writeln!(f, "kind: {} (by {})", kind.value, kind.by)?;
        writeln!(f, "size: {} (by {})", size.value, size.by)?;
        writeln!(f, "difficulty: {} (by {})", difficulty.value, difficulty.by)?;
        write!(f, "instruction: {} (by {})", instruction.value, instruction.by)
    }
}
