//! Any bytes as a contracts file.

#![no_main]

libfuzzer_sys::fuzz_target!(|data: &[u8]| asmgate::fuzz::contracts(data));
