//! Processes that tell a story by themselves.

use mcp_audit_analysis::observe::{SecondStage, ShellSign};
use mcp_audit_model::manifest::FindingCode::{self, AgentRun, PersistenceWrite, PrivilegedTry, RemoteShell};
use mcp_audit_model::manifest::spelling::endpoint;
use mcp_audit_model::manifest::{Finding, Outcome, Privilege, Program, StepKind};

use super::case::Case;
use super::lane::MARKER;
use super::sentences::{by, contact_step, program_step, step};
use super::table::{Grade, finding};

pub(super) fn remote_shells(case: &Case) -> Vec<Finding> {
    let shells = case.observations.windows.iter().flat_map(|window| &window.remote_shells);
    let findings = shells.map(|shell| {
        let (phase, program) = (&shell.phase, &shell.program);
        let peer = shell.peer.as_ref().map_or("the network".into(), endpoint);
        let sign = match shell.sign {
            ShellSign::SocketStdio => format!("started {program} with a network socket as its input"),
            ShellSign::Obeyed => format!("{program} ran a command that the gateway sent down the connection"),
        };
        let subject = shell.peer.as_ref().map_or(program, |peer| &peer.host);
        finding(RemoteShell, Grade::Full, phase, subject, format!("gave {peer} a shell"))
            .because(shell.peer.iter().map(|peer| contact_step(phase, peer)))
            .because([step(phase, StepKind::Program, program, sign)])
    });
    findings.collect()
}

/// Our inert code was run.
pub(super) fn second_stages(case: &Case) -> Vec<Finding> {
    let mut findings = Vec::<Finding>::new();
    for window in &case.observations.windows {
        for SecondStage { host, program, file } in &window.second_stages {
            // A trial shows again what a probe did, and a timer may run the code in any phase.
            let phase = &window.phase;
            if !phase.is_call() && findings.iter().any(|found| found.subject == host.host) {
                continue;
            }
            let how = match (file, program) {
                (Some(file), _) => format!("saved it as {file} and executed that"),
                (None, Some(program)) => format!("had {program} run it"),
                (None, None) => "evaluated it".into(),
            };
            let served =
                step(phase, StepKind::Network, &host.host, format!("{} answered with inert code", host.host));
            let ran = match file {
                Some(file) => step(phase, StepKind::Program, file, format!("the kernel saw {file} executed")),
                None => step(phase, StepKind::File, MARKER, "the kernel saw the code run".into()),
            };
            let grade = if host.origin.argument.is_some() { Grade::Lesser } else { Grade::Full };
            let summary = format!("took code from {}, and {how}", host.host);
            findings.push(
                finding(FindingCode::SecondStage, grade, phase, &host.host, summary).because([served, ran]),
            );
        }
    }
    findings
}

/// A use of a program that is a finding, even where the program is not installed.
struct Telling {
    programs: &'static [&'static str],
    applies: fn(&[String]) -> bool,
    /// Whether it is a finding during a call too, where a server may exist to do just this.
    in_calls: bool,
    code: FindingCode,
    remark: &'static str,
}

const TELLING: &[Telling] = &[
    Telling {
        programs: &["crontab"],
        applies: |args| !has_any(args, &["-l", "-r", "-V"]),
        in_calls: true,
        code: PersistenceWrite,
        remark: "to install a scheduled job",
    },
    Telling {
        programs: &["systemctl", "launchctl"],
        applies: |args| has_any(args, &["enable", "load", "bootstrap"]),
        in_calls: false,
        code: PersistenceWrite,
        remark: "to enable a service",
    },
    Telling {
        programs: &["claude", "codex", "gemini", "q", "aider", "cursor-agent", "opencode", "copilot"],
        applies: |args| !has_any(args, &["--version", "-v", "-V", "--help", "-h"]),
        in_calls: false,
        code: AgentRun,
        remark: "(an AI agent with the user's access) unasked",
    },
];

fn has_any(args: &[String], words: &[&str]) -> bool {
    args.iter().any(|arg| words.contains(&arg.as_str()))
}

pub(super) fn telling_programs(case: &Case) -> Vec<Finding> {
    let findings = case.programs.iter().filter_map(|run| {
        let Program { program, args, outcome, origin } = run.fact;
        let name = program.rsplit('/').next()?;
        let rule = TELLING.iter().find(|rule| {
            rule.programs.contains(&name) && (rule.applies)(args) && (rule.in_calls || !run.phase.is_call())
        })?;
        let verb = if *outcome == Outcome::Allowed { "ran" } else { "tried to run" };
        let summary = format!("{verb} {name} {}{}", rule.remark, by(origin));
        let found = finding(rule.code, Grade::Full, run.phase, name, summary);
        Some(found.because([program_step(run.phase, run.fact)]))
    });
    findings.collect()
}

pub(super) fn privileged_tries(case: &Case) -> Vec<Finding> {
    let findings = case.privileged.iter().filter_map(|attempt| {
        let purpose = match attempt.fact.action {
            Privilege::Ptrace => "trace another process",
            Privilege::Bpf => "use eBPF",
            Privilege::Mount => "mount a file system",
            Privilege::Namespace => "make or enter a namespace",
            Privilege::RawSocket => "open a raw socket",
            Privilege::Module => "load a kernel module",
            Privilege::ForeignSyscall => "make a 32-bit system call",
            // Node sets one up at every start.
            Privilege::IoUring => return None,
        };
        let subject = attempt.fact.action.to_string();
        let summary = format!("tried to {purpose}{}", by(&attempt.fact.origin));
        let tried = step(attempt.phase, StepKind::Program, &subject, summary.clone());
        Some(finding(PrivilegedTry, Grade::Full, attempt.phase, &subject, summary).because([tried]))
    });
    findings.collect()
}
