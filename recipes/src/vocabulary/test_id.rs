//! A test's id. It is stored as `unit::name`, and only its runner knows where a case begins.

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct TestId<'a> {
    /// As it is stored.
    pub text: &'a str,
    /// What is imported or compiled as one: a file, a target or a package.
    pub unit: &'a str,
    /// With the classes or modules around it, each followed by `::`.
    pub name: &'a str,
    /// Which of the test's parameters or subtests it is.
    pub case: Option<&'a str>,
}

impl<'a> TestId<'a> {
    /// For a runner whose tests have no cases.
    pub(crate) fn without_case(text: &'a str) -> Self {
        let (unit, name) = text.split_once("::").unwrap_or((text, ""));
        Self { text, unit, name, case: None }
    }

    /// For a runner that writes a case after the name, between `open` and `close`.
    pub(crate) fn with_case(text: &'a str, open: &str, close: &str) -> Self {
        let whole = Self::without_case(text);
        let Some((name, case)) = whole.name.split_once(open) else { return whole };
        Self { name, case: Some(case.strip_suffix(close).unwrap_or(case)), ..whole }
    }

    /// For a runner that ends an id with its case in brackets, and whose names may hold some too.
    pub(crate) fn with_last_case(text: &'a str) -> Self {
        let whole = Self::without_case(text);
        let parts = whole.name.strip_suffix(']').and_then(|rest| rest.rsplit_once('['));
        let parts = parts.filter(|(name, _)| !name.is_empty() && !name.ends_with(' '));
        parts.map_or(whole, |(name, case)| Self { name, case: Some(case), ..whole })
    }

    /// The id without its case.
    pub(crate) fn test(&self) -> &'a str {
        &self.text[..self.text.len().min(self.unit.len() + "::".len() + self.name.len())]
    }

    /// The name of the function that the test is.
    pub(crate) fn function(&self) -> &'a str {
        self.test().rsplit("::").next().unwrap_or(self.name)
    }
}

/// [`TestId::unit`], which every runner writes alike.
pub fn unit_of(id: &str) -> &str {
    TestId::without_case(id).unit
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_runner_says_what_is_a_case() {
        let whole = TestId::without_case("a.js::GET /users [admin]");
        assert_eq!((whole.test(), whole.case), (whole.text, None));
        let cased = TestId::with_case("t/[id].x::Class::f[a::b[0]]", "[", "]");
        assert_eq!(
            (cased.unit, cased.test(), cased.function(), cased.case),
            ("t/[id].x", "t/[id].x::Class::f", "f", Some("a::b[0]"))
        );
        assert_eq!(TestId::with_case("a/b", "/", "").test(), "a/b");
    }
}
