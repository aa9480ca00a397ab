use super::*;

const GOLDEN: &str = "expected-asm/sum.x86_64.s";

fn sum(name: &str, step: &str) -> String {
    format!(
        "long work(long); long {name}(long n) {{ long s = 0; while (n--) s += {step}; return s; }}\n"
    )
}

/// A project with one contract, whose golden is recorded.
fn project() -> Sandbox {
    let sandbox = Sandbox::new();
    let contract = "version = 1\n[[contract]]\nfile = \"a.o\"\nfunction = \"sum*\"\ncalls = \"work\"\nfold = \"result\"\n";
    sandbox.write("asmgate.toml", contract);
    sandbox.c(Arch::X86_64, "a.o", &sum("sum", "work(7)"));
    sandbox.run("golden").exits(1).stdout_has("missing: ").stderr_has("--update");
    sandbox.run("golden --update").exits(0).stdout_has(GOLDEN);
    sandbox
}

#[test]
fn a_change_prints_a_diff_until_it_is_recorded() {
    let sandbox = project();
    sandbox.run("golden --strict").exits(0).stdout_has("1 golden: 1 same");
    sandbox.c(Arch::X86_64, "a.o", &sum("sum", "work(8)"));
    squeezed(sandbox.run("golden").exits(1)).stdout_has("mov edi, 7\n+").stdout_has("mov edi, 8\n");
    let document = sandbox.run("golden --format json").exits(1).json();
    assert_eq!(document["results"][0]["changes"][1]["text"], "mov edi, 8");
    sandbox.run("golden --update").exits(0);
    sandbox.run("golden").exits(0);
}

#[test]
fn moved_code_and_line_endings_change_nothing() {
    let sandbox = project();
    let before = sandbox.read(GOLDEN);
    assert!(
        before.starts_with("# asmgate golden, format 1\n") && before.contains("# compiler: GCC")
    );
    sandbox.c(
        Arch::X86_64,
        "a.o",
        &("int earlier(int x) { return x * 9; }\n".to_owned() + &sum("sum", "work(7)")),
    );
    sandbox.run("golden --update").exits(0).stdout_has("1 same");
    assert_eq!(sandbox.read(GOLDEN), before);
    sandbox.write(GOLDEN, before.replace('\n', "\r\n"));
    sandbox.write("src/.keep", "");
    Run::of(sandbox.command(ASMGATE).args(["golden", "--strict"]).current_dir(sandbox.path("src")))
        .exits(0);
}

#[test]
fn code_that_breaks_its_contract_is_never_recorded() {
    let sandbox = project();
    let before = sandbox.read(GOLDEN);
    sandbox.c(Arch::X86_64, "a.o", &sum("sum", "(work(7), 1)"));
    sandbox.run("golden --update").exits(1).stdout_has("fail").stderr_has("nothing was written");
    assert_eq!(sandbox.read(GOLDEN), before);
}

#[test]
fn another_compiler_is_a_notice_unless_strict() {
    let sandbox = project();
    sandbox.compile(&(clang(Arch::X86_64) + " -O2 -c"), "c", "a.o", &sum("sum", "work(7)"));
    sandbox.run("golden").exits(0).stderr_has("from another compiler").stdout_has("1 skipped");
    sandbox.run("golden --strict").exits(1);
}

#[test]
fn stale_goldens_are_reported_and_only_they_are_removed() {
    let sandbox = project();
    sandbox.write("expected-asm/mine.s", "ret\n");
    sandbox.c(Arch::X86_64, "a.o", &sum("sum_again", "work(7)"));
    sandbox.run("golden").exits(1).stdout_has(&format!("stale: {GOLDEN}"));
    sandbox.run("golden --update").exits(0).stdout_has(&format!("removed: {GOLDEN}"));
    assert!(!sandbox.path(GOLDEN).exists() && sandbox.path("expected-asm/mine.s").exists());
}

#[test]
fn an_unknown_format_is_an_error() {
    let sandbox = project();
    sandbox.write(GOLDEN, sandbox.read(GOLDEN).replace("format 1", "format 9"));
    sandbox.run("golden").exits(2).stderr_has(GOLDEN).stderr_has("format 9");
}

#[test]
fn built_in_goldens_travel_in_the_executable() {
    let sandbox = Sandbox::new();
    sandbox.run("golden").exits(0).stderr_has("using the goldens in this executable");
    sandbox.run("golden --update --dir mine").exits(0);
    let name = "mine/loop_pread.rust.aarch64.s";
    sandbox.write(name, sandbox.read(name).replace(" pread", " read"));
    sandbox.run("golden --dir mine --lang c").exits(0);
    sandbox.run("golden --dir mine").exits(1).stdout_has("changed: loop_pread (rust, aarch64)");
}

