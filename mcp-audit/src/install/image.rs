//! A server that is a container image. There is nothing to install, only its entry point to find.

use super::Installed;
use crate::evidence::{Action, Window};
use crate::layout::{APP, WORK};
use crate::manifest::{Ecosystem, Gap, GapCode, Outcome, Server};
use crate::sandbox::Command;
use crate::sandbox::docker::Image;
use crate::target::{Entry, ServerSpec, split_image};

/// As for `docker run`, arguments replace the image's command and follow its entry point.
pub fn describe(image: &Image, spec: &ServerSpec) -> Result<Installed, Box<Gap>> {
    let args = match &spec.entry {
        Some(Entry::Bin(program) | Entry::Script(program) | Entry::Module(program)) => vec![program.clone()],
        None if spec.args.is_empty() => [&image.entry_point[..], &image.command].concat(),
        None if image.entry_point.is_empty() && spec.args[0].starts_with(['-', '$']) => image.command.clone(),
        None => image.entry_point.clone(),
    };
    if args.is_empty() && spec.args.is_empty() {
        let summary =
            "the image has no entry point or command; name its program with `bin` in mcp-audit.toml";
        return Err(Box::new(Gap::new(GapCode::NoEntryPoint, summary)));
    }
    let (name, version) = split_image(&image.name);
    let folder = if matches!(image.folder.as_str(), "" | "/") { WORK } else { &image.folder };
    Ok(Installed {
        server: Server {
            ecosystem: Ecosystem::Oci,
            name: name.into(),
            version: version.into(),
            integrity: image.digest.clone(),
            id: None,
        },
        entry: Command { args, folder: folder.into(), ..Command::default() },
        runtime: "image".into(),
        ..Installed::default()
    })
}

/// Where the image keeps the server: the package that holds the first script read, or else the working folder.
pub fn package_path(windows: &[Window], folder: &str) -> String {
    let reads =
        windows.iter().flat_map(|window| &window.capture.events).filter_map(|event| match &event.action {
            Action::File { path, .. } if event.outcome == Outcome::Allowed => Some(path.as_str()),
            _ => None,
        });
    let is_script =
        |path: &&str| [".js", ".mjs", ".cjs", "/__init__.py"].iter().any(|ending| path.ends_with(ending));
    let is_runtime = |path: &&str| path.contains("/lib/python") && !path.contains("/site-packages/");
    let package = reads.filter(is_script).find(|path| !is_runtime(path)).and_then(package_of);
    package.unwrap_or(if folder == WORK { APP } else { folder }).into()
}

fn package_of(file: &str) -> Option<&str> {
    let (_, rest) = file.rsplit_once("/node_modules/").or_else(|| file.rsplit_once("/site-packages/"))?;
    let inside = rest.splitn(if rest.starts_with('@') { 3 } else { 2 }, '/').last()?;
    file.strip_suffix(inside)?.strip_suffix('/')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_script_belongs_to_the_nearest_package() {
        assert_eq!(package_of("/usr/lib/node_modules/@a/b/dist/c.js"), Some("/usr/lib/node_modules/@a/b"));
        assert_eq!(package_of("/v/site-packages/a/__init__.py"), Some("/v/site-packages/a"));
        assert_eq!(package_of("/srv/index.js"), None);
    }
}
