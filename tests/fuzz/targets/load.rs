//! Any bytes as an input file.

#![no_main]

libfuzzer_sys::fuzz_target!(|data: &[u8]| asmgate::fuzz::file(data));
