//! What became of a function between two builds.

use serde::Serialize;

use super::{Comparison, Detail, Registers};
use crate::base::arch::Arch;
use crate::base::text::escape;
use crate::image::Image;
use crate::view::listing::{Listing, Overview};

/// A function on one side. All its text is escaped.
#[derive(Clone, Debug, Serialize)]
pub(crate) struct Version {
    pub file: String,
    pub function: String,
    pub arch: Arch,
    #[serde(flatten)]
    pub summary: Overview,
    #[serde(skip)]
    pub title: String,
    /// Its stable listing.
    #[serde(skip)]
    pub text: String,
}

impl Version {
    pub fn new(image: &Image<'_>, function: String, listing: &Listing) -> Version {
        let (file, arch) = (escape(image.label()).into_owned(), image.arch());
        let title = format!("{file}:{function} ({arch})");
        Version {
            file,
            function,
            arch,
            summary: listing.overview(image),
            title,
            text: listing.stable_text(),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Status {
    Changed,
    Added,
    Removed,
    Same,
}

#[derive(Debug, Serialize)]
pub(crate) struct Change {
    pub function: String,
    pub arch: Arch,
    pub status: Status,
    pub left: Option<Box<Version>>,
    pub right: Option<Box<Version>>,
    #[serde(rename = "changes", skip_serializing_if = "Option::is_none")]
    pub comparison: Option<Comparison>,
}

impl Change {
    pub fn between(left: Version, right: Version, registers: Registers) -> Change {
        let comparison = Comparison::new(&left.text, &right.text, registers);
        let status = if comparison.is_same() { Status::Same } else { Status::Changed };
        Change {
            status,
            left: Some(left.into()),
            comparison: Some(comparison),
            ..Change::added(right)
        }
    }

    /// With the listings dropped, and their comparison too unless it is to be shown.
    pub(super) fn keeping(mut self, detail: Detail) -> Change {
        self.left.iter_mut().chain(&mut self.right).for_each(|side| side.text = String::new());
        self.comparison.take_if(|_| detail == Detail::Counts);
        self
    }

    pub fn added(right: Version) -> Change {
        let (function, arch) = (right.function.clone(), right.arch);
        Change {
            function,
            arch,
            status: Status::Added,
            left: None,
            right: Some(right.into()),
            comparison: None,
        }
    }

    pub fn removed(left: Version) -> Change {
        let (function, arch) = (left.function.clone(), left.arch);
        Change {
            function,
            arch,
            status: Status::Removed,
            left: Some(left.into()),
            right: None,
            comparison: None,
        }
    }
}

#[derive(Debug)]
pub(crate) struct Changes {
    pub functions: Vec<Change>,
    /// How many more there are that did not change.
    pub unchanged: usize,
}

impl Changes {
    pub fn count(&self, status: Status) -> usize {
        self.functions.iter().filter(|change| change.status == status).count()
    }

    pub fn is_same(&self) -> bool {
        self.count(Status::Same) == self.functions.len()
    }
}
