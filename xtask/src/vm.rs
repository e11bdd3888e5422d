//! `cargo xtask test --vm`: the tracer's tests on one of Debian's kernels, with cgroup v2 alone.
//!
//! The machine is emulated, has no disk and no network, and holds only busybox and the test binary.

use std::io::{BufRead, BufReader};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs};

use anyhow::{Context, Result, ensure};

use crate::{ebpf, shell};

/// Names another kernel: a Debian package, or the path of a `.deb`.
const KERNEL_VARIABLE: &str = "MCP_AUDIT_VM_KERNEL";
const KERNEL_PATTERN: &str = r"^linux-image-6\.1\.0-[0-9]+-cloud-amd64$";
const TIME_LIMIT: &str = "15m";
const PASSED: &str = "the tests passed in the virtual machine";

pub(crate) fn run() -> Result<()> {
    shell::apt(&["qemu-system-x86", "busybox-static"])?;
    ebpf::ensure_fresh()?;
    let kernel = unpack_kernel()?;
    let image = make_initramfs(&kernel, &build(&["test", "--test", "tracer"])?)?;
    boot(&find(&kernel, "vmlinuz-*")?, &image)
}

/// Builds a test or a benchmark without running it, and returns its program.
pub(crate) fn build(arguments: &[&str]) -> Result<PathBuf> {
    let mut cargo = shell::cargo();
    // Without `--package`, features resolve as for the other tasks, whose dependencies are already built.
    cargo.args(arguments).args(["--no-run", "--message-format=json-render-diagnostics"]);
    let messages = shell::read(&mut cargo)?;
    let programs = messages.split(r#""executable":""#).skip(1).filter_map(|rest| rest.split('"').next());
    programs
        .map(PathBuf::from)
        .find(|path| path.parent().is_some_and(|folder| folder.ends_with("deps")))
        .context("cargo built no program")
}

fn unpack_kernel() -> Result<PathBuf> {
    let wanted = env::var(KERNEL_VARIABLE).or_else(|_| newest_kernel())?;
    let folder = shell::tools()?.join(Path::new(&wanted).file_name().context("the kernel has no name")?);
    let unpacked = folder.join("unpacked");
    if unpacked.exists() {
        return Ok(unpacked);
    }
    fs::create_dir_all(&folder)?;
    let mut archive = PathBuf::from(&wanted);
    if !wanted.ends_with(".deb") {
        shell::say(&format!("downloading {wanted} into {}", folder.display()));
        shell::run(Command::new("apt-get").args(["-qq", "download", &wanted]).current_dir(&folder))?;
        archive = find(&folder, "*.deb")?;
    }
    let partial = folder.join("partial");
    shell::run(Command::new("dpkg-deb").arg("--extract").arg(archive).arg(&partial))?;
    fs::rename(partial, &unpacked)?;
    Ok(unpacked)
}

fn newest_kernel() -> Result<String> {
    let found = shell::read(Command::new("apt-cache").args(["search", "--names-only", KERNEL_PATTERN]))?;
    let names = found.lines().filter_map(|line| line.split(' ').next());
    let newest = names.max_by_key(|name| (name.len(), *name)).map(str::to_owned);
    newest.with_context(|| {
        format!("apt knows no Debian 6.1 kernel; run `apt-get update`, or set {KERNEL_VARIABLE} to a kernel's .deb")
    })
}

fn find(folder: &Path, pattern: &str) -> Result<PathBuf> {
    let found = shell::read(Command::new("find").arg(folder).args(["-name", pattern, "-print", "-quit"]))?;
    ensure!(!found.is_empty(), "{} holds no {pattern}", folder.display());
    Ok(found.into())
}

fn make_initramfs(kernel: &Path, tests: &Path) -> Result<PathBuf> {
    let (root, image) = (tests.with_file_name("vm"), tests.with_file_name("vm.cpio"));
    let _ = fs::remove_dir_all(&root);
    let place = |from: &Path, to: &str| {
        let to = root.join(to.trim_start_matches('/'));
        fs::create_dir_all(to.parent().unwrap_or(&root))?;
        fs::copy(from, to).with_context(|| format!("cannot copy {}", from.display()))
    };
    let busybox = shell::which("busybox").context("busybox is not on PATH")?;
    place(&busybox, "bin/busybox")?;
    place(tests, "tests")?;
    // A kernel that has overlayfs built in has no such module.
    if let Ok(module) = find(kernel, "overlay.ko*") {
        place(&module, &format!("modules/{}", module.file_name().unwrap_or_default().display()))?;
    }
    let libraries = shell::read(Command::new("ldd").arg(tests))?;
    for library in libraries.split_whitespace().filter(|word| word.starts_with('/')) {
        place(library.as_ref(), library)?;
    }
    fs::write(root.join("init"), init_script())?;
    fs::set_permissions(root.join("init"), fs::Permissions::from_mode(0o755))?;

    let mut pack = Command::new(&busybox);
    pack.args(["sh", "-c", r#"find . | "$0" cpio -o -H newc 2>/dev/null"#]).arg(&busybox);
    shell::run(pack.current_dir(&root).stdout(fs::File::create(&image)?))?;
    Ok(image)
}

fn init_script() -> String {
    format!(
        "#!/bin/busybox sh
/bin/busybox --install -s /bin
mkdir -p /proc /sys /dev /tmp
mount -t proc none /proc
mount -t sysfs none /sys
mount -t devtmpfs none /dev
mount -t cgroup2 none /sys/fs/cgroup
for module in /modules/*; do insmod $module; done
uname -srv
/tests --color never \"$@\" && echo '{PASSED}'
poweroff -f
"
    )
}

fn boot(kernel: &Path, image: &Path) -> Result<()> {
    let mut qemu = Command::new("timeout");
    qemu.args(["--foreground", TIME_LIMIT, "qemu-system-x86_64", "-accel", "tcg", "-smp", "2", "-m", "1G"]);
    qemu.args(["-nodefaults", "-nic", "none", "-display", "none", "-serial", "stdio", "-no-reboot"]);
    qemu.arg("-kernel").arg(kernel).arg("-initrd").arg(image);
    // Full preemption is the hardest case for the probes.
    qemu.args(["-append", "console=ttyS0 quiet panic=-1 cgroup_no_v1=all preempt=full"]);
    let mut qemu = qemu.stdin(Stdio::null()).stdout(Stdio::piped()).spawn().context("cannot run qemu")?;
    let mut passed = false;
    for line in BufReader::new(qemu.stdout.take().context("qemu has no output")?).split(b'\n') {
        let line = String::from_utf8_lossy(&line?).trim_end().to_owned();
        passed |= line == PASSED;
        println!("{line}");
    }
    let status = qemu.wait()?;
    ensure!(status.success(), "qemu failed, or ran for more than {TIME_LIMIT}: {status}");
    ensure!(passed, "the tracer's tests failed in the virtual machine");
    Ok(())
}
