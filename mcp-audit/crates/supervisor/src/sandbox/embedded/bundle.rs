//! The OCI bundle of an embedded container: an almost empty root, and its `config.json`.

use std::os::unix::fs::symlink;
use std::path::Path;
use std::{fs, io};

use mcp_audit_model::layout;
use serde_json::{Value, json};

use crate::sandbox::host_view::{HostView, MASKED};
use crate::sandbox::scratch::Scratch;
use crate::sandbox::slot::Slot;
use crate::sandbox::toolchain::Toolchain;
use crate::sandbox::{Bind, limits};

pub(super) fn write(
    slot: &Slot,
    scratch: &Scratch,
    toolchain: &Toolchain,
    given: Vec<Bind>,
) -> io::Result<()> {
    let HostView { mut binds, mut links } = HostView::with(toolchain)?;
    // Where Playwright and Puppeteer look for Chrome. It leads nowhere until a server has wanted one.
    links.push(("/opt/google/chrome/chrome".into(), layout::BROWSER.into()));
    binds.extend(given);

    let make_parent = |inside: &str| {
        let path = Path::new("rootfs").join(&inside[1..]);
        scratch.make_folder(path.parent().unwrap_or(&path)).map(|_| scratch.folder.join(&path))
    };
    for (inside, target) in &links {
        symlink(target, make_parent(inside)?)?;
    }
    for bind in &binds {
        make_parent(&bind.inside)?;
    }
    fs::write(slot.folder.join("config.json"), configuration(slot, scratch, &binds).to_string())
}

/// The image may change its own copy, as under Docker.
pub(super) fn write_for_image(
    slot: &Slot,
    scratch: &Scratch,
    root: &Path,
    binds: &[Bind],
) -> anyhow::Result<()> {
    let special = ["/proc", "/sys", "/dev"].map(|inside| (inside, true));
    let points = binds.iter().map(|bind| (bind.inside.as_str(), bind.host.is_dir()));
    scratch.mount_root(root, special.into_iter().chain(points))?;
    let mut configuration = configuration(slot, scratch, binds);
    configuration["root"]["readonly"] = false.into();
    // Those under `/usr` are hidden because they are the host's.
    configuration["linux"]["maskedPaths"] =
        MASKED.into_iter().filter(|path| !path.starts_with("/usr")).collect();
    Ok(fs::write(slot.folder.join("config.json"), configuration.to_string())?)
}

fn configuration(slot: &Slot, scratch: &Scratch, binds: &[Bind]) -> Value {
    let special = |inside: &str, kind: &str, options: &[&str]| json!({ "destination": inside, "type": kind, "source": kind, "options": options });
    let shared_memory = format!("size={}", limits::SHARED_MEMORY);
    let mut mounts = vec![
        special("/proc", "proc", &["nosuid", "noexec", "nodev"]),
        special("/sys", "sysfs", &["nosuid", "noexec", "nodev", "ro"]),
        special("/dev", "tmpfs", &["nosuid", "mode=755", "size=64k"]),
        special("/dev/pts", "devpts", &["nosuid", "noexec", "newinstance", "ptmxmode=0666", "mode=0620"]),
        special("/dev/shm", "tmpfs", &["nosuid", "noexec", "nodev", "mode=1777", &shared_memory]),
    ];
    mounts.extend(binds.iter().map(|bind| {
        // Not `rbind`: a mount below a read-only one would stay writable.
        let options = ["bind", "nosuid", "nodev", if bind.writable { "rw" } else { "ro" }];
        json!({ "destination": bind.inside, "type": "bind", "source": bind.host, "options": options })
    }));
    let limit = |name: &str, value: u64| json!({ "type": name, "soft": value, "hard": value });
    let none = json!([]);
    let namespaces = ["pid", "mount", "network", "ipc", "uts", "cgroup"].map(|kind| json!({ "type": kind }));
    json!({
        "ociVersion": "1.0.2",
        "root": { "path": "rootfs", "readonly": true },
        "hostname": layout::HOST_NAME,
        "mounts": mounts,
        "process": {
            "args": ["init"],
            "cwd": "/",
            "user": { "uid": scratch.owner.uid, "gid": scratch.owner.gid, "umask": 0o022 },
            "noNewPrivileges": true,
            "capabilities": {
                "bounding": none, "effective": none, "inheritable": none, "permitted": none, "ambient": none,
            },
            "rlimits": [limit("RLIMIT_NOFILE", limits::DESCRIPTORS), limit("RLIMIT_CORE", 0)],
        },
        "linux": {
            "namespaces": namespaces,
            "cgroupsPath": format!("/{}", slot.name),
            "rootfsPropagation": "private",
            "resources": {
                "memory": { "limit": limits::MEMORY },
                "pids": { "limit": limits::TASKS },
            },
            "maskedPaths": MASKED,
            "readonlyPaths": ["/proc/bus", "/proc/fs", "/proc/irq", "/proc/sys", "/proc/sysrq-trigger"],
        },
    })
}
