//! Which program each process is running.

use std::collections::HashMap;

use mcp_audit_model::evidence::Exec;

use super::normalize::{Normalizer, bare_name, file_name};

/// The most live processes that are told apart. Facts of further ones name no program.
const PROCESS_LIMIT: usize = 1 << 16;
const SHELLS: [&str; 10] = ["sh", "bash", "dash", "ash", "zsh", "ksh", "csh", "tcsh", "fish", "busybox"];
const LANGUAGES: [&str; 2] = ["node", "python"];

#[derive(Debug, Clone, Default)]
pub(super) struct Process {
    /// Absent for the entry point, and for its forks until they run something else.
    pub program: Option<String>,
    /// How it appears under the container's `/proc`. A fork keeps its parent's.
    pub inner_pid: u32,
    /// The inner pid of the process that started it.
    pub inner_parent: u32,
    /// Whether it is a part of Chromium.
    pub is_browser: bool,
    /// The script that `#!/usr/bin/env` is about to hand to its interpreter.
    script: Option<String>,
}

#[derive(Debug, Default)]
pub(super) struct Processes {
    live: HashMap<u32, Process>,
    /// Whether the next exec is a launch's entry point.
    launching: bool,
}

impl Processes {
    pub(super) fn launch(&mut self) {
        self.live.clear();
        self.launching = true;
    }

    pub(super) fn get(&self, pid: u32) -> Option<&Process> {
        self.live.get(&pid)
    }

    pub(super) fn fork(&mut self, parent: u32, child: u32) {
        let process = self.get(parent).cloned().unwrap_or_default();
        self.insert(child, process);
    }

    pub(super) fn exit(&mut self, pid: u32) {
        self.live.remove(&pid);
    }

    /// The process that is making this exec, as it was before.
    pub(super) fn caller(&self, pid: u32, exec: &Exec) -> Process {
        self.get(pid).or_else(|| self.get(exec.parent)).cloned().unwrap_or_default()
    }

    /// Whether this exec only starts the entry point, or the interpreter of a script that was just run.
    pub(super) fn is_start_up(&self, pid: u32, exec: &Exec) -> bool {
        let script = self.get(pid).and_then(|process| process.script.as_deref());
        let interprets =
            |script| exec.args.iter().any(|arg| file_name(arg) == script) || exec.image.is_empty();
        self.launching || (is_interpreter(&exec.path) && script.is_some_and(interprets))
    }

    /// Notes an exec that succeeded.
    pub(super) fn exec(&mut self, pid: u32, exec: &Exec, normalizer: &Normalizer<'_>) {
        let caller = self.caller(pid, exec);
        let program = if self.is_start_up(pid, exec) || continues_browser(&caller, exec) {
            caller.program
        } else {
            Some(normalizer.program(&exec.path))
        };
        let through_env = file_name(&exec.path) != "env" && file_name(&exec.image) == "env";
        let inner_parent =
            if caller.inner_pid == exec.inner_pid { caller.inner_parent } else { caller.inner_pid };
        let script = through_env.then(|| file_name(&exec.path).to_owned());
        self.launching = false;
        self.insert(
            pid,
            Process {
                program,
                inner_pid: exec.inner_pid,
                inner_parent,
                is_browser: is_browser(exec),
                script,
            },
        );
    }

    fn insert(&mut self, pid: u32, process: Process) {
        if self.live.len() < PROCESS_LIMIT || self.live.contains_key(&pid) {
            self.live.insert(pid, process);
        }
    }
}

/// Whether a program, named by its path or its bare name, is a shell.
pub fn is_shell(program: &str) -> bool {
    SHELLS.contains(&file_name(program))
}

fn is_browser(exec: &Exec) -> bool {
    exec.image.starts_with("/usr/lib/chromium/")
}

/// Whether Chromium is starting another part of itself, or is being started by the script of its name.
pub(super) fn continues_browser(caller: &Process, exec: &Exec) -> bool {
    let is_script =
        |program: &str| ["chrom", "headless_shell"].iter().any(|name| file_name(program).contains(name));
    is_browser(exec) && (caller.is_browser || caller.program.as_deref().is_some_and(is_script))
}

fn is_interpreter(path: &str) -> bool {
    is_shell(path) || LANGUAGES.contains(&bare_name(path).as_str())
}

/// The arguments, without the program's own name.
pub(super) fn arguments(exec: &Exec) -> &[String] {
    exec.args.get(1..).unwrap_or_default()
}
