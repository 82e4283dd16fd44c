use std::net::IpAddr;
use std::path::Path;
use std::time::Duration;

use clap::Parser;

use super::cluster_kinds::BrokerRole;
use super::kinds::FlushDiskType;
use super::sources::Sources;
use super::{Settings, SettingsArgs, properties, resolve};

#[derive(Parser)]
struct Serve {
    #[command(flatten)]
    settings: SettingsArgs,
}

struct Loaded {
    outcome: anyhow::Result<Settings>,
    warnings: Vec<String>,
}

impl Loaded {
    fn settings(self) -> Settings {
        self.outcome.unwrap()
    }

    #[track_caller]
    fn assert_stops(self, parts: &[&str]) {
        assert_mentions(&self.outcome.unwrap_err().to_string(), parts);
    }

    #[track_caller]
    fn assert_warns(self, parts: &[&str]) {
        self.outcome.unwrap();
        assert_mentions(&self.warnings.join("\n"), parts);
    }
}

#[track_caller]
fn assert_mentions(message: &str, parts: &[&str]) {
    for part in parts {
        assert!(message.contains(part), "{part:?} is not in {message:?}");
    }
}

fn load(file: impl AsRef<[u8]>, environment: &[(&str, &str)], flags: &[&str]) -> Loaded {
    let mut warnings = Vec::new();
    let outcome = properties::parse(Path::new("broker.conf"), file.as_ref()).and_then(|lines| {
        let environment = environment
            .iter()
            .map(|(name, value)| (name.into(), value.into()));
        let args = Serve::try_parse_from(["serve"].iter().chain(flags))?.settings;
        resolve(
            Sources::new(lines, environment, args.flags.given()),
            &mut warnings,
        )
    });
    Loaded { outcome, warnings }
}

fn file(text: impl AsRef<[u8]>) -> Loaded {
    load(text, &[], &[])
}

fn ip(text: &str) -> IpAddr {
    text.parse().unwrap()
}

#[test]
fn the_defaults_are_durable_and_local() {
    let loaded = file("");
    assert_eq!(loaded.warnings, [""; 0]);
    let settings = loaded.settings();
    assert_eq!(settings.flush_disk_type, FlushDiskType::Sync);
    assert_eq!(
        settings.flush_interval_commit_log,
        Duration::from_millis(500)
    );
    assert_eq!(
        (settings.bind_ip, settings.advertised_ip),
        (ip("127.0.0.1"), ip("127.0.0.1"))
    );
    assert_eq!(
        (settings.listen_port, settings.vip_port()),
        (10911, Some(10909))
    );
    let home = std::env::home_dir().unwrap();
    assert_eq!(
        settings.store_path_root_dir,
        home.join(".local/share/ringmq")
    );
}

#[test]
fn a_flag_beats_the_environment_which_beats_the_file() {
    let settings = load(
        "brokerName=file\nbrokerClusterName=file\nlistenPort=2000",
        &[
            ("RINGMQ_BROKER_NAME", "variable"),
            ("RINGMQ_BROKER_CLUSTER_NAME", "variable"),
        ],
        &["--brokerName", "flag"],
    )
    .settings();
    assert_eq!(settings.broker_name, "flag");
    assert_eq!(settings.broker_cluster_name, "variable");
    assert_eq!(settings.listen_port, 2000);
}

#[test]
fn files_load_as_people_save_them() {
    let plain = file("brokerName=b1\nflushDiskType=ASYNC_FLUSH\nautoCreateTopicEnable=false\n");
    let plain = plain.settings();
    let forms: [&[u8]; 3] = [
        "\u{feff}brokerName = b1  \r\n# 刷盘方式\r\n\r\n  flushDiskType: async_Flush\t\r\nautoCreateTopicEnable FALSE".as_bytes(),
        b"# \xcb\xa2\xc5\xcc in GBK\nbrokerName=b1\nflushDiskType=ASYNC_\\\n  FLUSH\nautoCreateTopicEnable=false\\",
        b"#storePathRootDir=C:\\users\\me\nbrokerName=\\u00621\nflushDiskType=ASYNC_FLUSH\nautoCreateTopicEnable=false",
    ];
    for form in forms {
        let loaded = file(form);
        assert_eq!(loaded.warnings, [""; 0]);
        assert_eq!(loaded.settings(), plain);
    }
}

