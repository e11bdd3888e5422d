//! Decompresses up to a limit, and keeps what a broken or truncated stream gave.

use brotli_decompressor::{BrotliDecompressStream, BrotliResult, BrotliState, StandardAlloc};
use flate2::bufread::GzDecoder;
use flate2::{Decompress, FlushDecompress, Status};
use ruzstd::decoding::{BlockDecodingStrategy, FrameDecoder};

use crate::canary::Encoding;

const CHUNK: usize = 16 << 10;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Format {
    Gzip,
    Zlib,
    /// An entry of a zip archive.
    Zip,
    Zstd,
    /// With no header.
    Deflate,
    Brotli,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum End {
    Finished,
    /// The input ran out.
    Truncated,
    #[default]
    Broken,
    /// The output reached its limit.
    Limited,
}

#[derive(Default)]
pub(super) struct Inflated {
    pub data: Vec<u8>,
    /// How much of the input was read.
    pub read: usize,
    /// How many more bytes were made inside the decoder, and lost when the stream broke.
    pub lost: usize,
    pub end: End,
}

impl Format {
    pub(super) fn encoding(self) -> Encoding {
        match self {
            Self::Gzip => Encoding::Gzip,
            Self::Zlib | Self::Zip | Self::Deflate => Encoding::Deflate,
            Self::Zstd => Encoding::Zstd,
            Self::Brotli => Encoding::Brotli,
        }
    }

    /// Whether its signature is too long to be met by chance.
    pub(super) fn is_signed(self) -> bool {
        matches!(self, Self::Gzip | Self::Zip | Self::Zstd)
    }

    pub(super) fn inflate(self, input: &[u8], limit: usize) -> Inflated {
        let header = match self {
            Self::Zstd => return zstd(input, limit),
            Self::Brotli if starts_as_brotli(input) => return brotli(input, limit),
            Self::Brotli => None,
            Self::Gzip => gzip_header(input),
            Self::Zip => zip_header(input),
            Self::Zlib => starts_as_deflate(input.get(2..).unwrap_or_default()).then_some(2),
            Self::Deflate => starts_as_deflate(input).then_some(0),
        };
        let Some(body) = header.and_then(|header| input.get(header..)) else { return Inflated::default() };
        let inflated = deflate(body, limit);
        let trailer = match (self, inflated.end) {
            (Self::Gzip, End::Finished) => 8,
            (Self::Zlib, End::Finished) => 4,
            _ => 0,
        };
        Inflated { read: input.len() - body.len().saturating_sub(inflated.read + trailer), ..inflated }
    }

    /// Whether the result is more than chance. Where there is no signature, any bytes decode for a while.
    pub(super) fn is_credible(self, inflated: &Inflated) -> bool {
        match (self, inflated.end) {
            (_, End::Limited) => true,
            (Self::Deflate | Self::Brotli, End::Broken) => false,
            (Self::Brotli, End::Truncated) => inflated.data.len() > inflated.read,
            _ => !inflated.data.is_empty(),
        }
    }
}

fn gzip_header(input: &[u8]) -> Option<usize> {
    let decoder = GzDecoder::new(input);
    decoder.header()?;
    Some(input.len() - decoder.get_ref().len())
}

fn zip_header(input: &[u8]) -> Option<usize> {
    const DEFLATED: usize = 8;
    let field = |at: usize| Some(usize::from(u16::from_le_bytes(*input.get(at..)?.first_chunk()?)));
    (field(8)? == DEFLATED).then_some(30 + field(26)? + field(28)?)
}

/// In a single call the decoder refuses a reference to before the start, which noise soon makes. Across calls
/// it reads zeros there, and noise would decode to more noise without end.
fn starts_as_deflate(input: &[u8]) -> bool {
    Decompress::new(false).decompress(input, &mut [0; 512], FlushDecompress::Finish).is_ok()
}

fn deflate(input: &[u8], limit: usize) -> Inflated {
    let mut decoder = Decompress::new(false);
    let (mut data, mut chunk) = (Vec::new(), [0; CHUNK]);
    let end = loop {
        let read = decoder.total_in() as usize;
        let status = decoder.decompress(&input[read..], &mut chunk, FlushDecompress::None);
        let written = decoder.total_out() as usize - data.len();
        data.extend_from_slice(&chunk[..written]);
        match status {
            Ok(Status::StreamEnd) => break End::Finished,
            Err(_) => break End::Broken,
            _ if data.len() > limit => break End::Limited,
            _ if written == 0 && decoder.total_in() as usize == read => break End::Truncated,
            _ => {}
        }
    };
    Inflated { data, read: decoder.total_in() as usize, lost: 0, end }
}

/// Reads the header of RFC 7932, section 9. The decoder allocates megabytes on a header's word, which is too
/// dear to do for every hash and identifier.
fn starts_as_brotli(input: &[u8]) -> bool {
    /// An encoder gains nothing by splitting the blocks of a stream this short, once it is this dense.
    const SHORT: usize = 512;
    const DENSE: usize = 32;
    let Some(mut bits) = input.first_chunk().copied().map(u64::from_le_bytes) else { return false };
    let mut take = |count: usize| {
        let value = bits & ((1 << count) - 1);
        bits >>= count;
        value as usize
    };
    let has_no_window = take(1) == 1 && take(3) == 0 && take(3) == 1;
    let is_last = take(1) == 1;
    if has_no_window || is_last && take(1) == 1 {
        return false;
    }
    let nibbles = take(2) + 4;
    if nibbles == 7 {
        // Empty metadata, from an encoder that was flushed before it had any input.
        return take(3) == 0;
    }
    let length = take(4 * nibbles) + 1;
    if !is_last && take(1) == 1 {
        return length < input.len();
    }
    input.len() >= SHORT || length <= DENSE * input.len() || take(3) == 0
}

fn brotli(input: &[u8], limit: usize) -> Inflated {
    // The strict decoder refuses windows of more than 16 MiB.
    let heap = StandardAlloc::default;
    let mut state = BrotliState::new_strict(heap(), heap(), heap());
    let (mut data, mut chunk) = (Vec::new(), [0; CHUNK]);
    let (mut unread, mut read, mut total) = (input.len(), 0, 0);
    let end = loop {
        let (mut room, mut written) = (CHUNK, 0);
        let result = BrotliDecompressStream(
            &mut unread,
            &mut read,
            input,
            &mut room,
            &mut written,
            &mut chunk,
            &mut total,
            &mut state,
        );
        data.extend_from_slice(&chunk[..written]);
        match result {
            BrotliResult::ResultSuccess => break End::Finished,
            BrotliResult::ResultFailure => break End::Broken,
            _ if data.len() > limit => break End::Limited,
            BrotliResult::NeedsMoreInput if written < CHUNK => break End::Truncated,
            _ => {}
        }
    };
    let lost = usize::try_from(state.pos).unwrap_or_default().saturating_sub(data.len());
    Inflated { data, read, lost, end }
}

fn zstd(input: &[u8], limit: usize) -> Inflated {
    /// An empty last block and a checksum. The decoder holds back a window of output until its frame ends.
    const ENDING: &[u8] = &[1, 0, 0, 0, 0, 0, 0];
    let (mut decoder, mut rest) = (FrameDecoder::new(), input);
    // A new decoder's window grows with its output, which has a limit.
    decoder.set_max_window_size(u64::MAX);
    if decoder.init(&mut rest).is_err() {
        return Inflated::default();
    }
    let end = match decoder.decode_blocks(&mut rest, BlockDecodingStrategy::UptoBytes(limit + 1)) {
        Ok(true) => End::Finished,
        Ok(false) => End::Limited,
        Err(_) => End::Broken,
    };
    if end != End::Finished && decoder.decode_blocks(ENDING, BlockDecodingStrategy::All).is_err() {
        return Inflated { end, ..Inflated::default() };
    }
    Inflated { data: decoder.collect().unwrap_or_default(), read: input.len() - rest.len(), lost: 0, end }
}
