//! The person who ran mcp-audit, which under sudo is not the user that it runs as.

use std::ffi::OsStr;
use std::io::Read;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::time::Duration;
use std::{env, fs};

use anyhow::{Context, Result, bail, ensure};
use nix::sys::signal::{Signal, kill};
use nix::unistd::{Pid, Uid, User};

/// How long one of the user's own programs may take to answer a question.
const ANSWER_LIMIT: Duration = Duration::from_secs(60);

/// The user behind sudo, if there is one.
fn sudo_user() -> Option<User> {
    let uid = env::var("SUDO_UID").ok()?.parse().ok().filter(|_| Uid::effective().is_root())?;
    User::from_uid(Uid::from_raw(uid)).ok()?
}

/// A temporary folder that the user's own programs can write to.
pub(crate) fn own_folder() -> Result<tempfile::TempDir> {
    let folder = tempfile::TempDir::new().context("cannot make a temporary folder")?;
    sudo_user().map(|user| nix::unistd::chown(folder.path(), Some(user.uid), Some(user.gid))).transpose()?;
    Ok(folder)
}

pub fn which(program: &str) -> Option<PathBuf> {
    env::split_paths(&env::var_os("PATH")?).map(|folder| folder.join(program)).find(|path| path.is_file())
}

/// Runs one of the user's own programs as that user, with their configuration, and returns its stdout.
pub fn ask(program: impl AsRef<OsStr>, args: &[&str]) -> Result<String> {
    ask_within(ANSWER_LIMIT, program, args)
}

pub fn ask_within(limit: Duration, program: impl AsRef<OsStr>, args: &[&str]) -> Result<String> {
    let name = program.as_ref().display().to_string();
    let mut command = Command::new(program);
    command.args(args).stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::null());
    if let Some(user) = sudo_user() {
        command.uid(user.uid.as_raw()).gid(user.gid.as_raw()).env("HOME", user.dir);
    }
    let mut child = command.spawn().with_context(|| format!("cannot run {name}"))?;
    let mut stdout = child.stdout.take().context("stdout was piped")?;
    let (sender, receiver) = mpsc::channel();
    std::thread::spawn(move || {
        let mut text = String::new();
        sender.send(stdout.read_to_string(&mut text).map(|_| text))
    });
    let Ok(answer) = receiver.recv_timeout(limit) else {
        kill_with_descendants(Pid::from_raw(child.id().try_into()?));
        child.wait()?;
        bail!("`{name} {}` did not answer within {limit:?}", args.join(" "));
    };
    let status = child.wait()?;
    ensure!(status.success(), "`{name} {}` failed ({status}); run it yourself to see why", args.join(" "));
    Ok(answer?.trim().to_owned())
}

/// A process group would be simpler, but would cut ssh's questions and Ctrl-C off from the terminal.
fn kill_with_descendants(process: Pid) {
    // Once stopped, it starts no more, and reaps none whose id could then be another's.
    let _ = kill(process, Signal::SIGSTOP);
    for thread in fs::read_dir(format!("/proc/{process}/task")).into_iter().flatten().flatten() {
        let children = fs::read_to_string(thread.path().join("children")).unwrap_or_default();
        children
            .split_whitespace()
            .filter_map(|id| id.parse().ok())
            .map(Pid::from_raw)
            .for_each(kill_with_descendants);
    }
    let _ = kill(process, Signal::SIGKILL);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_program_is_ended_with_all_that_it_started() {
        let script = r#"sh -c 'exec 3<&0; (echo; read _ <&3; echo survived) & wait'; :"#;
        let mut command = Command::new("sh");
        let mut child =
            command.args(["-c", script]).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let (mut stdout, mut rest) = (child.stdout.take().unwrap(), String::new());
        stdout.read_exact(&mut [0]).unwrap();
        kill_with_descendants(Pid::from_raw(child.id().try_into().unwrap()));
        // This closes its input, which is all that a survivor waits for.
        child.wait().unwrap();
        stdout.read_to_string(&mut rest).unwrap();
        assert_eq!(rest, "");
    }
}
