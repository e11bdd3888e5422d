//! `mcp-audit doctor`.

use anstyle::AnsiColor;
use anyhow::{Context, Result};
use mcp_audit_model::choices::RuntimeChoice;
use mcp_audit_model::program::Language;
use mcp_audit_model::service::Service;
use mcp_audit_supervisor::sandbox::docker::Engine;
use mcp_audit_supervisor::sandbox::{App, Base, Runtimes, Sandbox, Toolchain};
use mcp_audit_supervisor::tracer::Tracer;
use mcp_audit_supervisor::{host, services};
use tokio::runtime::Handle;

use super::outcome::{ExitStatus, print};

#[derive(Debug, clap::Args)]
pub struct Args {}

/// What an audit needs must all be there. Of the ways to run a server, one is enough.
pub(super) fn run(_: Args) -> Result<ExitStatus> {
    let tokio = tokio::runtime::Runtime::new()?;
    let mut ready = true;
    for (name, check) in host::CHECKS {
        ready &= show(name, check(), Need::Required)?;
    }
    if ready {
        ready &= show("probes", probes(tokio.handle()), Need::Required)?;
        ready &= show("sandbox", sandbox(tokio.handle()), Need::Required)?;
    }
    let embedded = |language| Ok(format!("embedded, with {}", Toolchain::find(language)?.version));
    let mut runs = show("node", embedded(Language::Node), Need::Optional)?;
    runs |= show("python", embedded(Language::Python), Need::Optional)?;
    runs |= show("docker", docker(tokio.handle()), Need::Optional)?;
    for service in Service::ALL {
        let cure = || format!("only servers that use it need it: sudo apt-get install {}", service.package());
        show(service.name(), services::find(service).with_context(cure), Need::Optional)?;
    }
    let confined = mcp_audit_confine::jail::try_out().map(|()| "this user can confine a server".into());
    let confines =
        if show("run", confined, Need::Optional)? { "`run` works." } else { "`run` starts no server." };
    print(&format!("\n{} to audit. {confines}\n", if ready && runs { "Ready" } else { "Not ready" }))?;
    Ok(if ready && runs { ExitStatus::Clean } else { ExitStatus::Usage })
}

#[derive(Clone, Copy)]
enum Need {
    Required,
    Optional,
}

fn show(name: &str, result: Result<String>, need: Need) -> Result<bool> {
    let (word, colour) = match (&result, need) {
        (Ok(_), _) => ("ok", AnsiColor::Green),
        (Err(_), Need::Required) => ("missing", AnsiColor::Red),
        (Err(_), Need::Optional) => ("absent", AnsiColor::Yellow),
    };
    let (style, passed) = (colour.on_default(), result.is_ok());
    print(&format!(
        "{style}{word:<8}{style:#} {name:<8} {}\n",
        result.unwrap_or_else(|error| format!("{error:#}"))
    ))?;
    Ok(passed)
}

fn probes(tokio: &Handle) -> Result<String> {
    let _inside = tokio.enter();
    Tracer::start()?;
    Ok("the kernel accepts them".into())
}

fn sandbox(tokio: &Handle) -> Result<String> {
    let runtimes = Runtimes::new(RuntimeChoice::Embedded, None, tokio)?;
    let package = tempfile::tempdir()?;
    Sandbox::start(&runtimes, &Base::Host(Toolchain::default()), App::Over(package.path()), Vec::new())?;
    Ok("a container starts".into())
}

fn docker(tokio: &Handle) -> Result<String> {
    let engine = Engine::connect(tokio).context("only `--runtime docker` and `watch --container` need it")?;
    let image = Language::Node.default_image();
    let has = if engine.has_image(image) { "has" } else { "will pull" };
    Ok(format!("engine {} on this kernel, which {has} {image}", engine.version))
}
