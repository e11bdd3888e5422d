//! Finds the server inside a container image, from what it loaded.

use mcp_audit_model::evidence::{Action, Window};
use mcp_audit_model::layout::{APP, LOCAL, WORK};
use mcp_audit_model::manifest::Outcome;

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
    let is_preload = |path: &&str| path.starts_with(LOCAL);
    let package =
        reads.filter(is_script).find(|path| !is_runtime(path) && !is_preload(path)).and_then(package_of);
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
