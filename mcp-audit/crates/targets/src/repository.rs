//! One commit of a git repository, as a tar archive. The user's own git fetches it, with their credentials.
//!
//! Nothing is checked out, so no hook or filter runs, and no link or submodule is made.

use std::fs::{self, File};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use mcp_audit_model::text::last_lines;

use crate::invoker;

const TIME_LIMIT: Duration = Duration::from_secs(10 * 60);

/// `$1` is an empty folder, `$2` the address and `$3` the reference. `$4` is not empty if that may be a commit,
/// which not every host gives by itself. No file may pass 1 GiB.
const FETCH: &str = r#"
cd "$1"
exec 2>errors
ulimit -f 2097152
export GIT_DIR=. GIT_TERMINAL_PROMPT=0 GIT_ALLOW_PROTOCOL=https:http:ssh:git:file GIT_NO_REPLACE_OBJECTS=1
git init --quiet --bare --template=
mkdir info
echo '* -export-ignore -export-subst -filter' >info/attributes
fetch() {
    git -c core.hooksPath=/dev/null -c fetch.unpackLimit=1 -c gc.auto=0 -c maintenance.auto=false \
        fetch --quiet --no-tags --no-recurse-submodules "$@"
}
wanted=FETCH_HEAD
if ! fetch --depth=1 -- "$2" "$3"; then
    exec 2>errors
    if [ "$4" ]; then fetch -- "$2" '+refs/*:refs/theirs/all/*'; wanted=$3; else fetch -- "$2" "$3"; fi
fi
git rev-parse --verify "$wanted^{commit}"
git archive --format=tar --output=tree.tar "$wanted"
"#;

pub struct Checkout {
    pub commit: String,
    /// A stranger chose what is in it, so root does not read it.
    pub tree: File,
}

pub fn fetch(url: &str, reference: Option<&str>) -> Result<Checkout> {
    invoker::which("git").context("git is not on PATH; install it")?;
    let (reference, bare) = (reference.unwrap_or("HEAD"), invoker::own_folder()?);
    let is_hex = reference.len() >= 7 && reference.bytes().all(|byte| byte.is_ascii_hexdigit());
    let folder = bare.path().to_string_lossy();
    let args = ["-ec", FETCH, "sh", &folder, url, reference, if is_hex { "commit" } else { "" }];
    let commit = invoker::ask_within(TIME_LIMIT, "sh", &args).map_err(|_| {
        let said =
            String::from_utf8_lossy(&fs::read(bare.path().join("errors")).unwrap_or_default()).into_owned();
        let said = last_lines(&said).into_iter().find(|line| line.starts_with("fatal:"));
        let cause = said.unwrap_or("it is over 1 GiB, or took over 10 minutes".into());
        anyhow!(
            "git cannot fetch {reference} ({cause}); check the address, the reference and your credentials"
        )
    })?;
    // A branch may be named like a commit.
    ensure!(
        reference.len() < 40 || !is_hex || commit.eq_ignore_ascii_case(reference),
        "{reference} is not a commit"
    );
    Ok(Checkout { commit, tree: File::open(bare.path().join("tree.tar"))? })
}
