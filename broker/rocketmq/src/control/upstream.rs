//! Carries one client's requests to the master, in order and as they are, and brings the responses back.

use std::collections::VecDeque;
use std::io;
use std::time::Duration;

use ahash::AHashMap;
use ringmq_remoting::body::MASTER_ID;
use ringmq_remoting::code::{request, response};
use ringmq_remoting::{Command, Encoding, Head, Scratch};
use tokio::io::AsyncWriteExt;
use tokio::net::TcpStream;
use tokio::sync::{mpsc, oneshot, watch};
use tokio::time::{Instant, interval, sleep_until, timeout};

use crate::caller::read_frame;
use crate::failure::Failure;
use crate::local::{LocalBroker, Standing};
use crate::reply::Piece;
use crate::requests::MAX_PATIENCE;

/// A stock client gives up after 3 s.
const MASTER_PATIENCE: Duration = Duration::from_secs(2);
/// How long a former master has to answer what it was given, before the rest goes to the new one.
const DRAIN_PATIENCE: Duration = Duration::from_secs(1);

const ANSWER_PATIENCE: Duration = Duration::from_secs(15);

const MAX_UNSENT: usize = 1 << 20;

struct Passenger {
    frame: Vec<u8>,
    answer: oneshot::Sender<Vec<u8>>,
}

/// Once this is dropped, its task ends with the last response.
pub(super) struct Upstream(mpsc::UnboundedSender<(Head, Passenger)>);

impl Upstream {
    pub fn start(local: &LocalBroker, relayed_in: Option<u32>) -> Self {
        let (sender, requests) = mpsc::unbounded_channel();
        let own = local.options.address.to_string();
        tokio::spawn(
            Route {
                standing: local.standing.clone(),
                own,
                relayed_in,
            }
            .serve(requests),
        );
        Self(sender)
    }

    /// The request leaves now, not when the response is first awaited.
    pub fn pass_on(
        &self,
        head: Head,
        frame: Vec<u8>,
    ) -> impl Future<Output = Result<Vec<Piece>, Failure>> + use<> {
        let (answer, answered) = oneshot::channel();
        let _ = self.0.send((head, Passenger { frame, answer }));
        async move {
            let remark = "the group's master has not been reached, or has not answered; try again";
            // A master answers some failures with silence, and the request must not stay open for ever.
            let patience = if head.code == request::POP_MESSAGE {
                MAX_PATIENCE + ANSWER_PATIENCE
            } else {
                ANSWER_PATIENCE
            };
            let answered = timeout(patience, answered).await.ok().and_then(Result::ok);
            let bytes =
                answered.ok_or_else(|| Failure::new(response::SERVICE_NOT_AVAILABLE, remark))?;
            Ok(vec![Piece {
                bytes,
                runs: Vec::new(),
            }])
        }
    }
}

struct Route {
    standing: watch::Receiver<Standing>,
    own: String,
    /// Requests that another broker has passed on wait until this one takes writes, or knows the
    /// master of a later epoch than this. So they never go round in a circle.
    relayed_in: Option<u32>,
}

impl Route {
    fn target(&self, standing: &Standing) -> Option<String> {
        let group = standing.controlled.as_ref()?;
        let may_go_on = self.relayed_in.is_none_or(|epoch| epoch < standing.epoch);
        match group.addresses.get(&MASTER_ID) {
            _ if group.takes_writes => Some(self.own.clone()),
            Some(master) if may_go_on && *master != self.own => Some(master.clone()),
            _ => None,
        }
    }

    async fn serve(self, mut requests: mpsc::UnboundedReceiver<(Head, Passenger)>) {
        while let Some(first) = requests.recv().await {
            match timeout(MASTER_PATIENCE, self.connect()).await {
                Ok(Some((stream, target))) => {
                    drop(self.carry(stream, &target, first, &mut requests).await)
                }
                // Those behind it have waited too.
                _ => while requests.try_recv().is_ok() {},
            }
        }
    }

    async fn connect(&self) -> Option<(TcpStream, String)> {
        let mut standing = self.standing.clone();
        loop {
            let target = self.target(&standing.borrow_and_update());
            if let Some(target) = target
                && let Ok(stream) = TcpStream::connect(&target).await
            {
                return Some((stream, target));
            }
            standing.changed().await.ok()?;
        }
    }

    /// Ends when the connection fails, or has drained after the master moved. What is open then fails.
    async fn carry(
        &self,
        mut stream: TcpStream,
        target: &str,
        first: (Head, Passenger),
        requests: &mut mpsc::UnboundedReceiver<(Head, Passenger)>,
    ) -> io::Result<()> {
        stream.set_nodelay(true)?;
        let (mut reader, mut writer) = stream.split();
        let (mut input, mut greeting, mut scratch) = (Vec::new(), Vec::new(), Scratch::default());
        let epoch = self.standing.borrow().epoch;
        Head::request(Encoding::Json, request::RELAYED_BY_BROKER, 0)
            .one_way()
            .write(&mut greeting)
            .field("epoch", epoch)
            .finish();
        let (mut output, mut open) = (
            VecDeque::from(greeting),
            AHashMap::<_, (oneshot::Sender<_>, _)>::new(),
        );
        let (mut standing, mut next) = (self.standing.clone(), Some(first));
        let (mut has_client, mut drain_until) = (true, None);
        let mut sweeps = interval(ANSWER_PATIENCE);
        while (has_client && drain_until.is_none()) || !open.is_empty() {
            if let Some((head, Passenger { frame, answer })) = next.take() {
                output.extend(frame);

                open.insert(head.opaque, (answer, head.is_one_way()));
            }
            let is_draining = drain_until.is_some();
            let takes_more = has_client && !is_draining && output.len() < MAX_UNSENT;
            let has_moved = |now: &Standing| self.target(now).is_some_and(|other| other != target);
            tokio::select! {
                request = requests.recv(), if takes_more => {
                    (has_client, next) = (request.is_some(), request);
                }
                written = writer.write_buf(&mut output), if !output.is_empty() => {
                    written?;
                    let is_out = output.is_empty();
                    for (_, (answer, _)) in open.extract_if(|_, (_, one_way)| *one_way && is_out) {
                        let _ = answer.send(Vec::new());
                    }
                }
                frame = read_frame(&mut reader, &mut input) => {
                    let frame = frame?;
                    let command = Command::decode(&frame, &mut scratch);
                    let head = command.map_err(io::Error::other)?.head;
                    if head.is_response() && let Some((answer, _)) = open.remove(&head.opaque) {
                        let _ = answer.send(frame);
                    }
                }
                _ = sweeps.tick() => {
                    let had_any = !open.is_empty();
                    open.retain(|_, (answer, _)| !answer.is_closed());
                    // The master reads nothing, and what waits behind it must not pile up.
                    if had_any && open.is_empty() && !output.is_empty() {
                        break;
                    }
                }
                _ = standing.wait_for(has_moved), if !is_draining => {
                    drain_until = Some(Instant::now() + DRAIN_PATIENCE);
                }
                () = sleep_until(drain_until.unwrap_or_else(Instant::now)), if is_draining => break,
            }
        }
        Ok(())
    }
}
