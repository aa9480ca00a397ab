//! Real code of every kind, hand-written assembly included, always gets a verdict.

use crate::suite::support::{ARCHES, Sandbox, gnu};

#[test]
fn the_string_and_memory_functions_of_libc_each_get_a_verdict() {
    let sandbox = Sandbox::new();
    for arch in ARCHES {
        let libc = sandbox.tool(&format!("{} -print-file-name=libc.so.6", gnu(arch, "gcc")));
        let rules = "--calls memcpy --fold result --format json";
        let report = sandbox
            .run(&format!("verify {} --function {{str,mem}}* {rules}", libc.trim()))
            .exits(1)
            .json();
        let results = report["results"].as_array().unwrap();
        assert!(results.len() > 50);
        assert!(results.iter().all(|result| result["checks"].as_array().unwrap().len() == 2));
    }
}
