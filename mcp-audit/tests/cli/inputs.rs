//! `init`, in a made-up home.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use mcp_audit_targets::target::read_list;
use tempfile::TempDir;

const CURSOR: &str = r#"{"mcpServers": {
  "search": {"command": "npx -y search-mcp", "env": {"SEARCH_API_KEY": "swordfish", "LOG_LEVEL": "info"}},
  "tickets": {"url": "https://tickets.example/mcp?key=swordfish"}}}"#;
const PROJECT: &str =
    r#"{"mcpServers": {"notes": {"command": "node", "args": ["notes.js", "~/Documents/notes"]}}}"#;

/// A home with a project in it.
struct Home(TempDir);

impl Home {
    fn with(files: &[(&str, &str)]) -> Self {
        let home = Self(TempDir::new().unwrap());
        fs::create_dir(home.project()).unwrap();
        for (name, contents) in files {
            let path = home.0.path().join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, contents).unwrap();
        }
        home
    }

    fn project(&self) -> PathBuf {
        self.0.path().join("project")
    }

    fn list(&self) -> PathBuf {
        self.project().join("mcp-audit.toml")
    }

    /// The exit status, stdout and stderr.
    fn init(&self, args: &[&str]) -> (i32, String, String) {
        let mut command = Command::new(env!("CARGO_BIN_EXE_mcp-audit"));
        let output =
            command.current_dir(self.project()).env("HOME", self.0.path()).arg("init").args(args).output();
        let (output, text) = (output.unwrap(), |bytes| String::from_utf8(bytes).unwrap());
        (output.status.code().unwrap(), text(output.stdout), text(output.stderr))
    }
}

fn contents(path: &Path) -> String {
    fs::read_to_string(path).unwrap()
}

#[test]
fn init_lists_what_it_finds_without_secrets_or_host_paths() {
    let home =
        Home::with(&[(".cursor/mcp.json", CURSOR), ("project/.mcp.json", PROJECT), ("project/notes.js", "")]);
    let (status, stdout, stderr) = home.init(&[]);
    assert_eq!((status, stderr.as_str()), (0, ""));
    assert!(stdout.contains("tickets  skipped, remote: it runs at tickets.example"), "{stdout}");
    assert!(
        stdout.contains("Wrote mcp-audit.toml with 2 servers") && !stdout.contains("swordfish"),
        "{stdout}"
    );
    let written = contents(&home.list());
    assert_eq!(
        written.split_once("\n\n").unwrap().1,
        r#"# notes, from ./.mcp.json
[[server]]
target = "./notes.js"
args = ["$WORK"]

# search, from ~/.cursor/mcp.json
[[server]]
target = "npm:search-mcp"
env = ["SEARCH_API_KEY"]
settings = { LOG_LEVEL = "info" }

# Skipped:
#   tickets, from ~/.cursor/mcp.json: remote: it runs at tickets.example, which is not contacted
"#
    );
    assert_eq!(read_list(&home.list()).unwrap().len(), 2);
}

#[test]
fn init_replaces_a_list_only_when_told_to() {
    let home = Home::with(&[(".cursor/mcp.json", CURSOR), ("project/mcp-audit.toml", "# mine")]);
    let (status, _, stderr) = home.init(&[]);
    assert!(status == 2 && stderr.contains("--force"), "{stderr}");
    let (status, printed, _) = home.init(&["--out", "-"]);
    assert_eq!((status, contents(&home.list())), (0, "# mine".into()));
    assert_eq!(home.init(&["--force"]).0, 0);
    assert_eq!(contents(&home.list()), printed);
}

#[test]
fn init_writes_nothing_when_it_has_nothing_to_list() {
    let remote = r#"{"servers": {"a": {"url": "https://a.example"}}}"#;
    let home =
        Home::with(&[("project/remote.json", remote), ("project/broken.json", "{\n\"a\": swordfish}")]);
    for (args, said) in [
        (&[][..], "name one with --config FILE"),
        (&["--config", "remote.json"], "it runs at a.example"),
        (&["--config", "broken.json"], "broken.json:2: not valid JSON"),
        (&["--config", "absent.json"], "absent.json: cannot read it"),
    ] {
        let (status, _, stderr) = home.init(args);
        assert!(status == 2 && stderr.contains(said) && !stderr.contains("swordfish"), "{stderr}");
        assert!(!home.list().exists());
    }
}
