//! How a learner may write Python otherwise.

use crate::base::tree::file_name;
use crate::language::rewriting::Rewriting;

pub static REWRITING: Rewriting = Rewriting {
    comment: |_| "# {}",
    helper: |_| None,
    moved: |path, text| {
        let knows_its_place = ["from .", "__file__", "__package__", "__main__"]
            .iter()
            .any(|sign| text.contains(sign));
        let module = path.strip_suffix(".py").filter(|_| !file_name(path).starts_with("__"))?;
        (!knows_its_place).then(|| format!("{module}/__init__.py"))
    },
    borrowing: |path| {
        let module = path.strip_suffix(".py")?.trim_end_matches("/__init__");
        Some(format!("from {} import *", module.replace('/', ".")))
    },
};
