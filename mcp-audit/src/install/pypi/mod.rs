//! Python packages.

use super::{Failure, Installed, Order, Release, Sources, Workbench};

pub(super) fn configure(_: &mut Sources) -> anyhow::Result<()> {
    Ok(())
}

pub async fn fetch(_: &mut impl Workbench, _: &Order, _: &mut Sources) -> Result<Installed, Failure> {
    Err(Failure::fetch("Python packages are not built yet"))
}

pub async fn releases(_: &mut impl Workbench, _: &str, _: &mut Sources) -> Result<Vec<Release>, Failure> {
    Err(Failure::fetch("Python packages are not built yet"))
}
