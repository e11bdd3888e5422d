//! What the user asks to have audited: on the command line, in a list, or in a client's configuration.

mod discover;
mod document;
mod error;
mod list;
mod parse;
mod secrets;
mod spec;
mod words;

pub use discover::{discover, invoking_user_home};
pub use error::InputError;
pub use list::{LIST_FILE, read_list};
pub use parse::parse_env;
pub use spec::*;
pub use words::from_words;
