//! Every key that RingMQ uses. To add one, add an entry here and run the tests.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::path::PathBuf;
use std::time::Duration;

use super::cluster_kinds::{Address, Addresses, BrokerRole, BuiltIn, BuiltInPort, Role};
use super::key::Fallback::{self, Derived, Fixed};
use super::key::declare_settings;
use super::kinds::{
    Delays, FlushDiskType, FlushMode, Folder, Hours, HoursOfDay, Ip, Kind, Millis, Name, Number,
    OrZero, Port, Switch,
};
use super::sources::Sources;

const MIB: u32 = 1024 * 1024;
/// A frame is at most 16 MiB, and must hold a message's header and properties too.
const LARGEST_BODY: u32 = 15 * MIB;
const MONTH_MILLIS: u64 = 30 * 24 * 3_600_000;
const VIP_PORT_DISTANCE: u16 = 2;
const BROKER_PORT: &str = "10911";
const NONE: Fallback = Derived("none", |_| String::new());

declare_settings! {
    /// The name that clients know this broker by.
    "brokerName" => broker_name: String = Name, Fixed("broker-a");

    /// The cluster that this broker reports itself in.
    "brokerClusterName" => broker_cluster_name: String = Name, Fixed("DefaultCluster");

    /// Whether the first send to a topic creates it.
    "autoCreateTopicEnable" => auto_create_topic_enable: bool = Switch, Fixed("true");

    /// Whether the first consumer in a group creates it.
    "autoCreateSubscriptionGroup" => auto_create_subscription_group: bool = Switch, Fixed("true");

    /// The most queues that a topic created by a send gets. Most clients ask for 4.
    "defaultTopicQueueNums" => default_topic_queue_nums: u32 = Number(1..=1024), Fixed("8");

    /// The largest message body or batch, in bytes, after the client's compression.
    "maxMessageSize" => max_message_size: u32 = Number(1..=LARGEST_BODY), Fixed("4194304");

    /// The most messages that one pull returns, however many it asks for.
    "maxTransferCountOnMessageInMemory" => max_transfer_count: usize = Number(1..=1024), Fixed("32");

    /// Whether consumers may subscribe with SQL92 filters.
    "enablePropertyFilter" => enable_property_filter: bool = Switch, Fixed("true");

    /// Whether messages can be found by their keys and unique ids. Those sent while it is off never can.
    "messageIndexEnable" => message_index_enable: bool = Switch, Fixed("true");

    /// The delay of each level, from level 1 on. Retries wait for level 3 and then each next one.
    "messageDelayLevel" => message_delay_level: Vec<Duration> = Delays,
        Fixed("1s 5s 10s 30s 1m 2m 3m 4m 5m 6m 7m 8m 9m 10m 20m 30m 1h 2h");

    /// How far ahead a message may be timed, in seconds. The default is 365 days.
    "timerMaxDelaySec" => timer_max_delay_sec: u32 = Number(1..=u32::MAX), Fixed("31536000");

    /// Whether a producer may recall a timed message before it is due.
    "recallMessageEnable" => recall_message_enable: bool = Switch, Fixed("true");

    /// How old an open transaction must be before its producer group is asked about it.
    "transactionTimeOut" => transaction_time_out: Duration = Millis(Number(0..=MONTH_MILLIS)),
        Derived("transactionMsgTimeout", default_transaction_time_out);

    /// Another name for transactionTimeOut, which wins if both are set.
    "transactionMsgTimeout" => transaction_msg_timeout: Duration = Millis(Number(0..=MONTH_MILLIS)), Fixed("6000");

    /// How often open transactions are checked.
    "transactionCheckInterval" => transaction_check_interval: Duration = Millis(Number(1..=MONTH_MILLIS)), Fixed("30000");

    /// How often a producer is asked about one transaction before the broker sets it aside.
    "transactionCheckMax" => transaction_check_max: u32 = Number(0..=i32::MAX as u32), Fixed("15");

    /// Whether transactional messages are refused.
    "rejectTransactionMessage" => reject_transaction_message: bool = Switch, Fixed("false");

    /// How long a queue waits at a message that only another member of the group subscribes to.
    /// Then such messages become dead letters.
    "subscriptionClashTimeout" => subscription_clash_timeout: Duration = Millis(Number(0..=MONTH_MILLIS)), Fixed("300000");

    /// Whether RMQ_SYS_TRACE_TOPIC exists even where a send may not create it.
    "traceTopicEnable" => trace_topic_enable: bool = Switch, Fixed("false");

    /// Whether clients that ask to trace their messages do so.
    "traceOn" => trace_on: bool = Switch, Fixed("true");

    /// When a send is acknowledged. With SYNC_FLUSH it then survives a power cut; with ASYNC_FLUSH
    /// it survives the broker being killed.
    "flushDiskType" => flush_disk_type: FlushDiskType = FlushMode, Fixed("SYNC_FLUSH");

    /// How often ASYNC_FLUSH syncs the commit log.
    "flushIntervalCommitLog" => flush_interval_commit_log: Duration =
        Millis(Number(1..=3_600_000)), Fixed("500");

    /// The size that commit log segments grow to, in bytes.
    "mappedFileSizeCommitLog" => mapped_file_size_commit_log: u64 =
        Number(u64::from(MIB)..=2048 * u64::from(MIB)), Fixed("1073741824");

    /// How long messages are kept. Fractions are allowed.
    "fileReservedTime" => file_reserved_time: Duration = Hours, Fixed("72");

    /// The hours of the day, in local time, in which expired messages are deleted.
    "deleteWhen" => delete_when: Vec<u8> = HoursOfDay, Fixed("04");

    /// Whether expired messages that a group has not consumed, and dead letters, are kept while the
    /// disk is under diskMaxUsedSpaceRatio.
    "keepUnconsumed" => keep_unconsumed: bool = Switch, Fixed("true");

    /// The percentage of the disk, or of maxCommitLogSize, above which expired messages are deleted
    /// at any hour, consumed or not.
    "diskMaxUsedSpaceRatio" => disk_max_used_space_ratio: u8 = Number(1..=100), Fixed("75");

    /// Whether the oldest messages are deleted before they expire, when the disk is above
    /// diskSpaceCleanForciblyRatio. Otherwise a full disk refuses sends.
    "cleanFileForciblyEnable" => clean_file_forcibly_enable: bool = Switch, Fixed("false");

    /// The percentage of the disk, or of maxCommitLogSize, at which cleanFileForciblyEnable acts.
    "diskSpaceCleanForciblyRatio" => disk_space_clean_forcibly_ratio: u8 =
        Number(1..=100), Fixed("85");

    /// The most bytes that the commit log may take, as if the disk were that small. 0 is no cap.
    "maxCommitLogSize" => max_commit_log_size: u64 =
        OrZero(Number(64 * u64::from(MIB)..=i64::MAX as u64)), Fixed("0");

    /// How fast each shard rereads its log in the background to find damage. 0 turns that off.
    "scrubBytesPerSecond" => scrub_bytes_per_second: u64 =
        OrZero(Number(1024..=1 << 40)), Fixed("4194304");

    /// The data folder. It is created if missing, and locked while the broker runs.
    "storePathRootDir" => store_path_root_dir: PathBuf = Folder,
        Derived("$XDG_DATA_HOME/ringmq, or ~/.local/share/ringmq", default_data_folder);

    /// The name servers that this broker registers with. -n is short for the flag, and
    /// NAMESRV_ADDR is read if nothing else sets it.
    "namesrvAddr" => namesrv_addr: Vec<String> = Addresses, NONE;

    /// The built-in name server's port, which is the one to give to clients. auto is 9876; but
    /// with namesrvAddr set it is off, unless that names port 9876 here and the port is free.
    "namesrvListenPort" => namesrv_listen_port: BuiltIn = BuiltInPort, Fixed("auto");

    /// How often the broker registers all its topics again. Changes are registered at once.
    "registerNameServerPeriod" => register_period: Duration = Millis(Number(100..=60_000)), Fixed("30000");

    /// How long name servers keep routing to this broker once it has fallen silent.
    "brokerNotActiveTimeoutMillis" => not_active_timeout: Duration = Millis(Number(100..=3_600_000)), Fixed("10000");

    /// Whether this broker is its group's master or a slave. A SYNC_MASTER acknowledges a send
    /// once a slave has it.
    "brokerRole" => broker_role: BrokerRole = Role, Fixed("ASYNC_MASTER");

    /// 0 for a master. Each slave of a group has its own number above 0.
    "brokerId" => broker_id: u64 = Number(0..=i64::MAX as u64), Fixed("0");

    /// Where a slave reaches its master's haListenPort. Without it, the slave asks the name servers.
    "haMasterAddress" => ha_master_address: Option<String> = Address, NONE;

    /// Whether consumers that are far behind are sent to a slave while the master is up.
    "slaveReadEnable" => slave_read_enable: bool = Switch, Fixed("false");

    /// How far behind that is: the backlog of all shards, as a percentage of the machine's memory.
    "accessMessageInMemoryMaxRatio" => in_memory_max_ratio: u8 = Number(0..=100), Fixed("40");

    /// How long a SYNC_MASTER waits for its slave. A stock client gives up on a send after 3 s.
    "slaveTimeout" => slave_timeout: Duration = Millis(Number(1..=3_600_000)), Fixed("2000");

    /// Whether controllers choose the group's master, and replace it when it fails. brokerRole,
    /// brokerId and haMasterAddress then have no effect.
    "enableControllerMode" => enable_controller_mode: bool = Switch, Fixed("false");

    /// The controllers. A broker that is in this list is one of them.
    "controllerAddr" => controller_addr: Vec<String> = Addresses, NONE;

    /// The port of this broker's controller.
    "controllerListenPort" => controller_listen_port: u16 = Port { lowest: 1 }, Fixed("9878");

    /// The broker's port. The VIP port is 2 below it; with 0 there is no VIP port.
    "listenPort" => listen_port: u16 = Port { lowest: VIP_PORT_DISTANCE + 1 }, Fixed(BROKER_PORT);

    /// The port that slaves copy the log from.
    "haListenPort" => ha_listen_port: u16 = Port { lowest: 1 },
        Derived("listenPort + 1, or 0 if that is 0", default_ha_port);

    /// The port for /metrics and /healthz.
    "httpListenPort" => http_listen_port: u16 = Port { lowest: 1 }, Fixed("5557");

    /// The address that clients are told to reach the broker at.
    "brokerIP1" => advertised_ip: IpAddr = Ip,
        Derived("bindAddress if set, or 127.0.0.1", default_advertised_ip);

    /// The address that slaves are told to reach haListenPort at.
    "brokerIP2" => replication_ip: IpAddr = Ip, Derived("brokerIP1", default_replication_ip);

    /// The address that every port listens on.
    "bindAddress" => bind_ip: IpAddr = Ip,
        Derived("brokerIP1 if that is loopback, or all interfaces", default_bind_ip);

    /// Whether the broker may be reached from other machines, although it asks nobody for a
    /// password.
    "allowAnonymous" => allow_anonymous: bool = Switch, Fixed("false");
}

