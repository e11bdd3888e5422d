//! The Docker runtime.
//!
//! The container starts with a first process that only sleeps. Its cgroup and network namespace are then
//! known, whatever the engine's cgroup driver, before any of the server's code is started in it with `exec`.

mod engine;
mod layer;
mod pause;

use std::collections::HashMap;
use std::fs::{self, Permissions};
use std::os::fd::OwnedFd;
use std::os::unix::fs::PermissionsExt;

use anyhow::{Context, Result, bail};
use bollard::container::{AttachContainerResults, LogOutput};
use bollard::exec::{CreateExecOptions, StartExecResults};
use bollard::models::{
    ContainerCreateBody, HealthConfig, HostConfig, HostConfigLogConfig, Mount, MountType, ResourcesUlimits,
};
use bollard::query_parameters::{AttachContainerOptions, CreateContainerOptions};
use futures_util::StreamExt;
use mcp_audit_model::ending::Exit;
use mcp_audit_model::layout;
use mcp_audit_model::program::Command;
use nix::unistd::Pid;
use tokio::io::AsyncWriteExt;
use tokio::net::unix::pipe;

use self::layer::Layer;
use super::container::Container;
use super::scratch::Owner;
use super::slot::Slot;
use super::{Bind, limits, seccomp};

pub use engine::{Engine, Image, connect, has_own_kernel, remove_containers, socket};

const PAUSE: &str = "/dev/init";

/// How much of the image a container keeps.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ImageRole {
    /// It supplies Node or Python, and is read-only.
    Toolchain,
    /// It is the server, which runs as the image's user and may change its own copy.
    Server,
}

pub struct DockerContainer {
    engine: Engine,
    id: String,
    init: Pid,
    exec: String,
    /// The init process's stdin.
    lifeline: Option<AttachContainerResults>,
    layer: Option<Layer>,
}

impl DockerContainer {
    pub fn start(
        engine: &Engine,
        image: &Image,
        role: ImageRole,
        slot: &Slot,
        mut binds: Vec<Bind>,
    ) -> Result<Self> {
        let pause = slot.folder.join("pause");
        fs::write(&pause, pause::program())?;
        fs::set_permissions(&pause, Permissions::from_mode(0o555))?;
        binds.push(Bind::read_only(pause, PAUSE));

        let Engine { client, tokio, .. } = engine;
        let options = CreateContainerOptions { name: Some(slot.name.clone()), ..Default::default() };
        let created =
            tokio.block_on(client.create_container(Some(options), describe(image, role, slot, binds)));
        let id = created.context("the Docker engine cannot make a container")?.id;
        let mut container = Self {
            engine: engine.clone(),
            id,
            init: Pid::from_raw(0),
            exec: String::new(),
            lifeline: None,
            layer: None,
        };
        let stdin = AttachContainerOptions { stream: true, stdin: true, stdout: true, ..Default::default() };
        let attached = tokio.block_on(client.attach_container(&container.id, Some(stdin)));
        container.lifeline = Some(attached.context("Docker cannot attach to the container")?);
        tokio
            .block_on(client.start_container(&container.id, None))
            .context("Docker cannot start the container")?;
        let state = tokio.block_on(client.inspect_container(&container.id, None))?.state;
        container.init =
            Pid::from_raw(state.and_then(|state| state.pid).context("Docker gave no pid")? as i32);
        container.layer = (role == ImageRole::Server).then(|| Layer::of(container.init));
        Ok(container)
    }

    async fn exec(&self, command: &Command, [stdin, stdout, stderr]: [OwnedFd; 3]) -> Result<String> {
        let options = CreateExecOptions {
            cmd: Some(command.args.clone()),
            env: Some(command.env.iter().map(|(name, value)| format!("{name}={value}")).collect()),
            working_dir: Some(command.folder.clone()),
            attach_stdin: Some(true),
            attach_stdout: Some(true),
            attach_stderr: Some(true),
            ..Default::default()
        };
        let id = self.engine.client.create_exec(&self.id, options).await?.id;
        let StartExecResults::Attached { mut output, mut input } =
            self.engine.client.start_exec(&id, None).await?
        else {
            bail!("Docker did not attach");
        };
        let mut stdin = pipe::Receiver::from_owned_fd(stdin)?;
        let (mut stdout, mut stderr) =
            (pipe::Sender::from_owned_fd(stdout)?, pipe::Sender::from_owned_fd(stderr)?);
        // Errors here mean that one side has closed, which the other learns from its own pipe.
        tokio::spawn(async move {
            let _ = tokio::io::copy(&mut stdin, &mut input).await;
            let _ = input.shutdown().await;
        });
        tokio::spawn(async move {
            while let Some(Ok(piece)) = output.next().await {
                let _ = match piece {
                    LogOutput::StdErr { message } => stderr.write_all(&message).await,
                    other => stdout.write_all(&other.into_bytes()).await,
                };
            }
        });
        Ok(id)
    }
}

