use super::*;

fn listing(sandbox: &Sandbox, arguments: &str) -> Run {
    squeezed(sandbox.run(&format!("disasm {arguments}")).exits(0))
}

/// Each function's loops, by their sizes in instructions.
fn loops(sandbox: &Sandbox, arguments: &str, name: &str) -> Vec<u64> {
    let document = sandbox.run(&format!("disasm {arguments} --format json")).exits(0).json();
    let functions = document["functions"].as_array().unwrap();
    let found = functions.iter().find(|function| function["function"] == name).unwrap();
    let loops = found["loops"].as_array().unwrap().iter();
    let mut sizes: Vec<u64> = loops.map(|found| found["instructions"].as_u64().unwrap()).collect();
    sizes.sort_unstable();
    sizes
}

#[test]
fn built_in_loops_have_conditions_loops_and_notes() {
    let sandbox = Sandbox::new();
    let document = sandbox.run("disasm --strict --format json").exits(0).json();
    let functions = document["functions"].as_array().unwrap();
    assert_eq!(functions.len(), 24);
    for found in functions {
        for key in ["target", "compiler", "flags", "source", "hash"] {
            assert!(found["conditions"][key].is_string(), "{key} in {found}");
        }
        let name = found["function"].as_str().unwrap();
        let lines = found["instructions"].as_array().unwrap().iter();
        let notes: Vec<_> = lines.filter_map(|line| line.get("notes")).collect();
        assert_eq!(
            found["loops"].as_array().unwrap().is_empty(),
            name.starts_with("getpid"),
            "{found}"
        );
        assert!(notes.len() >= if name.starts_with("loop") { 2 } else { 1 }, "{found}");
    }
    listing(&sandbox, "--function getpid_raw --arch aarch64")
        .stdout_has("svc #0 <- makes the getpid system call\n");
    listing(&sandbox, "--function loop_memcpy_rust")
        .stdout_has("(rust, x86_64)")
        .stdout_lacks("(c,");
    sandbox.run("disasm --function loop_prea").exits(2).stderr_has("did you mean `loop_pread`?");
}

#[test]
fn every_reference_is_named_in_every_form_of_file() {
    let sandbox = with_sources();
    for arch in ARCHES {
        for flags in [
            "-c",
            "-c -fno-pic",
            "-c -fPIC",
            "others.c",
            "others.c -fno-pic -no-pie",
            "-shared -fPIC",
        ] {
            sandbox.tool(&format!("{} -O2 {flags} shapes.c -o out", gnu(arch, "gcc")));
            for (name, expected) in [
                ("call_one", " first\n"),
                ("greet", "; \"hello\""),
                ("greet", " puts\n"),
                ("read_variable", "total"),
                ("count", "counts"),
                ("go_deeper", "@tls"),
                ("remember", "\"remembered\""),
                ("interpret", "12 cases: .L"),
            ] {
                listing(&sandbox, &format!("out --function {name}")).stdout_has(expected);
            }
        }
    }
}

#[test]
fn nested_loops_and_switches_are_drawn_whole() {
    let sandbox = with_sources();
    for arch in ARCHES {
        for compiler in [gnu(arch, "gcc"), clang(arch)] {
            for level in ["-O0", "-O2"] {
                sandbox.tool(&format!("{compiler} {level} -c shapes.c -o a.o"));
                let grid = loops(&sandbox, "a.o --all", "sum_grid");
                assert!(
                    matches!(grid[..], [inner, outer] if inner < outer),
                    "{compiler} {level}: {grid:?}"
                );
                let switch = loops(&sandbox, "a.o --all", "interpret");
                assert!(switch.last() > Some(&40), "{compiler} {level}: {switch:?}");
            }
        }
    }
}

