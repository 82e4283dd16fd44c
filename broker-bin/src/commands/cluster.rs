//! `ringmq cluster`: asks the controllers how each group stands, and has them move a master.

use std::fmt::Write;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use clap::{Args, Subcommand};
use ringmq_cluster::{Admin, Overview, Plea};

use crate::settings::{Addresses, Kind};
use crate::terminal::{self, escape};

const PATIENCE: Duration = Duration::from_secs(5);
const POLL: Duration = Duration::from_millis(20);

#[derive(Subcommand)]
pub enum ClusterCommand {
    /// Print the controllers, and each group's master, epoch and brokers
    Status {
        #[command(flatten)]
        controllers: Controllers,
    },
    /// Make another broker the master, with no write lost
    HandOver {
        /// The broker to take over, as `status` prints it. Any in-sync one by default
        #[arg(long, value_name = "ADDRESS")]
        to: Option<String>,
        /// Make it the master even if it is not in sync. Acknowledged writes that it lacks are lost
        #[arg(long, requires = "to")]
        force: bool,
        /// The group, if there are several
        #[arg(long = "brokerName", value_name = "NAME")]
        group: Option<String>,
        #[command(flatten)]
        controllers: Controllers,
    },
}

#[derive(Args)]
pub struct Controllers {
    /// Controllers as host:port, separated by ';'
    #[arg(
        long = "controllerAddr",
        value_name = "ADDRESSES",
        env = "RINGMQ_CONTROLLER_ADDR",
        default_value = "127.0.0.1:9878"
    )]
    addresses: String,
}

pub fn run(command: &ClusterCommand) -> Result<()> {
    let (ClusterCommand::Status { controllers } | ClusterCommand::HandOver { controllers, .. }) =
        command;
    let addresses = Addresses
        .parse(&controllers.addresses)
        .filter(|list| !list.is_empty());
    let admin = Admin(
        addresses.with_context(|| format!("controllerAddr must be {}", Addresses.allowed()))?,
    );
    tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()?
        .block_on(async {
            match command {
                ClusterCommand::Status { .. } => status(&admin).await,
                ClusterCommand::HandOver {
                    to, force, group, ..
                } => hand_over(&admin, group.as_deref(), to.clone(), *force).await,
            }
        })
}

/// A line on each controller, and the groups as the best informed one has them.
async fn survey(admin: &Admin) -> Result<(String, Vec<Overview>)> {
    let (mut lines, mut answers) = (String::new(), Vec::new());
    for (address, answer) in admin.0.iter().zip(admin.overviews().await) {
        match &answer {
            Ok(groups) if groups.iter().any(|group| group.view.is_from_leader) => {
                writeln!(lines, "controller {address}  leads")?
            }
            Ok(_) => writeln!(lines, "controller {address}  is up")?,
            Err(error) => writeln!(lines, "controller {address}  does not answer ({error})")?,
        }
        answers.extend(answer);
    }
    let rank = |groups: &Vec<Overview>| {
        let views = || groups.iter().map(|group| &group.view);
        (
            views().map(|view| view.version).sum::<u64>(),
            views().any(|view| view.is_from_leader),
        )
    };
    match answers.into_iter().max_by_key(rank) {
        Some(groups) => Ok((lines, groups)),
        None => bail!(
            "{}. Give running ones with --controllerAddr",
            lines.trim_end().replace('\n', "; ")
        ),
    }
}

async fn status(admin: &Admin) -> Result<()> {
    let (mut text, groups) = survey(admin).await?;
    for Overview {
        name,
        view,
        reports,
    } in &groups
    {
        let epoch = view.group.as_ref().map_or(0, |group| group.epoch.0);
        let vacancy = if view.is_master_up { "" } else { ", no master" };
        writeln!(text, "\ngroup {}  epoch {epoch}{vacancy}", escape(name))?;
        let in_sync = view.group.as_ref().map_or(&[][..], |group| &group.in_sync);
        let mut addresses = Vec::from_iter(view.brokers.iter().map(|(address, _)| address));
        addresses.extend(in_sync.iter().map(|member| &member.address));
        addresses.sort();
        addresses.dedup();
        for address in addresses {
            let was_in_sync = in_sync.iter().any(|member| member.address == *address);
            let state = match reports
                .iter()
                .find(|report| report.member.address == *address)
            {
                None if was_in_sync => "down; has every write",
                None => "down",
                Some(report) if !report.is_fit => {
                    "stopping, or its disk is full, has failed or hangs"
                }
                Some(report)
                    if view
                        .group
                        .as_ref()
                        .is_some_and(|group| group.master == report.member) =>
                {
                    "master"
                }
                Some(report) if in_sync.contains(&report.member) => "slave, in sync",
                Some(report) if report.hears_master => "slave, catching up",
                Some(_) if was_in_sync => "restarted; was in sync",
                Some(_) => "up, and not copying",
            };
            writeln!(text, "  {}  {state}", escape(address))?;
        }
    }
    terminal::print(text.as_bytes())?;
    Ok(())
}

async fn hand_over(
    admin: &Admin,
    name: Option<&str>,
    to: Option<String>,
    force: bool,
) -> Result<()> {
    let before = find(admin, name).await?;
    let (group, epoch) = (
        before.view.group.as_ref(),
        before
            .view
            .group
            .as_ref()
            .map(|group| group.epoch)
            .unwrap_or_default(),
    );
    let mut up = before
        .reports
        .iter()
        .map(|report| &report.member)
        .filter(|member| to.as_ref().is_none_or(|to| *to == member.address));
    let plea = match (to.clone(), group) {
        (Some(to), Some(group)) if group.master.address == to && before.view.is_master_up => {
            terminal::print(format!("{to} is the master already\n").as_bytes())?;
            return Ok(());
        }
        (Some(to), _) if force && up.next().is_some() => Plea::Force(to),
        (_, Some(group))
            if up.any(|member| *member != group.master && group.in_sync.contains(member)) =>
        {
            Plea::HandOver(to)
        }
        (Some(to), _) => bail!(
            "{to} is not a running, in-sync broker of this group; see `ringmq cluster status`"
        ),
        (None, _) => bail!("no other broker is in sync; see `ringmq cluster status`"),
    };
    admin.plead(&before.name, epoch, plea).await;
    let taken_over = async {
        loop {
            match find(admin, Some(&before.name)).await?.view.group {
                Some(group) if group.epoch > epoch => return anyhow::Ok(group),
                _ => tokio::time::sleep(POLL).await,
            }
        }
    };
    let Ok(group) = tokio::time::timeout(PATIENCE, taken_over).await else {
        bail!(
            "the master has not changed within {PATIENCE:?}. Most controllers must be up, and --force must reach the one that leads"
        );
    };
    let group = group?;
    terminal::print(
        format!(
            "{} is the master, in epoch {}\n",
            escape(&group.master.address),
            group.epoch
        )
        .as_bytes(),
    )?;
    Ok(())
}

/// `name` is a broker name, with or without its cluster's.
async fn find(admin: &Admin, name: Option<&str>) -> Result<Overview> {
    let (_, mut groups) = survey(admin).await?;
    let all = Vec::from_iter(groups.iter().map(|group| escape(&group.name))).join(", ");
    groups.retain(|group| {
        name.is_none_or(|name| group.name == name || group.name.ends_with(&format!("/{name}")))
    });
    match (groups.pop(), groups.is_empty()) {
        (Some(group), true) => Ok(group),
        _ if all.is_empty() => bail!("the controllers know no group yet"),
        _ => bail!("give --brokerName for one of these groups: {all}"),
    }
}
