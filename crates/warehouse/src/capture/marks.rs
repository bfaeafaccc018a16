//! Bits that are set in any order.

use arrow::buffer::BooleanBuffer;

pub(super) fn bits(length: usize, set: impl Iterator<Item = usize>) -> BooleanBuffer {
    let mut marks = Marks::new(length);
    set.for_each(|place| marks.set(place));
    marks.finish()
}

/// They start unset.
pub(super) struct Marks {
    bytes: Vec<u8>,
    length: usize,
}

impl Marks {
    pub fn new(length: usize) -> Self {
        Self { bytes: vec![0; length.div_ceil(8)], length }
    }

    #[inline]
    pub fn set(&mut self, place: usize) {
        self.bytes[place / 8] |= 1 << (place % 8);
    }

    #[inline]
    pub fn has(&self, place: usize) -> bool {
        place < self.length && self.bytes[place / 8] >> (place % 8) & 1 == 1
    }

    /// Sets the unset bits, and unsets the others.
    pub fn inverted(mut self) -> Self {
        self.bytes.iter_mut().for_each(|byte| *byte = !*byte);
        self
    }

    pub fn finish(self) -> BooleanBuffer {
        BooleanBuffer::new(self.bytes.into(), 0, self.length)
    }
}
