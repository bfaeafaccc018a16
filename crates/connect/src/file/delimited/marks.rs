//! Finds the bytes that may mean something, 64 at a time.

const BLOCK: usize = 64;

/// The positions in a text of any of some bytes, in order.
pub struct Marks<'a> {
    text: &'a [u8],
    bytes: [u8; 4],
    block_start: usize,
    /// One for each mark of the block that is still to come.
    bits: u64,
}

impl<'a> Marks<'a> {
    pub fn new(text: &'a [u8], bytes: [u8; 4]) -> Self {
        Self { text, bytes, block_start: 0, bits: bits_at(text, 0, bytes) }
    }

    /// The text's length once there are no more.
    #[inline(always)]
    pub fn next(&mut self) -> usize {
        while self.bits == 0 {
            if self.block_start + BLOCK >= self.text.len() {
                return self.text.len();
            }
            self.block_start += BLOCK;
            self.bits = bits_at(self.text, self.block_start, self.bytes);
        }
        let at = self.block_start + self.bits.trailing_zeros() as usize;
        self.bits &= self.bits - 1;
        at
    }

    /// Passes over those before `at`, which must not go backwards.
    #[inline(always)]
    pub fn skip_to(&mut self, at: usize) {
        if at >= self.block_start + BLOCK {
            self.block_start = at;
            self.bits = bits_at(self.text, at, self.bytes);
        } else {
            self.bits &= u64::MAX << (at - self.block_start);
        }
    }
}

#[inline]
fn bits_at(text: &[u8], start: usize, bytes: [u8; 4]) -> u64 {
    let rest = &text[start..];
    match rest.first_chunk() {
        Some(block) => bits_of(block, bytes),
        None => rest.iter().rev().fold(0, |bits, byte| bits << 1 | u64::from(bytes.contains(byte))),
    }
}

/// Written so that the comparisons compile to vector instructions.
#[inline]
fn bits_of(block: &[u8; BLOCK], [a, b, c, d]: [u8; 4]) -> u64 {
    /// Gathers the lowest bit of each byte in the highest byte.
    const GATHER: u64 = 0x0102_0408_1020_4080;
    let mut flags = [0; BLOCK];
    for (flag, &byte) in flags.iter_mut().zip(block) {
        *flag = u8::from((byte == a) | (byte == b) | (byte == c) | (byte == d));
    }
    let words = flags.as_chunks::<8>().0.iter().map(|word| u64::from_le_bytes(*word));
    words.enumerate().fold(0, |bits, (n, word)| bits | (word.wrapping_mul(GATHER) >> 56) << (8 * n))
}
