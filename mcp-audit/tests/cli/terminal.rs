//! Colour, closed pipes, errors, and what a shell and `man` are given.

use std::fs;
use std::path::Path;
use std::process::Command;

use tempfile::TempDir;

use crate::support::{command, run, succeed};

fn show() -> Command {
    let mut command = command(Path::new(env!("CARGO_MANIFEST_DIR")));
    command.args(["show", "../fuzz/seeds/manifest/small"]);
    command
}

#[test]
fn no_color_wins_even_where_colour_is_forced() {
    assert!(succeed(show().env_remove("NO_COLOR").env("CLICOLOR_FORCE", "1")).contains('\x1b'));
    assert!(!succeed(show().env("CLICOLOR_FORCE", "1")).contains('\x1b'));
    assert!(!succeed(show().env_remove("NO_COLOR").env_remove("CLICOLOR_FORCE")).contains('\x1b'));
}

#[test]
fn closed_pipes_change_no_status() {
    let closed = || std::io::pipe().unwrap().1;
    for (args, status) in [("--help", 0), ("schema", 0), ("completions bash", 0), ("show absent.json", 2)] {
        let output = run(command(Path::new(".")).args(args.split(' ')).stdout(closed()).stderr(closed()));
        assert_eq!(output.code, status, "{args}");
    }
    assert_eq!(run(show().arg("--fail-on=low").stdout(closed())).code, 1);
}

#[test]
fn an_error_that_quotes_a_manifest_stays_text() {
    let folder = TempDir::new().unwrap();
    fs::write(folder.path().join("m.json"), r#"{"schema": 1, "status": "\u001b[2J"}"#).unwrap();
    let output = run(command(folder.path()).args(["show", "m.json"]));
    assert!(output.code == 2 && output.stderr.contains(r"\u{1b}[2J"), "{output:?}");
}

#[test]
fn completions_and_man_pages_have_the_commands_and_not_the_internal_roles() {
    let folder = TempDir::new().unwrap();
    let script = succeed(command(folder.path()).args(["completions", "bash"]));
    fs::write(folder.path().join("script"), script).unwrap();
    let ask = r#". ./script; COMP_WORDS=("$0" "$@"); COMP_CWORD=$#
        $(complete -p "$0" | grep -o '_mcp[^ ]*') "$0" "${@: -1}" "${COMP_WORDS[-2]}"; echo "${COMPREPLY[@]}""#;
    let offer = |words: &[&str]| {
        succeed(Command::new("bash").args(["-c", ask, "mcp-audit"]).args(words).current_dir(&folder))
    };
    let commands = offer(&[""]);
    assert!(commands.contains(" audit show ") && !commands.contains("__"), "{commands}");
    assert_eq!(offer(&["audit", "--min"]), "--min-coverage");
    assert_eq!(offer(&["cache", "prune", "--keep"]), "--keep-days");

    succeed(command(folder.path()).args(["man", "man1"]));
    let page = |name: &str| fs::read_to_string(folder.path().join("man1").join(name)).unwrap();
    assert!(page("mcp-audit-audit.1").contains(r"\-\-min\-coverage"));
    assert!(!page("mcp-audit.1").contains("__worker"));
}
