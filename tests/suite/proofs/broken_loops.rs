//! The four timed loops, broken in each way that a compiler or an edit can break them.

use serde_json::Value;

use super::result_of;
use crate::suite::support::{ARCHES, Sandbox};

const SOURCE: &str = include_str!("../../../csrc/syscall.c");
const HEADER: &str = include_str!("../../../csrc/loop.h");
const LOOP: &str = "for (; trips > 0; trips--)";

/// A loop's contract, and its body in parts: `call` sets `result`, `load` gives `value`.
struct Timed {
    name: &'static str,
    rules: &'static str,
    call: &'static str,
    /// The same work, with no call.
    inlined: &'static str,
    load: &'static str,
}

const TIMED: [Timed; 4] = [
    Timed {
        name: "loop_pread",
        rules: "--calls pread --fold result --fold memory",
        call: "result = pread(fd, buffer, length, offset);",
        inlined: "result = trap5(SYS_pread64, fd, (long)buffer, length, offset, 0);",
        load: "buffer[0] + buffer[length - 1]",
    },
    Timed {
        name: "loop_memcpy",
        rules: "--calls memcpy --fold memory",
        call: "memcpy(buffer, source, length); BARRIER(length);",
        inlined: "memcpy(buffer, source, 32); BARRIER(length);",
        load: "buffer[0] + buffer[length - 1]",
    },
    Timed {
        name: "loop_getppid",
        rules: "--calls getppid --fold result",
        call: "result = getppid();",
        inlined: "result = trap0(SYS_getppid);",
        load: "0",
    },
    Timed {
        name: "loop_clock",
        rules: "--calls clock_gettime --fold memory",
        call: "clock_gettime(CLOCK_MONOTONIC, &now);",
        inlined: "trap2(SYS_clock_gettime, CLOCK_MONOTONIC, (long)&now);",
        load: "now.tv_nsec",
    },
];

/// Each way to write the loop, with the check that must fail.
const EDITS: [(&str, Option<&str>); 9] = [
    ("LOOP { CALL sum += result + LOAD; }", None),
    ("LOOP { sum += result + LOAD; BARRIER(sum); }", Some("calls")),
    ("CALL LOOP { sum += result + LOAD; BARRIER(sum); }", Some("calls")),
    ("LOOP { INLINED sum += result + LOAD; }", Some("calls")),
    ("LOOP { if (trips & 1) { CALL } sum += result + LOAD; BARRIER(sum); }", Some("calls")),
    ("LOOP { CALL sum += trips; BARRIER(sum); }", Some("fold")),
    ("LOOP { CALL sum = result + LOAD; BARRIER(sum); }", Some("fold")),
    (
        "CALL uint64_t stale = result + LOAD; LOOP { CALL sum += stale; BARRIER(sum); }",
        Some("fold"),
    ),
    ("LOOP { sum += result + LOAD; BARRIER(sum); CALL }", Some("fold")),
];

impl Timed {
    /// The real source, with this loop's body replaced.
    fn edited(&self, edit: &str) -> String {
        let function = SOURCE.find(&format!("NAME({})", self.name)).unwrap();
        let start = function + SOURCE[function..].find(LOOP).unwrap();
        let end = start + SOURCE[start..].find("return sum;").unwrap();
        let parts =
            [("LOOP", LOOP), ("CALL", self.call), ("INLINED", self.inlined), ("LOAD", self.load)];
        let body =
            parts.iter().fold(edit.to_owned(), |body, (name, text)| body.replace(name, text));
        format!("{}long result = 0; {body}\n{}", &SOURCE[..start], &SOURCE[end..])
    }
}

#[test]
fn each_broken_loop_fails_with_a_witness() {
    let sandbox = Sandbox::new();
    sandbox.write("loop.h", HEADER);
    for (arch, timed) in
        ARCHES.into_iter().flat_map(|arch| TIMED.iter().map(move |timed| (arch, timed)))
    {
        for (edit, broken) in EDITS {
            sandbox.c(arch, "edited.o", &timed.edited(edit));
            let result = result_of(&sandbox, "edited.o", timed.name, timed.rules);
            let is_witnessed = |check: &Value| {
                check["verdict"] == "fail"
                    && check["check"].as_str() == broken
                    && check["addresses"][0].is_u64()
            };
            let is_right = match broken {
                Some(_) => result["checks"].as_array().unwrap().iter().any(is_witnessed),
                None => result["verdict"] == "pass",
            };
            assert!(is_right, "{} on {arch} as `{edit}`: {result:#}", timed.name);
        }
    }
}
