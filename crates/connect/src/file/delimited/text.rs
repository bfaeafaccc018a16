//! Bytes to text. No byte is ever replaced.

use std::io::{self, Read};

use encoding_rs::{Decoder, DecoderResult, Encoding};
use headrace_api::{Problem, Result};

const READ_BYTES: usize = 1 << 20;

pub fn encoding(label: &str) -> Result<&'static Encoding> {
    Encoding::for_label_no_replacement(label.as_bytes()).ok_or_else(|| {
        Problem::invalid(format!("`{label}` is not a known encoding."))
            .fix("Use a name such as UTF-8, UTF-16LE, GBK, Shift_JIS, EUC-KR or windows-1252.")
            .field("format.encoding")
    })
}

/// What follows the text that has been read.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Next {
    More,
    End,
    InvalidBytes,
}

pub struct Text {
    input: Box<dyn Read + Send>,
    decoder: Decoder,
    bytes: Vec<u8>,
}

impl Text {
    /// A byte order mark is dropped, and overrules `encoding`.
    pub fn new(input: Box<dyn Read + Send>, encoding: &'static Encoding) -> Self {
        Self { input, decoder: encoding.new_decoder(), bytes: vec![0; READ_BYTES] }
    }

    pub fn encoding(&self) -> &'static str {
        self.decoder.encoding().name()
    }

    /// Appends what arrives next. Call it again only after `Next::More`.
    pub fn read(&mut self, text: &mut String) -> io::Result<Next> {
        let length = self.input.read(&mut self.bytes)?;
        let (mut bytes, last) = (&self.bytes[..length], length == 0);
        loop {
            text.reserve(bytes.len() + 16);
            match self.decoder.decode_to_string_without_replacement(bytes, text, last) {
                (DecoderResult::OutputFull, used) => bytes = &bytes[used..],
                (DecoderResult::InputEmpty, _) if last => return Ok(Next::End),
                (DecoderResult::InputEmpty, _) => return Ok(Next::More),
                (DecoderResult::Malformed(..), _) => return Ok(Next::InvalidBytes),
            }
        }
    }
}
