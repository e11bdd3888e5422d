//! `cargo xtask test --vm`.

pub fn run() -> anyhow::Result<()> {
    anyhow::bail!("this task is not built yet")
}
