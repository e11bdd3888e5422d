//! One run of one server, from its manifest to its exit.

use std::fs;
use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use mcp_audit_model::disk::write_atomically;
use mcp_audit_model::ending::Exit;
use mcp_audit_model::layout::{HOME, STAND_INS, WORK};
use mcp_audit_model::manifest::Manifest;
use mcp_audit_model::program::Command;
use mcp_audit_targets::permits::Permits;
use mcp_audit_targets::target::EnvValue;
use tokio::signal::unix::{SignalKind, signal};

use crate::definitions::Definitions;
use crate::folders::{Folders, Settings};
use crate::grants::Grants;
use crate::guard::Guard;
use crate::install::{Order, Ready, install};
use crate::jail::{Attempt, Jail, Launch, in_environment};
use crate::log::Log;
use crate::messages::Messages;
use crate::network::{Network, event_loop};
use crate::options::Options;
use crate::places::Places;
use crate::programs::Programs;
use crate::resident::shed_code;
use crate::secrets::{Mask, Secrets};
use crate::stdio;
use crate::strict::Shapes;

/// Fails as [`run`] would for these settings, and starts nothing.
pub fn check(manifest: &Manifest, options: &Options) -> Result<()> {
    read(Permits::of(manifest), options, &Places::find()?, 0).map(drop)
}

fn read(
    permits: Permits<'_>,
    options: &Options,
    places: &Places,
    seed: u64,
) -> Result<(Settings, Grants, Secrets)> {
    let (settings, grants) = (Settings::read(permits, options, &places.home)?, Grants::new(permits, options));
    let is_path = |value: &str| {
        settings.values.iter().any(|it| it == value)
            || settings.given.iter().any(|it| it.named == Path::new(value))
    };
    let secrets = Secrets::find(permits, &grants, options, is_path, seed)?;
    Ok((settings, grants, secrets))
}

/// Installs the server, so that its first start is as quick as the rest.
pub fn prepare(order: Order, manifest: &Manifest) -> Result<()> {
    order.check(manifest)?;
    install(order, manifest, &Places::find()?, &Log::new(String::new(), Vec::new())).map(drop)
}

/// Serves on this process's stdin and stdout until the server ends.
pub fn run(order: Order, manifest: &Manifest, options: &Options) -> Result<Exit> {
    order.check(manifest)?;
    let (permits, places, server) = (Permits::of(manifest), Places::find()?, &manifest.server);
    let state = places.state_of(server)?;
    let (settings, grants, secrets) = read(permits, options, &places, seed(&state)?)?;
    let log = Log::new(format!("{} {}", server.name, server.version), secrets.all());
    let log = log.with_file(options.log.as_deref(), &state.join("log"))?;
    settings.notes.iter().for_each(|note| drop(log.say(note)));
    let ready = install(order, manifest, &places, &log)?;
    let grants = grants.with_registries(&ready.installed.registries);

    let turn = fs::File::open(&state)?;
    let is_alone = turn.try_lock().is_ok();
    let folders = Folders { settings: &settings, places: &places, state: &state, is_alone, log: &log };
    let (jail, sockets) = Jail::open(&folders.plan(permits, &ready, options, &secrets)?)?;
    let mut command = command(&ready, options, &secrets, &folders.working(options));
    if grants.hosts.is_empty() && !options.dry_run {
        // With it, Node reads its whole trust store before it starts.
        command.env.remove("NODE_EXTRA_CA_CERTS");
    }
    let stand_ins =
        secrets.kept.iter().map(|it| (it.stand_in.clone(), format!("{{canary:env:{}}}", it.name)));
    let shown = Vec::from_iter(settings.given.iter().map(|it| (it.named.clone(), it.writable)));
    let paths = shown.iter().map(|(path, _)| (path.display().to_string(), WORK.into()));
    let as_audited = Mask::new(stand_ins.chain(paths));
    let shapes = options.strict.then(|| Shapes::new(permits, &options.allowed.requests));
    let guard =
        Arc::new(Guard { secrets, shapes, dry_run: options.dry_run, ..Guard::new(grants, log.clone()) });

    let (jail, tokio) = (Arc::new(jail), event_loop()?);
    let network = tokio.block_on(async { Network::start(guard.clone(), jail.clone(), sockets) })?;
    let programs = Programs::new(permits, &options.allowed.programs, &ready.installed.package_path);
    let held_to = programs.approved.clone().filter(|_| !options.dry_run);
    let pipes = jail.launch(Launch { command, certificates: network.certificates(), programs: held_to })?;
    let messages =
        Messages { guard: guard.clone(), definitions: Definitions::new(manifest, as_audited), shown };
    let threads = stdio::connect(pipes, messages, &jail)?;
    let ending = jail.clone();
    std::thread::spawn(move || tokio.block_on(end_on_signal(ending)));
    shed_code();

    let judge = |attempt| match attempt {
        Attempt::Run { named, real } => programs.judge(&named, &real, &guard),
        other => network.judge(&other),
    };
    let exit = jail.attend(judge, |listener| network.serve(listener))?;
    threads.into_iter().for_each(|thread| drop(thread.join()));
    if matches!(exit, Exit::Code(1..)) {
        guard.log.say(&format!("the server {exit}{}", not_given(manifest, options)));
    }
    Ok(exit)
}

/// Keeps the network going, and gives the server its grace when we are asked to end.
async fn end_on_signal(jail: Arc<Jail>) -> std::io::Result<()> {
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    tokio::select! { _ = terminate.recv() => {}, _ = interrupt.recv() => {} }
    jail.terminate();
    std::future::pending().await
}

/// What the stand-ins are made from.
fn seed(state: &Path) -> Result<u64> {
    let file = state.join("seed");
    if let Some(seed) = fs::read_to_string(&file).ok().and_then(|text| text.parse().ok()) {
        return Ok(seed);
    }
    let seed: u64 = rand::random();
    write_atomically(&file, seed.to_string().as_bytes(), 0o600)?;
    Ok(seed)
}

fn command(ready: &Ready, options: &Options, secrets: &Secrets, folder: &Path) -> Command {
    let mut command = ready.installed.entry.clone();
    if command.folder == WORK {
        command.folder = folder.display().to_string();
    }
    if let Some(bundle) = &ready.bundle {
        let filled = |text: &String| text.replace("$HOME", HOME).replace("$WORK", &folder.to_string_lossy());
        command.args.extend(bundle.args.iter().map(filled));
        for (name, value) in &bundle.env {
            command.env.extend(if let EnvValue::Plain(text) = value {
                Some((name.clone(), filled(text)))
            } else {
                None
            });
        }
    }
    let mut command = in_environment(&command, &ready.toolchain);
    command.env.entry("PATH".into()).and_modify(|path| *path += &format!(":{STAND_INS}"));
    command.args.extend(options.args.iter().map(|arg| secrets.disguise(arg)));
    command.env.extend(options.env.iter().map(|(name, value)| (name.clone(), secrets.disguise(value))));
    command
}

/// What the audit gave the server and the user has not, which is the usual cause of a failed start.
fn not_given(manifest: &Manifest, options: &Options) -> String {
    let conditions = &manifest.conditions;
    let env =
        conditions.env.iter().filter(|name| !options.env.contains_key(*name)).map(|it| format!("--env {it}"));
    let args = (options.args.is_empty() && !conditions.args.is_empty())
        .then(|| format!("-- {}", conditions.args.join(" ")));
    let words = Vec::from_iter(env.chain(args)).join(" ");
    if words.is_empty() { words } else { format!("; its audit also gave it: {words}") }
}
