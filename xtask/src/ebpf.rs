//! `cargo xtask build-ebpf`.
//!
//! Each program in `mcp-audit-ebpf/src/bin` becomes `mcp-audit/crates/supervisor/objects/NAME.o`, beside a digest of its
//! sources. Both are committed, so building mcp-audit itself needs only stable Rust.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs};

use anyhow::{Context, Result, ensure};

use crate::shell::{self, entries};

const PACKAGE: &str = "mcp-audit-ebpf";
const TARGET: &str = "bpfel-unknown-none";
const LINKER_VERSION: &str = "0.13.0";
/// Debug information is what bpf-linker makes BTF from.
const FLAGS: [&str; 3] = ["--cfg=bpf_target_arch=\"x86_64\"", "-Cdebuginfo=2", "-Clink-arg=--btf"];

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Change nothing, and fail if a committed object is not what its sources build
    #[arg(long)]
    check: bool,
    /// Build only these objects
    #[arg(conflicts_with = "check")]
    names: Vec<String>,
}

pub(crate) fn run(args: Args) -> Result<()> {
    if args.check {
        return check();
    }
    let objects = Object::all()?;
    for name in &args.names {
        ensure!(objects.iter().any(|object| object.name == *name), "{PACKAGE} has no program named {name}");
    }
    let toolchain = Toolchain::install()?;
    let wanted = |object: &&Object| args.names.is_empty() || args.names.contains(&object.name);
    objects.iter().filter(wanted).try_for_each(|object| object.rebuild(&toolchain))
}

/// Rebuilds the objects whose sources have changed. When none have, it needs no toolchain.
pub(crate) fn ensure_fresh() -> Result<()> {
    let stale: Vec<Object> = Object::all()?.into_iter().filter(|object| !object.is_fresh()).collect();
    if stale.is_empty() {
        return Ok(());
    }
    let toolchain = Toolchain::install()?;
    stale.iter().try_for_each(|object| object.rebuild(&toolchain))
}

/// Builds every object, and fails if a committed one is stale.
pub(crate) fn check() -> Result<()> {
    let toolchain = Toolchain::install()?;
    for object in Object::all()? {
        let (name, cure) = (&object.name, "run `cargo xtask build-ebpf` and commit the result");
        ensure!(object.is_fresh(), "{name}.o is older than its sources; {cure}");
        let built = toolchain.build(name)?;
        // Another compiler makes other instructions from the same sources.
        if object.record().lines().any(|line| line == toolchain.compiler) {
            let same = toolchain.instructions(&built)? == toolchain.instructions(&object.file("o"))?;
            ensure!(same, "{name}.o is not what its sources build; {cure}");
        }
    }
    Ok(())
}

/// Lints the eBPF crate, which the workspace's own clippy run cannot build.
pub(crate) fn clippy() -> Result<()> {
    shell::run(Toolchain::install()?.cargo("clippy").args(["--", "-D", "warnings"]))
}

struct Object {
    name: String,
    digest: String,
}

impl Object {
    fn all() -> Result<Vec<Self>> {
        let programs = entries(&shell::root().join(PACKAGE).join("src/bin"))?;
        programs.iter().map(|program| Self::of(program)).collect()
    }

    /// The digest covers the program, and only those of our libraries that it uses.
    fn of(program: &Path) -> Result<Self> {
        let mut sources = text_of(program)?;
        let library = shell::root().join(PACKAGE).join("src");
        if sources.contains("mcp_audit_ebpf") {
            for path in entries(&library)?.iter().filter(|path| !path.ends_with("bin")) {
                sources += &text_of(path)?;
            }
        }
        if sources.contains("mcp_audit_common") {
            sources += &text_of(&shell::root().join("mcp-audit-common/src"))?;
        }
        let name = program.file_stem().context("a program has no name")?.to_string_lossy().into_owned();
        Ok(Self { name, digest: format!("sources {:032x}", fnv1a(&(sources + &FLAGS.concat()))) })
    }

