//! What the user asks to have audited: on the command line, in a list, or in a client's configuration.
//!
//! An entry of a configuration goes through three steps: [`config`] finds its command, [`launch`] works
//! out which package that command runs, and [`scrub`] takes the secrets and host paths out of the rest.

mod addresses;
mod command_line;
mod config;
mod discover;
mod document;
mod error;
mod fit;
mod install;
mod launch;
mod list;
mod naming;
mod parse;
mod pattern;
mod published;
pub mod rules;
mod schemas;
mod scrub;
mod secrets;
mod spec;
mod started;
#[cfg(test)]
mod tests;
pub(crate) mod workspace;

pub use command_line::from_words;
pub use config::{
    Change, ClientEntry, ClientFile, Config, Origin, SkipKind, Skipped, is_configuration, read_config,
    read_configs, read_registry_page,
};
pub use discover::{discover, invoking_user_home};
pub use error::InputError;
#[cfg(target_os = "linux")]
pub(crate) use fit::Kind;
pub use list::{LIST_FILE, list_lines, list_schema, read_list, read_list_with_lines, write_list};
pub use naming::select;
pub use parse::parse_env;
pub use published::{Published, split_image};
pub use scrub::{secrets_in, without_secrets};
pub use secrets::header_secrets;
pub use spec::*;
pub use started::Started;