impl Container for DockerContainer {
    fn init(&self) -> Pid {
        self.init
    }

    fn cgroup_name(&self) -> &str {
        &self.id
    }

    fn spawn(&mut self, command: &Command, stdio: [OwnedFd; 3]) -> Result<()> {
        let started = self.engine.tokio.block_on(self.exec(command, stdio));
        self.exec = started.context("the Docker engine cannot start a program")?;
        Ok(())
    }

    fn check_disk(&mut self) -> Result<()> {
        self.layer.iter_mut().try_for_each(|layer| layer.check(&self.engine, &self.id))
    }

    fn exit(&mut self) -> Result<Option<Exit>> {
        let state = self.engine.tokio.block_on(self.engine.client.inspect_exec(&self.exec));
        let state = state.context("the Docker engine stopped answering")?;
        Ok(state.exit_code.filter(|_| state.running != Some(true)).map(|code| match code as i32 {
            signal @ 129..=192 => Exit::Signal(signal - 128),
            code => Exit::Code(code),
        }))
    }
}

impl Drop for DockerContainer {
    fn drop(&mut self) {
        if let Err(error) =
            self.engine.tokio.block_on(engine::remove_container(&self.engine.client, &self.id))
        {
            log::warn!("{error:#}");
        }
    }
}

fn describe(image: &Image, role: ImageRole, slot: &Slot, binds: Vec<Bind>) -> ContainerCreateBody {
    let mount = |bind: Bind| Mount {
        typ: Some(MountType::BIND),
        source: Some(bind.host.display().to_string()),
        target: Some(bind.inside),
        read_only: Some(!bind.writable),
        ..Default::default()
    };
    let limit = |name: &str, value: u64| ResourcesUlimits {
        name: Some(name.into()),
        soft: Some(value as i64),
        hard: Some(value as i64),
    };
    // One call could otherwise take all of the engine's disk, before anything measures it.
    let file_size = (role == ImageRole::Server).then(|| limit("fsize", limits::DISK));
    let host = HostConfig {
        mounts: Some(binds.into_iter().map(mount).collect()),
        network_mode: Some("none".into()),
        readonly_rootfs: Some(role == ImageRole::Toolchain),
        cap_drop: Some(vec!["ALL".into()]),
        security_opt: Some(vec![
            "no-new-privileges".into(),
            format!("seccomp={}", seccomp::docker_profile()),
        ]),
        memory: Some(limits::MEMORY as i64),
        pids_limit: Some(limits::TASKS as i64),
        shm_size: Some(limits::SHARED_MEMORY as i64),
        ulimits: Some(
            [limit("nofile", limits::DESCRIPTORS), limit("core", 0)].into_iter().chain(file_size).collect(),
        ),
        log_config: Some(HostConfigLogConfig { typ: Some("none".into()), config: None }),
        init: Some(false),
        ..Default::default()
    };
    let Owner { uid, gid } = Owner::SANDBOX;
    ContainerCreateBody {
        image: Some(image.id.clone()),
        entrypoint: Some(vec![PAUSE.into()]),
        cmd: Some(Vec::new()),
        open_stdin: Some(true),
        stdin_once: Some(true),
        user: (role == ImageRole::Toolchain).then(|| format!("{uid}:{gid}")),
        hostname: Some(layout::HOST_NAME.into()),
        working_dir: Some("/".into()),
        healthcheck: Some(HealthConfig { test: Some(vec!["NONE".into()]), ..Default::default() }),
        labels: Some(HashMap::from([(engine::RUN_LABEL.into(), slot.run.clone())])),
        host_config: Some(host),
        ..Default::default()
    }
}