    fn file(&self, extension: &str) -> PathBuf {
        shell::root().join("mcp-audit/crates/supervisor/objects").join(&self.name).with_extension(extension)
    }

    /// What the committed object was built from, and with.
    fn record(&self) -> String {
        fs::read_to_string(self.file("digest")).unwrap_or_default()
    }

    fn is_fresh(&self) -> bool {
        self.file("o").exists() && self.record().lines().next() == Some(&self.digest)
    }

    fn rebuild(&self, toolchain: &Toolchain) -> Result<()> {
        let built = toolchain.build(&self.name)?;
        fs::create_dir_all(shell::root().join("mcp-audit/crates/supervisor/objects"))?;
        fs::write(self.file("o"), fs::read(built)?)?;
        fs::write(self.file("digest"), format!("{}\n{}\n", self.digest, toolchain.compiler))?;
        shell::say(&format!("built mcp-audit/crates/supervisor/objects/{}.o", self.name));
        Ok(())
    }
}

/// A source file, or all those under a folder.
fn text_of(path: &Path) -> Result<String> {
    if path.is_dir() {
        return entries(path)?.iter().map(|entry| text_of(entry)).collect();
    }
    let text = fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()))?;
    Ok(text.replace("\r\n", "\n"))
}

/// This guards against forgetting to rebuild, not against forgery, which `check` catches.
fn fnv1a(text: &str) -> u128 {
    const BASIS: u128 = 0x6c62272e07bb014262b821756295c58d;
    const PRIME: u128 = 0x0000000001000000000000000000013b;
    text.bytes().fold(BASIS, |hash, byte| (hash ^ u128::from(byte)).wrapping_mul(PRIME))
}

struct Toolchain {
    /// The first line of `rustc -vV`.
    compiler: String,
    /// The sources of `core`, which has no prebuilt BPF version.
    library: PathBuf,
    linker: PathBuf,
    llvm: PathBuf,
}

impl Toolchain {
    fn install() -> Result<Self> {
        let about = shell::read(rustc().arg("-vV"))?;
        let field = |name| {
            let value = about.lines().find_map(|line| line.strip_prefix(name));
            value.with_context(|| format!("`rustc -vV` has no {name:?}"))
        };
        let major = field("LLVM version: ")?.split('.').next().unwrap_or_default();
        let llvm = llvm(major)?;
        Ok(Self {
            compiler: format!("rustc {}", field("rustc ")?),
            library: library()?,
            linker: linker(&llvm, major)?,
            llvm,
        })
    }

    fn cargo(&self, subcommand: &str) -> Command {
        let cargo_home = env::var_os("CARGO_HOME").map(PathBuf::from);
        let cargo_home = cargo_home.or_else(|| Some(env::home_dir()?.join(".cargo"))).unwrap_or_default();
        let registries = entries(&cargo_home.join("registry/src")).unwrap_or_default();
        // BTF quotes the path of every source file.
        let folders = [(shell::root(), "."), (&self.library, "library")].into_iter();
        let remapped = folders
            .chain(registries.iter().map(|registry| (registry.as_path(), "crates")))
            .map(|(from, to)| format!("--remap-path-prefix={}={to}", from.display()));
        let linker = format!("-Clinker={}", self.linker.display());
        let flags: Vec<String> =
            FLAGS.map(String::from).into_iter().chain(remapped).chain([linker]).collect();

        let mut command = shell::cargo();
        command.args([subcommand, "--quiet", "--locked", "--release", "--package", PACKAGE]);
        command.args(["--target", TARGET, "-Z", "build-std=core", "--target-dir"]).arg(build_folder());
        command.env("RUSTC_BOOTSTRAP", "1").env("__CARGO_TESTS_ONLY_SRC_ROOT", &self.library);
        command.env("CARGO_PROFILE_RELEASE_STRIP", "none").env("CARGO_ENCODED_RUSTFLAGS", flags.join("\x1f"));
        command.env("CARGO_PROFILE_RELEASE_CODEGEN_UNITS", "1");
        // aya-ebpf's build script looks for the linker on PATH.
        command.env("PATH", path_with(self.linker.parent().unwrap_or(&self.linker)));
        command
    }

