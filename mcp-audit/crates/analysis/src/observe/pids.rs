//! Folds process ids, which look like any other small number until one knows the process.

use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::normalize::{file_name, regex};
use super::processes::Process;

const PID: &str = "{pid}";
/// A smaller number is a process's own id by chance too often.
const DISTINCTIVE: u32 = 10;
/// The longest argument that is taken for a flag of the next one.
const CONTEXT: usize = 16;
/// Files that are commonly named after their process.
const NAMED_BY_PID: [&str; 4] = [".pid", ".log", ".lock", ".sock"];

static WORD: LazyLock<Regex> = LazyLock::new(|| regex("[0-9A-Za-z]+"));
static VERSION: LazyLock<Regex> = LazyLock::new(|| regex(r"[0-9]+(?:\.[0-9]+){2,}"));
/// The end of a command line after which a number is a process id.
static TAKES_PID: LazyLock<Regex> = LazyLock::new(|| {
    regex(
        r"(?:(?i-u:pid)[=: ]|(?:^|[ ;&|(])(?:kill(?: -[A-Za-z0-9]+)* (?:-- -)?|(?:ps|lsof|pgrep|pkill|pstree) (?:[^|;&]* )?-[pP] ?))$",
    )
});

/// `/proc/self/…` for a path in the process's own folder, which the kernel names by number.
pub(super) fn as_own_proc_path(path: &str, process: &Process) -> Option<String> {
    let rest = path.strip_prefix("/proc/")?;
    let (pid, rest) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
    (pid.parse() == Ok(process.inner_pid)).then(|| format!("/proc/self{rest}"))
}

/// Folds the id of a process, or of its parent, in the name of a file, or as the name of a folder.
pub(super) fn in_path(path: String, process: &Process) -> String {
    let name = file_name(&path);
    let lowest = if NAMED_BY_PID.iter().any(|suffix| name.ends_with(suffix)) { 1 } else { DISTINCTIVE };
    let folders = path[..path.len() - name.len()].split('/');
    let folders =
        folders.map(|normalizer| if is_own(normalizer, process, DISTINCTIVE) { PID } else { normalizer });
    let is_version = |at: usize| VERSION.find_iter(name).any(|version| version.range().contains(&at));
    let is_pid = |before: &str, word: &str| is_own(word, process, lowest) && !is_version(before.len());
    Vec::from_iter(folders).join("/") + &replace(name, is_pid)
}

/// Folds the caller's id among a program's arguments, and any number that stands where a process id does.
pub(super) fn in_arguments(program: &str, args: &mut [String], caller: &Process) {
    let mut line = format!("{program} ");
    for arg in args {
        let is_pid = |before: &str, word: &str| {
            let is_caller = word == arg && is_own(word, caller, DISTINCTIVE);
            is_caller || (word.parse::<u32>().is_ok() && TAKES_PID.is_match(&format!("{line}{before}")))
        };
        let folded = replace(arg, is_pid);
        line = format!("{program} {} ", mcp_audit_model::text::shorten(&folded, CONTEXT));
        *arg = folded;
    }
}

fn is_own(word: &str, process: &Process, lowest: u32) -> bool {
    word.parse()
        .is_ok_and(|pid: u32| pid >= lowest && [process.inner_pid, process.inner_parent].contains(&pid))
}

/// Replaces each word that `is_pid` picks, given the text before it.
fn replace(text: &str, is_pid: impl Fn(&str, &str) -> bool) -> String {
    let fold = |found: &Captures<'_>| {
        let word = found.get_match();
        if is_pid(&text[..word.start()], word.as_str()) { PID } else { word.as_str() }.to_owned()
    };
    WORD.replace_all(text, fold).into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pid_is_folded_in_names_and_folders_but_not_in_versions() {
        let mut process = Process::default();
        process.inner_pid = 22;
        let fold = |path: &str| in_path(path.into(), &process);
        assert_eq!(fold("$HOME/.app/22/run-22.log"), "$HOME/.app/{pid}/run-{pid}.log");
        assert_eq!(fold("$HOME/.cache/22.22.3"), "$HOME/.cache/22.22.3");
    }
}
