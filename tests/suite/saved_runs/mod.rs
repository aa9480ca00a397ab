//! `report` and `compare`. `version-1.json` is a real run of `bench all`, with its kernel's name
//! and command line shortened. It pins the format, so it is never made again.

mod compare;
mod page;
mod reading;
mod report;

use std::fs;

use serde_json::Value;

use super::support::{Sandbox, fixture};

/// Markup in every format, a formula, and a terminal's escape code.
const HOSTILE: &str = "=1+1|</pre></text><img src=x onerror=alert(1)>'\"[a](b)\u{1b}[2J\n# x";

fn text_of(name: &str) -> String {
    fs::read_to_string(fixture(&format!("saved_runs/{name}.json"))).unwrap()
}

fn real() -> Value {
    serde_json::from_str(&text_of("version-1")).unwrap()
}

fn minimal() -> Value {
    serde_json::from_str(&text_of("minimal")).unwrap()
}

/// The real run, with [`HOSTILE`] before all of its free text.
fn hostile() -> Value {
    fn infect(value: &mut Value, name: &str) {
        match value {
            _ if ["lang", "placement", "status", "verdict"].contains(&name) => {}
            Value::String(text) => text.insert_str(0, HOSTILE),
            Value::Array(items) => items.iter_mut().for_each(|item| infect(item, name)),
            Value::Object(fields) => {
                fields.iter_mut().for_each(|(name, field)| infect(field, name));
                if ["figures", "vulnerabilities"].contains(&name) {
                    let value = fields.values().next().cloned();
                    fields.extend(value.map(|value| (HOSTILE.to_owned(), value)));
                }
            }
            _ => {}
        }
    }
    let mut run = real();
    infect(&mut run, "");
    run
}

fn rows(run: &mut Value) -> &mut Vec<Value> {
    run["rows"].as_array_mut().unwrap()
}

/// A folder with these runs in it, as `a.json`, `b.json` and so on.
fn holding(runs: &[&Value]) -> Sandbox {
    let sandbox = Sandbox::new();
    for (run, name) in runs.iter().zip('a'..) {
        sandbox.write(&format!("{name}.json"), run.to_string());
    }
    sandbox
}