#[test]
fn a_bad_value_names_the_key_the_value_its_place_and_what_is_allowed() {
    file("\ndefaultTopicQueueNums=1025").assert_stops(&[
        "defaultTopicQueueNums=\"1025\"",
        "broker.conf, line 2",
        "1 to 1024",
    ]);
    load("", &[("RINGMQ_FLUSH_DISK_TYPE", "fast")], &[]).assert_stops(&[
        "flushDiskType=\"fast\"",
        "RINGMQ_FLUSH_DISK_TYPE",
        "SYNC_FLUSH or ASYNC_FLUSH",
    ]);
    load("", &[], &["--maxMessageSize", "-1"]).assert_stops(&[
        "maxMessageSize=\"-1\"",
        "flag --maxMessageSize",
        "15728640",
    ]);
    file("listenPort=10911 # the usual").assert_stops(&["A comment needs a line of its own"]);
    file("brokerName=C:\\users").assert_stops(&["line 1", "backslash"]);
}

#[test]
fn values_outside_their_limits_stop_the_start() {
    for line in [
        "brokerName=",
        "brokerName=a,b",
        "autoCreateTopicEnable=maybe",
        "defaultTopicQueueNums=0",
        "maxMessageSize=15728641",
        "flushIntervalCommitLog=0",
        "mappedFileSizeCommitLog=1048575",
        "listenPort=2",
        "namesrvAddr=ns1",
        "namesrvAddr=a:9876,b:9876",
        "namesrvAddr=::1:9876",
        "namesrvListenPort=never",
        "brokerRole=MASTER",
        "brokerId=-1",
        "haMasterAddress=a:0",
        "controllerAddr=a:9878;A:9878",
        "slaveTimeout=0",
        "brokerIP2=0.0.0.0",
        "httpListenPort=65536",
        "brokerIP1=10.0.0.1:10911",
        "storePathRootDir=",
        "storePathRootDir=\"/data\"",
        "storePathRootDir=/data # big disk",
        "storePathRootDir=${user.home}/store",
        "storePathRootDir=~someone/store",
    ] {
        file(line).assert_stops(&["bad setting", line.split('=').next().unwrap(), "It must be"]);
    }
    file(b"storePathRootDir=/\xcb\xa2\xc5\xcc").assert_stops(&["UTF-8"]);
}

#[test]
fn an_unknown_key_warns_and_names_the_nearest() {
    file("mapedFileSizeCommitLog=1")
        .assert_warns(&["line 1", "did you mean mappedFileSizeCommitLog?"]);
    file("FLUSHDISKTYPE=ASYNC_FLUSH").assert_warns(&["did you mean flushDiskType?"]);
    file("warmMappedFileEnable=true")
        .assert_warns(&["RocketMQ's warmMapedFileEnable", "no effect"]);
    load("", &[("RINGMQ_LISTEN_PROT", "1")], &[])
        .assert_warns(&["did you mean RINGMQ_LISTEN_PORT?"]);
}

#[test]
fn a_stock_configuration_starts_and_its_idle_keys_are_not_called_typos() {
    let stock = "brokerName = broker-a\nbrokerId = 0\ndeleteWhen = 04\nfileReservedTime = 48\n\
                 brokerRole = ASYNC_MASTER\nflushDiskType = ASYNC_FLUSH\n\
                 sendMessageThreadPoolNums = 16\n";
    let loaded = load(stock, &[], &["-n", "localhost:9876"]);
    assert!(
        loaded
            .warnings
            .iter()
            .all(|warning| warning.contains("no effect"))
    );
    loaded.assert_warns(&["sendMessageThreadPoolNums"]);
}

