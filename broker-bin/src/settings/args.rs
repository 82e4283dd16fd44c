//! The command line's part of the settings: `-c`, and a flag for each key.

use std::marker::PhantomData;
use std::path::PathBuf;

use clap::{Arg, ArgMatches, Args, Command, FromArgMatches};

use super::key::Keys;
use super::keys::Settings;
use super::sources::{Given, Origin, variable_name};

#[derive(Debug, Args)]
pub struct SettingsArgs<K: Keys = Settings> {
    /// Read settings from this file. Flags and RINGMQ_* variables override it
    #[arg(short = 'c', long = "configFile", value_name = "FILE")]
    pub(super) config_file: Option<PathBuf>,

    #[command(flatten)]
    pub(super) flags: Flags<K>,
}

/// Values stay text here, so that a bad one gets the same message wherever it came from.
#[derive(Debug)]
pub struct Flags<K>(Vec<Given>, PhantomData<K>);

impl<K> Flags<K> {
    pub fn given(&self) -> Vec<Given> {
        self.0.clone()
    }
}

fn flags<K: Keys>() -> Vec<Arg> {
    let flag = |key| {
        Arg::new(key)
            .long(key)
            .overrides_with(key)
            .allow_negative_numbers(true)
    };
    let used = K::used().into_iter().map(|key| {
        let (help, default, variable) = (key.help, key.default, variable_name(key.name));
        let arg = flag(key.name)
            .short((key.name == "namesrvAddr").then_some('n'))
            .value_name(key.placeholder)
            .help_heading("Settings")
            .help(format!("{help} [default: {default}]"))
            .long_help(format!(
                "{help} It must be {}.\n[default: {default}] [env: {variable}]",
                key.allowed
            ));
        match key.bare_flag {
            Some(value) => arg.num_args(0..=1).default_missing_value(value),
            None => arg,
        }
    });
    let unsupported = (K::unsupported().into_iter()).map(|key| flag(key).hide(true));
    used.chain(unsupported).collect()
}

impl<K: Keys> Args for Flags<K> {
    fn augment_args(command: Command) -> Command {
        command.args(flags::<K>())
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl<K: Keys> FromArgMatches for Flags<K> {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let given = flags::<K>().into_iter().filter_map(|flag| {
            let key = flag.get_id().as_str();
            Some(Given::new(
                key,
                matches.get_one::<String>(key)?,
                Origin::Flag,
            ))
        });
        Ok(Self(given.collect(), PhantomData))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        self.0.extend(Self::from_arg_matches(matches)?.0);
        Ok(())
    }
}
