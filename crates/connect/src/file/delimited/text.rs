//! A file's bytes as UTF-8, in a buffer that serves again and again.

use std::io::{self, Read};

use encoding_rs::{Decoder, DecoderResult, Encoding, UTF_8};
use headrace_api::{Problem, Result};

const UNDECODED_BYTES: usize = 64 << 10;
/// A decoder needs room for a whole character.
const SLACK: usize = 8;
/// Stands for bytes that are not valid in the encoding, so that checking the UTF-8 finds their line.
const INVALID: u8 = 0xff;

pub fn encoding(label: &str) -> Result<&'static Encoding> {
    Encoding::for_label_no_replacement(label.as_bytes()).ok_or_else(|| {
        Problem::invalid(format!("`{label}` is not a known encoding."))
            .fix("Use a name such as UTF-8, UTF-16LE, GBK, Shift_JIS, EUC-KR or windows-1252.")
            .field("format.encoding")
    })
}

/// Bytes, and room behind them that needn't be zeroed again.
#[derive(Default)]
pub struct Buffer {
    room: Vec<u8>,
    pub length: usize,
}

impl Buffer {
    pub fn bytes(&self) -> &[u8] {
        &self.room[..self.length]
    }

    pub fn set(&mut self, bytes: &[u8]) {
        self.make_room(bytes.len());
        self.room[..bytes.len()].copy_from_slice(bytes);
        self.length = bytes.len();
    }

    pub fn drop_front(&mut self, bytes: usize) {
        self.room.copy_within(bytes..self.length, 0);
        self.length -= bytes;
    }

    /// Gives back the memory that a very long row took.
    pub fn clear(&mut self, most_room: usize) {
        self.length = 0;
        if self.room.len() > most_room {
            self.room = Vec::new();
        }
    }

    fn make_room(&mut self, length: usize) {
        if let Some(more) = length.checked_sub(self.room.len()) {
            self.room.reserve_exact(more);
            self.room.resize(length, 0);
        }
    }
}

pub struct Text {
    input: Box<dyn Read + Send>,
    /// `None` for UTF-8, which is handed on unchecked.
    decoding: Option<Decoding>,
    pub encoding: &'static Encoding,
    pub has_ended: bool,
}

struct Decoding {
    decoder: Decoder,
    undecoded: Buffer,
    used: usize,
    is_last: bool,
}

impl Text {
    /// A byte order mark is dropped, and overrules `encoding`.
    pub fn open(mut input: Box<dyn Read + Send>, encoding: &'static Encoding) -> io::Result<Self> {
        let mut start = Vec::new();
        input.by_ref().take(3).read_to_end(&mut start)?;
        let (encoding, mark) = Encoding::for_bom(&start).unwrap_or((encoding, 0));
        let decoding = (encoding != UTF_8).then(|| Decoding {
            decoder: encoding.new_decoder_without_bom_handling(),
            undecoded: Buffer::default(),
            used: 0,
            is_last: false,
        });
        let input = Box::new(io::Cursor::new(start.split_off(mark)).chain(input));
        Ok(Self { input, decoding, encoding, has_ended: false })
    }

    /// Appends to the buffer until it is this long, or the file ends.
    pub fn fill(&mut self, buffer: &mut Buffer, length: usize) -> io::Result<()> {
        while buffer.length < length && !self.has_ended {
            buffer.make_room(length + SLACK);
            let Some(decoding) = &mut self.decoding else {
                let read = self.input.read(&mut buffer.room[buffer.length..length])?;
                buffer.length += read;
                self.has_ended = read == 0;
                continue;
            };
            let Decoding { decoder, undecoded, used, is_last } = decoding;
            if *used == undecoded.length && !*is_last {
                undecoded.make_room(UNDECODED_BYTES);
                undecoded.length = self.input.read(&mut undecoded.room)?;
                (*used, *is_last) = (0, undecoded.length == 0);
            }
            let (bytes, room) =
                (&undecoded.bytes()[*used..], &mut buffer.room[buffer.length..length + SLACK - 1]);
            let (outcome, read, written) =
                decoder.decode_to_utf8_without_replacement(bytes, room, *is_last);
            *used += read;
            buffer.length += written;
            match outcome {
                DecoderResult::InputEmpty => self.has_ended = *is_last,
                DecoderResult::OutputFull => {}
                DecoderResult::Malformed(..) => {
                    buffer.room[buffer.length] = INVALID;
                    buffer.length += 1;
                }
            }
        }
        Ok(())
    }
}
