//! The ways in which a row, or the whole run, ends without a figure.

use std::io;

use crate::base::error::{self, Error};

#[derive(Debug)]
pub(crate) enum Stop {
    /// One of the benchmark's own checks failed.
    Failed(Error),
    /// Something that the user gave or can set right, such as a full folder.
    Input(Error),
    Interrupted,
}

impl From<Error> for Stop {
    fn from(error: Error) -> Stop {
        Stop::Input(error)
    }
}

#[derive(Debug)]
pub(super) enum Trouble {
    /// The row cannot be measured honestly here. The run goes on.
    Skip {
        reason: String,
        remedy: Option<String>,
    },
    /// The row's own check failed, for this reason.
    Failed(String),
    Input(Error),
}

impl Trouble {
    pub fn skip(reason: impl Into<String>, remedy: &str) -> Trouble {
        Trouble::Skip { reason: reason.into(), remedy: Some(remedy.to_owned()) }
    }
}

/// For the small things that any row needs, such as memory, a pipe or a child.
impl From<io::Error> for Trouble {
    fn from(cause: io::Error) -> Trouble {
        let reason = format!("it could not be set up: {}", error::describe(&cause));
        let remedy = match cause.raw_os_error() {
            Some(libc::EMFILE) => Some("raise `ulimit -n` to 1024"),
            Some(libc::EAGAIN) => Some("raise the limit on processes"),
            _ => None,
        };
        Trouble::Skip { reason, remedy: remedy.map(str::to_owned) }
    }
}

impl From<Error> for Trouble {
    fn from(error: Error) -> Trouble {
        Trouble::Input(error)
    }
}