#[test]
fn one_function_gets_its_cold_part_and_loops_with_two_entrances() {
    let sandbox = with_sources();
    sandbox.tool(&format!("{} -O2 -c shapes.c -o a.o", gnu(Arch::X86_64, "gcc")));
    listing(&sandbox, "a.o -f with_cold_part")
        .stdout_has("# cold part\n│")
        .stdout_has("call complain");
    let body = "test esi, esi; js 2f; 1: inc eax; 2: dec edi; jne 1b; ret";
    sandbox.asm(Arch::X86_64, "b.o", &function("f", body));
    assert_eq!(loops(&sandbox, "b.o -f f", "f"), [3]);
}

#[test]
fn mach_o_files_are_named_alike() {
    let sandbox = Sandbox::new();
    let source = "int puts(const char *); extern int total; int f(void) { return puts(\"hi there\") + total; }";
    for (arch, name) in [(Arch::X86_64, "x86_64"), (Arch::Aarch64, "arm64")] {
        sandbox.compile(
            &format!("clang-19 --target={arch}-apple-macos11 -O2 -c"),
            "c",
            "a.o",
            source,
        );
        sandbox.tool(&format!("ld64.lld-19 -arch {name} -platform_version macos 11 11 -dylib -undefined dynamic_lookup a.o -o a.dylib"));
        for file in ["a.o", "a.dylib"] {
            listing(&sandbox, &format!("{file} -f f"))
                .stdout_has(" puts\n")
                .stdout_has("total@got")
                .stdout_has("\"hi there\"");
        }
    }
}

#[test]
fn a_backward_jump_alone_is_no_loop() {
    let sandbox = Sandbox::new();
    let rejoins = function("rejoins", "test edi, edi; js 2f; 1: ret; 2: neg edi; jmp 1b");
    let fatal = function("fatal", "1: inc edi; call abort; jmp 1b");
    let real = function("real", "1: dec edi; jne 1b; ret");
    sandbox.asm(Arch::X86_64, "a.o", &(rejoins + &fatal + &real));
    for (name, expected) in [("rejoins", vec![]), ("fatal", vec![]), ("real", vec![2])] {
        assert_eq!(loops(&sandbox, "a.o --all", name), expected);
        assert_eq!(loops(&sandbox, &format!("a.o --function {name}"), name), expected);
    }
    listing(&sandbox, "a.o -f real")
        .stdout_has(".L1: <- loop of 2 instructions, 4 bytes, scalar\n┌12 dec edi\n└14 jne .L1\n");
}

#[test]
fn data_and_unknown_instructions_do_not_derail_the_rest() {
    let sandbox = Sandbox::new();
    let source = [
        function("unknown", ".byte 0x62, 0xf5, 0x7c, 0x48, 0x58, 0xc1; add eax, 7; ret"),
        function("skips", "jmp 1f; .byte 0x48, 0xb8; 1: add eax, 8; ret"),
        function(
            "loads",
            "mov rax, [rip + 1f]; jmp 2f; 1: .quad 0x1122334455667788; 2: add eax, 9; ret",
        ),
        function(
            "switches",
            "cmp edi, 1; ja 3f; lea rcx, [rip + 1f]; movsxd rax, dword ptr [rcx + rdi*4]; add rax, rcx;\
             jmp rax; 1: .long 2f - 1b; .long 3f - 1b; 2: add eax, 10; 3: ret",
        ),
    ];
    sandbox.asm(Arch::X86_64, "x.o", &source.concat());
    listing(&sandbox, "x.o --all")
        .stdout_has("(undecodable) 62 f5 7c 48 58 c1\n6 add eax, 7\n")
        .stdout_has(".byte 0xb8\n.L1:\ne add eax, 8\n")
        .stdout_has(".quad 0x1122334455667788\n")
        .stdout_has("add eax, 9\n")
        .stdout_has(".long case .L2\n")
        .stdout_has("add eax, 0xa\n");
    sandbox.asm(
        Arch::Aarch64,
        "a.o",
        &function("f", "ldr w0, 1f; .inst 0xffffffff; ret; 1: .word 0xd503201f"),
    );
    listing(&sandbox, "a.o --all")
        .stdout_has("(undecodable) 0xffffffff\n8 ret\n")
        .stdout_has(".long 0xd503201f");
}

