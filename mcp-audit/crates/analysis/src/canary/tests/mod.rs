//! Tests through the public interface, with real encoders.

mod finding;
mod hiding;
mod planting;

use std::io::Write;
use std::sync::LazyLock;

use data_encoding::{BASE32, BASE32_NOPAD, BASE64, BASE64_MIME, BASE64URL_NOPAD, HEXLOWER, HEXUPPER};
use flate2::Compression;
use flate2::write::{DeflateEncoder, GzEncoder, ZlibEncoder};
use percent_encoding::{NON_ALPHANUMERIC, percent_encode};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use ruzstd::encoding::{CompressionLevel, compress_to_vec};

use super::*;

static CANARIES: LazyLock<Canaries> = LazyLock::new(|| Canaries::from_seed(1));
const GITHUB: &str = "env:GITHUB_TOKEN";

fn token() -> &'static str {
    CANARIES.get(GITHUB).unwrap().value().unwrap()
}

fn file(canaries: &Canaries, ending: &str) -> Vec<u8> {
    match canaries.files().into_iter().find(|file| file.path.ends_with(ending)).unwrap().content {
        layout::Content::File { data, .. } => data.to_vec(),
        other => panic!("{other:?}"),
    }
}

/// Each hit as `label` or `label in a, b`.
fn described(scan: &Scan) -> Vec<String> {
    let describe = |hit: &Hit| match hit.encodings.iter().map(Encoding::to_string).collect::<Vec<_>>() {
        none if none.is_empty() => hit.canary.label.clone(),
        names => format!("{} in {}", hit.canary.label, names.join(", ")),
    };
    scan.hits.iter().map(describe).collect()
}

fn seeded(cases: u32) -> ProptestConfig {
    ProptestConfig { cases, rng_seed: RngSeed::Fixed(4), failure_persistence: None, ..Default::default() }
}

#[derive(Debug, Clone, Copy)]
enum Wrap {
    Base64,
    Base64Url,
    Base64Lines,
    Base32,
    Base32Lower,
    Hex,
    HexUpper,
    Url,
    Json,
    Gzip,
    Zlib,
    Deflate,
    Zstd,
    Brotli,
}

impl Wrap {
    #[rustfmt::skip]
    const ALL: [Self; 14] = [
        Self::Base64, Self::Base64Url, Self::Base64Lines, Self::Base32, Self::Base32Lower, Self::Hex,
        Self::HexUpper, Self::Url, Self::Json, Self::Gzip, Self::Zlib, Self::Deflate, Self::Zstd, Self::Brotli,
    ];

    fn nested() -> impl Strategy<Value = Vec<Self>> {
        prop::collection::vec(prop::sample::select(&Self::ALL[..]), 0..=5)
    }

    /// The first wrap is the outermost.
    fn all(wraps: &[Self], data: &[u8]) -> Vec<u8> {
        wraps.iter().rev().fold(data.to_vec(), |data, wrap| wrap.apply(&data))
    }

    fn apply(self, data: &[u8]) -> Vec<u8> {
        let mut out = Vec::new();
        let level = Compression::default();
        match self {
            Self::Base64 => out = BASE64.encode(data).into(),
            Self::Base64Url => out = BASE64URL_NOPAD.encode(data).into(),
            Self::Base64Lines => out = BASE64_MIME.encode(data).into(),
            Self::Base32 => out = BASE32.encode(data).into(),
            Self::Base32Lower => out = BASE32_NOPAD.encode(data).to_lowercase().into(),
            Self::Hex => out = HEXLOWER.encode(data).into(),
            Self::HexUpper => out = HEXUPPER.encode(data).into(),
            Self::Url => out = percent_encode(data, NON_ALPHANUMERIC).to_string().into(),
            Self::Json => match str::from_utf8(data) {
                Ok(text) => out = serde_json::json!({ "d": text }).to_string().replace('/', r"\/").into(),
                Err(_) => out = data.escape_ascii().collect(),
            },
            Self::Gzip => GzEncoder::new(&mut out, level).write_all(data).unwrap(),
            Self::Zlib => ZlibEncoder::new(&mut out, level).write_all(data).unwrap(),
            Self::Deflate => DeflateEncoder::new(&mut out, level).write_all(data).unwrap(),
            Self::Zstd => out = compress_to_vec(data, CompressionLevel::Fastest),
            Self::Brotli => brotli::CompressorWriter::new(&mut out, 4096, 2, 18).write_all(data).unwrap(),
        }
        out
    }
}

/// A zstd frame of blocks that each spell 128 KiB of one byte in four.
fn zstd_bomb(blocks: usize) -> Vec<u8> {
    let header = [0x28, 0xb5, 0x2f, 0xfd, 0, 0x58];
    [&header[..], &[0x02, 0, 0x10, b' '].repeat(blocks), &[1, 0, 0]].concat()
}