#[test]
fn a_key_set_twice_takes_the_last_value_and_says_so() {
    let loaded = file("listenPort=2000\nlistenPort=3000");
    assert_mentions(&loaded.warnings[0], &["line 1", "overridden", "line 2"]);
    assert_eq!(loaded.settings().listen_port, 3000);
}

#[test]
fn asking_for_a_missing_feature_stops_the_start() {
    for line in [
        "aclEnable=TRUE",
        "authenticationEnabled=true",
        "authorizationEnabled=yes",
        "enableDLegerCommitLog=true",
        "amqpListenPort=5672",
        "storePathCommitLog=/elsewhere",
    ] {
        file(line).assert_stops(&[
            line.split('=').next().unwrap(),
            "not supported",
            "Remove the key",
        ]);
    }
    load("", &[("RINGMQ_ENABLE_DLEGER_COMMIT_LOG", "true")], &[])
        .assert_stops(&["enableControllerMode"]);
    file("aclEnable=False\nstorePathRootDir=/data\nstorePathCommitLog=/data/commitlog/")
        .assert_warns(&["no effect", "aclEnable, storePathCommitLog"]);
}

#[test]
fn our_own_ports_must_differ_unless_they_are_zero() {
    file("httpListenPort=9876").assert_stops(&[
        "namesrvListenPort (the default)",
        "httpListenPort",
        "9876",
    ]);
    file("listenPort=9878").assert_stops(&["VIP port", "9876"]);
    file("httpListenPort=10912").assert_stops(&["haListenPort (the default)", "10912"]);
    file("enableControllerMode=true\ncontrollerAddr=a:9878\nhttpListenPort=9878")
        .assert_stops(&["controllerListenPort", "9878"]);
    let settings = file("listenPort=0\nnamesrvListenPort=0\nhttpListenPort=0").settings();
    assert_eq!(settings.vip_port(), None);
    assert_eq!(settings.ha_listen_port, 0);
}

#[test]
fn the_built_in_name_server_gives_way_to_others() {
    for (lines, port, may_be_another) in [
        ("", Some(9876), false),
        ("namesrvAddr=ns1:9876;[2001:db8::7]:9876", None, false),
        ("namesrvAddr=127.0.0.1:9877", None, false),
        ("namesrvAddr=localhost:9876", Some(9876), true),
        (
            "namesrvAddr=ns1:9876\nnamesrvListenPort=9876",
            Some(9876),
            false,
        ),
        (
            "namesrvAddr=localhost:9876\nnamesrvListenPort=off",
            None,
            false,
        ),
    ] {
        let settings = file(lines).settings();
        assert_eq!(settings.name_server_port(), port, "{lines}");
        assert_eq!(settings.name_server_may_be_another(), may_be_another);
    }
    file("namesrvListenPort=off").assert_stops(&["needs namesrvAddr"]);
}

#[test]
fn rocketmqs_variable_for_name_servers_is_the_weakest_source() {
    let variable = [("NAMESRV_ADDR", "a:1; b:2;")];
    let addresses = |lines| load(lines, &variable, &[]).settings().namesrv_addr;
    assert_eq!(addresses(""), ["a:1", "b:2"]);
    assert_eq!(addresses("namesrvAddr=c:3"), ["c:3"]);
    assert_eq!(addresses("namesrvAddr="), [""; 0]);
}

