//! The paths at which release 0.1.0 exported its library. Programs written against them keep compiling.
//!
//! The project's own code names the crates directly.

pub use mcp_audit_findings::conclude;
pub use mcp_audit_model::{choices, digest, disk, layout, manifest, text};
pub use mcp_audit_publish::{diff, policy, render, report};
#[cfg(target_os = "linux")]
pub use mcp_audit_supervisor::{host, tracer};

pub mod canary {
    pub use mcp_audit_analysis::canary::*;
    pub use mcp_audit_model::credential_names::is_credential_name;
}

pub mod driver {
    pub use mcp_audit_model::ending::{Exit, SandboxError as StageError};
    pub use mcp_audit_model::settings::Options;
    pub use mcp_audit_worker::driver::{ActivitySample as Glance, AuditSandbox as Stage, *};
}

pub mod ending {
    pub use mcp_audit_model::ending::{Exit, SandboxError as StageError};
}

pub mod evidence {
    pub use mcp_audit_findings::stored as lines;
    pub use mcp_audit_model::evidence::*;
}

pub mod findings {
    pub use mcp_audit_findings::judge::*;
    pub use mcp_audit_model::manifest::advice;
}

pub mod observe {
    pub use mcp_audit_analysis::observe::{Normalizer as Folder, Observation as Sighting, *};
}

pub mod target {
    pub use mcp_audit_model::acceptance::{Acceptance, acceptance_of, acceptance_of_gap};
    pub use mcp_audit_targets::target::*;
}

#[cfg(target_os = "linux")]
pub mod audit {
    pub use mcp_audit_model::settings::Settings;
    pub use mcp_audit_supervisor::audit::{OutputFolder as Output, *};

    pub mod worker {
        pub use mcp_audit_model::protocol::WORKER_ROLE as ROLE;

        pub use crate::cli::internal::worker as main;
    }
}

#[cfg(target_os = "linux")]
pub mod gateway {
    pub use mcp_audit_model::evidence::{RESOLVER, Upstream};
    pub use mcp_audit_model::settings::Live;
    pub use mcp_audit_model::sockets::Sockets;
    pub use mcp_audit_supervisor::network::{Loopback, Wiring, WiringError, new_namespace, tcp_socket_in};
    pub use mcp_audit_worker::gateway::*;
}

#[cfg(target_os = "linux")]
pub mod install {
    pub use mcp_audit_supervisor::cache;
    pub use mcp_audit_targets::package::{ARCHIVE, DOWNLOADS, Installed, Order, Package, Script, unresolved};
    pub use mcp_audit_targets::sources::{Registries, Registry, Sources};
    pub use mcp_audit_worker::install::{
        Failure, FetchSandbox as Workbench, ProgramOutput as Output, fetch, releases,
    };

    pub mod image {
        pub use mcp_audit_supervisor::image::describe;
        pub use mcp_audit_worker::install::image::package_path;
    }

    pub mod local {
        pub use mcp_audit_targets::local::{is_script, pack, stem};
        pub use mcp_audit_targets::package::Project;
        pub use mcp_audit_worker::install::archive::identify;
    }
}

#[cfg(target_os = "linux")]
pub mod sandbox {
    pub use mcp_audit_model::program::{Command, Language};
    pub use mcp_audit_model::protocol::Personal;
    pub use mcp_audit_supervisor::sandbox::*;

    pub mod cgroup {
        pub use mcp_audit_model::protocol::CgroupSample as Pulse;
        pub use mcp_audit_supervisor::sandbox::cgroup::*;
    }

    pub mod embedded {
        pub use mcp_audit_supervisor::sandbox::embedded::{init as keeper, *};
    }
}

#[cfg(target_os = "linux")]
pub mod watch {
    use std::net::SocketAddr;
    use std::path::PathBuf;
    use std::time::Duration;

    pub use mcp_audit_model::watch::Enforcement;
    use mcp_audit_supervisor::watch as supervisor;
    pub use mcp_audit_supervisor::watch::{CgroupChoice, LabelChoice, Selection, Summary};
    pub use mcp_audit_targets::watch::{AllowList, Baselines};

    /// A program can make one only by naming every field, so it gains none. The supervisor's has the newer options.
    pub struct Options {
        pub selection: Selection,
        pub baselines: Option<Baselines>,
        pub allowed: AllowList,
        pub manifest: Option<String>,
        pub enforcement: Enforcement,
        pub out: Option<PathBuf>,
        pub flush: Duration,
        pub json: bool,
        pub metrics: Option<SocketAddr>,
    }

    /// Watches until SIGINT, SIGTERM or SIGHUP, and prints to stdout.
    ///
    /// Like an audit, it runs this program again as its worker. So when its first argument is
    /// `audit::worker::ROLE`, a program that calls this must call `audit::worker::main` instead.
    pub fn run(options: Options) -> anyhow::Result<Summary> {
        let Options { selection, baselines, allowed, manifest, enforcement, out, flush, json, metrics } =
            options;
        crate::cli::watch::print_and_watch(supervisor::Options {
            engine: supervisor::EngineChoice::Docker,
            pin: None,
            reload: None,
            calls: false,
            self_test: Duration::from_secs(crate::cli::watch::SELF_TEST_SECONDS),
            selection,
            baselines,
            allowed,
            manifest,
            enforcement,
            out,
            flush,
            json,
            metrics,
        })
    }
}
