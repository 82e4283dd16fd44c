//! Random values, each as this crate holds it and as `amq-protocol` does.

use amq_protocol::frame::{AMQPContentHeader, AMQPFrame, WriteContext, gen_frame};
use amq_protocol::protocol::{self, AMQPClass, BasicProperties};
use amq_protocol::types::{AMQPValue, DecimalValue, FieldTable, LongString, ShortString};
use fastrand::Rng;
use ringmq_amqp_wire::{ArrayBuf, Method, PropertyValues, ShortStr, Table, TableBuf, Value};

pub trait Sample: Sized {
    type Theirs;
    fn sample(random: &mut Rng) -> (Self, Self::Theirs);
}

macro_rules! plain {
    ($($type:ident $($range:expr)?),*) => {$(
        impl Sample for $type {
            type Theirs = Self;
            fn sample(random: &mut Rng) -> (Self, Self) {
                let value = random.$type($($range)?);
                (value, value)
            }
        }
    )*};
}
plain!(
    bool,
    f32,
    f64,
    u8..,
    u16..,
    u32..,
    u64..,
    i8..,
    i16..,
    i32..,
    i64..
);

impl Sample for ShortStr<'static> {
    type Theirs = ShortString;
    fn sample(random: &mut Rng) -> (Self, ShortString) {
        let len = [0, 255, 1, 3, 7, 12][random.usize(..6)];
        let text = &*(0..len)
            .map(|_| random.alphanumeric())
            .collect::<String>()
            .leak();
        (ShortStr::new(text).unwrap(), text.into())
    }
}

impl Sample for &'static [u8] {
    type Theirs = LongString;
    fn sample(random: &mut Rng) -> (Self, LongString) {
        let len = [0, 300, 1, 9][random.usize(..4)];
        let bytes: Vec<u8> = (0..len).map(|_| random.u8(..)).collect();
        (bytes.clone().leak(), bytes.into())
    }
}

impl Sample for Table<'static> {
    type Theirs = FieldTable;
    fn sample(random: &mut Rng) -> (Self, FieldTable) {
        let (ours, mut theirs) = (Box::leak(Box::<TableBuf>::default()), FieldTable::default());
        for index in 0..random.u8(..6) {
            // In order, since the oracle sorts by name.
            let (name, value) = (format!("k{index}"), Value::sample(random));
            ours.push(ShortStr::new(&name).unwrap(), value.0);
            theirs.insert(name.into(), value.1);
        }
        (ours.as_table().unwrap(), theirs)
    }
}

impl Sample for Value<'static> {
    type Theirs = AMQPValue;
    fn sample(random: &mut Rng) -> (Self, AMQPValue) {
        value(random.u8(..VALUE_TYPES), random)
    }
}

pub const VALUE_TYPES: u8 = 17;

pub fn value(kind: u8, random: &mut Rng) -> (Value<'static>, AMQPValue) {
    macro_rules! both {
        ($ours:ident, $theirs:ident) => {{
            let (ours, theirs) = Sample::sample(random);
            (Value::$ours(ours), AMQPValue::$theirs(theirs))
        }};
    }
    match kind {
        0 => both!(Bool, Boolean),
        1 => both!(I8, ShortShortInt),
        2 => both!(U8, ShortShortUInt),
        3 => both!(I16, ShortInt),
        4 => both!(U16, ShortUInt),
        5 => both!(I32, LongInt),
        6 => both!(U32, LongUInt),
        7 => both!(I64, LongLongInt),
        8 => both!(F32, Float),
        9 => both!(F64, Double),
        10 => both!(String, LongString),
        11 => both!(Timestamp, Timestamp),
        12 => both!(Table, FieldTable),
        13 => {
            let (scale, digits) = (random.u8(..), random.u32(..));
            let theirs = DecimalValue {
                scale,
                value: digits,
            };
            (
                Value::Decimal { scale, digits },
                AMQPValue::DecimalValue(theirs),
            )
        }
        14 => {
            let (bytes, _) = <&[u8]>::sample(random);
            (Value::Bytes(bytes), AMQPValue::ByteArray(bytes.into()))
        }
        15 => {
            let (ours, mut theirs) = (Box::leak(Box::<ArrayBuf>::default()), Vec::new());
            for _ in 0..random.u8(..4) {
                let item = Value::sample(random);
                ours.push(item.0);
                theirs.push(item.1);
            }
            (
                Value::Array(ours.as_array().unwrap()),
                AMQPValue::FieldArray(theirs.into()),
            )
        }
        _ => (Value::Void, AMQPValue::Void),
    }
}

