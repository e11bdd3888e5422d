//! Follows `docs/walk-through.md` as its reader would, and then calls the wrapped server.

use std::path::Path;
use std::process::Command;
use std::{env, fs};

use regex::Regex;
use serde_json::{Value, json};

use super::laptop::{Laptop, PROGRAM, USER, on_a_laptop};
use super::sent;
use crate::support::run;

const PAGE: &str = include_str!("../../../../docs/walk-through.md");

/// Runs a line in the user's shell, or after `sudo` in root's. Returns its status and all that it printed.
fn type_in(laptop: &Laptop, line: &str) -> (i32, String) {
    let (mut shell, line) = match line.strip_prefix("sudo ") {
        Some(line) => {
            let mut shell = Command::new("sh");
            shell.envs(["SUDO_UID", "SUDO_GID"].map(|name| (name, USER.to_string())));
            shell.env_remove("SUDO_USER").env("MCP_AUDIT_RUNTIME", "embedded").env("NO_COLOR", "1");
            (shell, line)
        }
        None => (laptop.command("sh"), line),
    };
    let path = format!("{}:{}", Path::new(PROGRAM).parent().unwrap().display(), env::var("PATH").unwrap());
    let output =
        run(shell.current_dir(&laptop.project).env("PATH", path).args(["-c", &format!("{line} 2>&1")]));
    (output.code, output.stdout)
}

fn follow(laptop: &Laptop, session: &str) {
    let (session, status) = session.split_once("$ echo $?\n").unwrap_or((session, "0"));
    let steps = Vec::from_iter(session.strip_prefix("$ ").unwrap().split("\n$ "));
    for (number, step) in steps.iter().enumerate() {
        let mut shown = step.lines();
        let line = shown.next().unwrap();
        let (code, printed) = type_in(laptop, line);
        let expected = if number + 1 == steps.len() { status.trim().parse().unwrap() } else { 0 };
        assert_eq!(code, expected, "{line}\n{printed}");
        let mut lines = printed.lines();
        for shown in shown {
            let pattern = Regex::new(&format!("^{}$", regex::escape(shown).replace('…', ".*"))).unwrap();
            assert!(
                lines.any(|line| pattern.is_match(line)),
                "{line} does not print\n{shown}\nbut\n{printed}"
            );
        }
    }
}

#[test]
fn the_walk_through_prints_what_it_shows_and_leaves_a_server_that_works() {
    on_a_laptop(|laptop| {
        for block in PAGE.split("```").skip(1).step_by(2) {
            let (kind, text) = block.split_once('\n').unwrap();
            match kind.split_once(' ') {
                Some((_, file)) => _ = laptop.write(&format!("project/{file}"), text),
                None => follow(laptop, text),
            }
        }
        let config: Value =
            serde_json::from_slice(&fs::read(laptop.project.join(".mcp.json")).unwrap()).unwrap();
        let entry = &config["mcpServers"]["exa"];
        assert_eq!(entry["args"][0], "run");
        laptop.internet.as_internet(|| {
            let (got, log) = laptop.drive("js", entry, &json!([["web_search_exa", { "query": "otters" }]]));
            assert!(!format!("{got} {log}").contains("mcp-audit: "), "{got} {log}");
            let (seen, key) = (laptop.internet.seen(), entry["env"]["EXA_API_KEY"].as_str().unwrap());
            assert!(seen.requests().iter().any(|it| sent(it).contains(key)), "{seen:?}");
        });
    });
}
