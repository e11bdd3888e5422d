//! Boots an emulated machine that has no disk and no network, and sees the host's files but cannot change them.

use std::io::{BufRead, BufReader};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs};

use anyhow::{Context, Result, bail, ensure};

use super::debian::{self, Kernel};
use crate::cross::Architecture;
use crate::shell;

const MODULES: [&str; 4] = ["virtio_pci", "9pnet_virtio", "9p", "overlay"];
/// The variables that a command keeps, by how their names start.
const VARIABLES: [&str; 5] = ["PATH", "HOME", "LANG", "RUST_", "MCP_AUDIT_"];
const ENDED: &str = "the command ended with status ";

#[derive(Clone, clap::Args)]
pub(crate) struct Machine {
    /// A series of Debian's kernels, a package, or the path of a .deb
    #[arg(long, default_value = "6.1")]
    pub kernel: String,
    /// On another processor the root is a small Debian with Node, and of the host only the checkout and its builds are seen
    #[arg(long, value_enum, default_value_t = Architecture::HOST)]
    pub arch: Architecture,
    /// Run the command as this user id, and not as root
    #[arg(long, value_name = "UID")]
    pub user: Option<u32>,
    /// Have systemd be the first process
    #[arg(long)]
    pub systemd: bool,
    /// How long the machine may run
    #[arg(long, default_value_t = 30)]
    pub minutes: u32,
}

impl Machine {
    /// Runs a command in the current folder, and returns its exit status.
    pub(crate) fn run(&self, command: &[impl AsRef<str>]) -> Result<u8> {
        let emulator = if self.arch == Architecture::Arm64 { "qemu-system-arm" } else { "qemu-system-x86" };
        shell::apt(&[emulator, "busybox-static", "kmod"])?;
        let kernel = Kernel::unpack(&self.kernel, self.arch)?;
        let folder = env::temp_dir().join(format!("mcp-audit-vm-{}", std::process::id()));
        fs::create_dir(&folder)?;
        let status = self.pack(&folder, &kernel, command).and_then(|image| self.boot(&kernel, &image));
        fs::remove_dir_all(folder)?;
        status
    }

    fn pack(&self, folder: &Path, kernel: &Kernel, command: &[impl AsRef<str>]) -> Result<PathBuf> {
        let (tree, image) = (folder.join("tree"), folder.join("initramfs"));
        ["bin", "modules"].iter().try_for_each(|name| fs::create_dir_all(tree.join(name)))?;
        fs::copy(kernel.folder.join("bin/busybox"), tree.join("bin/busybox"))?;
        for (number, module) in kernel.modules(&MODULES)?.iter().enumerate() {
            let name = module.file_name().unwrap_or_default().display();
            fs::copy(module, tree.join(format!("modules/{number:02}-{name}")))?;
        }
        let (root, shared) = match self.arch {
            Architecture::HOST => ("/".into(), String::new()),
            other => {
                (debian::root(other)?, format!("{}\n{}", shell::root().display(), shell::target()?.display()))
            }
        };
        let settings = [
            ("root", root.display().to_string()),
            ("shared", shared),
            ("modules", kernel.folder.join("usr/lib/modules").display().to_string()),
            ("init", if self.systemd { "systemd" } else { "job" }.into()),
        ];
        fs::write(
            tree.join("settings"),
            settings.map(|(name, value)| format!("{name}={}\n", quote(&value))).concat(),
        )?;
        fs::write(tree.join("job"), self.job(command)?)?;
        fs::write(tree.join("init"), include_str!("init.sh"))?;
        fs::set_permissions(tree.join("init"), fs::Permissions::from_mode(0o755))?;
        let mut pack = Command::new("busybox");
        pack.args(["sh", "-c", "find . | busybox cpio -o -H newc 2>/dev/null"]);
        shell::run(pack.current_dir(&tree).stdout(fs::File::create(&image)?))?;
        Ok(image)
    }

    fn job(&self, command: &[impl AsRef<str>]) -> Result<String> {
        let kept = env::vars().filter(|(name, _)| VARIABLES.iter().any(|start| name.starts_with(start)));
        let mut words = vec!["/usr/bin/env".to_owned()];
        words.extend(kept.map(|(name, value)| format!("{name}={value}")));
        let mut preparation = String::new();
        if let Some(user) = self.user {
            // The tools are under the caller's home.
            let home = quote(&env::var("HOME").context("HOME is not set")?);
            preparation =
                format!("chmod o+x {home}; mkdir -p /home/{user}; chown {user}:{user} /home/{user}\n");
            let becomes = format!("HOME=/home/{user} setpriv --reuid={user} --regid={user} --clear-groups");
            words.extend(becomes.split(' ').map(String::from));
        }
        words.extend(command.iter().map(|word| word.as_ref().into()));
        let line = words.iter().map(|word| quote(word)).collect::<Vec<_>>().join(" ");
        let folder = quote(&env::current_dir()?.display().to_string());
        Ok(format!(
            "{preparation}uname -srm\ncd {folder} && {line} </dev/null\nprintf '\\n{ENDED}%s\\n' $?\n/run/busybox poweroff -f\n"
        ))
    }

    fn boot(&self, kernel: &Kernel, image: &Path) -> Result<u8> {
        let (emulator, console): (&[&str], _) = match self.arch {
            Architecture::Amd64 => (&["qemu-system-x86_64", "-cpu", "Westmere"], "ttyS0"),
            Architecture::Arm64 => {
                (&["qemu-system-aarch64", "-machine", "virt", "-cpu", "cortex-a72"], "ttyAMA0")
            }
        };
        let mut qemu = Command::new("timeout");
        qemu.args(["--foreground", &format!("{}m", self.minutes)]).args(emulator);
        qemu.args(["-accel", "tcg", "-smp", "2", "-m", "4G"]);
        qemu.args(["-nodefaults", "-nic", "none", "-display", "none", "-serial", "stdio", "-no-reboot"]);
        qemu.args(["-virtfs", "local,path=/,mount_tag=host,security_model=none,readonly=on,multidevs=remap"]);
        qemu.arg("-kernel").arg(&kernel.image).arg("-initrd").arg(image);
        // Full preemption is the hardest case for the probes.
        let options = "quiet loglevel=3 panic=-1 mitigations=off cgroup_no_v1=all preempt=full TERM=dumb";
        qemu.args(["-append", &format!("console={console} {options}")]);
        let mut qemu = qemu.stdin(Stdio::null()).stdout(Stdio::piped()).spawn().context("cannot run qemu")?;
        let mut ended = None;
        for line in BufReader::new(qemu.stdout.take().context("qemu has no output")?).split(b'\n') {
            let line = String::from_utf8_lossy(&line?).trim_end().to_owned();
            match line.strip_prefix(ENDED) {
                Some(status) => ended = status.parse().ok(),
                None => println!("{line}"),
            }
        }
        let status = qemu.wait()?;
        ensure!(status.success(), "qemu failed, or ran for more than {} minutes: {status}", self.minutes);
        let Some(status) = ended else { bail!("the machine stopped before the command had ended") };
        Ok(status)
    }
}

fn quote(word: &str) -> String {
    format!("'{}'", word.replace('\'', r"'\''"))
}
