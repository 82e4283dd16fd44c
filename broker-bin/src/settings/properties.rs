//! `broker.conf` as a Java properties file.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use encoding_rs::UTF_8;
use java_properties::{LineContent, PropertiesIter, PropertiesWriter};

use super::sources::{Given, Origin};

const MAX_FILE_BYTES: u64 = 256 * 1024;

pub fn read(path: &Path) -> Result<Vec<Given>> {
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes))
        .with_context(|| format!("cannot read the settings file {}", path.display()))?;
    ensure!(
        bytes.len() as u64 <= MAX_FILE_BYTES,
        "{} is larger than {MAX_FILE_BYTES} bytes; give -c a broker.conf",
        path.display()
    );
    parse(path, &bytes)
}

pub fn parse(path: &Path, bytes: &[u8]) -> Result<Vec<Given>> {
    // The parser drops a last line that ends in a backslash, unless an empty line follows.
    let text = UTF_8.decode(bytes).0 + "\n";
    let mut settings = Vec::new();
    for line in PropertiesIter::new_with_encoding(text.as_bytes(), UTF_8) {
        match line {
            Ok(line) => {
                if let LineContent::KVPair(key, value) = line.content() {
                    let origin = Origin::File {
                        path: path.into(),
                        line: line.line_number(),
                    };
                    settings.push(Given::new(key.trim(), value, origin));
                }
            }
            Err(error) => {
                let number = error.line_number().unwrap_or(1);
                // Unlike Java, the parser reads escapes in comments, and trips on `# C:\users`.
                let source = text
                    .lines()
                    .nth(number.saturating_sub(1))
                    .unwrap_or_default();
                if !source.trim_start().starts_with(['#', '!']) {
                    bail!(
                        "{}, line {number}: \\u must be followed by the four hex digits of a \
                         character; write \\\\ for a backslash",
                        path.display()
                    );
                }
            }
        }
    }
    Ok(settings)
}

pub fn write(settings: &[(&str, String)]) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let mut writer = PropertiesWriter::new_with_encoding(&mut bytes, UTF_8);
    for (key, value) in settings {
        writer.write(key, value)?;
    }
    writer.finish()?;
    Ok(bytes)
}
