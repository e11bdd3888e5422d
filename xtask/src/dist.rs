//! `cargo xtask dist`: a release archive, with its checksum.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result, ensure};

use crate::cross::Architecture;
use crate::{ebpf, shell};

/// The parts of the C library.
const LIBRARIES: [&str; 6] = ["libc.", "libm.", "libdl.", "libpthread.", "librt.", "ld-linux-"];
/// Each shell, and the name under which it looks for a completion script.
const COMPLETIONS: [(&str, &str); 3] =
    [("bash", "mcp-audit"), ("zsh", "_mcp-audit"), ("fish", "mcp-audit.fish")];

#[derive(clap::Args)]
pub(crate) struct Args {
    #[arg(long, value_enum, default_value_t = Architecture::HOST)]
    arch: Architecture,
}

pub(crate) fn run(Args { arch }: Args) -> Result<()> {
    let name = format!("mcp-audit-{}-{}-linux", env!("CARGO_PKG_VERSION"), arch.machine());
    ebpf::ensure_fresh()?;
    let mut build = arch.cargo("rustc")?;
    build.args(["--release", "--package", "mcp-audit", "--bin", "mcp-audit"]);
    // With the unwinder linked in, the binary does not need libgcc_s.
    shell::run(build.args(["--", "-l", "static:+whole-archive,-bundle=gcc_eh"]))?;
    let program = arch.output("release")?.join("mcp-audit");
    check_libraries(&program)?;

    let dist = shell::target()?.join("dist");
    let folder = dist.join(&name);
    // Usually there is none.
    let _ = fs::remove_dir_all(&folder);
    fs::create_dir_all(folder.join("completions"))?;
    fs::copy(&program, folder.join("mcp-audit"))?;
    // Completions and man pages are the same everywhere, and come from a program that can run here.
    let program = if arch == Architecture::HOST {
        program
    } else {
        shell::run(Architecture::HOST.cargo("build")?.args(["--bin", "mcp-audit"]))?;
        Architecture::HOST.output("debug")?.join("mcp-audit")
    };
    for (name, file) in COMPLETIONS {
        let script = shell::read(Command::new(&program).args(["completions", name]))?;
        fs::write(folder.join("completions").join(file), script + "\n")?;
    }
    shell::run(Command::new(&program).arg("man").arg(folder.join("man1")))?;
    let mut copy = Command::new("cp");
    shell::run(
        copy.current_dir(shell::root()).args(["-R", "LICENSE", "README.md", "deploy", "docs"]).arg(&folder),
    )?;

    fs::write(folder.join("THIRD-PARTY.txt"), notices(arch)?)?;

    let archive = format!("{name}.tar.gz");
    let plainly = ["--sort=name", "--owner=0", "--group=0", "--numeric-owner", "--mode=u=rwX,go=rX"];
    shell::run(Command::new("tar").current_dir(&dist).args(plainly).args(["-czf", &archive, &name]))?;
    let checksum = shell::read(Command::new("sha256sum").current_dir(&dist).arg(&archive))?;
    fs::write(dist.join(format!("{archive}.sha256")), checksum + "\n")?;
    println!("{}", dist.join(archive).display());
    Ok(())
}

fn check_libraries(program: &Path) -> Result<()> {
    let section = shell::read(Command::new("readelf").arg("--dynamic").arg(program))?;
    let needed = section.lines().filter(|line| line.contains("(NEEDED)"));
    for library in needed.filter_map(|line| line.split(['[', ']']).nth(1)) {
        let is_c = LIBRARIES.iter().any(|part| library.starts_with(part));
        ensure!(is_c, "the binary needs {library}, which is no part of the C library");
    }
    Ok(())
}

/// Each crate that is linked in, with its licence and the texts that it ships.
fn notices(arch: Architecture) -> Result<String> {
    let mut tree = shell::cargo();
    tree.args(["tree", "--locked", "--package=mcp-audit", "--edges=normal,no-proc-macro", "--prefix=none"]);
    let tree = shell::read(tree.args(["--format={p}|{l}|{r}|", "--target", &arch.triple()]))?;
    let crates: BTreeSet<Vec<&str>> = tree.lines().map(|line| line.split('|').take(3).collect()).collect();
    let home = PathBuf::from(env::var_os("CARGO_HOME").context("run this through cargo")?);
    let registries: Vec<_> = fs::read_dir(home.join("registry/src"))?.flatten().collect();
    let mut text = String::new();
    for fields in crates.iter().filter(|fields| !fields[0].starts_with("mcp-audit")) {
        text += &format!("==== {}\n\n", fields.join(", "));
        let sources = registries.iter().map(|registry| registry.path().join(fields[0].replace(" v", "-")));
        let files = sources.filter_map(|folder| fs::read_dir(folder).ok()).take(1).flatten().flatten();
        for file in files.map(|file| file.path()).collect::<BTreeSet<_>>() {
            let name = file.file_name().unwrap_or_default().to_string_lossy().to_uppercase();
            if file.is_file() && ["LICEN", "COPYING", "NOTICE"].iter().any(|start| name.starts_with(start)) {
                text += &(String::from_utf8_lossy(&fs::read(file)?) + "\n");
            }
        }
    }
    Ok(text)
}
