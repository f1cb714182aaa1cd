//! Carries a job's output to its log and, line by line, to a watcher.

use std::io::{self, Write};

use super::{Flow, Stream};

/// The most of one line that is held in memory and shown to a watcher.
const LINE_LIMIT: usize = 1 << 20;

pub type Watcher<'a> = &'a mut dyn FnMut(Stream, &str) -> Flow;

pub struct Output<'a, W> {
    log: W,
    watcher: Option<Watcher<'a>>,
    unfinished: [Unfinished; 2],
}

/// The start of a line. It waits for its end before it is logged, so that a warning on standard
/// error never lands in the middle of an event on standard output.
#[derive(Default)]
struct Unfinished {
    start: Vec<u8>,
    /// The line outgrew the limit, so `start` is in the log already.
    logged: bool,
}

impl<'a, W: Write> Output<'a, W> {
    pub fn new(log: W, watcher: Option<Watcher<'a>>) -> Self {
        Output {
            log,
            watcher,
            unfinished: Default::default(),
        }
    }

    /// Takes the next bytes of a stream, and returns the watcher's most urgent wish.
    pub fn accept(&mut self, stream: Stream, bytes: &[u8]) -> io::Result<Flow> {
        let mut flow = Flow::Continue;
        let Some(watcher) = &mut self.watcher else {
            return self.log.write_all(bytes).map(|()| flow);
        };
        let line = &mut self.unfinished[stream as usize];
        let mut show = |text: &str| flow = flow.max(watcher(stream, text));
        let (whole, rest) = bytes.split_at(memchr::memrchr(b'\n', bytes).map_or(0, |at| at + 1));
        if let Some(first_end) = memchr::memchr(b'\n', whole) {
            line.flush(&mut self.log)?;
            self.log.write_all(whole)?;
            line.extend(&whole[..first_end]);
            let first = std::mem::take(line).start;
            show(String::from_utf8_lossy(&first).trim_end_matches('\r'));
            String::from_utf8_lossy(&whole[first_end + 1..])
                .lines()
                .for_each(show);
        }
        if line.start.len() + rest.len() > LINE_LIMIT {
            line.flush(&mut self.log)?;
            self.log.write_all(rest)?;
        }
        line.extend(rest);
        Ok(flow)
    }

    /// Completes the last lines of a watched job.
    pub fn finish(&mut self) -> io::Result<()> {
        for stream in [Stream::Stdout, Stream::Stderr] {
            if !self.unfinished[stream as usize].start.is_empty() {
                self.accept(stream, b"\n")?;
            }
        }
        Ok(())
    }
}

impl Unfinished {
    fn extend(&mut self, bytes: &[u8]) {
        let room = LINE_LIMIT - self.start.len();
        self.start
            .extend_from_slice(&bytes[..bytes.len().min(room)]);
    }

    fn flush(&mut self, log: &mut impl Write) -> io::Result<()> {
        match std::mem::replace(&mut self.logged, true) {
            true => Ok(()),
            false => log.write_all(&self.start),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn carry<'a>(chunks: impl IntoIterator<Item = (Stream, &'a [u8])>) -> (String, Vec<String>) {
        let (mut log, mut lines) = (Vec::new(), Vec::new());
        let mut watcher = |_, line: &str| {
            lines.push(line.to_owned());
            Flow::Continue
        };
        let mut output = Output::new(&mut log, Some(&mut watcher));
        for (stream, chunk) in chunks {
            output.accept(stream, chunk).unwrap();
        }
        output.finish().unwrap();
        (String::from_utf8(log).unwrap(), lines)
    }

    #[test]
    fn lines_do_not_depend_on_where_reads_fall() {
        let text = "één\r\n\ntwee\ndrie";
        for size in 1..=text.len() {
            let (log, lines) = carry(
                text.as_bytes()
                    .chunks(size)
                    .map(|chunk| (Stream::Stdout, chunk)),
            );
            assert_eq!(lines, ["één", "", "twee", "drie"]);
            assert_eq!(log, format!("{text}\n"));
        }
    }

    #[test]
    fn streams_do_not_split_each_others_lines() {
        let (log, _) = carry([
            (Stream::Stdout, &b"{\"a\":"[..]),
            (Stream::Stderr, b"warning\n"),
            (Stream::Stdout, b"1}\n"),
        ]);
        assert_eq!(log, "warning\n{\"a\":1}\n");
    }

    #[test]
    fn a_long_line_is_cut_for_the_watcher_and_whole_in_the_log() {
        let text = format!("{}\nnext\n", "x".repeat(3 * LINE_LIMIT));
        for size in [60_000, 1 << 16] {
            let (log, lines) = carry(
                text.as_bytes()
                    .chunks(size)
                    .map(|chunk| (Stream::Stdout, chunk)),
            );
            assert!(log == text);
            assert_eq!(
                lines.iter().map(String::len).collect::<Vec<_>>(),
                [LINE_LIMIT, 4]
            );
        }
    }
}
