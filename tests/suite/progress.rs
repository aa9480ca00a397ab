//! Progress shows on a terminal, and nowhere else.

use std::io::Read;
use std::process::Stdio;

use rustix::event::{PollFd, PollFlags, Timespec, poll};

use super::support::{ASMGATE, Arch, Sandbox, gnu};

#[test]
fn a_long_command_shows_progress_on_a_terminal_and_clears_it() {
    let sandbox = Sandbox::new();
    let libc = sandbox.tool(&format!("{} -print-file-name=libc.so.6", gnu(Arch::X86_64, "gcc")));
    // Nothing reads this socket until the bar has shown, so the listing takes as long as that does.
    let (mut reader, writer) = std::os::unix::net::UnixStream::pair().unwrap();
    let (mut terminal, line) = open_terminal();
    let mut command = sandbox.command(ASMGATE);
    command.args(["disasm", libc.trim(), "--all"]).env("TERM", "xterm");
    let mut child = command
        .stdout(Stdio::from(std::os::fd::OwnedFd::from(writer)))
        .stderr(line)
        .spawn()
        .unwrap();
    drop(command);

    let (mut shown, mut piece) = (Vec::new(), [0; 256]);
    while !String::from_utf8_lossy(&shown).contains(" listing ") {
        let (mut ready, patience) =
            ([PollFd::new(&terminal, PollFlags::IN)], Timespec { tv_sec: 120, tv_nsec: 0 });
        assert_eq!(poll(&mut ready, Some(&patience)), Ok(1), "no progress was shown");
        let count = terminal.read(&mut piece).unwrap();
        shown.extend_from_slice(&piece[..count]);
    }
    let rest = std::thread::spawn(move || {
        // A terminal whose other end has closed gives an error, and not an end.
        terminal.read_to_end(&mut shown).ok();
        shown
    });
    std::io::copy(&mut reader, &mut std::io::sink()).unwrap();
    assert!(child.wait().unwrap().success());
    assert!(rest.join().unwrap().ends_with(b"\r\x1b[2K"));

    assert_eq!(sandbox.run(&format!("disasm {} --all", libc.trim())).exits(0).stderr, "");
}

/// Its two ends: the one that a terminal reads, and the one that a program writes.
fn open_terminal() -> (std::fs::File, std::fs::File) {
    use rustix::pty::{OpenptFlags, grantpt, openpt, ptsname, unlockpt};
    use std::os::unix::fs::OpenOptionsExt;

    let terminal = openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC).unwrap();
    grantpt(&terminal).and_then(|()| unlockpt(&terminal)).unwrap();
    let name = ptsname(&terminal, Vec::new()).unwrap().into_string().unwrap();
    let line =
        std::fs::File::options().write(true).custom_flags(libc::O_NOCTTY).open(name).unwrap();
    (terminal.into(), line)
}
