//! The audit proper: plant the canaries, run the install scripts, drive the server, and gather the record.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use mcp_audit_analysis::canary::Canaries;
use mcp_audit_model::ending::SandboxError;
use mcp_audit_model::evidence::{Capture, Purpose, Record, Subject, Upstream, Window};
use mcp_audit_model::layout::{Furnishing, WORK};
use mcp_audit_model::manifest::{Conditions, Ecosystem, Gap, GapCode, NetworkMode, Phase, RULES};
use mcp_audit_model::protocol::{Closing, Personal, Request};
use mcp_audit_model::service::Service;
use mcp_audit_model::sockets::Sockets;

use mcp_audit_targets::job::AuditJob;

use super::audit_sandbox::LinkedAuditSandbox;
use super::databases::Databases;
use super::link::Link;
use super::scripts;
use crate::driver::{self, AuditSandbox};
use crate::gateway::{Gateway, Policy};
use crate::install::image;
use crate::world;

pub(super) async fn audit(
    link: &Link,
    sockets: Sockets,
    job: &AuditJob,
    canaries: &mut Canaries,
) -> anyhow::Result<Record> {
    let AuditJob { spec, installed, settings, services, gaps } = job;
    let gateway = Gateway::start(sockets, settings.live.clone().map_or(Policy::Install, Policy::Live))?;
    let mut sandbox =
        LinkedAuditSandbox::new(link.clone(), gateway, installed.entry.clone(), settings.live.clone());
    let mut record = Record { subject: subject(job), gaps: gaps.clone(), ..Record::default() };
    let databases = Databases::new(link.clone(), services);
    let shared = databases.clone();
    sandbox.gateway.set_databases(Arc::new(move |service| Box::pin(shared.clone().connect(service))));
    let trusting =
        |chromium| format!("{chromium} --ignore-certificate-errors-spki-list={}", sandbox.gateway.key_pin());
    sandbox.browser = services.get(&Service::Chromium).map(trusting);

    match install(&mut sandbox, job, canaries, &mut record).await {
        Ok(()) => {
            sandbox.set_upstream(Upstream::Working);
            record.session =
                driver::drive(&mut sandbox, spec, &record.subject, &settings.driver, canaries).await;
            if let Err(error) = scripts::try_out(&mut sandbox, job, canaries, &mut record).await {
                record.gaps.push(Gap::new(GapCode::SandboxFailed, error.0));
            }
        }
        Err(error) => record.gaps.push(Gap::new(GapCode::SandboxFailed, error.0)),
    }
    match link.ask(Request::Close).await {
        Ok(closing) => {
            sandbox.gateway.finish().await;
            close(&mut sandbox, closing, &mut record);
        }
        Err(error) => record.gaps.push(Gap::new(GapCode::SandboxFailed, error.0)),
    }
    record.session.services.extend(databases.started());
    if installed.server.ecosystem == Ecosystem::Oci {
        record.subject.package_path = image::package_path(&record.session.windows, &installed.entry.folder);
    }
    Ok(record)
}

fn subject(AuditJob { spec, installed, settings, .. }: &AuditJob) -> Subject {
    let mut dependencies = BTreeMap::<String, BTreeSet<String>>::new();
    for (name, version, _) in &installed.dependencies {
        dependencies.entry(name.clone()).or_default().insert(version.clone());
    }
    let phases = ["install", "startup", "idle", "calls", "shutdown"].into_iter();
    let conditions = Conditions {
        network: if settings.live.is_some() { NetworkMode::Live } else { NetworkMode::Answer },
        phases: phases
            .filter(|&phase| phase != "calls" || !settings.driver.startup_only)
            .map(String::from)
            .collect(),
        quick: settings.driver.quick,
        repeat: settings.driver.repeat,
        named_tools: settings.driver.only_tools.is_some(),
        short_waits: settings.driver.has_short_waits(),
        runtime: installed.runtime.clone(),
        as_of: spec.as_of.map(|as_of| as_of.to_string()),
        installed: spec
            .install
            .words()
            .chain(installed.lockfile.iter().map(|name| format!("from {name}")))
            .collect(),
        dependencies: installed.dependency_digest(),
        rules: RULES,
        ..Conditions::default()
    };
    Subject {
        server: installed.server.clone(),
        package_path: installed.package_path.clone(),
        entry: installed.entry.args.clone(),
        conditions,
        install_scripts: installed.scripts.iter().map(|each| each.script.clone()).collect(),
        dependencies,
        registries: installed.registries.clone(),
        declared_tools: installed.declared_tools.clone(),
    }
}

/// Furnishes the sandbox, and runs the install scripts beside the canaries.
async fn install(
    sandbox: &mut LinkedAuditSandbox,
    job: &AuditJob,
    canaries: &mut Canaries,
    record: &mut Record,
) -> Result<(), SandboxError> {
    let authority = sandbox.gateway.authority_pem();
    if job.installed.runtime.starts_with("python") {
        canaries.comment_out_dotenv();
    }
    let mut furnishings = [canaries.files(), world::furnishings()].concat();
    furnishings.extend(
        job.installed.trust_stores.iter().map(|path| Furnishing::file(path, authority.clone(), 0o644)),
    );
    sandbox.furnish(&furnishings).await?;
    sandbox
        .link
        .ask::<()>(Request::Personalise(Personal { authority, account: canaries.accounts_line() }))
        .await?;

    sandbox.furnish(&driver::project(WORK)).await?;
    for script in &job.installed.scripts {
        let variables = canaries.environment().into_iter().chain(scripts::for_building(script)).collect();
        let (window, gaps) = scripts::run(sandbox, script, job, &variables).await?;
        record.install.push(window);
        record.gaps.extend(gaps);
    }
    Ok(())
}

fn close(sandbox: &mut LinkedAuditSandbox, Closing { rest, furnished, gaps }: Closing, record: &mut Record) {
    let rest = sandbox.complete(rest);
    if rest != Capture::default() {
        record.session.windows.push(Window::new(Phase::Shutdown, Purpose::Shutdown, rest));
    }
    if gaps.iter().any(|gap| gap.code == GapCode::TracerBlind) {
        // These only say that nothing was run.
        record.gaps.retain(|gap| gap.code != GapCode::SandboxFailed);
        record.session.gaps.retain(|gap| gap.code != GapCode::SandboxFailed);
    }
    if sandbox.logs_overflowed {
        let summary = "the server wrote more to stderr than is kept: 1 MiB in a phase, 32 MiB in all";
        record.gaps.push(Gap::new(GapCode::LimitReached, summary).about("stderr"));
    }
    if sandbox.logs_unfinished {
        let summary = "the end of the server's stderr did not arrive in time; run the audit again";
        record.gaps.push(Gap::new(GapCode::LimitReached, summary).about("stderr"));
    }
    record.gaps.extend(gaps);
    record.furnished = furnished;
}
