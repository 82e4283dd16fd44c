//! Output that is safe to show: what a producer or a peer wrote must never steer the terminal.

use std::io::{self, ErrorKind, Write};

use rustix::event::{PollFd, PollFlags, Timespec, poll};

/// Control characters, and those that reorder the text around them.
fn steers_terminal(c: char) -> bool {
    c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Writes such characters as JSON escapes, so that a line of JSON stays valid and means the same.
pub fn escape(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for c in text.chars() {
        match c {
            '\n' => escaped.push_str("\\n"),
            '\r' => escaped.push_str("\\r"),
            '\t' => escaped.push_str("\\t"),
            c if steers_terminal(c) => escaped.push_str(&format!("\\u{:04x}", u32::from(c))),
            c => escaped.push(c),
        }
    }
    escaped
}

/// Tells the user something on stderr. If that is closed there is nobody to tell.
pub fn note(text: &str) {
    let lines: Vec<String> = text.lines().map(escape).collect();
    let _ = writeln!(io::stderr(), "{}", lines.join("\n"));
}

/// Whether anything still reads stdout.
#[derive(Debug, PartialEq, Eq)]
pub enum Reader {
    Present,
    /// As after `| head`, which is no error.
    Gone,
}

/// Writes to stdout and flushes.
pub fn print(bytes: &[u8]) -> io::Result<Reader> {
    let mut stdout = io::stdout().lock();
    match stdout.write_all(bytes).and_then(|()| stdout.flush()) {
        Ok(()) => Ok(Reader::Present),
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(Reader::Gone),
        Err(error) => Err(io::Error::new(
            error.kind(),
            format!("cannot write to stdout: {error}"),
        )),
    }
}

/// Finds out without writing, for when there is nothing to print.
pub fn reader() -> Reader {
    let stdout = io::stdout();
    // Asked for no events, `poll` reports only errors and hang-ups.
    let mut watched = [PollFd::new(&stdout, PollFlags::empty())];
    match poll(&mut watched, Some(&Timespec::default())) {
        Ok(1) => Reader::Gone,
        _ => Reader::Present,
    }
}

#[cfg(test)]
mod tests {
    use super::escape;

    #[test]
    fn only_what_steers_a_terminal_is_escaped() {
        assert_eq!(
            escape("a\x1b[2J\r\n\u{9b}\u{202e}\0"),
            r"a\u001b[2J\r\n\u009b\u202e\u0000"
        );
        let ordinary = r#"订单 é 👩‍🎨 {"path":"C:\\x"}"#;
        assert_eq!(escape(ordinary), ordinary);
    }

    #[test]
    fn escaped_json_means_the_same() {
        let text = "\x1b\x7f\u{9b}\u{2066}\n\\";
        let line = escape(&serde_json::to_string(text).unwrap());
        assert!(line.bytes().all(|byte| byte.is_ascii_graphic()));
        assert_eq!(serde_json::from_str::<String>(&line).unwrap(), text);
    }
}
