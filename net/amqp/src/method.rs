//! Every method, in one table that gives the type, its decoder and its encoder.

use crate::field::Reader;
use crate::frame::write_frame;
use crate::{FrameKind, ShortStr, Table, WireError};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct MethodId {
    pub class: u16,
    pub method: u16,
}

impl MethodId {
    /// The id at the start of a method frame's payload, for a close to name even if the rest is bad.
    pub fn peek(payload: &[u8]) -> Option<Self> {
        Self::read(&mut Reader::new(payload)).ok()
    }

    #[inline]
    fn read(from: &mut Reader) -> Result<Self, WireError> {
        Ok(Self {
            class: from.read()?,
            method: from.read()?,
        })
    }
}

/// A row is the ids, the name and the fields. Types in brackets, before or after the fields, are
/// reserved: skipped when read, and written as zero or empty.
macro_rules! methods {
    ($(
        $class:literal $method:literal $name:literal $variant:ident
        $([$before:ty])? $({ $($field:ident: $type:ty),* $(,)? } $([$($after:ty),*])?)?;
    )*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Method<'a> {
            $($variant $({ $($field: $type),* })?,)*
        }

        impl<'a> Method<'a> {
            pub const IDS: &'static [MethodId] = &[$(MethodId { class: $class, method: $method }),*];

            pub fn decode(payload: &'a [u8]) -> Result<Self, WireError> {
                let mut from = Reader::new(payload);
                let id = MethodId::read(&mut from)?;
                let method = match (id.class, id.method) {
                    $(($class, $method) => {
                        $(from.read::<$before>()?;)?
                        let method = Self::$variant $({ $($field: from.read()?),* })?;
                        $($($(from.read::<$after>()?;)*)?)?
                        method
                    })*
                    _ => return Err(WireError::UnknownMethod(id)),
                };
                from.finish().map(|()| method)
            }

            /// Appends a whole frame. A method cannot be split, so a large table or long string
            /// may take it past the peer's frame-max.
            pub fn write(&self, out: &mut Vec<u8>, channel: u16) {
                let id = self.id();
                write_frame(out, FrameKind::Method, channel, |to| {
                    to.put(id.class).put(id.method);
                    match *self {
                        $(Self::$variant $({ $($field),* })? => {
                            $(to.put(<$before>::default());)?
                            $(
                                $(to.put($field);)*
                                $($(to.put(<$after>::default());)*)?
                            )?
                        })*
                    }
                });
            }

            pub fn id(&self) -> MethodId {
                match self {
                    $(Self::$variant { .. } => MethodId { class: $class, method: $method },)*
                }
            }

            /// The name as RabbitMQ's reply texts spell it.
            pub fn name(&self) -> &'static str {
                match self {
                    $(Self::$variant { .. } => $name,)*
                }
            }
        }
    };
}

impl Method<'_> {
    /// Whether a content header and its body follow.
    pub fn has_content(&self) -> bool {
        matches!(
            self,
            Self::BasicPublish { .. }
                | Self::BasicReturn { .. }
                | Self::BasicDeliver { .. }
                | Self::BasicGetOk { .. }
        )
    }
}

