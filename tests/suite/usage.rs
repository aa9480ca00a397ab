//! What every command shares: help, colour, completions and man pages.

use super::support::{ASMGATE, Run, Sandbox};

fn commands(sandbox: &Sandbox) -> Vec<String> {
    let help = sandbox.run("--help").exits(0).stdout;
    let list = help.split("Commands:\n").nth(1).unwrap().split("\n\n").next().unwrap();
    let names = list.lines().filter_map(|line| line.strip_prefix("  ")?.split(' ').next());
    names.filter(|name| !matches!(*name, "" | "help")).map(str::to_owned).collect()
}

#[test]
fn bad_usage_exits_2() {
    let sandbox = Sandbox::new();
    sandbox.run("").exits(2).stderr_has("Usage:");
    sandbox.run("verfy").exits(2).stderr_has("verify");
}

#[test]
fn every_command_has_examples_a_man_page_and_completions() {
    let sandbox = Sandbox::new();
    sandbox.run("man --dir man1").exits(0);
    let script = sandbox.run("completions bash").exits(0).stdout;
    sandbox.write("script", &script);
    sandbox.tool("bash -n script");
    let commands = commands(&sandbox);
    assert!(commands.iter().any(|name| name == "verify"), "{commands:?}");
    for name in commands {
        let help = sandbox.run(&format!("{name} --help")).exits(0);
        help.stdout_has("Examples:\n").stdout_has(&format!("  asmgate {name}"));
        let page = sandbox
            .run(&format!("man {name}"))
            .exits(0)
            .stdout_has(".TH asmgate-")
            .stdout_has(".SH EXAMPLES");
        assert_eq!(sandbox.read(&format!("man1/asmgate-{name}.1")), page.stdout);
        assert!(script.contains(&format!("asmgate,{name})")), "{name} is not completed");
    }
}

#[test]
fn colour_follows_the_flag_and_then_the_environment() {
    let sandbox = Sandbox::new();
    for (flag, variables, is_colored) in [
        ("auto", &[][..], false),
        ("auto", &["CLICOLOR_FORCE"], true),
        ("auto", &["CLICOLOR_FORCE", "NO_COLOR"], false),
        ("always", &["NO_COLOR"], true),
        ("never", &["CLICOLOR_FORCE"], false),
    ] {
        let mut command = sandbox.command(ASMGATE);
        command.args(["verify", "--lang", "c", "--color", flag]);
        let run = Run::of(command.envs(variables.iter().map(|name| (name, "1")))).exits(0);
        let seen = [&run.stdout, &run.stderr].map(|text| text.contains('\x1b'));
        assert_eq!(seen, [is_colored; 2], "--color {flag} with {variables:?}");
    }
}

#[test]
fn a_full_disk_is_an_error() {
    let sandbox = Sandbox::new();
    let full = std::fs::File::options().write(true).open("/dev/full").unwrap();
    let run = Run::of(sandbox.command(ASMGATE).arg("man").stdout(full));
    run.exits(2).stderr_has("cannot write the output");
}

#[test]
fn help_and_usage_errors_follow_the_colour_flag_too() {
    let sandbox = Sandbox::new();
    sandbox.run("--color always verify --help").exits(0).stdout_has("\x1b[");
    sandbox.run("verify --wrong --color=always").exits(2).stderr_has("\x1b[");
    let mut command = sandbox.command(ASMGATE);
    command.args(["--color", "never", "--help"]).env("CLICOLOR_FORCE", "1");
    Run::of(&mut command).exits(0).stdout_lacks("\x1b[");
}

#[test]
fn disasm_explains_a_function_given_in_place_of_a_file() {
    let sandbox = Sandbox::new();
    sandbox.write("a.o", "");
    sandbox.run("disasm loop_pread").exits(2).stderr_has("`asmgate disasm --function loop_pread`");
    sandbox.run("disasm a.o:ns::f").exits(2).stderr_has("`asmgate disasm a.o --function ns::f`");
    let missing = sandbox.run("disasm absent").exits(2).stderr;
    assert_eq!(missing, "error: absent: cannot read it: No such file or directory\n");
    sandbox.run("disasm --function getpid_raw --source").exits(0).stderr_has("no source lines");
}
