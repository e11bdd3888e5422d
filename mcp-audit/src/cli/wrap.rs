//! `mcp-audit wrap`.

use std::os::unix::fs::{MetadataExt, chown};
use std::path::{self, Path, PathBuf};
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use clap::{Args as _, FromArgMatches};
use mcp_audit_confine::Order;
use mcp_audit_model::disk::write_atomically;
use mcp_audit_model::manifest::store;
use mcp_audit_model::text::printable;
use mcp_audit_publish::diff::lock;
use mcp_audit_targets::target::{self, Change, ClientEntry, ClientFile, Started};

use super::outcome::{ExitStatus, note, print};
use super::run;

#[derive(Debug, clap::Args)]
#[command(group = clap::ArgGroup::new("files").required(true))]
pub struct Args {
    /// The client configuration to rewrite
    #[arg(long, value_name = "FILE", group = "files")]
    config: Vec<PathBuf>,
    /// Rewrite every client configuration here and in your home
    #[arg(long, group = "files")]
    discover: bool,
    /// The approvals that `check --update` wrote
    #[arg(long, value_name = "DIR", default_value = lock::FOLDER)]
    lock: PathBuf,
    /// Change nothing, and exit with status 1 if an entry is not wrapped
    #[arg(long, conflicts_with = "undo")]
    check: bool,
    /// Take `mcp-audit run` out again
    #[arg(long)]
    undo: bool,
}

/// What becomes of one entry.
struct Step {
    change: Option<Change>,
    said: String,
    /// Whether it ends as it was asked to.
    is_done: bool,
}

pub(super) fn run(args: Args) -> Result<ExitStatus> {
    let here = env::current_dir().context("cannot find the current folder")?;
    let found =
        args.discover.then(|| target::discover(&target::invoking_user_home().unwrap_or(here.clone()), &here));
    let left = if args.check { ExitStatus::Found } else { ExitStatus::Unseen };
    let (mut status, mut count) = (ExitStatus::Clean, 0);
    for path in found.as_ref().unwrap_or(&args.config) {
        match one_file(path, &args) {
            Ok(steps) => {
                count += steps.len();
                status =
                    status.max(if steps.iter().all(|step| step.is_done) { ExitStatus::Clean } else { left });
            }
            // One file that is broken should not keep the others from being wrapped.
            Err(error) if args.discover => {
                note(&format!("warning: {error:#}"));
                status = status.max(left);
            }
            Err(error) => return Err(error),
        }
    }
    ensure!(count > 0, "no configuration names a server; name one that does with --config FILE");
    Ok(status)
}

fn one_file(path: &Path, args: &Args) -> Result<Vec<Step>> {
    let file = ClientFile::read(path)?;
    let mut steps = file.entries.iter().map(|entry| step(entry, args)).collect::<Result<Vec<_>>>()?;
    let text = file.changed(&Vec::from_iter(steps.iter_mut().map(|step| step.change.take())))?;
    if text != file.text {
        replace(path, &file.text, &text).with_context(|| format!("cannot rewrite {}", path.display()))?;
    }
    let width = file.entries.iter().map(|entry| entry.name.chars().count()).max().unwrap_or_default();
    let mut out =
        if steps.is_empty() { String::new() } else { format!("{}\n", printable(&path.to_string_lossy())) };
    for (entry, step) in file.entries.iter().zip(&steps) {
        let names = [entry.name.as_str()].into_iter().chain(std::iter::repeat(""));
        out.extend(
            names
                .zip(step.said.lines())
                .map(|(name, line)| format!("  {name:width$}  {}\n", printable(line))),
        );
    }
    print(&out).map(|()| steps)
}

/// Keeps a link to the file, and the file's owner and mode.
fn replace(path: &Path, old: &str, new: &str) -> Result<()> {
    let path = path.canonicalize()?;
    let was = path.metadata()?;
    ensure!(fs::read_to_string(&path)? == old, "its client has changed it meanwhile; run this again");
    write_atomically(&path, new.as_bytes(), was.mode() & 0o777)?;
    fs::set_permissions(&path, was.permissions())?;
    Ok(chown(&path, Some(was.uid()), Some(was.gid()))?)
}

