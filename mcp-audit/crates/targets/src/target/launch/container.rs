//! `docker run` and its kin.

use std::mem;

use super::command::{Command, Host, Launch, Step};
use super::options::{Grammar, Options};
use super::refusal::Refusal;
use crate::target::pattern::pattern;
use crate::target::secrets::Name;
use crate::target::{Entry, Target, parse, scrub};

/// Docker's and Podman's. The sandbox sets its own limits, rights and network, so most change nothing in an audit.
const RUN: Grammar = Grammar {
    valued: "-e --env --env-file --entrypoint -v --volume --mount --volumes-from --platform -w --workdir -u --user \
        --add-host --annotation -a --attach --blkio-* --cap-add --cap-drop --cgroup-parent --cgroupns --cidfile \
        --cpu-* -c --cpus --cpuset-* --detach-keys --device --device-* --dns --dns-* --domainname --expose --gpus \
        --group-add --health-* -h --hostname --io-* --ip --ip6 --ipc --isolation --kernel-memory -l --label \
        --label-file --link --link-local-ip --log-driver --log-opt --log-level --mac-address -m --memory --memory-* \
        --name --net --net-alias --network --network-alias --oom-score-adj --pid --pids-limit -p --publish --pull \
        --restart --runtime --security-opt --shm-size --stop-signal --stop-timeout --storage-opt --sysctl --tmpfs \
        --ulimit --userns --uts --volume-driver",
    switches: "--rm -i --interactive -t --tty -d --detach --init --privileged --read-only -P --publish-all -q \
        --quiet --no-healthcheck --oom-kill-disable --sig-proxy --disable-content-trust --use-api-socket --replace",
};

// Where images keep their code, and files that are code.
pattern!(
    CODE,
    r"^/(app|src|srv|opt|usr|bin|lib)(/(src|dist|build|lib|bin|local|node_modules|\.venv).*)?/?$|\.([cm]?[jt]s|py|sh|so)$"
);
// `SOURCE:TARGET[:OPTIONS]`, where the source may start with a drive letter, or `--mount`'s `dst=TARGET`.
pattern!(MOUNT_POINT, r"(?:^|,)(?:dst|destination|target)=(/[^,]*)|:(/[^:]*)(?::[A-Za-z,]+)?$");

pub(super) fn run(command: Command, host: &Host) -> Result<Step, Refusal> {
    let options = RUN.read(&command.words)?;
    let (image, args) = options.operand("image")?;
    let target = parse::oci(image)?;
    launch(command, &options, target, args, host).map(Step::Runs)
}

/// Runs an image with `command`'s words as the engine's options, and all of its variables passed in.
pub(in crate::target) fn pass_into_container(
    mut command: Command,
    target: Target,
    args: Vec<String>,
    host: &Host,
) -> Result<Launch, Refusal> {
    let passed = command.env.keys().map(|name| format!("--env={name}"));
    let words = mem::take(&mut command.words).into_iter().skip_while(|word| word == "run");
    let options = RUN.read(&passed.chain(words).collect::<Vec<_>>())?;
    launch(command, &options, target, args, host)
}

fn launch(
    mut command: Command,
    options: &Options,
    target: Target,
    args: Vec<String>,
    host: &Host,
) -> Result<Launch, Refusal> {
    // The entry's variables are the engine's. The server gets only those that are passed on.
    let outer = mem::take(&mut command.env);
    for variable in options.all("-e --env") {
        let (name, value) = variable.split_once('=').unwrap_or((variable, ""));
        let inherited =
            || outer.get(name).cloned().unwrap_or_else(|| scrub::placeholder(Name::of(name).as_str()));
        command.set(name, &if variable.contains('=') { value.into() } else { inherited() })?;
    }
    options.all("--env-file").for_each(|file| command.load_env_file(file, host));
    let withheld: Vec<_> = outer.keys().filter(|name| !command.env.contains_key(*name)).cloned().collect();
    if !withheld.is_empty() {
        command.notes.push(format!("left out, as no -e passes it to the container: {}", withheld.join(", ")));
    }
    let mount_point = |mount| MOUNT_POINT.captures(mount).and_then(|found| found.get(1).or(found.get(2)));
    let mounts: Vec<_> =
        options.all("-v --volume --mount").filter_map(mount_point).map(|at| at.as_str().to_owned()).collect();
    if !mounts.is_empty() {
        command.notes.push("its volumes are not mounted; paths into them lead to stand-ins".into());
    }
    if mounts.iter().any(|at| CODE.is_match(at)) || options.last("--volumes-from").is_some() {
        command.extras.push("the code that its volumes put in the image".into());
    }
    if options.last("-w --workdir -u --user").is_some() {
        command.notes.push("it is run as the image's own user, in the image's own folder".into());
    }
    if options
        .last("--platform")
        .is_some_and(|platform| !platform.ends_with("amd64") && !platform.ends_with("x86_64"))
    {
        return Err(Refusal::unsupported(
            "its --platform chooses another build of the image than this machine can run",
        ));
    }
    let entry =
        options.last("--entrypoint").filter(|name| !name.is_empty()).map(|name| Entry::Bin(name.into()));
    Ok(Launch { mounts: Some(mounts), ..command.runs(target, entry, args)? })
}
