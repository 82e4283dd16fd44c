//! The text that the user gave for each key, and where they gave it.

use std::ffi::OsString;
use std::fmt;
use std::path::PathBuf;

use heck::ToShoutySnakeCase;

const VARIABLE_PREFIX: &str = "RINGMQ_";
/// RocketMQ's own variable for `namesrvAddr`, which its clients read too.
const NAME_SERVER_VARIABLE: &str = "NAMESRV_ADDR";

pub fn variable_name(key: &str) -> String {
    format!("{VARIABLE_PREFIX}{}", key.to_shouty_snake_case())
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Origin {
    File { path: PathBuf, line: usize },
    Environment,
    Flag,
}

#[derive(Debug, Clone)]
pub struct Given {
    /// The key as it was spelt; in the environment, the variable's name.
    pub name: String,
    pub text: String,
    pub origin: Origin,
}

impl Given {
    pub fn new(name: &str, text: &str, origin: Origin) -> Self {
        Self {
            name: name.to_owned(),
            text: text.trim().to_owned(),
            origin,
        }
    }

    pub fn sets(&self, key: &str) -> bool {
        match self.origin {
            // Where the words break in `enableDLegerCommitLog` is anyone's guess.
            Origin::Environment => self.bare_name().eq_ignore_ascii_case(key),
            Origin::File { .. } | Origin::Flag => self.name == key,
        }
    }

    /// The name without a variable's prefix and underscores.
    pub fn bare_name(&self) -> String {
        let name = self.name.strip_prefix(VARIABLE_PREFIX);
        name.unwrap_or(&self.name).replace('_', "")
    }

    /// How `key` is written in the place that this value came from.
    pub fn spelling_of(&self, key: &str) -> String {
        match self.origin {
            Origin::Environment => variable_name(key),
            Origin::File { .. } | Origin::Flag => key.to_owned(),
        }
    }

    pub fn place(&self) -> String {
        match &self.origin {
            Origin::File { path, line } => format!("{}, line {line}", path.display()),
            Origin::Environment => format!("environment variable {}", self.name),
            Origin::Flag => format!("flag --{}", self.name),
        }
    }

    /// Names the key, the value and the place, as every message about a setting opens.
    pub fn cite(&self, key: &str) -> impl fmt::Display {
        format!("{key}={:?} ({})", self.text, self.place())
    }
}

pub struct Sources {
    /// Weakest first.
    given: Vec<Given>,
    pub xdg_data_home: Option<PathBuf>,
}

impl Sources {
    pub fn new(
        file: Vec<Given>,
        environment: impl IntoIterator<Item = (OsString, OsString)>,
        flags: Vec<Given>,
    ) -> Self {
        let mut given = file;
        let mut xdg_data_home = None;
        for (name, text) in environment {
            let name = name.to_string_lossy();
            if name.starts_with(VARIABLE_PREFIX) {
                given.push(Given::new(
                    &name,
                    &text.to_string_lossy(),
                    Origin::Environment,
                ));
            } else if name == NAME_SERVER_VARIABLE {
                let text = text.to_string_lossy();
                given.insert(0, Given::new(&name, &text, Origin::Environment));
            } else if name == "XDG_DATA_HOME" {
                // The XDG specification says to ignore a relative or empty path.
                xdg_data_home = Some(PathBuf::from(text)).filter(|path| path.is_absolute());
            }
        }
        given.extend(flags);
        Self {
            given,
            xdg_data_home,
        }
    }

    /// The value that wins for `key`.
    pub fn get(&self, key: &str) -> Option<&Given> {
        self.given.iter().rfind(|given| given.sets(key))
    }

    /// Forgets every value of `key`, and returns whether it had one.
    pub fn remove(&mut self, key: &str) -> bool {
        self.given.extract_if(.., |given| given.sets(key)).count() > 0
    }

    pub fn all(&self) -> &[Given] {
        &self.given
    }

    /// Where the value of `key` came from.
    pub fn place(&self, key: &str) -> String {
        self.get(key).map_or("the default".into(), Given::place)
    }

    /// A warning for each line of the file that a later line contradicts.
    pub fn repeated_lines(&self) -> impl Iterator<Item = String> {
        let lines = self
            .given
            .iter()
            .filter(|given| matches!(given.origin, Origin::File { .. }));
        lines.clone().filter_map(move |line| {
            let last = lines.clone().rfind(|other| other.name == line.name)?;
            (last.text != line.text).then(|| {
                format!(
                    "{} is overridden by {}",
                    line.cite(&line.name),
                    last.cite(&last.name)
                )
            })
        })
    }
}
