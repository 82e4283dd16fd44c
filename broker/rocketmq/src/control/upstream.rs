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
use tokio::time::timeout;

use crate::caller::read_frame;
use crate::failure::Failure;
use crate::local::{LocalBroker, Standing};
use crate::reply::Piece;

/// A stock client gives up after 3 s.
const MASTER_PATIENCE: Duration = Duration::from_secs(2);

struct Passenger {
    frame: Vec<u8>,
    answer: oneshot::Sender<Vec<u8>>,
}

/// Once this is dropped, its task ends with the last response.
pub(super) struct Upstream(mpsc::UnboundedSender<(Head, Passenger)>);

/// Where a request may go.
#[derive(Clone, Copy)]
pub(super) enum Reach {
    Master,
    /// It has been passed on already. It waits until this broker takes writes, and goes no further.
    Here,
}

impl Upstream {
    pub fn start(local: &LocalBroker, reach: Reach) -> Self {
        let (sender, requests) = mpsc::unbounded_channel();
        let own = local.options.address.to_string();
        tokio::spawn(
            Route {
                standing: local.standing.clone(),
                own,
                reach,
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
            let remark = "this broker is not the master, and cannot reach one; try again";
            let bytes = answered
                .await
                .map_err(|_| Failure::new(response::SERVICE_NOT_AVAILABLE, remark))?;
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
    reach: Reach,
}

impl Route {
    fn target(&self, standing: &Standing) -> Option<String> {
        let group = standing.controlled.as_ref()?;
        match (self.reach, group.addresses.get(&MASTER_ID)) {
            _ if group.takes_writes => Some(self.own.clone()),
            (Reach::Master, Some(master)) if *master != self.own => Some(master.clone()),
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

    /// Ends when the connection fails, or leads elsewhere than it should. What is open then fails.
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
        Head::request(Encoding::Json, request::RELAYED_BY_BROKER, 0)
            .one_way()
            .write(&mut greeting)
            .finish();
        let (mut output, mut open) = (VecDeque::from(greeting), AHashMap::new());
        let (mut standing, mut next) = (self.standing.clone(), Some(first));
        let mut has_client = true;
        while has_client || !open.is_empty() {
            if let Some((head, Passenger { frame, answer })) = next.take() {
                output.extend(frame);
                // Its weight with the connection is what bounds `output`.
                open.insert(head.opaque, (answer, head.is_one_way()));
            }
            tokio::select! {
            request = requests.recv(), if has_client => (has_client, next) = (request.is_some(), request),
            written = writer.write_buf(&mut output), if !output.is_empty() => {
                written?;
                for (_, (answer, _)) in open.extract_if(|_, (_, is_one_way)| *is_one_way && output.is_empty()) {
                    let _ = answer.send(Vec::new());
                }
            }
            frame = read_frame(&mut reader, &mut input) => {
                let frame = frame?;
                let head = Command::decode(&frame, &mut scratch).map_err(io::Error::other)?.head;
                if let Some((answer, _)) = head.is_response().then(|| open.remove(&head.opaque)).flatten() {
                    let _ = answer.send(frame);
                }
            }
            _ = standing.wait_for(|now| self.target(now).is_some_and(|other| other != target)) => break, }
        }
        Ok(())
    }
}
