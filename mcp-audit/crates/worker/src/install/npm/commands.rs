//! Runs npm so that none of a package's code runs.

use mcp_audit_model::program::Command;
use mcp_audit_targets::package::DOWNLOADS;
use mcp_audit_targets::sources::Sources;

use crate::install::failure::{Failure, tool_failure};
use crate::install::sandbox::FetchSandbox;

/// `--ignore-scripts` alone still lets npm run `prepare` for git and folder dependencies, so it also gets
/// no git and no shell.
const NO_CODE: [&str; 3] = ["--ignore-scripts", "--git=/bin/false", "--script-shell=/bin/false"];
const PLAINLY: [&str; 6] = [
    "--no-audit",
    "--no-fund",
    "--loglevel=error",
    "--logs-max=0",
    "--fetch-retry-mintimeout=1000",
    "--fetch-retry-maxtimeout=5000",
];

/// Where the registries are, in the form of options that npm and pnpm share.
pub(super) fn registries(sources: &Sources) -> impl Iterator<Item = String> {
    let scopes = sources.others.iter().map(|(scope, url)| format!("--{scope}:registry={url}"));
    sources.main.iter().map(|url| format!("--registry={url}")).chain(scopes)
}

pub(super) async fn npm(
    sandbox: &mut impl FetchSandbox,
    sources: &Sources,
    folder: &str,
    words: &[&str],
) -> Result<Vec<u8>, Failure> {
    let mut command = Command::new(folder, &[&["npm"][..], &NO_CODE, &PLAINLY].concat());
    command.args.push(format!("--cache={DOWNLOADS}"));
    command.args.extend(registries(sources));
    // A version that was published a minute ago must not hide behind a cached list.
    command.args.extend([&["--prefer-online"], words].concat().into_iter().map(String::from));
    command.env.insert("NODE_COMPILE_CACHE".into(), format!("{DOWNLOADS}/compiled"));
    let output = sandbox.run(&command).await?;
    if output.succeeded() {
        return Ok(output.stdout);
    }
    let stderr = String::from_utf8_lossy(&output.stderr);
    let known = [
        ("code E404", "the registry does not have it, or a dependency; check the name and version"),
        (
            "code ETARGET",
            "the registry has no such version of it or of a dependency; check the version and --as-of",
        ),
        ("code E401", "the registry wants credentials; run `npm login`"),
        ("code EUSAGE", "its lockfile does not match its package.json; run `npm install` in the project"),
        ("code EINTEGRITY", "a download does not have the hash that the lockfile or the registry gives"),
        ("code E403", "a download was refused"),
        ("/bin/false", "it depends on a git repository, and only registries can be reached"),
    ];
    let cause = known.into_iter().find(|(sign, _)| stderr.contains(sign)).map(|(_, cause)| cause.to_owned());
    Err(tool_failure(sandbox, cause.unwrap_or_else(|| format!("npm {}", output.ending())), &output))
}
