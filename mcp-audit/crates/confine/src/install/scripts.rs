//! Runs install scripts in jails, with the hosts that the audit's install showed and nothing of the user's.

use std::sync::Arc;

use anyhow::{Result, ensure};
use mcp_audit_model::layout::{APP, TMP};
use mcp_audit_model::manifest::{GapCode, Manifest};
use mcp_audit_model::program::Command;
use mcp_audit_model::text::last_lines;
use mcp_audit_targets::package::Installed;
use mcp_audit_targets::permits::Permits;
use mcp_audit_worker::install::ProgramOutput;
use mcp_audit_worker::jobs::for_building;

use super::fetching::{Site, run_to_its_end};
use crate::grants::Grants;
use crate::guard::Guard;
use crate::jail::{Launch, in_environment};
use crate::log::Log;
use crate::network::{Network, event_loop};
use crate::options::Options;

pub(super) fn run(installed: &Installed, manifest: &Manifest, site: &Site<'_>, log: &Log) -> Result<()> {
    let grants = Grants::new(Permits::of_install(manifest), &Options::default());
    let guard = Arc::new(Guard::new(grants.with_registries(&installed.registries), log.clone()));
    let run = |command: &Command| event_loop()?.block_on(confined(command, &guard, site));
    for script in &installed.scripts {
        let mut command = script.command.clone();
        // An audit builds in haste, and this build is for use.
        command
            .env
            .extend(for_building(script).into_iter().map(|(name, value)| (name, value.replace("-O0 ", ""))));
        let mut output = run(&command)?;
        if let Some(then) = script.then.as_ref().filter(|_| output.succeeded()) {
            output = run(then)?;
        }
        let (hook, package) = (&script.script.hook, &script.script.package);
        let failed_then =
            manifest.gaps.iter().any(|it| it.code == GapCode::InstallScriptFailed && it.subject == *package);
        let said = last_lines(&String::from_utf8_lossy(&output.stderr)).join("\n");
        ensure!(
            output.succeeded() || failed_then,
            "the {hook} script of {package} {}\n{said}",
            output.ending()
        );
    }
    if installed.runtime.starts_with("python") {
        // The tree will be read-only, so Python could not keep what it compiles. A file that fails is never imported.
        run(&Command::new(TMP, &["python3", "-I", "-m", "compileall", "-qq", "-j0", APP]))?;
    }
    Ok(())
}

async fn confined(command: &Command, guard: &Arc<Guard>, site: &Site<'_>) -> Result<ProgramOutput> {
    let (jail, sockets) = site.open(None)?;
    let network = Network::start(guard.clone(), jail.clone(), sockets)?;
    let command = in_environment(command, site.toolchain);
    let launch = Launch { command, certificates: network.certificates(), programs: None };
    let serving = network.clone();
    run_to_its_end(jail, launch, move |attempt| network.judge(&attempt), move |it| serving.serve(it)).await
}