fn step(entry: &ClientEntry, args: &Args) -> Result<Step> {
    let unchanged = |said: &str, is_done| Ok(Step { change: None, said: said.into(), is_done });
    let is_dry = entry.flags.iter().flatten().any(|(flag, _)| flag == "--dry-run");
    let started = match (&entry.flags, &entry.started) {
        (Some(_), _) if args.undo && entry.can_be_undone() => {
            return Ok(Step { change: Some(Change::Undo), said: "unwrapped".into(), is_done: true });
        }
        (Some(_), _) if args.undo => {
            return unchanged("left wrapped: it has no command of its own to go back to", false);
        }
        (None, _) if args.undo => return unchanged("not wrapped", true),
        (Some(_), _) if is_dry => return unchanged("not held: it is wrapped with --dry-run", false),
        (Some(flags), started) if args.check => {
            let objects = |it: &Started| objection(flags, it, &Order::new(it.spec.clone()).ok()?).err();
            let objection = started.as_ref().ok().and_then(objects);
            return unchanged(&format!("wrapped{}", not_yet(objection)), true);
        }
        (Some(_), Err(_)) => return unchanged("already wrapped", true),
        (None, Err(skipped)) => {
            return unchanged(&format!("not wrapped, {}", skipped.why()), !entry.is_local());
        }
        (None, Ok(_)) if args.check => return unchanged("not wrapped", false),
        (_, Ok(started)) => started,
    };
    let order = match Order::new(started.spec.clone()) {
        Ok(order) => order,
        Err(error) => return unchanged(&format!("not wrapped: {error:#}"), false),
    };
    let had = entry.flags.clone().unwrap_or_default();
    let mut new =
        Vec::from_iter(entry.flags.is_none().then(|| approval(entry, &order, &args.lock)).transpose()?);
    new.extend(
        started.env.keys().map(|name| ("--env".into(), name.clone())).filter(|flag| !had.contains(flag)),
    );
    let objection = objection(&[had, new.clone()].concat(), started, &order).err();

    let words = Vec::from_iter(new.into_iter().flat_map(|(flag, value)| [flag, value]));
    let (shown, target) = (words.join(" "), &started.spec.target);
    let (change, said) = match &entry.flags {
        Some(_) if words.is_empty() => (None, "already wrapped".into()),
        Some(_) => (Some(Change::Add(words)), format!("already wrapped; added {shown}")),
        None => {
            let program = env::current_exe().context("cannot find mcp-audit's own path")?;
            let said = format!("{target} now starts with: {} run {shown} --", program.display());
            (Some(Change::Wrap(program.to_string_lossy().into(), words)), said)
        }
    };
    Ok(Step { change, said: said + &not_yet(objection), is_done: true })
}

fn not_yet(objection: Option<anyhow::Error>) -> String {
    objection.map(|error| format!("\nit will not start yet: {error:#}")).unwrap_or_default()
}

/// The flag that names its approval. Where a package has several, `init` made each one's id from its entry's name.
fn approval(entry: &ClientEntry, order: &Order, lock: &Path) -> Result<(String, String)> {
    let lock = path::absolute(lock)?;
    let plain = |text: &str| text.to_lowercase().replace(|c: char| !c.is_ascii_alphanumeric(), "");
    let mut all = run::approvals_of(&lock, order).unwrap_or_default().into_iter();
    let own = all.find(|(_, it)| it.server.id.as_deref().is_some_and(|id| plain(id) == plain(&entry.name)));
    let (flag, path) = own.map_or(("--lock", lock), |(path, _)| ("--manifest", path));
    Ok((flag.into(), path.to_string_lossy().into()))
}

/// What `run` would refuse to start for, as far as the file tells.
fn objection(flags: &[(String, String)], started: &Started, order: &Order) -> Result<()> {
    let value =
        |name: &str| flags.iter().find(|(flag, _)| flag == name).map(|(_, value)| started.folder.join(value));
    let manifest = match (value("--manifest"), value("--lock")) {
        (Some(path), _) => store::load(&path)?,
        (_, Some(lock)) => run::in_lock(&lock, order)?,
        _ => return Ok(()),
    };
    order.check(&manifest)?;
    let others = flags.iter().filter(|(flag, _)| flag != "--manifest" && flag != "--lock");
    let words = others.flat_map(|(flag, value)| [flag, value]).filter(|word| !word.is_empty());
    let read = run::Flags::augment_args(clap::Command::new("run").no_binary_name(true))
        .try_get_matches_from(words)?;
    let options = run::Flags::from_arg_matches(&read)?.options(started, |_| Some(String::new()))?;
    mcp_audit_confine::check(&manifest, &options)
}
