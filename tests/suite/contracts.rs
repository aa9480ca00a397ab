//! The contracts file: each mistake is refused where it was made, and encodings make no difference.

use super::support::{Arch, Sandbox};

const START: &str = "version = 1\n[[contract]]\nfile = 'a.o'\nfunction = 'f'\n";

#[track_caller]
fn check(text: &str, line_and_column: &str, complaint: &str) {
    let sandbox = Sandbox::new();
    sandbox.write("asmgate.toml", text);
    let run = sandbox.run("verify").exits(2).stderr_has(complaint);
    assert_eq!(run.stderr_has(&format!("asmgate.toml{line_and_column}")).stdout, "");
}

#[test]
fn mistakes_in_a_contract() {
    for (keys, place, complaint) in [
        ("", ":2:1", "asserts nothing"),
        ("arch = 'x86_64'", ":2:1", "asserts nothing"),
        ("cals = 'g'", ":5:1", "did you mean `calls`?"),
        ("forbid-calls = 'g'", ":5:1", "did you mean `forbid_calls`?"),
        ("calls = 'g'\ncalls = 'h'", ":6:1", "duplicate key"),
        ("calls = g", ":5:9", "invalid TOML"),
        ("calls = “g”", ":5:9", "straight quotes"),
        ("calls =\u{a0}'g'", ":5:8", "U+00A0"),
        ("calls = 3", ":5:9", "takes a string, not an integer"),
        ("calls = ['g', true]", ":5:15", "not a boolean"),
        ("calls = []", ":5:9", "empty list"),
        ("calls = ['g', '']", ":5:15", "is empty"),
        ("forbid_calls = 'malloc '", ":5:16", "space"),
        ("calls = 'syscall:getpdi'", ":5:9", "did you mean `syscall:getpid`?"),
        ("arch = 'aarch64'\ncalls = 'syscall:open'", ":6:9", "no system call `open` on aarch64"),
        ("forbid_calls = 'syscall:nothing'", ":5:16", "no system call"),
        ("calls = 'argument:0'", ":5:9", "from 1"),
        ("calls = 'g'\nfold = 'reslt'", ":6:8", "did you mean `result`?"),
        ("fold = 'result'\nforbid = 'div'", ":5:8", "no call"),
        ("calls = 'g'\nfold = ['result', 'memory']", ":6:19", "which buffer `g` writes"),
        ("calls = 'g'\nfold = 'memory'\nbuffer = 0", ":7:10", "from 1"),
        ("calls = 'g'\nbuffer = 1", ":6:10", "does nothing"),
        ("loads = 1\nfold = 'memory'", ":6:8", "no callee"),
        ("forbid = ['div*', 'v[fm']", ":5:19", "not a valid glob"),
        ("forbid = 'div, idiv'", ":5:10", "give a list"),
        ("max_instructions = -1", ":5:20", "negative"),
        ("max_instructions = '9'", ":5:20", "whole number, not a string"),
        ("calls = 'g'\nscope = 'loop'", ":6:9", "nothing to narrow"),
        ("forbid = 'div'\nnesting = 'inner'", ":6:11", "nothing to narrow"),
        ("calls = 'g'\narch = 'riscv'", ":6:8", "`x86_64`, `aarch64`"),
    ] {
        check(&format!("{START}{keys}\n"), place, complaint);
    }
}

#[test]
fn mistakes_in_the_file() {
    for (text, place, complaint) in [
        ("", "", "no `version`"),
        ("[[contract]]\nfile = 'a.o'", ":1:1", "no `version`"),
        ("version = 2\nnew_key = 1", ":1:11", "upgrade asmgate"),
        ("version = '1'", ":1:11", "whole number"),
        ("version = 1", "", "holds no contract"),
        ("version = 1\n[[contracts]]", ":2:3", "did you mean `contract`?"),
        ("version = 1\n[contract]\nfile = 'a.o'", ":2:1", "double brackets"),
        ("version = 1\ncalls = 'g'", ":2:1", "outside any contract"),
        ("version = 1\n[[contract]]\nfile = 'a.o'\ncalls = 'g'", ":2:1", "no `function`"),
        ("version = 1\n[[contract]]\nfunction = 'f'\ncalls = 'g'", ":2:1", "no `file`"),
    ] {
        check(text, place, complaint);
    }
}

#[test]
fn deep_nesting_is_refused() {
    check(&format!("{START}calls = {}", "[".repeat(100_000)), ":5:", "invalid TOML");
}

#[test]
fn a_quoted_line_carries_no_control_characters() {
    let sandbox = Sandbox::new();
    sandbox.write("asmgate.toml", format!("{START}\"\u{202e}\\u001b[2J\" = '\u{9b}'\n"));
    let run = sandbox.run("verify --color always").exits(2).stderr_has("unknown key");
    assert!(!run.stderr.contains(['\u{202e}', '\u{9b}']) && !run.stderr.contains("\x1b[2J"));
}

#[test]
fn what_is_no_text_file_is_refused() {
    let sandbox = Sandbox::new();
    sandbox.tool("mkfifo fifo");
    sandbox.tool("truncate --size 1G huge");
    sandbox.write("binary", b"\x7fELF\x02\x01\x01\0\0\0");
    for (path, cause) in [
        ("fifo", "a FIFO"),
        (".", "a directory"),
        ("huge", "larger than"),
        ("binary", "not text"),
        ("absent", "No such file"),
    ] {
        let run = sandbox.run(&format!("verify --contracts {path}")).exits(2);
        run.stderr_has(&format!("cannot read {path}: ")).stderr_has(cause);
    }
}

#[test]
fn a_file_saved_on_windows_reads_the_same() {
    let sandbox = Sandbox::new();
    sandbox.c(Arch::X86_64, "a.o", "long f(long a, long b) { return a / b; }");
    let clean = format!("{START}forbid = '*div*' # é\n");
    sandbox.write("asmgate.toml", &clean);
    let expected = sandbox.run("verify").exits(1).stdout;
    let windows = format!("\u{feff}{}", clean.replace('\n', "\r\n"));
    let wide: Vec<u8> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [windows.as_bytes(), &wide] {
        sandbox.write("asmgate.toml", bytes);
        assert_eq!(sandbox.run("verify").exits(1).stdout, expected);
    }
}