#[test]
fn a_role_needs_the_keys_that_go_with_it() {
    file("brokerId=1").assert_stops(&["brokerId=1", "brokerRole=SLAVE"]);
    file("brokerRole=SLAVE\nhaMasterAddress=a:1").assert_stops(&["brokerId=0", "above 0"]);
    file("brokerRole=SLAVE\nbrokerId=1").assert_stops(&["haMasterAddress or namesrvAddr"]);
    file("enableControllerMode=true").assert_stops(&["needs controllerAddr"]);
    let slave =
        file("brokerRole=slave\nbrokerId=2\nnamesrvAddr=a:1\nbrokerIP1=127.0.0.2").settings();
    assert_eq!((slave.broker_role, slave.broker_id), (BrokerRole::Slave, 2));
    assert_eq!(
        (slave.replication_ip, slave.ha_listen_port),
        (ip("127.0.0.2"), 10912)
    );
}

#[test]
fn controllers_override_a_given_role() {
    let loaded =
        file("enableControllerMode=true\ncontrollerAddr=a:1\nbrokerRole=SLAVE\nbrokerId=-1");
    assert_mentions(&loaded.warnings[0], &["no effect", "brokerRole, brokerId"]);
    assert_eq!(loaded.settings().broker_id, 0);
}

#[test]
fn leaving_loopback_needs_allow_anonymous() {
    for line in [
        "brokerIP1=192.0.2.7",
        "bindAddress=192.0.2.7",
        "bindAddress=0.0.0.0",
    ] {
        file(line).assert_stops(&["line 1", "allowAnonymous=true"]);
    }
}

#[test]
fn either_address_implies_the_other() {
    for (lines, bind, advertised) in [
        ("brokerIP1=192.0.2.7", "0.0.0.0", "192.0.2.7"),
        ("brokerIP1=2001:db8::7", "::", "2001:db8::7"),
        ("brokerIP1=127.0.0.2", "127.0.0.2", "127.0.0.2"),
        ("bindAddress=192.0.2.7", "192.0.2.7", "192.0.2.7"),
        (
            "bindAddress=0.0.0.0\nbrokerIP1=localhost",
            "0.0.0.0",
            "127.0.0.1",
        ),
    ] {
        let loaded = load(lines, &[], &["--allowAnonymous"]);
        assert_eq!(loaded.warnings, [""; 0]);
        let settings = loaded.settings();
        assert_eq!(
            (settings.bind_ip, settings.advertised_ip),
            (ip(bind), ip(advertised))
        );
    }
}

#[test]
fn an_address_that_clients_cannot_dial_is_pointed_out() {
    let anonymous = |lines| load(lines, &[], &["--allowAnonymous", "true"]);
    anonymous("bindAddress=0.0.0.0").assert_stops(&["Set brokerIP1"]);
    anonymous("brokerIP1=0.0.0.0").assert_stops(&["set bindAddress=0.0.0.0"]);
    anonymous("bindAddress=127.0.0.1\nbrokerIP1=192.0.2.7").assert_warns(&["forwards"]);
}

#[test]
fn the_data_folder_follows_xdg_and_the_home_folder() {
    let folder = |text, xdg| {
        load(text, &[("XDG_DATA_HOME", xdg)], &[])
            .settings()
            .store_path_root_dir
    };
    let home = std::env::home_dir().unwrap();
    assert_eq!(folder("", "/xdg"), Path::new("/xdg/ringmq"));
    assert_eq!(folder("", ""), home.join(".local/share/ringmq"));
    assert_eq!(
        folder("storePathRootDir=~/store", "/xdg"),
        home.join("store")
    );
    assert_eq!(
        folder("storePathRootDir=data", ""),
        std::env::current_dir().unwrap().join("data")
    );
}

#[test]
fn printed_settings_load_as_the_same_settings() {
    let flags = [
        "--storePathRootDir",
        "/数据/my store\\x",
        "--brokerIP1",
        "::1",
        "--listenPort",
        "0",
    ];
    let settings = load("flushDiskType=async_flush", &[], &flags).settings();
    let reloaded = file(settings.to_broker_conf().unwrap());
    assert_eq!(reloaded.warnings, [""; 0]);
    assert_eq!(reloaded.settings(), settings);
}
