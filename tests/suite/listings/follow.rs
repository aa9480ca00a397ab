use super::*;

const HOST: Arch = if cfg!(target_arch = "aarch64") { Arch::Aarch64 } else { Arch::X86_64 };

#[test]
fn libc_getpid_ends_in_a_trap() {
    let sandbox = Sandbox::new();
    for arch in ARCHES {
        let run =
            sandbox.run(&format!("disasm --function getpid_libc --lang c --arch {arch} --follow"));
        run.exits(0)
            .stdout_has("called by getpid_libc")
            .stdout_has("libc.so.6")
            .stdout_has("system call getpid");
    }
}

#[test]
fn clock_gettime_ends_in_the_vdso() {
    let run = Sandbox::new().run(&format!("disasm -f loop_clock --lang c --arch {HOST} --follow"));
    run.exits(0)
        .stdout_has("the vDSO function that clock_gettime reaches")
        .stdout_has("file [vdso]");
}

#[test]
fn libraries_are_found_and_never_run() {
    let sandbox = Sandbox::new();
    let library = "#include <stdio.h>\n\
        __attribute__((constructor)) void loaded(void) { fopen(\"was-run\", \"w\"); }\n\
        __attribute__((noinline)) static int inner(int x) { return x * 4321; }\n\
        int outer(int x) { return inner(x) + 1; }";
    sandbox.write("main.c", "int outer(int); int main(int n, char **v) { return outer(n) + 2; }");
    for arch in ARCHES {
        let gcc = gnu(arch, "gcc");
        sandbox.write("root/usr/lib/.keep", "");
        sandbox.compile(
            &format!("{gcc} -O2 -shared -fPIC"),
            "c",
            "root/usr/lib/libouter.so",
            library,
        );
        sandbox.tool(&format!("{gcc} -O2 main.c -Lroot/usr/lib -louter -o plain"));
        sandbox.tool(&format!(
            "{gcc} -O2 main.c -Lroot/usr/lib -louter -Wl,-rpath,$ORIGIN/root/usr/lib -o pathed"
        ));
        for arguments in ["pathed", "plain --sysroot root"] {
            let run = sandbox.run(&format!("disasm {arguments} -f main --follow")).exits(0);
            run.stdout_has("called by main").stdout_has("called by outer").stdout_has("0x10e1");
        }
        sandbox
            .run("disasm pathed -f main --follow --depth 1")
            .stdout_has("called by main")
            .stdout_lacks("called by outer");
        sandbox.run("disasm plain -f main --follow").exits(0).stderr_has("libouter.so not found");
    }
    assert!(!sandbox.path("was-run").exists());
    sandbox.run("disasm plain -f main --follow --sysroot nowhere").exits(2).stderr_has("nowhere");
}
