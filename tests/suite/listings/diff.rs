use super::*;

/// Each function that differs, with the instructions that it lost and gained.
fn changes(sandbox: &Sandbox, arguments: &str) -> Vec<(String, usize)> {
    let document = sandbox.run(&format!("diff {arguments} --format json")).json();
    let change = |function: &serde_json::Value| {
        let name = function["function"].as_str().unwrap().to_owned();
        (name, function["changes"].as_array().map_or(0, Vec::len))
    };
    document["functions"].as_array().unwrap().iter().map(change).collect()
}

#[test]
fn with_no_sides_it_sums_up_a_trap_against_a_call() {
    let run = Sandbox::new().run("diff --strict").exits(0);
    let run =
        run.stdout_has("--- getpid_raw (c, x86_64)").stdout_has("+++ getpid_libc (c, aarch64)");
    assert_eq!(run.stdout.matches("traps getpid -> none; calls none -> getpid").count(), 2);
    Sandbox::new()
        .run("diff getpid_raw getpid_libc -y")
        .exits(1)
        .stdout_has(" | ")
        .stdout_has("frame 0 -> ");
    Sandbox::new().run("diff loop_pread loop_pread").exits(0).stdout_has("same");
}

#[test]
fn link_order_is_no_difference() {
    let sandbox = with_sources();
    for arch in ARCHES {
        for compiler in [gnu(arch, "gcc"), clang(arch) + " -fuse-ld=lld"] {
            for (compile, link) in [
                ("-fPIE", "-pie"),
                ("-fno-pic", "-no-pie"),
                ("-fPIC", "-shared"),
                ("-fPIE", "-pie -s"),
            ] {
                sandbox.tool(&format!("{compiler} -O2 {compile} -c shapes.c others.c"));
                sandbox.tool(&format!("{compiler} {link} shapes.o others.o -o one"));
                sandbox.tool(&format!("{compiler} {link} others.o shapes.o -o other"));
                let run = sandbox.run("diff one other");
                assert_eq!(run.code, Some(0), "{compiler} {link}\n{}{}", run.stdout, run.stderr);
            }
        }
    }
}

#[test]
fn one_change_shows_as_exactly_that() {
    let sandbox = with_sources();
    for arch in ARCHES {
        for link in ["-c", "others.c"] {
            let build = |name: &str, define: &str| {
                sandbox
                    .tool(&format!("{} -O2 {define} shapes.c {link} -o {name}", gnu(arch, "gcc")))
            };
            build("old", "-g0");
            for (define, function) in [
                ("-DSTEP=42", "add_step"),
                ("-DCALLEE=second", "call_one"),
                ("-DFIELD=right", "read_field"),
                ("-DSCALE=1.75", "scale"),
            ] {
                build("new", define);
                assert_eq!(
                    changes(&sandbox, "old new"),
                    [(function.to_owned(), 2)],
                    "{arch} {link}"
                );
            }
            for (define, function) in [
                ("-DGREETING=\"howdy\"", "greet"),
                ("-DPRIME=23", "prime"),
                ("-DVARIABLE=spare", "read_variable"),
            ] {
                build("new", define);
                sandbox.run(&format!("diff old:{function} new")).exits(1);
            }
        }
    }
}

#[test]
fn a_change_in_a_nameless_function_stays_there() {
    let sandbox = with_sources();
    for arch in ARCHES {
        for (name, value) in [("old", 77), ("new", 78)] {
            sandbox.tool(&format!(
                "{} -O2 -s -shared -fPIC -DHIDDEN={value} shapes.c others.c -o {name}",
                gnu(arch, "gcc")
            ));
        }
        let found = changes(&sandbox, "old new");
        assert!(matches!(&found[..], [(name, 2)] if name.starts_with("sub_")), "{found:?}");
    }
}

