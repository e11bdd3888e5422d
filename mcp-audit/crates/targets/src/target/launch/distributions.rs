//! Finds the Python package that installed a file, by reading its `RECORD`.

use std::fs;
use std::path::{Path, PathBuf};

use super::command::{Host, existing};
use crate::target::document::read_text;
use crate::target::{Target, parse};

/// The package that gives `interpreter`, or else the user, a top-level module.
pub(super) fn package_of_module(module: &str, interpreter: Option<&Path>, host: &Host) -> Option<Target> {
    let is_module =
        |file: &str| file.strip_prefix(module).is_some_and(|rest| rest == ".py" || rest.starts_with('/'));
    let prefix = interpreter.and_then(|interpreter| interpreter.ancestors().nth(2));
    prefix
        .into_iter()
        .chain([host.locate("$HOME/.local").as_path()])
        .find_map(|prefix| distribution(prefix, is_module))
}

/// The one distribution under `prefix` whose `RECORD` lists a wanted file.
pub(super) fn distribution(prefix: &Path, is_wanted: impl Fn(&str) -> bool) -> Option<Target> {
    let children =
        |folder: PathBuf| fs::read_dir(folder).into_iter().flatten().flatten().map(|child| child.path());
    let lists_it = |info: &PathBuf| {
        let record = Some(info.join("RECORD"))
            .filter(|record| record.is_file())
            .and_then(|record| read_text(&record).ok());
        record.is_some_and(|record| record.lines().filter_map(|line| line.split(',').next()).any(&is_wanted))
    };
    let installed = children(prefix.join("lib")).flat_map(|python| children(python.join("site-packages")));
    let [info] = installed.filter(lists_it).collect::<Vec<_>>().try_into().ok()?;
    // A package that did not come from an index says where it did come from (PEP 610).
    let origin = info.join("direct_url.json");
    if origin.is_file() {
        let origin: serde_json::Value = serde_json::from_str(&read_text(&origin).ok()?).ok()?;
        let path = url::Url::parse(origin["url"].as_str()?)
            .ok()
            .filter(|url| url.scheme() == "file")?
            .to_file_path()
            .ok()?;
        return Some(Target::Local { path: existing(&path).ok()? });
    }
    let (name, version) = info.file_name()?.to_str()?.strip_suffix(".dist-info")?.rsplit_once('-')?;
    parse::pypi(&format!("{name}=={version}")).ok()
}
