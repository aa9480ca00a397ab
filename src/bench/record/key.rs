//! What tells one row from another, within a run and across runs.

use serde::{Deserialize, Serialize};

use crate::base::lang::Lang;
use crate::base::text;

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Key {
    pub suite: String,
    pub name: String,
    pub lang: Lang,
    /// What one call moves, or the size of a working set.
    #[serde(default)]
    pub bytes: Option<u64>,
    /// How many are watched.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub descriptors: Option<u64>,
    /// Reads to one system call.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub batch: Option<u64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub placement: Option<Placement>,
}

/// Where the two ends of a row ran.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Placement {
    OneCore,
    TwoCores,
    /// Wherever the scheduler put them, on a system that cannot pin.
    Unpinned,
    Remote,
}

impl Placement {
    pub fn label(self) -> &'static str {
        match self {
            Placement::OneCore => "one core",
            Placement::TwoCores => "two cores",
            Placement::Unpinned => "unpinned",
            Placement::Remote => "remote",
        }
    }
}

impl Key {
    /// A key with no parameters.
    pub fn new(suite: &str, name: &str, lang: Lang) -> Key {
        let (suite, name) = (suite.to_owned(), name.to_owned());
        Key { suite, name, lang, bytes: None, descriptors: None, batch: None, placement: None }
    }

    /// One word for programs: `ipc/pipe/c/bytes=4/one_core`.
    pub fn id(&self) -> String {
        let mut parts = vec![self.suite.clone(), self.name.clone(), self.lang.to_string()];
        parts.extend(self.bytes.map(|bytes| format!("bytes={bytes}")));
        parts.extend(self.descriptors.map(|count| format!("descriptors={count}")));
        parts.extend(self.batch.map(|batch| format!("batch={batch}")));
        parts.extend(self.placement.map(|placement| placement.label().replace(' ', "_")));
        parts.join("/")
    }

    /// The name and parameters, for people: `pipe, 4 B, one core`. It is not escaped.
    pub fn label(&self) -> String {
        let mut parts = vec![self.name.clone()];
        parts.extend(self.bytes.map(size_label));
        parts.extend(self.descriptors.map(|count| text::count(count as usize, "descriptor")));
        parts.extend(self.batch.map(|batch| format!("batch of {batch}")));
        parts.extend(self.placement.map(|placement| placement.label().to_owned()));
        parts.join(", ")
    }
}

/// An exact size in the largest unit that divides it: `4 KiB`.
pub(crate) fn size_label(bytes: u64) -> String {
    match bytes {
        1.. if bytes.is_multiple_of(1 << 20) => format!("{} MiB", bytes >> 20),
        1.. if bytes.is_multiple_of(1 << 10) => format!("{} KiB", bytes >> 10),
        _ => format!("{bytes} B"),
    }
}
