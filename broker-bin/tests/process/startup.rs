//! What `serve` says when it starts, and when it cannot.

use std::collections::BTreeMap;
use std::fs;
use std::net::TcpListener;
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use crate::support::{Broker, Process, ringmq, serve};

#[test]
fn it_listens_on_loopback_and_prints_where() {
    let data = TempDir::new().unwrap();
    let folder = data.path().join("not/yet/made");
    let broker = Broker::start(&folder, &[]);
    assert_eq!(Path::new(&broker.printed_data_folder), folder);
    assert!(folder.join("commitlog").is_dir());
    assert!(broker.name_server.ip().is_loopback() && broker.address.ip().is_loopback());
    assert!(broker.http.starts_with("http://127.0.0.1:"));
    assert!(
        !broker.process.stderr().contains('\x1b'),
        "colour in a log that is no terminal"
    );
}

#[test]
fn a_taken_port_stops_the_start_and_names_its_setting() {
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = taken.local_addr().unwrap().port().to_string();
    for key in [
        "namesrvListenPort",
        "listenPort",
        "httpListenPort",
        "haListenPort",
    ] {
        let data = TempDir::new().unwrap();
        let finished = Process::run(&mut serve(data.path(), &[&format!("--{key}"), &port]));
        finished.assert_fails_saying(&[key]);
        assert_eq!(finished.stdout, "");
        // The VIP port, 2 below, may be the one that another test holds.
        if key != "listenPort" {
            finished.assert_fails_saying(&[&port]);
        }
    }
}

#[test]
fn a_data_folder_in_use_stops_the_second_broker_only() {
    let data = TempDir::new().unwrap();
    let first = Broker::start(data.path(), &[]);
    Process::run(&mut serve(data.path(), &[]))
        .assert_fails_saying(&[data.path().to_str().unwrap(), "storePathRootDir"]);
    first.connect().assert_serves();
}

/// Every folder and file below `folder`, with the files' contents.
fn tree(folder: &Path) -> BTreeMap<PathBuf, Option<Vec<u8>>> {
    let mut found = BTreeMap::new();
    for entry in fs::read_dir(folder).unwrap() {
        let path = entry.unwrap().path();
        if path.is_dir() {
            found.extend(tree(&path));
        }
        found.insert(path.clone(), fs::read(path).ok());
    }
    found
}

#[test]
fn a_rocketmq_store_is_refused_untouched() {
    let data = TempDir::new().unwrap();
    fs::create_dir(data.path().join("commitlog")).unwrap();
    fs::write(
        data.path().join("commitlog/00000000001073741824"),
        "someone's messages",
    )
    .unwrap();
    let before = tree(data.path());
    Process::run(&mut serve(data.path(), &[])).assert_fails_saying(&[
        "RocketMQ",
        data.path().to_str().unwrap(),
        "storePathRootDir",
    ]);
    assert_eq!(tree(data.path()), before);
}

#[test]
fn a_bad_setting_stops_the_start_before_anything_is_written() {
    let data = TempDir::new().unwrap();
    Process::run(serve(data.path(), &[]).env("RINGMQ_FLUSH_DISK_TYPE", "sometimes"))
        .assert_fails_saying(&[
            "flushDiskType",
            "sometimes",
            "RINGMQ_FLUSH_DISK_TYPE",
            "ASYNC_FLUSH",
        ]);
    Process::run(&mut serve(data.path(), &["-c", "no-such.conf"]))
        .assert_fails_saying(&["no-such.conf"]);
    assert_eq!(tree(data.path()), BTreeMap::new());
}

#[test]
fn printed_settings_merge_the_file_the_environment_and_flags() {
    let folder = TempDir::new().unwrap();
    let file = folder.path().join("broker.conf");
    fs::write(
        &file,
        "brokerName=file\nlistenPort=2000\nhttpListenPort=3000\nflushDiskTyp=x\n",
    )
    .unwrap();
    let finished = Process::run(
        ringmq()
            .args(["serve", "-p", "--httpListenPort", "3002", "-c"])
            .arg(&file)
            .envs([
                ("RINGMQ_LISTEN_PORT", "2001"),
                ("RINGMQ_HTTP_LISTEN_PORT", "3001"),
            ])
            .env("XDG_DATA_HOME", "/xdg"),
    );
    for line in [
        "brokerName=file",
        "listenPort=2001",
        "httpListenPort=3002",
        "storePathRootDir=/xdg/ringmq",
    ] {
        assert!(
            finished.lines().contains(&line),
            "{line} is not in {finished:?}"
        );
    }
    assert!(
        finished.stderr.contains("did you mean flushDiskType?"),
        "{finished:?}"
    );
}
