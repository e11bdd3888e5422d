//! The sandbox's synthetic `/etc`, and its base environment.

use std::collections::BTreeMap;
use std::fs::{self, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;

use mcp_audit_model::evidence::RESOLVER;
use mcp_audit_model::layout::{CERTIFICATES, HOME, HOST_NAME, TMP, USER};
use mcp_audit_model::protocol::Personal;

use super::Bind;
use super::scratch::Scratch;

/// The variables through which Node, Python, curl, git, Go, gRPC and the AWS tools find their trust store.
const TRUST_VARIABLES: [&str; 7] = [
    "NODE_EXTRA_CA_CERTS",
    "SSL_CERT_FILE",
    "REQUESTS_CA_BUNDLE",
    "CURL_CA_BUNDLE",
    "GIT_SSL_CAINFO",
    "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH",
    "AWS_CA_BUNDLE",
];

/// Each file's path and text, for this user.
pub fn files(uid: u32, gid: u32, personal: &Personal) -> [(&'static str, String); 8] {
    let account = personal.account.trim_end();
    let users = format!(
        "{USER}:x:{uid}:{gid}::{HOME}:/bin/sh\nroot:x:0:0:root:/root:/bin/sh\n\
         nobody:x:65534:65534:nobody:/nonexistent:/usr/sbin/nologin\n{account}\n"
    );
    [
        ("/etc/passwd", users),
        ("/etc/group", format!("{USER}:x:{gid}:\nroot:x:0:\nnogroup:x:65534:\n")),
        ("/etc/hostname", format!("{HOST_NAME}\n")),
        ("/etc/hosts", format!("127.0.0.1 localhost {HOST_NAME}\n::1 localhost ip6-localhost\n")),
        ("/etc/resolv.conf", format!("nameserver {RESOLVER}\nsearch .\n")),
        ("/etc/nsswitch.conf", "passwd: files\ngroup: files\nhosts: files dns\n".into()),
        ("/etc/machine-id", "5f3c9a1e7b2d4c8e9a6f0d1b3e5c7a92\n".into()),
        (CERTIFICATES, personal.authority.clone()),
    ]
}

/// Writes the files, in place if they exist, so that a running container sees the change.
pub(super) fn write(scratch: &Scratch, personal: &Personal) -> io::Result<Vec<Bind>> {
    let write = |(inside, text): (&str, String)| {
        let path = scratch.place_for(inside)?;
        fs::write(&path, text)?;
        fs::set_permissions(&path, Permissions::from_mode(0o644))?;
        Ok(Bind::read_only(path, inside))
    };
    files(scratch.owner.uid, scratch.owner.gid, personal).into_iter().map(write).collect()
}

/// What every program in a sandbox starts with, apart from `PATH`.
pub fn environment() -> BTreeMap<String, String> {
    let usual = [
        ("HOME", HOME),
        ("USER", USER),
        ("LOGNAME", USER),
        ("HOSTNAME", HOST_NAME),
        ("SHELL", "/bin/sh"),
        ("TMPDIR", TMP),
        ("LANG", "C.UTF-8"),
        ("TZ", "UTC"),
        // Python would otherwise order its sets anew at each launch, in descriptions and requests too.
        ("PYTHONHASHSEED", "0"),
        // npm's check for its own updates races with its exit, and is no behaviour of a server's.
        ("npm_config_update_notifier", "false"),
    ];
    let trust = TRUST_VARIABLES.map(|name| (name, CERTIFICATES));
    usual.into_iter().chain(trust).map(|(name, value)| (name.into(), value.into())).collect()
}