methods! {
    10 10 "connection.start" ConnectionStart {
        version_major: u8, version_minor: u8, server_properties: Table<'a>, mechanisms: &'a [u8],
        locales: &'a [u8],
    };
    10 11 "connection.start_ok" ConnectionStartOk {
        client_properties: Table<'a>, mechanism: ShortStr<'a>, response: &'a [u8],
        locale: ShortStr<'a>,
    };
    10 20 "connection.secure" ConnectionSecure { challenge: &'a [u8] };
    10 21 "connection.secure_ok" ConnectionSecureOk { response: &'a [u8] };
    10 30 "connection.tune" ConnectionTune { channel_max: u16, frame_max: u32, heartbeat: u16 };
    10 31 "connection.tune_ok" ConnectionTuneOk {
        channel_max: u16, frame_max: u32, heartbeat: u16,
    };
    10 40 "connection.open" ConnectionOpen { virtual_host: ShortStr<'a> } [ShortStr, bool];
    10 41 "connection.open_ok" ConnectionOpenOk [ShortStr];
    10 50 "connection.close" ConnectionClose {
        reply_code: u16, reply_text: ShortStr<'a>, class_id: u16, method_id: u16,
    };
    10 51 "connection.close_ok" ConnectionCloseOk;
    10 60 "connection.blocked" ConnectionBlocked { reason: ShortStr<'a> };
    10 61 "connection.unblocked" ConnectionUnblocked;
    10 70 "connection.update_secret" ConnectionUpdateSecret {
        new_secret: &'a [u8], reason: ShortStr<'a>,
    };
    10 71 "connection.update_secret_ok" ConnectionUpdateSecretOk;

    20 10 "channel.open" ChannelOpen [ShortStr];
    20 11 "channel.open_ok" ChannelOpenOk [&[u8]];
    20 20 "channel.flow" ChannelFlow { active: bool };
    20 21 "channel.flow_ok" ChannelFlowOk { active: bool };
    20 40 "channel.close" ChannelClose {
        reply_code: u16, reply_text: ShortStr<'a>, class_id: u16, method_id: u16,
    };
    20 41 "channel.close_ok" ChannelCloseOk;

    30 10 "access.request" AccessRequest {
        realm: ShortStr<'a>, exclusive: bool, passive: bool, active: bool, write: bool, read: bool,
    };
    30 11 "access.request_ok" AccessRequestOk { ticket: u16 };

    40 10 "exchange.declare" ExchangeDeclare [u16] {
        exchange: ShortStr<'a>, kind: ShortStr<'a>, passive: bool, durable: bool, auto_delete: bool,
        internal: bool, nowait: bool, arguments: Table<'a>,
    };
    40 11 "exchange.declare_ok" ExchangeDeclareOk;
    40 20 "exchange.delete" ExchangeDelete [u16] {
        exchange: ShortStr<'a>, if_unused: bool, nowait: bool,
    };
    40 21 "exchange.delete_ok" ExchangeDeleteOk;
    40 30 "exchange.bind" ExchangeBind [u16] {
        destination: ShortStr<'a>, source: ShortStr<'a>, routing_key: ShortStr<'a>, nowait: bool,
        arguments: Table<'a>,
    };
    40 31 "exchange.bind_ok" ExchangeBindOk;
    40 40 "exchange.unbind" ExchangeUnbind [u16] {
        destination: ShortStr<'a>, source: ShortStr<'a>, routing_key: ShortStr<'a>, nowait: bool,
        arguments: Table<'a>,
    };
    40 51 "exchange.unbind_ok" ExchangeUnbindOk;

    50 10 "queue.declare" QueueDeclare [u16] {
        queue: ShortStr<'a>, passive: bool, durable: bool, exclusive: bool, auto_delete: bool,
        nowait: bool, arguments: Table<'a>,
    };
    50 11 "queue.declare_ok" QueueDeclareOk {
        queue: ShortStr<'a>, message_count: u32, consumer_count: u32,
    };
    50 20 "queue.bind" QueueBind [u16] {
        queue: ShortStr<'a>, exchange: ShortStr<'a>, routing_key: ShortStr<'a>, nowait: bool,
        arguments: Table<'a>,
    };
    50 21 "queue.bind_ok" QueueBindOk;
    50 30 "queue.purge" QueuePurge [u16] { queue: ShortStr<'a>, nowait: bool };
    50 31 "queue.purge_ok" QueuePurgeOk { message_count: u32 };
    50 40 "queue.delete" QueueDelete [u16] {
        queue: ShortStr<'a>, if_unused: bool, if_empty: bool, nowait: bool,
    };
    50 41 "queue.delete_ok" QueueDeleteOk { message_count: u32 };
    50 50 "queue.unbind" QueueUnbind [u16] {
        queue: ShortStr<'a>, exchange: ShortStr<'a>, routing_key: ShortStr<'a>,
        arguments: Table<'a>,
    };
    50 51 "queue.unbind_ok" QueueUnbindOk;

    60 10 "basic.qos" BasicQos { prefetch_size: u32, prefetch_count: u16, global: bool };
    60 11 "basic.qos_ok" BasicQosOk;
    60 20 "basic.consume" BasicConsume [u16] {
        queue: ShortStr<'a>, consumer_tag: ShortStr<'a>, no_local: bool, no_ack: bool,
        exclusive: bool, nowait: bool, arguments: Table<'a>,
    };
    60 21 "basic.consume_ok" BasicConsumeOk { consumer_tag: ShortStr<'a> };
    60 30 "basic.cancel" BasicCancel { consumer_tag: ShortStr<'a>, nowait: bool };
    60 31 "basic.cancel_ok" BasicCancelOk { consumer_tag: ShortStr<'a> };
    60 40 "basic.publish" BasicPublish [u16] {
        exchange: ShortStr<'a>, routing_key: ShortStr<'a>, mandatory: bool, immediate: bool,
    };
    60 50 "basic.return" BasicReturn {
        reply_code: u16, reply_text: ShortStr<'a>, exchange: ShortStr<'a>,
        routing_key: ShortStr<'a>,
    };
    60 60 "basic.deliver" BasicDeliver {
        consumer_tag: ShortStr<'a>, delivery_tag: u64, redelivered: bool, exchange: ShortStr<'a>,
        routing_key: ShortStr<'a>,
    };
    60 70 "basic.get" BasicGet [u16] { queue: ShortStr<'a>, no_ack: bool };
    60 71 "basic.get_ok" BasicGetOk {
        delivery_tag: u64, redelivered: bool, exchange: ShortStr<'a>, routing_key: ShortStr<'a>,
        message_count: u32,
    };
    60 72 "basic.get_empty" BasicGetEmpty [ShortStr];
    60 80 "basic.ack" BasicAck { delivery_tag: u64, multiple: bool };
    60 90 "basic.reject" BasicReject { delivery_tag: u64, requeue: bool };
    60 100 "basic.recover_async" BasicRecoverAsync { requeue: bool };
    60 110 "basic.recover" BasicRecover { requeue: bool };
    60 111 "basic.recover_ok" BasicRecoverOk;
    60 120 "basic.nack" BasicNack { delivery_tag: u64, multiple: bool, requeue: bool };

    85 10 "confirm.select" ConfirmSelect { nowait: bool };
    85 11 "confirm.select_ok" ConfirmSelectOk;

    90 10 "tx.select" TxSelect;
    90 11 "tx.select_ok" TxSelectOk;
    90 20 "tx.commit" TxCommit;
    90 21 "tx.commit_ok" TxCommitOk;
    90 30 "tx.rollback" TxRollback;
    90 31 "tx.rollback_ok" TxRollbackOk;
}
