//! A server that is a container image. There is nothing to install, only its entry point to find.

use mcp_audit_model::layout::WORK;
use mcp_audit_model::manifest::{Ecosystem, Gap, GapCode, Server};
use mcp_audit_model::program::Command;
use mcp_audit_targets::package::Installed;
use mcp_audit_targets::target::{Entry, ServerSpec, split_image};

use crate::sandbox::docker::Image;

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
