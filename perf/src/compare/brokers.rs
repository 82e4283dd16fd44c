//! The brokers, and the settings that each is tried with.

use std::fmt;

use clap::ValueEnum;
use serde::{Deserialize, Serialize};

/// In the order that they are measured.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ValueEnum)]
#[serde(rename_all = "lowercase")]
#[value(rename_all = "lower")]
pub enum Broker {
    /// The rocketmq-broker crate
    #[value(name = "rocketmq-rust")]
    #[serde(rename = "rocketmq-rust")]
    RocketMqRust,
    /// Apache RocketMQ
    RocketMq,
    /// Apache Kafka
    Kafka,
    /// RingMQ
    RingMq,
}

pub const REMOTING_PEERS: &[Broker] = &[Broker::RocketMq, Broker::RocketMqRust];

pub struct Variant {
    pub name: &'static str,
    /// Groups of launcher options, added to the broker's common ones.
    options: &'static [&'static str],
}

const STOCK: Variant = Variant {
    name: "stock",
    options: &[],
};
const SERIAL_GC: &str = "--jvm -XX:-UseG1GC --jvm -XX:+UseSerialGC";

/// Netty's and the pulls' pools are sized for many cores, and one sender needs no parking lock.
const ROCKETMQ_FEW_THREADS: &str = "--serverSelectorThreads 1 --serverWorkerThreads 1 \
    --useEpollNativeSelector true --sendMessageThreadPoolNums 1 --pullMessageThreadPoolNums 2 \
    --useReentrantLockWhenPutMessage false";
/// -1 lets the kernel size the socket buffers, which it does far above Kafka's 100 KiB.
const KAFKA_FEW_THREADS: &str = "--num.network.threads 1 --num.io.threads 1 \
    --socket.receive.buffer.bytes -1 --socket.send.buffer.bytes -1";

const ROCKETMQ_VARIANTS: &[Variant] = &[
    STOCK,
    Variant {
        name: "few-threads",
        options: &[ROCKETMQ_FEW_THREADS],
    },
    Variant {
        name: "few-threads-serial-gc",
        options: &[ROCKETMQ_FEW_THREADS, SERIAL_GC],
    },
];
const KAFKA_VARIANTS: &[Variant] = &[
    STOCK,
    Variant {
        name: "few-threads",
        options: &[KAFKA_FEW_THREADS],
    },
    Variant {
        name: "few-threads-serial-gc",
        options: &[KAFKA_FEW_THREADS, SERIAL_GC],
    },
];

impl Variant {
    /// Such a collector gives a higher rate on one core, and a worse tail.
    pub fn has_long_pauses(&self) -> bool {
        self.options.contains(&SERIAL_GC)
    }
}

impl Broker {
    /// The likeliest winner is last, because the last one tried need not be started again.
    pub fn variants(self) -> &'static [Variant] {
        match self {
            Self::RocketMq => ROCKETMQ_VARIANTS,
            Self::Kafka => KAFKA_VARIANTS,
            Self::RocketMqRust | Self::RingMq => &[STOCK],
        }
    }

    pub fn options(self, variant: &Variant) -> Vec<&'static str> {
        let common = match self {
            // By default it refuses as busy whatever has queued for 200 ms, and its pulls are shorter
            // than RingMQ's.
            Self::RocketMq => {
                "--heap 4g --brokerFastFailureEnable false --osPageCacheBusyTimeOutMills 10000 \
                 --maxTransferBytesOnMessageInMemory 1048576"
            }
            Self::RocketMqRust => "--brokerFastFailureEnable false",
            // Its controller must not take it for dead after a pause.
            Self::Kafka => {
                "--heap 2g --jvm -XX:+AlwaysPreTouch --num.partitions 8 \
                 --broker.session.timeout.ms 300000"
            }
            // Only the case that matches Kafka's 1 MiB fetches asks for more than the default 32.
            Self::RingMq => "--maxTransferCountOnMessageInMemory 1024",
        };
        let groups = [common].into_iter().chain(variant.options.iter().copied());
        groups.flat_map(str::split_whitespace).collect()
    }

    /// Its script in `tests/peers`.
    pub fn launcher(self) -> Option<&'static str> {
        match self {
            Self::RocketMq => Some("rocketmq"),
            Self::RocketMqRust => Some("rocketmq-rust"),
            Self::Kafka => Some("kafka"),
            Self::RingMq => None,
        }
    }

    /// A JVM compiles on the core that it serves from, so it is slow to reach its pace.
    pub fn is_jvm(self) -> bool {
        matches!(self, Self::RocketMq | Self::Kafka)
    }
}

impl fmt::Display for Broker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::RocketMq => "RocketMQ",
            Self::RocketMqRust => "rocketmq-rust",
            Self::Kafka => "Kafka",
            Self::RingMq => "RingMQ",
        })
    }
}
