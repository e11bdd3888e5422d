//! A target as it is typed, or the command that starts a server as it is pasted.

use std::path::Path;

use super::error::{InputError, Result};
use super::launch::{self, Command, Host, Refusal};
use super::parse::target_in;
use super::{ServerSpec, document, invoking_user_home, scrub};

/// Reads a target, a target with its arguments, or a command such as `npx -y NAME`.
///
/// Arguments are scrubbed as a configuration's are, since that is where they get pasted from.
pub fn from_words(text: &str) -> Result<ServerSpec> {
    from_words_in(text, Path::new(""))
}

pub(super) fn from_words_in(text: &str, folder: &Path) -> Result<ServerSpec> {
    let not_a_target = match target_in(text, folder) {
        Ok(target) => return Ok(target.into()),
        Err(error) => error,
    };
    let line = document::untypeset(text);
    let words = launch::split(line.trim().trim_start_matches("$ ").trim_matches('`'))
        .map_err(|refusal| refusal.error)?;
    let host = Host { home: invoking_user_home(), project: Path::new(".").join(folder) };
    let launch = match words.as_slice() {
        _ if launch::is_command(&words) => launch::resolve(Command { words, ..Command::default() }, &host),
        [first, args @ ..] if first != text => {
            let target = target_in(&first.replacen("$HOME", "~", 1), folder)
                .map_err(|error| if args.is_empty() { error } else { not_a_target })?;
            if let Some(at) = args.iter().position(|arg| {
                ["npm:", "pypi:", "oci:", "registry:", "remote:"].iter().any(|prefix| arg.starts_with(prefix))
            }) {
                return Err(InputError::new(format!(
                    "word {} is a second target; give each on its own",
                    at + 2
                )));
            }
            Command::default().runs(
                target,
                None,
                args.iter().skip_while(|arg| *arg == "--").cloned().collect(),
            )
        }
        _ => return Err(not_a_target),
    };
    let launch = match launch {
        Ok(launch) => launch,
        // A bridge to a URL, and whoever typed it has asked for that.
        Err(Refusal { remote: Some(target), .. }) => return Ok((*target).into()),
        Err(refusal) => return Err(refusal.error),
    };
    if let Some(extra) = launch.extras.first() {
        let cure = format!("to audit the rest, name {} as the target", launch.target);
        return Err(InputError::new(format!("{extra} cannot be audited with the server; {cure}")));
    }
    let (spec, notes) = scrub::scrub(launch, &host);
    notes.iter().for_each(|note| log::warn!("{}: {note}", spec.target));
    Ok(spec)
}