#[test]
fn format_3_holds_a_table_with_no_name() {
    let sandbox = Sandbox::new();
    let build = |last: u8| {
        let table = format!(".section .rodata\n.L0: .byte 1, 2, 3, {last}\n");
        sandbox.asm(Arch::X86_64, "a.o", &(table + &function("f", "lea rax, [rip + .L0]; ret")))
    };
    sandbox.write(
        "asmgate.toml",
        "version = 1\n[[contract]]\nfile = 'a.o'\nfunction = 'f'\ngolden = true\n",
    );
    sandbox
        .write("expected-asm/f.x86_64.s", std::fs::read(fixture("listings/golden-3.s")).unwrap());
    build(4);
    sandbox.run("golden --strict").exits(0).stdout_has("1 same");
    build(5);
    sandbox.run("golden").exits(1).stdout_has("changed: f");
}

#[test]
fn format_1_is_compared_without_the_strings_that_it_left_out() {
    let sandbox = Sandbox::new();
    let build = |word: &str| {
        let string =
            format!(".section .rodata.str1.1, \"aMS\", 1\n.L0: .string \"caf\\351 {word}\"\n");
        sandbox.asm(Arch::X86_64, "a.o", &(string + &function("f", "lea rax, [rip + .L0]; ret")))
    };
    let contract = "[[contract]]\nfile = \"a.o\"\nfunction = \"f\"\nmax_instructions = 2\n";
    sandbox.write("asmgate.toml", format!("version = 1\n{contract}"));
    let recorded =
        |format: u8| std::fs::read(fixture(&format!("listings/golden-{format}.s"))).unwrap();
    let golden = "expected-asm/f.x86_64.s";
    build("one");
    for format in [2, 1] {
        sandbox.write(golden, recorded(format));
        sandbox.run("golden --strict").exits(0).stdout_has("1 same");
    }
    sandbox.run("golden --update").exits(0);
    assert_eq!(sandbox.read(golden).into_bytes(), recorded(2));
    build("two");
    sandbox.run("golden").exits(1).stdout_has(r#""caf\xe9 two""#);
}

#[test]
fn format_3_is_compared_without_where_exceptions_go() {
    let sandbox = Sandbox::new();
    sandbox.write("a.cc", "void g(); extern \"C\" int f() noexcept { g(); return 1; }");
    sandbox.tool(&format!("{} -O2 -c a.cc", gnu(Arch::X86_64, "g++")));
    sandbox.write(
        "asmgate.toml",
        "version = 1\n[[contract]]\nfile = 'a.o'\nfunction = 'f'\ngolden = true\n",
    );
    sandbox.run("golden --update").exits(0);
    let path = "expected-asm/f.x86_64.s";
    let newer = sandbox.read(path);
    assert!(newer.contains("format 4") && newer.contains("  ; must not throw"), "{newer}");
    sandbox.write(path, newer.replace("format 4", "format 3").replace("  ; must not throw", ""));
    sandbox.run("golden --strict").exits(0).stdout_has("1 same");
}

#[test]
fn format_4_holds_what_follows_a_zero_in_a_string() {
    let sandbox = Sandbox::new();
    let build = |last: u8| {
        let data = format!(".section .rodata\n.L0: .byte 97, 0, {last}\n");
        let data = data + ".section .data.rel.ro\n.L1: .quad .L0\n";
        sandbox.asm(Arch::X86_64, "a.o", &(data + &function("f", "mov rax, [rip + .L1]; ret")))
    };
    sandbox.write(
        "asmgate.toml",
        "version = 1\n[[contract]]\nfile = 'a.o'\nfunction = 'f'\ngolden = true\n",
    );
    sandbox
        .write("expected-asm/f.x86_64.s", std::fs::read(fixture("listings/golden-4.s")).unwrap());
    build(4);
    sandbox.run("golden --strict").exits(0).stdout_has("1 same");
    build(5);
    sandbox.run("golden").exits(1).stdout_has("changed: f");
}

#[test]
fn format_7_holds_what_an_anchor_reaches() {
    let sandbox = Sandbox::new();
    let build = |second: &str| {
        let variable = |name| format!(".type {name}, %object\n.size {name}, 8\n{name}: .zero 8\n");
        let data = format!(".bss\n{}{}", variable("total"), variable(second));
        let code = function("f", "adrp x0, total; add x0, x0, :lo12:total; ldr x0, [x0, 8]; ret");
        sandbox.asm(Arch::Aarch64, "a.o", &(data + &code))
    };
    sandbox.write(
        "asmgate.toml",
        "version = 1\n[[contract]]\nfile = 'a.o'\nfunction = 'f'\ngolden = true\n",
    );
    let recorded =
        |format: u8| std::fs::read(fixture(&format!("listings/golden-{format}.s"))).unwrap();
    let golden = "expected-asm/f.aarch64.s";
    build("hits");
    sandbox.write(golden, recorded(6));
    sandbox.run("golden --strict").exits(0).stdout_has("1 same");
    sandbox.run("golden --update").exits(0);
    assert_eq!(sandbox.read(golden).into_bytes(), recorded(7));
    build("misses");
    sandbox.run("golden").exits(1).stdout_has("reaches misses");
}