#[test]
fn the_overview_comes_before_the_details() {
    let sandbox = Sandbox::new();
    let kept = function("kept", "ret");
    sandbox.asm(
        Arch::X86_64,
        "old.o",
        &[function("gone", "ret"), kept.clone(), function("grew", "inc eax; ret")].concat(),
    );
    sandbox.asm(
        Arch::X86_64,
        "new.o",
        &[function("grew", "inc eax; neg eax; ret"), function("fresh", "ret"), kept].concat(),
    );
    let expected = "changed 2 -> 3 instructions grew\nadded 1 instructions fresh\nremoved 1 instructions gone\n\
        1 changed, 1 added, 1 removed, 1 the same\n\n--- old.o:grew (x86_64)\n+++ new.o:grew (x86_64)\n\
        @@ -1,2 +1,3 @@\ninc eax\n+ neg eax\nret\n";
    squeezed(sandbox.run("diff old.o new.o").exits(1)).stdout_has(expected);
    sandbox
        .run("diff old.o:g* new.o:g* --summary")
        .exits(1)
        .stdout_has("gone")
        .stdout_lacks("fresh")
        .stdout_lacks("neg");
    sandbox.run("diff old.o:kept new.o:fresh").exits(0);
    sandbox.run("diff old.o:fresh new.o:fresh").exits(2).stderr_has("fresh");
    sandbox.run("diff old.o missing.o").exits(2).stderr_has("missing.o");
}

#[test]
fn symbol_hashes_are_no_difference() {
    let sandbox = Sandbox::new();
    for (name, hash) in [("old.o", "0123456789abcdef"), ("new.o", "fedcba9876543210")] {
        let body = format!("call _ZN1a1g17h{hash}E; jmp local.llvm.{}", hash.find('0').unwrap());
        sandbox.asm(Arch::X86_64, name, &function(&format!("_ZN1a1f17h{hash}E"), &body));
    }
    sandbox.run("diff old.o new.o").exits(0).stdout_has("same: 1 function");
    sandbox.run("diff old.o:a::f new.o:a::f").exits(0);
}

#[test]
fn a_renaming_of_registers_can_be_hidden() {
    let sandbox = with_sources();
    for (arch, fixed) in [(Arch::X86_64, "-ffixed-r12"), (Arch::Aarch64, "-ffixed-x20")] {
        let source = "long g(long); long f(long a, long b, long c) { return g(a) * b - c + g(b); }";
        sandbox.c(arch, "old.o", source);
        sandbox.compile(&format!("{} -O2 -c {fixed}", gnu(arch, "gcc")), "c", "new.o", source);
        sandbox.run("diff old.o new.o").exits(1);
        sandbox.run("diff old.o new.o --ignore-registers").exits(0);
    }
}

#[test]
fn text_that_looks_like_a_note_is_still_compared() {
    let sandbox = Sandbox::new();
    for (name, word) in [("old.o", "one"), ("new.o", "two")] {
        sandbox.c(
            Arch::X86_64,
            name,
            &format!("const char *f(void) {{ return \"a  <- {word}\"; }}"),
        );
    }
    sandbox.run("diff old.o:f new.o:f").exits(1).stdout_has("two");
}

#[test]
fn a_changed_rust_string_shows() {
    let sandbox = Sandbox::new();
    for arch in ARCHES {
        for (name, word) in [("old.o", "many things"), ("new.o", "many thongs")] {
            let body = format!("if n > 3 {{ \"{word}\" }} else {{ \"few\" }}");
            sandbox.rust(
                arch,
                name,
                &format!("#[unsafe(no_mangle)] pub fn f(n: u32) -> &'static str {{ {body} }}"),
            );
        }
        sandbox.run("diff old.o new.o").exits(1).stdout_has("\"many thongs\"");
    }
}