impl Settings {
    /// The second broker port, which clients with `vipChannelEnabled` send to.
    pub fn vip_port(&self) -> Option<u16> {
        self.listen_port.checked_sub(VIP_PORT_DISTANCE)
    }
}

fn default_data_folder(sources: &Sources) -> String {
    match &sources.xdg_data_home {
        Some(data_home) => data_home.join("ringmq").display().to_string(),
        None => "~/.local/share/ringmq".into(),
    }
}

fn default_transaction_time_out(sources: &Sources) -> String {
    // A bad value is reported when its own key is read.
    let other = sources
        .get("transactionMsgTimeout")
        .map(|given| given.text.clone());
    let is_good = |text: &String| Number(0..=MONTH_MILLIS).parse(text).is_some();
    other.filter(is_good).unwrap_or("6000".into())
}

fn default_ha_port(sources: &Sources) -> String {
    let text = sources
        .get("listenPort")
        .map_or(BROKER_PORT, |given| &given.text);
    // A bad value is reported when its own key is read.
    match text.parse::<u16>() {
        Ok(port @ 1..) => (u32::from(port) + 1).to_string(),
        _ => "0".into(),
    }
}

fn default_replication_ip(sources: &Sources) -> String {
    given_ip(sources, "brokerIP1")
        .map_or_else(|| default_advertised_ip(sources), |ip| ip.to_string())
}

fn default_advertised_ip(sources: &Sources) -> String {
    given_ip(sources, "bindAddress")
        .unwrap_or(Ipv4Addr::LOCALHOST.into())
        .to_string()
}

fn default_bind_ip(sources: &Sources) -> String {
    // Behind NAT or in a container, the advertised address is on none of our interfaces.
    let ip: IpAddr = match given_ip(sources, "brokerIP1") {
        None => Ipv4Addr::LOCALHOST.into(),
        Some(ip) if ip.is_loopback() => ip,
        Some(IpAddr::V4(_)) => Ipv4Addr::UNSPECIFIED.into(),
        Some(IpAddr::V6(_)) => Ipv6Addr::UNSPECIFIED.into(),
    };
    ip.to_string()
}

/// A bad value counts as none here; it is reported when its own key is read.
fn given_ip(sources: &Sources, key: &str) -> Option<IpAddr> {
    Ip.parse(&sources.get(key)?.text)
}