/// One of each method. A name after the braces is a field that the oracle gives a fixed value.
pub fn methods(random: &mut Rng) -> Vec<(Method<'static>, AMQPFrame)> {
    macro_rules! all {
        ($(
            $ours:ident = $class:ident $module:ident::$theirs:ident
            { $($field:ident)* } $($fixed:ident = $value:literal)?;
        )*) => {vec![$({
            $(let $field = Sample::sample(random);)*
            let ours = Method::$ours { $($field: $field.0,)* $($fixed: $value)? };
            let theirs = protocol::$module::$theirs { $($field: $field.1),* };
            let theirs = AMQPClass::$class(protocol::$module::AMQPMethod::$theirs(theirs));
            (ours, AMQPFrame::Method(channel_for(&ours), theirs))
        }),*]};
    }
    all! {
        ConnectionStart = Connection connection::Start { version_major version_minor
            server_properties mechanisms locales };
        ConnectionStartOk = Connection connection::StartOk { client_properties mechanism response
            locale };
        ConnectionSecure = Connection connection::Secure { challenge };
        ConnectionSecureOk = Connection connection::SecureOk { response };
        ConnectionTune = Connection connection::Tune { channel_max frame_max heartbeat };
        ConnectionTuneOk = Connection connection::TuneOk { channel_max frame_max heartbeat };
        ConnectionOpen = Connection connection::Open { virtual_host };
        ConnectionOpenOk = Connection connection::OpenOk {};
        ConnectionClose = Connection connection::Close { reply_code reply_text class_id method_id };
        ConnectionCloseOk = Connection connection::CloseOk {};
        ConnectionBlocked = Connection connection::Blocked { reason };
        ConnectionUnblocked = Connection connection::Unblocked {};
        ConnectionUpdateSecret = Connection connection::UpdateSecret { new_secret reason };
        ConnectionUpdateSecretOk = Connection connection::UpdateSecretOk {};
        ChannelOpen = Channel channel::Open {};
        ChannelOpenOk = Channel channel::OpenOk {};
        ChannelFlow = Channel channel::Flow { active };
        ChannelFlowOk = Channel channel::FlowOk { active };
        ChannelClose = Channel channel::Close { reply_code reply_text class_id method_id };
        ChannelCloseOk = Channel channel::CloseOk {};
        AccessRequest = Access access::Request { realm exclusive passive active write read };
        AccessRequestOk = Access access::RequestOk {} ticket = 1;
        ExchangeDeclare = Exchange exchange::Declare { exchange kind passive durable auto_delete
            internal nowait arguments };
        ExchangeDeclareOk = Exchange exchange::DeclareOk {};
        ExchangeDelete = Exchange exchange::Delete { exchange if_unused nowait };
        ExchangeDeleteOk = Exchange exchange::DeleteOk {};
        ExchangeBind = Exchange exchange::Bind { destination source routing_key nowait arguments };
        ExchangeBindOk = Exchange exchange::BindOk {};
        ExchangeUnbind = Exchange exchange::Unbind { destination source routing_key nowait arguments
            };
        ExchangeUnbindOk = Exchange exchange::UnbindOk {};
        QueueDeclare = Queue queue::Declare { queue passive durable exclusive auto_delete nowait
            arguments };
        QueueDeclareOk = Queue queue::DeclareOk { queue message_count consumer_count };
        QueueBind = Queue queue::Bind { queue exchange routing_key nowait arguments };
        QueueBindOk = Queue queue::BindOk {};
        QueuePurge = Queue queue::Purge { queue nowait };
        QueuePurgeOk = Queue queue::PurgeOk { message_count };
        QueueDelete = Queue queue::Delete { queue if_unused if_empty nowait };
        QueueDeleteOk = Queue queue::DeleteOk { message_count };
        QueueUnbind = Queue queue::Unbind { queue exchange routing_key arguments };
        QueueUnbindOk = Queue queue::UnbindOk {};
        BasicQos = Basic basic::Qos { prefetch_count global } prefetch_size = 0;
        BasicQosOk = Basic basic::QosOk {};
        BasicConsume = Basic basic::Consume { queue consumer_tag no_local no_ack exclusive nowait
            arguments };
        BasicConsumeOk = Basic basic::ConsumeOk { consumer_tag };
        BasicCancel = Basic basic::Cancel { consumer_tag nowait };
        BasicCancelOk = Basic basic::CancelOk { consumer_tag };
        BasicPublish = Basic basic::Publish { exchange routing_key mandatory immediate };
        BasicReturn = Basic basic::Return { reply_code reply_text exchange routing_key };
        BasicDeliver = Basic basic::Deliver { consumer_tag delivery_tag redelivered exchange
            routing_key };
        BasicGet = Basic basic::Get { queue no_ack };
        BasicGetOk = Basic basic::GetOk { delivery_tag redelivered exchange routing_key
            message_count };
        BasicGetEmpty = Basic basic::GetEmpty {};
        BasicAck = Basic basic::Ack { delivery_tag multiple };
        BasicReject = Basic basic::Reject { delivery_tag requeue };
        BasicRecoverAsync = Basic basic::RecoverAsync { requeue };
        BasicRecover = Basic basic::Recover { requeue };
        BasicRecoverOk = Basic basic::RecoverOk {};
        BasicNack = Basic basic::Nack { delivery_tag multiple requeue };
        ConfirmSelect = Confirm confirm::Select { nowait };
        ConfirmSelectOk = Confirm confirm::SelectOk {};
        TxSelect = Tx tx::Select {};
        TxSelectOk = Tx tx::SelectOk {};
        TxCommit = Tx tx::Commit {};
        TxCommitOk = Tx tx::CommitOk {};
        TxRollback = Tx tx::Rollback {};
        TxRollbackOk = Tx tx::RollbackOk {};
    }
}

