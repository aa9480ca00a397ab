//! What every command shares: help, colour and exit codes.

use super::support::Sandbox;

#[test]
fn bad_usage_exits_2() {
    let sandbox = Sandbox::new();
    sandbox.run("").exits(2).stderr_has("Usage:");
    sandbox.run("verfy").exits(2).stderr_has("verify");
}
