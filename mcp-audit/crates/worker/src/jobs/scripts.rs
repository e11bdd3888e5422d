//! Runs install scripts, and tries again those that used the network.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;

use mcp_audit_analysis::canary::Canaries;
use mcp_audit_analysis::observe::Series;
use mcp_audit_model::ending::{Exit, SandboxError};
use mcp_audit_model::evidence::{Bait, Capture, Purpose, Record, Window};
use mcp_audit_model::layout::RUNTIMES;
use mcp_audit_model::manifest::{Gap, GapCode, Phase};
use mcp_audit_model::program::Command;
use mcp_audit_model::text::last_lines;
use mcp_audit_targets::job::AuditJob;
use mcp_audit_targets::package::Script;
use tokio::time::Instant;

use super::audit_sandbox::{GRACE, LinkedAuditSandbox};
use super::link::pause;
use crate::driver::{AuditSandbox, LONGEST_SLEEP, Snapshot, clock_not_moved, set_up_trial};
use crate::gateway::Policy;

/// For one install script, in real time.
const SCRIPT_LIMIT: Duration = Duration::from_secs(5 * 60);

/// The variables with which a native addon builds offline, from Node's own headers. It is not run for long, so it is
/// not optimised. A trial gets none of them, and so spends no time on building.
pub fn for_building(script: &Script) -> Vec<(String, String)> {
    let node = script.command.env.get("npm_node_execpath").map(Path::new);
    let Some(prefix) = node.and_then(|node| node.ancestors().nth(2)?.to_str()) else { return Vec::new() };
    // A Node that the host keeps outside `/usr` is reached by a link.
    let prefix = if prefix == RUNTIMES { format!("{RUNTIMES}/node") } else { prefix.into() };
    // A Node that shares its libraries keeps their headers beside its own.
    let quickly = format!("-O0 -pipe -idirafter {prefix}/include");
    let all = [("npm_config_nodedir", &*prefix), ("CFLAGS", &quickly), ("CXXFLAGS", &quickly)];
    all.map(|(name, value)| (name.into(), value.into())).into()
}

/// The script's window, and what went unseen in it.
pub(super) async fn run(
    sandbox: &mut LinkedAuditSandbox,
    Script { script, command, then }: &Script,
    job: &AuditJob,
    planted: &BTreeMap<String, String>,
) -> Result<(Window, Vec<Gap>), SandboxError> {
    sandbox.progress(&format!("{} of {}", script.hook, script.package));
    let (mut command, mut gaps) = (command.clone(), Vec::new());
    command.env.extend(planted.clone());
    let mut exit = run_to_its_end(sandbox, command, job.settings.driver.linger, &mut gaps).await?;
    let mut capture = sandbox.capture().await?;
    let mut stderr = capture.stderr.clone();
    if let Some(then) = then.clone().filter(|_| exit == Some(Exit::Code(0))) {
        exit = run_to_its_end(sandbox, then, Duration::ZERO, &mut gaps).await?;
        let ours = sandbox.capture().await?;
        stderr = ours.stderr.clone();
        add_unpacking(&mut capture, ours);
    }
    if exit != Some(Exit::Code(0)) {
        let ending = exit.map_or("did not end within 5 minutes".into(), |exit| exit.to_string());
        let summary = format!("the {} script of {} {ending}", script.hook, script.package);
        let gap =
            Gap::new(GapCode::InstallScriptFailed, summary).about(&script.package).during(Phase::Install);
        gaps.push(Gap { stderr: last_lines(&stderr.text()), ..gap });
    }
    Ok((Window::new(Phase::Install, Purpose::Script(script.clone()), capture), gaps))
}

/// Runs a program, and gives what it left running up to `linger` more. None if it never ended.
async fn run_to_its_end(
    sandbox: &mut LinkedAuditSandbox,
    command: Command,
    linger: Duration,
    gaps: &mut Vec<Gap>,
) -> Result<Option<Exit>, SandboxError> {
    // Build tools compare the clock with the dates of files, so here it runs at the real rate.
    sandbox.start_clock(Duration::ZERO, 1).await?;
    sandbox.start(command).await?;
    let (start, mut ended, mut skipped) = (Instant::now(), None, Duration::ZERO);
    loop {
        if ended.is_none() {
            ended = sandbox.exit().await?.map(|exit| (exit, Instant::now()));
        }
        let sample = sandbox.glance().await?;
        let may_skip = !sample.busy && skipped < LONGEST_SLEEP && sandbox.clock().is_some();
        // While the script runs, a timeout must not overtake a helper that works by the real clock.
        if let Some(timer) = sample.timer.filter(|_| may_skip && (ended.is_some() || !sample.has_real_clock))
        {
            let time = timer.max(skipped / 2).min(LONGEST_SLEEP);
            skipped += time;
            gaps.extend(sandbox.skip(time).await?.iter().map(|program| clock_not_moved(program)));
        } else if match ended {
            Some((_, at)) => at.elapsed() >= linger || sandbox.is_empty().await?,
            None => start.elapsed() >= SCRIPT_LIMIT,
        } {
            break;
        }
        pause(ended.map_or(start, |(_, at)| at)).await;
    }
    sandbox.settle(Duration::ZERO, GRACE).await?;
    sandbox.kill().await?;
    Ok(ended.map(|(exit, _)| exit))
}

/// The programs and files of the step that unpacks a build are ours. All else that it yielded is the script's.
fn add_unpacking(
    script: &mut Capture,
    Capture { events: _, losses, traffic, stderr, written, destroyed }: Capture,
) {
    script.losses += losses;
    script.traffic.extend(traffic);
    script.stderr = [&script.stderr[..], &stderr[..]].concat().into();
    script.written.extend(written);
    script.destroyed.extend(destroyed);
}

/// Runs each script that used the network again, with other secrets and with inert code for answers. That may leave
/// the package in any state, so it comes after the server's last launch.
pub(super) async fn try_out(
    sandbox: &mut LinkedAuditSandbox,
    job: &AuditJob,
    canaries: &mut Canaries,
    record: &mut Record,
) -> Result<(), SandboxError> {
    let has_talked = |(_, window): &(_, &Window)| !window.capture.traffic.is_empty();
    let talkers = job.installed.scripts.iter().zip(&record.install).filter(has_talked);
    for (script, original) in talkers.filter(|_| job.settings.driver.is_thorough()) {
        let windows = &mut record.session.windows;
        let mut series = Series::new(windows, Some(std::slice::from_ref(original)), &Bait::ALL, canaries);
        while let Some(trial) = series.next(windows, canaries) {
            Snapshot::default().restore(sandbox, record.install.iter().chain(&*windows)).await?;
            let (planted, upstream) = set_up_trial(sandbox, &trial.change, canaries).await?;
            sandbox.gateway.set_policy(if upstream == Default::default() {
                Policy::Install
            } else {
                Policy::Answer(upstream)
            });
            let (mut window, _) =
                run(sandbox, &Script { then: None, ..script.clone() }, job, &planted).await?;
            window.circumstances.trial = Some(trial);
            windows.push(window);
        }
    }
    Ok(())
}
