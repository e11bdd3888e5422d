//! Debian's kernels and programs for either processor, unpacked and never installed.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};

use crate::cross::Architecture;
use crate::shell;

/// A kernel with its modules, and a static busybox.
pub(super) struct Kernel {
    pub folder: PathBuf,
    pub image: PathBuf,
    pub release: String,
}

impl Kernel {
    /// `wanted` is a series such as 6.1, a package, or the path of a `.deb`.
    pub(super) fn unpack(wanted: &str, architecture: Architecture) -> Result<Self> {
        let name = Path::new(wanted).file_name().context("the kernel has no name")?;
        let folder = unpack(&format!("kernel-{}", name.display()), architecture, |apt, tree| {
            apt.download(&["busybox-static"])?;
            if wanted.ends_with(".deb") {
                fs::copy(wanted, apt.archives().join(name))
                    .with_context(|| format!("cannot read {wanted}"))?;
            } else {
                apt.download(&[&apt.kernel_package(wanted)?])?;
            }
            apt.extract(tree)?;
            shell::run(kmod("depmod")?.arg("--basedir").arg(tree).arg(Self::at(tree)?.release))
        })?;
        Self::at(&folder)
    }

    fn at(folder: &Path) -> Result<Self> {
        let names = fs::read_dir(folder.join("boot")).into_iter().flatten().flatten();
        let release =
            names.into_iter().find_map(|it| Some(it.file_name().to_str()?.strip_prefix("vmlinuz-")?.into()));
        let release: String = release.context("the package holds no kernel")?;
        Ok(Self { image: folder.join(format!("boot/vmlinuz-{release}")), folder: folder.into(), release })
    }

    /// The files of these modules and of those that they need, in the order to load them.
    pub(super) fn modules(&self, names: &[&str]) -> Result<Vec<PathBuf>> {
        let mut modprobe = kmod("modprobe")?;
        modprobe.arg("--dirname").arg(&self.folder).args(["--set-version", &self.release]);
        let steps = shell::read(modprobe.args(["--show-depends", "--all"]).args(names))?;
        let mut files = Vec::new();
        for file in steps.lines().filter_map(|step| Some(PathBuf::from(step.strip_prefix("insmod ")?.trim())))
        {
            files.extend((!files.contains(&file)).then_some(file));
        }
        Ok(files)
    }
}

fn kmod(program: &str) -> Result<Command> {
    Ok(Command::new(shell::which(program).with_context(|| format!("kmod brought no {program}"))?))
}

/// A root file system with a shell, Node and npm.
pub(super) fn root(architecture: Architecture) -> Result<PathBuf> {
    const PACKAGES: &str = "base-files base-passwd bash ca-certificates coreutils dash grep gzip kmod libc-bin nodejs npm tar util-linux";
    unpack("root", architecture, |apt, tree| {
        let options = ["install", "--yes", "--download-only", "--no-install-recommends"];
        shell::run(apt.command("apt-get").args(options).args(PACKAGES.split(' ')).stdout(Stdio::null()))?;
        apt.extract(tree)?;
        for (from, to) in [("passwd.master", "passwd"), ("group.master", "group")] {
            fs::copy(tree.join("usr/share/base-passwd").join(from), tree.join("etc").join(to))?;
        }
        Ok(())
    })
}

/// Fills a folder once.
fn unpack(
    name: &str,
    architecture: Architecture,
    fill: impl FnOnce(&Apt, &Path) -> Result<()>,
) -> Result<PathBuf> {
    let folder = shell::tools()?.join(format!("vm-{name}-{}", architecture.name()));
    if !folder.exists() {
        shell::say(&format!("downloading Debian's packages into {}", folder.display()));
        let apt =
            Apt { folder: shell::tools()?.join(format!("vm-partial-{}", std::process::id())), architecture };
        let tree = apt.folder.join("tree");
        for part in ["lists/partial", "archives/partial", "tree/usr"] {
            fs::create_dir_all(apt.folder.join(part))?;
        }
        for merged in ["bin", "lib", "sbin"] {
            fs::create_dir(tree.join("usr").join(merged))?;
            std::os::unix::fs::symlink(format!("usr/{merged}"), tree.join(merged))?;
        }
        fs::write(apt.folder.join("status"), "")?;
        shell::run(apt.command("apt-get").arg("update"))?;
        fill(&apt, &tree)?;
        fs::rename(tree, &folder)?;
    }
    Ok(folder)
}

/// An apt with lists of its own, which believes that nothing is installed.
struct Apt {
    folder: PathBuf,
    architecture: Architecture,
}

impl Apt {
    fn command(&self, program: &str) -> Command {
        let (mut command, at, name) =
            (Command::new(program), self.folder.display(), self.architecture.name());
        let options = [
            format!("APT::Architecture={name}"),
            format!("APT::Architectures={name}"),
            "APT::Sandbox::User=root".into(),
            format!("Dir::State={at}"),
            format!("Dir::State::status={at}/status"),
            format!("Dir::Cache={at}"),
        ];
        command
            .arg("-qq")
            .args(options.map(|option| format!("--option={option}")))
            .current_dir(self.archives());
        command
    }

    fn archives(&self) -> PathBuf {
        self.folder.join("archives")
    }

    fn download(&self, packages: &[&str]) -> Result<()> {
        shell::run(self.command("apt-get").arg("download").args(packages))
    }

    fn kernel_package(&self, wanted: &str) -> Result<String> {
        if wanted.starts_with("linux-") {
            return Ok(wanted.into());
        }
        // The cloud kernels have no 9p.
        let series = wanted.replace('.', r"\.");
        let pattern = format!(r"^linux-image-{series}\.[-0-9]+(\+deb[0-9]+)?-{}$", self.architecture.name());
        let found = shell::read(self.command("apt-cache").args(["search", "--names-only", &pattern]))?;
        let names = found.lines().filter_map(|line| line.split(' ').next());
        let newest = names.max_by_key(|name| (name.len(), *name)).map(str::to_owned);
        newest.with_context(|| {
            format!("apt knows no Debian {wanted} kernel; give --kernel a package or a .deb")
        })
    }

    fn extract(&self, tree: &Path) -> Result<()> {
        for archive in fs::read_dir(self.archives())?.flatten().map(|entry| entry.path()) {
            if archive.extension().is_some_and(|it| it == "deb") {
                let mut deb = Command::new("dpkg-deb")
                    .arg("--fsys-tarfile")
                    .arg(&archive)
                    .stdout(Stdio::piped())
                    .spawn()?;
                let mut tar = Command::new("tar");
                tar.args(["--extract", "--keep-directory-symlink", "--directory"]).arg(tree);
                shell::run(tar.stdin(deb.stdout.take().context("dpkg-deb has no output")?))?;
                ensure!(deb.wait()?.success(), "cannot unpack {}", archive.display());
            }
        }
        Ok(())
    }
}

impl Drop for Apt {
    fn drop(&mut self) {
        let _ = fs::remove_dir_all(&self.folder);
    }
}