    /// Builds one object, with its BTF and without the DWARF that it was made from.
    fn build(&self, name: &str) -> Result<PathBuf> {
        shell::run(self.cargo("build").args(["--bin", name]))?;
        let built = build_folder().join(TARGET).join("release").join(name);
        let stripped = built.with_extension("o");
        let mut objcopy = Command::new(self.llvm.join("bin/llvm-objcopy"));
        shell::run(objcopy.arg("--strip-debug").arg(built).arg(&stripped))?;
        Ok(stripped)
    }

    /// An object's machine code. Its symbols' names depend on where it was built, and are left out.
    fn instructions(&self, object: &Path) -> Result<Vec<String>> {
        let mut objdump = Command::new(self.llvm.join("bin/llvm-objdump"));
        let listing = shell::read(objdump.args(["--disassemble", "--no-leading-addr"]).arg(object))?;
        let mut functions: Vec<String> = listing
            .split("\n\n")
            .map(|function| function.lines().filter_map(|line| Some(line.split_once('\t')?.0)).collect())
            .skip(1)
            .collect();
        functions.sort();
        Ok(functions)
    }
}

fn build_folder() -> PathBuf {
    env::var_os("CARGO_TARGET_DIR").map_or_else(|| shell::root().join("target"), PathBuf::from).join("ebpf")
}

pub(crate) fn rustc() -> Command {
    Command::new(env::var_os("RUSTC").unwrap_or("rustc".into()))
}

fn path_with(folder: &Path) -> String {
    format!("{}:{}", folder.display(), env::var("PATH").unwrap_or_default())
}

/// bpf-linker reads rustc's bitcode, so it needs the same LLVM.
fn llvm(major: &str) -> Result<PathBuf> {
    if let Some(prefix) = env::var_os("LLVM_PREFIX") {
        return Ok(prefix.into());
    }
    shell::apt(&[&format!("llvm-{major}-dev"), &format!("libpolly-{major}-dev"), "libzstd-dev"])
        .with_context(|| {
            format!("the probes need LLVM {major}; install it and set LLVM_PREFIX to its folder")
        })?;
    Ok(format!("/usr/lib/llvm-{major}").into())
}

/// The sources of the standard library.
pub(crate) fn library() -> Result<PathBuf> {
    let version = shell::read(rustc().arg("--version"))?;
    let release = version.split(' ').nth(1).context("`rustc --version` has no version")?;
    const LIBRARY: &str = "lib/rustlib/src/rust/library";
    let own = Path::new(&shell::read(rustc().args(["--print", "sysroot"]))?).join(LIBRARY);
    let name = format!("rust-src-{release}");
    if !own.exists() && !shell::tools()?.join(&name).exists() {
        shell::say("installing rustup's rust-src component");
        // If rustup is absent or cannot fetch, conda-forge has the same sources.
        let _ = Command::new("rustup").args(["component", "add", "rust-src"]).stderr(Stdio::null()).status();
    }
    if own.exists() {
        return Ok(own);
    }
    Ok(shell::conda(&name, &["--no-deps", &format!("rust-src={release}")])?.join(LIBRARY))
}

fn linker(llvm: &Path, major: &str) -> Result<PathBuf> {
    let folder = shell::tools()?.join(format!("bpf-linker-{LINKER_VERSION}-llvm-{major}"));
    let linker = folder.join("bin/bpf-linker");
    if !linker.exists() {
        shell::say(&format!("installing bpf-linker {LINKER_VERSION} into {}", folder.display()));
        let mut install = shell::cargo();
        // LLVM does its work, so optimising it would only make the installation longer.
        install
            .args(["install", "--quiet", "--debug", "bpf-linker", "--version", LINKER_VERSION, "--root"])
            .arg(&folder);
        install.args(["--no-default-features", "--features", &format!("llvm-{major}")]);
        shell::run(install.env("LLVM_PREFIX", llvm).env("PATH", path_with(&llvm.join("bin"))))?;
    }
    Ok(linker)
}
