//! Where things are inside a sandbox, and the files that we put there.

use serde::{Deserialize, Serialize};

use crate::evidence::Blob;

/// The sandbox user's name.
pub const USER: &str = "dev";
/// The sandbox's host name.
pub const HOST_NAME: &str = "workstation";
/// The sandbox user's home: `$HOME` in a manifest.
pub const HOME: &str = "/home/dev";
/// The writable folder that holds [`WORK`], so that the working folder can have siblings.
pub const WORKSPACE: &str = "/workspace";
/// The working folder: `$WORK` in a manifest and in server arguments.
pub const WORK: &str = "/workspace/project";
/// The temporary folder: `$TMP` in a manifest.
pub const TMP: &str = "/tmp";
/// The installed tree: the package and its dependencies, copy-on-write.
pub const APP: &str = "/app";
/// Where a project that is installed in place, or a bundle, lies.
pub const PROJECT: &str = "/app/project";
/// Holds Node, Python and uv when the host keeps them outside `/usr`.
pub const RUNTIMES: &str = "/opt/runtime";
/// What we add to the machine for a server, which can read it and not change it.
pub const LOCAL: &str = "/opt/runtime/local";
/// The first folder on `PATH`: programs that a server turned out to need.
pub const STAND_INS: &str = "/opt/runtime/local/bin";
/// Starts the host's Chromium, once a server has wanted a browser.
pub const BROWSER: &str = "/opt/runtime/local/bin/chromium";
/// Where a runtime reports which functions ran.
pub const FUNCTIONS_REPORT: &str = "/tmp/.functions";
/// The one host that the gateway's answers name.
pub const ANSWER_HOST: &str = "answer.kova.example";
/// The trust store, which includes the gateway's authority.
pub const CERTIFICATES: &str = "/etc/ssl/certs/ca-certificates.crt";

/// Something to place under [`HOME`], [`WORKSPACE`], [`TMP`] or [`LOCAL`], owned by the sandbox user.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Furnishing {
    /// The absolute path inside the sandbox. Missing parents are made.
    pub path: String,
    pub content: Content,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Content {
    File { data: Blob, mode: u32 },
    Folder,
    Symlink { target: String },
}

impl Furnishing {
    pub fn file(path: impl Into<String>, data: impl Into<Blob>, mode: u32) -> Self {
        Self { path: path.into(), content: Content::File { data: data.into(), mode } }
    }
}
