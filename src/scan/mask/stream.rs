//! Masks output on its way to a file, so that the file never holds a secret.

use std::io::{self, BufWriter, Write};

use super::{LineMask, Mask, PIECE};

/// Holds back only the line that has not ended, or the last piece of a very long one.
pub struct Masking<'m, W: Write> {
    lines: LineMask<'m>,
    line: Vec<u8>,
    output: BufWriter<W>,
}

impl<'m, W: Write> Masking<'m, W> {
    pub fn new(mask: &'m Mask, output: W) -> Self {
        Masking {
            lines: mask.lines(),
            line: Vec::new(),
            output: BufWriter::with_capacity(1 << 16, output),
        }
    }

    /// Writes the last line, although it has not ended.
    pub fn finish(&mut self) -> io::Result<()> {
        self.pass_on(self.line.len())?;
        self.flush()
    }

    fn pass_on(&mut self, end: usize) -> io::Result<()> {
        let written = self.output.write_all(&self.lines.line(&self.line[..end]));
        self.line.drain(..end);
        written
    }
}

impl<W: Write> Write for Masking<'_, W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let bytes = &bytes[..bytes.len().min(PIECE - self.line.len())];
        for part in bytes.split_inclusive(|&byte| byte == b'\n') {
            self.line.extend_from_slice(part);
            if part.ends_with(b"\n") {
                self.pass_on(self.line.len())?;
            } else if self.line.len() == PIECE {
                self.pass_on(self.lines.mask.place_to_cut(&self.line))?;
            }
        }
        self.flush().map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.output.flush()
    }
}

impl<W: Write> Drop for Masking<'_, W> {
    fn drop(&mut self) {
        let _ = self.finish();
    }
}
