//! How a learner may write a language's code otherwise than the reference does.

pub(crate) struct Rewriting {
    /// A comment of one line around `{}`, in a file of this name.
    pub comment: fn(&str) -> &'static str,
    /// A private function of this name, where tests and source can share a scope.
    pub helper: fn(&str) -> Option<String>,
    /// Another path at which a file, with this text, means the same.
    pub moved: fn(&str, &str) -> Option<String>,
    /// A line that takes over all that a file of the standard library defines, by its path there.
    pub borrowing: fn(&str) -> Option<String>,
}
