//! One message a line, with a bound on the memory that a line can take.

use std::{
    io::{self, BufRead, BufReader, ErrorKind, Read, Write},
    time::Duration,
};

pub const LARGEST_MESSAGE: usize = 64 << 20;
/// How much of each end of an overlong line is kept, to find its id.
const KEPT: usize = 4096;
const BUFFER: usize = 64 << 10;

pub enum Line<'a> {
    Whole(&'a [u8]),
    /// Its beginning and its end.
    TooLong(&'a [u8], &'a [u8]),
}

pub struct Lines<R> {
    reader: BufReader<R>,
    line: Vec<u8>,
    limit: usize,
}

/// Some clients hand over streams that do not block.
fn should_retry(error: &io::Error) -> bool {
    if error.kind() == ErrorKind::WouldBlock {
        std::thread::sleep(Duration::from_millis(1));
    }
    matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted)
}

impl<R: Read> Lines<R> {
    pub fn new(reader: R, limit: usize) -> Self {
        Self { reader: BufReader::with_capacity(BUFFER, reader), line: Vec::new(), limit }
    }

    /// The next line without its line break, or `None` at the end of input.
    pub fn read(&mut self) -> Option<Line<'_>> {
        self.line.clear();
        self.line.shrink_to(BUFFER);
        let mut too_long = false;
        loop {
            let available = match self.reader.fill_buf() {
                Err(error) if should_retry(&error) => continue,
                Ok([]) | Err(_) if self.line.is_empty() => return None,
                Ok([]) | Err(_) => break,
                Ok(available) => available,
            };
            let end = memchr::memchr(b'\n', available);
            let length = end.unwrap_or(available.len());
            self.line.extend_from_slice(&available[..length]);
            self.reader.consume(length + usize::from(end.is_some()));
            too_long |= self.line.strip_suffix(b"\r").unwrap_or(&self.line).len() > self.limit;
            if too_long && self.line.len() > 2 * KEPT {
                self.line.drain(KEPT..self.line.len() - KEPT);
            }
            if end.is_some() {
                break;
            }
        }
        let line = self.line.strip_suffix(b"\r").unwrap_or(&self.line);
        Some(if too_long {
            Line::TooLong(&line[..line.len().min(KEPT)], &line[line.len().saturating_sub(KEPT)..])
        } else {
            Line::Whole(line)
        })
    }
}

/// Writes a message and its line break, in one system call if it is small.
pub fn write_line(mut writer: impl Write, message: &[u8]) -> io::Result<()> {
    let mut write_all = |mut bytes: &[u8]| {
        while !bytes.is_empty() {
            match writer.write(bytes) {
                Ok(0) => return Err(ErrorKind::WriteZero.into()),
                Ok(written) => bytes = &bytes[written..],
                Err(error) if should_retry(&error) => {}
                Err(error) => return Err(error),
            }
        }
        Ok(())
    };
    if message.len() < BUFFER {
        write_all(&[message, b"\n"].concat())
    } else {
        write_all(message).and_then(|()| write_all(b"\n"))
    }
}