pub fn channel_for(method: &Method) -> u16 {
    if method.id().class == 10 { 0 } else { 258 }
}

/// A header on channel 258, with any set of properties.
pub fn header(random: &mut Rng, body_size: u64) -> (PropertyValues<'static>, AMQPFrame) {
    let (mut ours, mut properties) = (PropertyValues::default(), BasicProperties::default());
    macro_rules! some {
        ($($field:ident $setter:ident),*) => {$(
            if random.bool() {
                let value = Sample::sample(random);
                ours.$field = Some(value.0);
                properties = properties.$setter(value.1);
            }
        )*};
    }
    some! {
        content_type with_content_type, content_encoding with_content_encoding,
        headers with_headers, delivery_mode with_delivery_mode, priority with_priority,
        correlation_id with_correlation_id, reply_to with_reply_to, expiration with_expiration,
        message_id with_message_id, timestamp with_timestamp, kind with_type, user_id with_user_id,
        app_id with_app_id, cluster_id with_cluster_id
    }
    let header = AMQPContentHeader {
        class_id: 60,
        body_size,
        properties,
    };
    (ours, AMQPFrame::Header(258, header))
}

pub fn their_bytes(frame: &AMQPFrame) -> Vec<u8> {
    gen_frame(frame)(WriteContext::from(Vec::new()))
        .unwrap()
        .write
}
