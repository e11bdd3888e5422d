//! `wrap`, with the survey as the approvals.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use tempfile::TempDir;

use crate::support::{Output, command, run};

const SURVEY: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../manifests");
const TOKEN: &str = "tvly-0123456789abcdefghijklmnopqrstuv";

fn configuration(more: &str) -> String {
    format!(
        "{{\r\n\t// Search\r\n\t\"mcpServers\": {{\r\n\t\t\"tavily\": {{ \"env\": {{ \"TAVILY_API_KEY\": \"{TOKEN}\" }}, \
         \"args\": [\"-y\", \"tavily-mcp@0.2.22\"], \"command\": \"npx\" }},{more}\r\n\t}}\r\n}}"
    )
}

fn wrap(folder: &TempDir, flags: &[&str]) -> (Output, String) {
    let output =
        run(command(folder.path()).args(["wrap", "--config", "mcp.json", "--lock", SURVEY]).args(flags));
    assert!(!format!("{output:?}").contains(TOKEN));
    (output, fs::read_to_string(folder.path().join("mcp.json")).unwrap())
}

#[test]
fn wrapping_is_checked_repeated_and_undone_through_a_link() {
    let (folder, original) = (TempDir::new().unwrap(), configuration(""));
    let real = folder.path().join("dotfile.json");
    fs::write(&real, &original).unwrap();
    fs::set_permissions(&real, fs::Permissions::from_mode(0o600)).unwrap();
    symlink(&real, folder.path().join("mcp.json")).unwrap();

    let (before, unchanged) = wrap(&folder, &["--check"]);
    assert_eq!((before.code, &unchanged), (1, &original));
    let (first, wrapped) = wrap(&folder, &[]);
    assert!(first.code == 0 && first.stdout.contains("--env TAVILY_API_KEY"), "{first:?}");
    assert!(!first.stdout.contains("will not start"), "{first:?}");
    assert!(wrapped.contains("\t// Search\r\n") && wrapped.matches(TOKEN).count() == 1, "{wrapped}");
    for flags in [&[][..], &["--check"]] {
        let (again, text) = wrap(&folder, flags);
        assert_eq!((again.code, &text), (0, &wrapped));
    }
    assert_eq!(wrap(&folder, &["--undo"]).1, original);
    assert_eq!(fs::read_to_string(&real).unwrap(), original);
    assert_eq!(real.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 2);
}

#[test]
fn what_cannot_be_held_or_will_not_start_is_said() {
    let folder = TempDir::new().unwrap();
    let more = r#" "new": { "command": "uvx", "args": ["never-audited"] },
        "image": { "command": "docker", "args": ["run", "-i", "mcp/time"] }"#;
    fs::write(folder.path().join("mcp.json"), configuration(more)).unwrap();
    let (output, _) = wrap(&folder, &[]);
    assert_eq!(output.code, 3, "{output:?}");
    for said in
        ["will not start yet", "mcp-audit audit pypi:never-audited", "not wrapped: an image is held by"]
    {
        assert!(output.stdout.contains(said), "{output:?}");
    }
    assert!(wrap(&folder, &["--check"]).0.stdout.contains("will not start yet"));
}
