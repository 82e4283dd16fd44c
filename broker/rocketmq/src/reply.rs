//! Frames that the control thread writes.

use ringmq_remoting::code::{request, response};
use ringmq_remoting::{Encoding, Head, MAX_FRAME_LEN};

use crate::failure::Failure;

/// Far more than the header of a response without fields takes.
const HEADER_ROOM: usize = 1024;

/// Answers `request` with a body or a failure, unless it wants no answer.
pub(crate) fn write_response(request: Head, body: Result<Vec<u8>, Failure>, out: &mut Vec<u8>) {
    match body {
        Ok(_) if request.is_one_way() => {}
        Ok(body) if body.len() + HEADER_ROOM > MAX_FRAME_LEN => {
            let remark = "the answer would be above the 16 MiB that a client accepts";
            Failure::new(response::SYSTEM_ERROR, remark).write(request, out);
        }
        Ok(body) => request
            .response(response::SUCCESS)
            .write(out)
            .finish_with_body(&body),
        Err(failure) => failure.write(request, out),
    }
}

/// Makes a client share out its queues again. Clients do so for all their groups.
pub(crate) fn write_rebalance_notice(encoding: Encoding, group: &str, out: &mut Vec<u8>) {
    let head = Head::request(encoding, request::NOTIFY_CONSUMER_IDS_CHANGED, 0).one_way();
    head.write(out).field("consumerGroup", group).finish();
}