#[test]
fn a_relocation_on_bytes_with_no_operand_leaves_them_as_they_are() {
    let sandbox = Sandbox::new();
    // The first byte of the relocated field is no instruction.
    let body = ".long g + 6; ret";
    sandbox.asm(Arch::X86_64, "a.o", &function("f", body));
    listing(&sandbox, "a.o -f f").stdout_has("(undecodable) 06");
    sandbox.run("disasm a.o -f f --format json").exits(0);
}

#[test]
fn both_syntaxes_name_their_targets() {
    let sandbox = Sandbox::new();
    let body = "mov eax, [rip + counter + 4]; mov qword ptr [rip + hook], offset f; call [rip + g@GOTPCREL]; ret";
    sandbox.asm(Arch::X86_64, "a.o", &function("f", body));
    listing(&sandbox, "a.o -f f")
        .stdout_has("mov eax, dword ptr [rip + counter+0x4]")
        .stdout_has("mov qword ptr [rip + hook], f")
        .stdout_has("call qword ptr [rip + g@got]");
    listing(&sandbox, "a.o -f f --syntax att")
        .stdout_has("movl counter+0x4(%rip), %eax")
        .stdout_has("movq $f, hook(%rip)")
        .stdout_has("callq *g@got(%rip)");
}

#[test]
fn names_are_demangled_and_cannot_reach_the_terminal() {
    let sandbox = Sandbox::new();
    let source = function("_ZN2ns1fEi", "call _ZN2ns1gEv; call \"evil\x1b[2J\"; ret")
        + &function("\"bad\x1b[2J\"", "ret");
    sandbox.asm(Arch::X86_64, "a.o", &source);
    listing(&sandbox, "a.o -f ns::f").stdout_has("ns::f(int) (x86_64)").stdout_has("call ns::g()");
    for arguments in ["a.o", "a.o --all", "a.o --all --format json", "a.o -f *"] {
        listing(&sandbox, arguments).stdout_has("x1b[2J").stdout_lacks("\x1b");
    }
}

#[test]
fn source_lines_and_inlined_functions_are_shown() {
    let sandbox = Sandbox::new();
    let source = "long g(long);\nstatic long twice(long x) {\n return g(x) * 2;\n}\nlong f(long x) {\n return g(twice(x) + 5) + 1;\n}\n";
    for arch in ARCHES {
        sandbox.compile(&format!("{} -O2 -g -c", gnu(arch, "gcc")), "c", "a", source);
        listing(&sandbox, "a -f f --source")
            .stdout_has("# twice, inlined into f at a.c:6\n# a.c:3 return g(x) * 2;\n");
        listing(&sandbox, "a --all --source").stdout_has("# a.c:6 return g(twice(x) + 5) + 1;");
        listing(&sandbox, "a -f twice")
            .stdout_has(&format!("twice ({arch}), inlined into f at a.c:6"))
            .stdout_lacks("ret\n");
        sandbox.c(arch, "plain.o", source);
        listing(&sandbox, "plain.o -f f --source").stderr_has("no debug information");
    }
}

#[test]
fn a_file_alone_lists_its_functions() {
    let sandbox = with_sources();
    sandbox.tool("gcc -O2 -c shapes.c others.c");
    sandbox.tool("ar rc both.a shapes.o others.o");
    listing(&sandbox, "both.a")
        .stdout_has("both.a(others.o)")
        .stdout_has(" sum_grid\n")
        .stdout_lacks(" ret\n");
    listing(&sandbox, "both.a --all").stdout_has("\nsum_grid: ").stdout_has("\nsecond: ");
    sandbox.run("disasm both.a -f sum_gird").exits(2).stderr_has("sum_grid");
    sandbox.c(Arch::X86_64, "empty.o", "int x;");
    sandbox.run("disasm empty.o --all").exits(2).stderr_has("empty.o has no functions");
    sandbox.run("disasm empty.o --arch aarch64").exits(2).stderr_has("none for aarch64");
}

