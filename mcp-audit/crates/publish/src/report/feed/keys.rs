//! Ed25519 keys, in the PEM files that `openssl` makes.

use std::fs;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use data_encoding::BASE64;
use mcp_audit_model::digest::sha256;
use ring::signature::{ED25519, Ed25519KeyPair, KeyPair, UnparsedPublicKey};

/// The most of a key file that is read.
const SIZE_LIMIT: u64 = 64 << 10;
/// How the DER of every Ed25519 `SubjectPublicKeyInfo` begins. The key's 32 bytes follow.
const PUBLIC_PREFIX: [u8; 12] = [0x30, 0x2a, 0x30, 0x05, 0x06, 0x03, 0x2b, 0x65, 0x70, 0x03, 0x21, 0x00];
const KEY_LENGTH: usize = 32;

#[derive(Debug, thiserror::Error)]
pub enum KeyError {
    #[error("cannot read the key {}: {cause}", path.display())]
    Unreadable { path: PathBuf, cause: io::Error },
    #[error(
        "{} is not an unencrypted Ed25519 private key; make one with `openssl genpkey -algorithm ed25519`",
        .0.display()
    )]
    NotPrivate(PathBuf),
    #[error("{} is not an Ed25519 public key; get one with `openssl pkey -in PRIVATE.pem -pubout`", .0.display())]
    NotPublic(PathBuf),
}

pub struct SigningKey(Ed25519KeyPair);

impl SigningKey {
    pub fn read(path: &Path) -> Result<Self, KeyError> {
        // openssl leaves the public half out, which only this constructor allows.
        let pair =
            pem(path, "PRIVATE KEY")?.and_then(|der| Ed25519KeyPair::from_pkcs8_maybe_unchecked(&der).ok());
        pair.map(Self).ok_or_else(|| KeyError::NotPrivate(path.into()))
    }

    pub fn public(&self) -> PublicKey {
        PublicKey(self.0.public_key().as_ref().into())
    }

    pub(super) fn sign(&self, message: &[u8]) -> Vec<u8> {
        self.0.sign(message).as_ref().into()
    }
}

pub struct PublicKey(Vec<u8>);

impl PublicKey {
    pub fn read(path: &Path) -> Result<Self, KeyError> {
        let der = pem(path, "PUBLIC KEY")?.unwrap_or_default();
        let key = der.strip_prefix(&PUBLIC_PREFIX).filter(|key| key.len() == KEY_LENGTH);
        key.map(|key| Self(key.into())).ok_or_else(|| KeyError::NotPublic(path.into()))
    }

    /// The SHA-256 of its DER, in hex.
    pub fn id(&self) -> String {
        sha256(&[&PUBLIC_PREFIX, self.0.as_slice()].concat())
    }

    pub(super) fn verifies(&self, message: &[u8], signature: &[u8]) -> bool {
        UnparsedPublicKey::new(&ED25519, &self.0).verify(message, signature).is_ok()
    }
}

/// The bytes of a file's first PEM block with this label.
fn pem(path: &Path, label: &str) -> Result<Option<Vec<u8>>, KeyError> {
    let mut bytes = Vec::new();
    let read = fs::File::open(path).and_then(|file| file.take(SIZE_LIMIT).read_to_end(&mut bytes));
    read.map_err(|cause| KeyError::Unreadable { path: path.into(), cause })?;
    let text = String::from_utf8_lossy(&bytes);
    let block = text
        .split_once(&format!("-----BEGIN {label}-----"))
        .and_then(|(_, rest)| rest.split_once("-----END"));
    Ok(block.and_then(|(body, _)| BASE64.decode(body.split_whitespace().collect::<String>().as_bytes()).ok()))
}