#[test]
fn a_change_to_any_kind_of_string_shows() {
    let sandbox = Sandbox::new();
    let c = |literal: &str| format!("void show(const void *); void f(void) {{ show({literal}); }}");
    for arch in ARCHES {
        for (literal, shown, links) in [
            (r#""caf\xe9 WORD""#, r#""caf\xe9 two""#, &["-c", "-shared -fPIC"][..]),
            (r#""\1\2WORD""#, r#""\x01\x02two""#, &["-c"]),
            (r#"L"a WORD""#, r#"U"a two""#, &["-c"]),
        ] {
            for link in links {
                for word in ["one", "two"] {
                    let compiler = format!("{} -O2 {link}", gnu(arch, "gcc"));
                    sandbox.compile(&compiler, "c", word, &c(&literal.replace("WORD", word)));
                }
                sandbox.run("diff one:f two:f").exits(1).stdout_has(shown);
            }
        }
    }
    for word in ["one", "two"] {
        let main = format!(r#"fn main() {{ println!("{word} {{}}", std::env::args().count()); }}"#);
        sandbox.compile(&format!("{} -O --crate-name=m", rustc().display()), "rs", word, &main);
    }
    sandbox.run("diff one:m::main two:m::main").exits(1).stdout_has(r#""two {}\n""#);
}

#[test]
fn moved_data_changes_nothing_in_the_c_library() {
    let sandbox = Sandbox::new();
    let main = "int printf(const char *, ...); int main(int n) { return printf(\"%d\", n); }";
    let more = "int data[100] = {1}, zeros[77]; const char text[300] = \"a\"; __thread int own;";
    for (arch, link) in [(Arch::Aarch64, "-static"), (Arch::X86_64, "-no-pie -fno-pie")] {
        let compiler = format!("{} -O2 {link}", gnu(arch, "gcc"));
        sandbox.compile(&compiler, "c", "one", main);
        sandbox.compile(&compiler, "c", "other", &format!("{more}\n{main}"));
        sandbox.run("diff one other").exits(0);
    }
}

#[test]
fn the_end_of_data_and_the_unwind_table_keep_their_names() {
    let sandbox = Sandbox::new();
    let source = |bytes: usize| {
        format!("char data[{bytes}] = {{1}}; _Alignas(32) char zeros[9]; int main() {{}}")
    };
    for (arch, link) in [(Arch::X86_64, "-no-pie"), (Arch::Aarch64, "-s")] {
        let compiler = format!("{} -O2 {link}", gnu(arch, "gcc"));
        sandbox.compile(&compiler, "c", "one", &source(32));
        for bytes in [33, 40, 44, 56, 64] {
            sandbox.compile(&compiler, "c", "other", &source(bytes));
            sandbox.run("diff one other").exits(0);
        }
    }
    let frame = ".globl f\nf: lea rax, [rip + frame]\nret\n\
                 .section .eh_frame, \"a\", @unwind\nframe: .long 0x24\n.zero 0x24";
    sandbox.asm(Arch::X86_64, "frame.o", frame);
    let listing = sandbox.run("disasm frame.o --function f").exits(0);
    assert!(!listing.stdout.contains("\"$\""), "{}", listing.stdout);
}

#[test]
fn a_table_of_distances_stands_for_its_strings() {
    let sandbox = Sandbox::new();
    let source = |before: usize, word: &str| {
        format!(
            r#"const char before[{before}] = {{1}};
               static const char *const names[] = {{"zero", "{word}", "two"}};
               const char *named(int x) {{ return names[x]; }}
               const char *nameless(int x) {{
                   switch (x) {{ case 0: return "a"; case 1: return "b"; case 2: return "c"; }}
                   return "?";
               }}
               const char after[{before}] = {{1}};"#
        )
    };
    for arch in ARCHES {
        for link in ["-c", "-shared"] {
            let compiler = format!("clang-19 --target={arch}-linux-gnu -O2 -fPIC {link}");
            sandbox.compile(&compiler, "c", "one", &source(4, "one"));
            sandbox.compile(&compiler, "c", "moved", &source(48, "one"));
            sandbox.compile(&compiler, "c", "changed", &source(4, "uno"));
            sandbox.run("diff one moved").exits(0);
            sandbox
                .run("diff one changed")
                .exits(1)
                .stdout_has("names.rel")
                .stdout_has("1 changed");
        }
    }
}
