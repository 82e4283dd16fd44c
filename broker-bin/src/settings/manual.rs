//! Keeps the tables in `docs/settings.md` the same as the declarations.

use super::keys::Settings;
use super::sources::variable_name;
use super::unsupported::{self, Harmless};

const PAGE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/settings.md");

fn keys_table() -> String {
    let mut table = String::from("| Key and variable | Default | Meaning |\n|---|---|---|\n");
    for key in Settings::keys() {
        let (name, variable) = (key.name, variable_name(key.name));
        let (default, help, allowed) = (key.default, key.help, key.allowed);
        table +=
            &format!("| `{name}`<br>`{variable}` | {default} | {help} It must be {allowed}. |\n");
    }
    // Markdown strikes out what lies between two tildes.
    table.replace('~', "\\~")
}

fn unsupported_table() -> String {
    let mut table = String::from("| Key | Accepted, with no effect | Otherwise |\n|---|---|---|\n");
    for unsupported in unsupported::KEYS {
        let (accepted, otherwise) = match unsupported.harmless {
            Harmless::Never => ("nothing", unsupported.advice),
            Harmless::Always => ("anything", ""),
            Harmless::Only(words) | Harmless::When(words, _) => (words, unsupported.advice),
        };
        table += &format!("| `{}` | {accepted} | {otherwise} |\n", unsupported.key);
    }
    table
}

fn with_table(page: &str, name: &str, table: &str) -> String {
    let (start, end) = (format!("<!-- generated: {name} -->\n"), "<!-- end -->\n");
    let (before, rest) = page.split_once(&start).expect("the table's opening marker");
    let (_, after) = rest.split_once(end).expect("the table's closing marker");
    format!("{before}{start}{table}{end}{after}")
}

#[test]
fn the_manual_lists_every_key() {
    let page = std::fs::read_to_string(PAGE).unwrap();
    let current = with_table(&page, "keys", &keys_table());
    let current = with_table(&current, "unsupported", &unsupported_table());
    if std::env::var_os("UPDATE_DOCS").is_some() {
        std::fs::write(PAGE, current).unwrap();
    } else {
        assert!(
            page == current,
            "docs/settings.md is out of date; run `UPDATE_DOCS=1 cargo test -p ringmq --bins manual`"
        );
    }
}
