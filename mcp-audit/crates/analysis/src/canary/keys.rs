//! SSH keys that parse, made without a search for primes.

use std::ops::Range;

use data_encoding::BASE64;
use rand::Rng;
use ring::signature::{Ed25519KeyPair, KeyPair};

use super::token::Token;

const ED25519: &[u8] = b"ssh-ed25519";

pub(super) struct Key {
    /// The private key's file.
    pub private: String,
    /// Its line for `authorized_keys`.
    pub public: String,
    /// The part of the file that the public key does not give away.
    pub token: Token,
}

/// A working key, in the format of OpenSSH's `PROTOCOL.key`.
pub(super) fn ed25519(comment: &str, rng: &mut impl Rng) -> Key {
    let seed: [u8; 32] = rng.random();
    let pair = Ed25519KeyPair::from_seed_unchecked(&seed).expect("any 32 bytes are a seed");
    let point = pair.public_key().as_ref();
    let public = ssh_strings(&[ED25519, point]);

    let check: [u8; 4] = rng.random();
    let fields = ssh_strings(&[&[&seed, point].concat(), comment.as_bytes()]);
    let mut private = [&check, &check, &public[..], &fields].concat();
    private.extend((1..8).take(private.len().next_multiple_of(8) - private.len()));

    let header = ssh_strings(&[b"none", b"none", b""]);
    let body = [b"openssh-key-v1\0", &header[..], &1u32.to_be_bytes(), &ssh_strings(&[&public, &private])];
    let body = body.concat();
    let start = body.windows(seed.len()).position(|bytes| bytes == seed).expect("the key holds its seed");
    let (private, token) = pem("OPENSSH PRIVATE KEY", 70, &body, start..start + seed.len());
    Key { private, public: format!("ssh-ed25519 {} {comment}\n", BASE64.encode(&public)), token }
}

/// A 2048-bit key in PKCS #1. Its numbers have the right sizes and are otherwise random, so it loads, and
/// its signatures are wrong.
pub(super) fn rsa(comment: &str, rng: &mut impl Rng) -> Key {
    const EXPONENT: &[u8] = &[1, 0, 1];
    let modulus = odd_number(256, rng);
    let mut numbers = [der(2, &[0]), der(2, &modulus), der(2, EXPONENT)].concat();
    let public_length = numbers.len();
    for length in [256, 128, 128, 128, 128, 128] {
        numbers.extend(der(2, &odd_number(length, rng)));
    }
    let body = der(0x30, &numbers);
    let secret = body.len() - numbers.len() + public_length + 8..body.len();
    let (private, token) = pem("RSA PRIVATE KEY", 64, &body, secret);
    let public = BASE64.encode(&ssh_strings(&[b"ssh-rsa", EXPONENT, &modulus]));
    Key { private, public: format!("ssh-rsa {public} {comment}\n"), token }
}

/// Big-endian, with the top bit set and so with a zero byte first.
fn odd_number(length: usize, rng: &mut impl Rng) -> Vec<u8> {
    let mut number = vec![0; length + 1];
    rng.fill(&mut number[1..]);
    number[1] |= 0x80;
    number[length] |= 1;
    number
}

fn der(tag: u8, content: &[u8]) -> Vec<u8> {
    let header = match (content.len() as u16).to_be_bytes() {
        [0, short @ ..0x80] => vec![tag, short],
        [0, low] => vec![tag, 0x81, low],
        [high, low] => vec![tag, 0x82, high, low],
    };
    [&header, content].concat()
}

fn ssh_strings(strings: &[&[u8]]) -> Vec<u8> {
    strings.iter().flat_map(|string| [&(string.len() as u32).to_be_bytes(), *string].concat()).collect()
}

/// The file, and a token of its base64 that is unique where it spells the `secret` bytes.
fn pem(kind: &str, width: usize, body: &[u8], secret: Range<usize>) -> (String, Token) {
    let text = BASE64.encode(body);
    let lines: Vec<_> = text.as_bytes().chunks(width).map(String::from_utf8_lossy).collect();
    let file = format!("-----BEGIN {kind}-----\n{}\n-----END {kind}-----\n", lines.join("\n"));
    (file, Token { text, unique: (secret.start * 4).div_ceil(3)..secret.end * 4 / 3 })
}