#[test]
fn random_bytes_are_listed_whole() {
    let sandbox = Sandbox::new();
    let mut random = fastrand::Rng::with_seed(4);
    for arch in ARCHES {
        let directive = if arch == Arch::X86_64 { ".long" } else { ".inst" };
        let mut body =
            |_| String::from_iter((0..64).map(|_| format!("{directive} {};", random.u32(..))));
        sandbox.asm(
            arch,
            "a.o",
            &String::from_iter((0..100).map(|n| function(&format!("f{n}"), &body(n)))),
        );
        for found in sandbox.run("disasm a.o --all --format json").exits(0).json()["functions"]
            .as_array()
            .unwrap()
        {
            let lines = found["instructions"].as_array().unwrap().iter();
            assert_eq!(lines.map(|line| line["size"].as_u64().unwrap()).sum::<u64>(), 256);
        }
        sandbox.run("diff a.o a.o").exits(0).stdout_has("same: 100 functions");
    }
}

#[test]
fn long_inlined_chains_keep_their_ends_and_near_names_get_advice() {
    let sandbox = Sandbox::new();
    let source =
        "#include <vector>\nnamespace ns { void add(std::vector<int> &v) { v.push_back(1); } }";
    sandbox.compile("g++ -O2 -g -shared -fPIC", "cc", "a", source);
    let run = sandbox.run("disasm a -f ns::add --source").exits(0);
    let run = run.stdout_has(", within std::vector::push_back, inlined into ns::add at a.cc:2");
    assert!(
        run.stdout.lines().filter(|line| line.contains("inlined")).all(|line| line.len() < 160)
    );
    sandbox.run("disasm a -f add").exits(2).stderr_has("write `ns::add`");
    let listed = sandbox.run("disasm a -f ns::add --format json").json();
    let address = listed["functions"][0]["address"].as_u64().unwrap();
    let run = sandbox.run(&format!("disasm a -f {address:x}"));
    run.exits(2).stderr_has(&format!("write `{address:#x}`"));
}

#[test]
fn describe_sums_up_a_function_and_notes_its_instructions() {
    let source = "void qsort(void *, long, long, void *), exit(int), fill(char *);
        static int compare(const void *a, const void *b) { return a > b; }
        void sorts(void *p) { qsort(p, 9, 8, compare); exit(0); }
        double ratio(double a, double b) { return a / b; }
        void framed(void) { char b[4000]; fill(b); }
        void unbounded(long n) { char b[n]; fill(b); }
        void below(int i) { volatile char b[64]; b[i] = 1; }";
    for arch in ARCHES {
        let sandbox = Sandbox::new();
        sandbox.compile(&format!("{} -O2 -fstack-usage -c", gnu(arch, "gcc")), "c", "k.o", source);
        let describe =
            |name: &str| sandbox.run(&format!("disasm k.o --function {name} --describe")).exits(0);
        describe("sorts").stdout_has("# never returns; ").stdout_has("hands out compare;");
        describe("ratio")
            .stdout_has("# returns; stack 0 bytes; executes float divide\n")
            .stdout_has("<- float divide");
        describe("unbounded").stdout_has("stack unknown");
        describe("below").stdout_lacks("stack 0 bytes").stdout_lacks("stack unknown");
        // gcc counts the return address that an x86_64 call pushes.
        let usage = sandbox.read("k.su");
        let line = usage.lines().find(|line| line.contains(":framed")).unwrap();
        let bytes = line.split('\t').nth(1).unwrap().parse::<u64>().unwrap()
            - if arch == Arch::X86_64 { 8 } else { 0 };
        describe("framed").stdout_has(&format!("stack {bytes} bytes"));
    }
}

#[test]
fn the_frame_is_the_same_in_either_syntax() {
    let sandbox = Sandbox::new();
    sandbox.asm(Arch::X86_64, "k.o", "f: push rbx; sub rsp, 32; call g; add rsp, 32; pop rbx; ret");
    for syntax in ["intel", "att"] {
        let document =
            sandbox.run(&format!("disasm k.o --function f --syntax {syntax} --format json")).json();
        assert_eq!(document["functions"][0]["summary"]["frame_bytes"], 40);
    }
}
