//! The workspace that a project is a member of.

use std::path::{Path, PathBuf};

use glob::{MatchOptions, Pattern};
use serde_json::Value;

use super::document::{self, Syntax};
use super::parse::normalised;

/// Each file that can make a folder a workspace, and where in it the members and the exceptions are.
const DECLARATIONS: [(&str, Syntax, &str, &str); 4] = [
    ("pnpm-workspace.yaml", Syntax::Yaml, "/packages", ""),
    ("package.json", Syntax::Json, "/workspaces/packages", ""),
    ("package.json", Syntax::Json, "/workspaces", ""),
    ("pyproject.toml", Syntax::Toml, "/tool/uv/workspace/members", "/tool/uv/workspace/exclude"),
];

/// The nearest folder above `project` that counts it among its members.
pub(crate) fn root_of(project: &Path) -> Option<&Path> {
    project.ancestors().skip(1).find(|root| {
        let (members, exceptions) = patterns(root);
        let inside = project.strip_prefix(root).unwrap_or(project);
        let options = MatchOptions { require_literal_separator: true, ..MatchOptions::new() };
        let matches =
            |pattern: &String| Pattern::new(pattern).is_ok_and(|it| it.matches_path_with(inside, options));
        members.iter().any(matches) && !exceptions.iter().any(matches)
    })
}

/// The member of this name, in the workspace that `folder` is or is in.
pub(super) fn python_member(folder: &Path, name: &str) -> Option<PathBuf> {
    let folder = folder.canonicalize().ok()?;
    let root = root_of(&folder).unwrap_or(&folder);
    let under = Pattern::escape(root.to_str()?);
    let members = patterns(root).0.into_iter().filter_map(|it| glob::glob(&format!("{under}/{it}")).ok());
    members.flatten().flatten().chain([root.into()]).find(|member| {
        let about = read(&member.join("pyproject.toml"), Syntax::Toml);
        about["project"]["name"].as_str().is_some_and(|own| normalised(own) == name)
    })
}

/// A workspace's members, and the exceptions.
fn patterns(root: &Path) -> (Vec<String>, Vec<String>) {
    let (mut members, mut exceptions) = (Vec::new(), Vec::new());
    let plain = |pattern: &str| pattern.trim_start_matches("./").trim_end_matches('/').to_owned();
    for (file, syntax, included, excluded) in DECLARATIONS {
        let settings = read(&root.join(file), syntax);
        let listed = |at| {
            settings.pointer(at).and_then(Value::as_array).into_iter().flatten().filter_map(Value::as_str)
        };
        for pattern in listed(included) {
            match pattern.strip_prefix('!') {
                Some(exception) => exceptions.push(plain(exception)),
                None => members.push(plain(pattern)),
            }
        }
        exceptions.extend(listed(excluded).map(plain));
    }
    (members, exceptions)
}

fn read(file: &Path, syntax: Syntax) -> Value {
    let text = file.is_file().then(|| document::read_text(file).ok()).flatten();
    text.and_then(|text| document::parse(&text, syntax).ok()).map(|root| root.json()).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::target::tests::folder;

    #[test]
    fn a_member_is_one_that_a_pattern_names_and_no_exception_does() {
        let (_folder, root) = folder(&[
            ("js/package.json", r#"{"workspaces": ["./packages/*", "!packages/old"]}"#),
            ("pnpm/pnpm-workspace.yaml", "packages:\n  - 'apps/**'\n"),
            ("py/pyproject.toml", "[tool.uv.workspace]\nmembers = ['libs/*']\nexclude = ['libs/old']\n"),
            ("py/libs/a/pyproject.toml", "[project]\nname = 'Lib_A'\n"),
        ]);
        let is_member = |path: &str| root_of(&root.join(path)).is_some();
        assert_eq!(["js/packages/a", "pnpm/apps/a/b", "py/libs/a"].map(is_member), [true; 3]);
        assert_eq!(
            ["js/packages/old", "js/packages/a/b", "js/examples/a", "py/libs/old"].map(is_member),
            [false; 4]
        );
        assert_eq!(python_member(&root.join("py"), "lib-a"), Some(root.join("py/libs/a")));
    }
}
