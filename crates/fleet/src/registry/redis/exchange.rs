//! What callers and the worker thread share: operations on their way out, and answers come back.

use std::collections::{BTreeSet, HashMap, VecDeque};
use std::task::Poll;
use std::time::Duration;

use tickwire_server::{Claim, ClaimError};
use web_time::Instant;

use super::nodes::Nodes;
use super::op::{self, ClaimId, Op, Reply, RequestId};
use crate::{AssignError, AssignRequest, Assignment, RegistryUnavailable};

/// With this many writes waiting, they are dropped and the whole state is sent instead.
pub(super) const MAX_QUEUED: usize = 1 << 16;
/// With this many assignments under way or unclaimed, more are refused as unavailable.
pub(super) const MAX_REQUESTS: usize = 1 << 14;
/// Redis serves nobody else while a batch runs.
pub(super) const MAX_BATCH: usize = 128;
const EVICTION_INTERVAL: Duration = Duration::from_millis(200);
/// How soon a claim that was told to wait is asked about again.
const CLAIM_INTERVAL: Duration = Duration::from_millis(50);
const SURVEY_INTERVAL: Duration = Duration::from_secs(1);
/// An answer that is not claimed by then has lost its client.
const ANSWER_KEPT: Duration = Duration::from_secs(5);

type Answer = Result<Assignment, AssignError>;

#[derive(Debug, Default)]
pub(super) struct Exchange {
    pub(super) nodes: Nodes,
    pub(super) hosted_maps: BTreeSet<String>,
    pub(super) connected: bool,
    /// Redis is at its `maxmemory`, and takes no logins.
    full: bool,
    pub(super) closing: bool,
    claim_serial: u64,
    /// Redis has missed writes or lost keys.
    out_of_step: bool,
    pub(super) queue: VecDeque<Op>,
    /// Each request's answer, with when it came.
    requests: HashMap<RequestId, Option<(Answer, Instant)>>,
    /// `None` is at once.
    pub(super) next_eviction_poll: Option<Instant>,
    pub(super) next_survey: Option<Instant>,
}

impl Exchange {
    pub(super) fn enqueue(&mut self, op: Op) {
        if self.queue.len() >= MAX_QUEUED {
            tracing::warn!(
                "Redis is not keeping up; sending the whole state instead of the changes"
            );
            self.fall_out_of_step();
        }
        // Otherwise the restoration will cover it.
        if self.connected && !self.out_of_step {
            self.queue.push_back(op);
        }
    }

    pub(super) fn assign(&mut self, request: &AssignRequest<'_>) -> Poll<Answer> {
        let id = (request.user_id.to_owned(), request.token_id.to_owned());
        match self.requests.remove(&id) {
            Some(Some((answer, _))) => return Poll::Ready(answer),
            _ if !self.connected || self.requests.len() >= MAX_REQUESTS => {
                return Poll::Ready(Err(RegistryUnavailable.into()));
            }
            Some(None) => {}
            None => self.queue.push_back(Op::assign(request, id.clone())),
        }
        self.requests.insert(id, None);
        Poll::Pending
    }

    pub(super) fn claim(&mut self, claim: &Claim<'_>) -> Poll<Result<u64, ClaimError>> {
        let Some(server) = self.nodes.servers.get_mut(claim.server_id) else {
            return Poll::Ready(Err(ClaimError::Unavailable));
        };
        if !self.connected && !server.claims.is_granted(claim.user_id) {
            server.claims.release(claim.user_id);
            return Poll::Ready(Err(ClaimError::Unavailable));
        }
        self.claim_serial += 1;
        let (answer, op) = server.claims.poll(&server.info, claim, self.claim_serial);
        if let Some(op) = op {
            self.enqueue(op);
        }
        answer
    }

    pub(super) fn takes_logins(&self) -> bool {
        self.connected && !self.full
    }

    pub(super) fn set_full(&mut self, full: bool) {
        match (std::mem::replace(&mut self.full, full), full) {
            (false, true) => tracing::warn!("Redis is at its maxmemory; logins are refused"),
            (true, false) => tracing::warn!("Redis has room again"),
            _ => {}
        }
    }

    pub(super) fn handle_connected(&mut self) {
        self.connected = true;
        self.fall_out_of_step();
    }

    /// Requests in flight are refused when they are next asked about, or lapse.
    pub(super) fn handle_disconnected(&mut self, now: Instant) {
        self.connected = false;
        self.queue.clear();
        self.hosted_maps.clear();
        for answer in self.requests.values_mut() {
            answer.get_or_insert((Err(RegistryUnavailable.into()), now));
        }
    }

    /// What to send next. Nothing means that there is nothing before [`Self::deadline`].
    pub(super) fn take_ops(&mut self, now: Instant) -> Vec<Op> {
        if std::mem::take(&mut self.out_of_step) {
            self.next_survey = None;
            return self.nodes.restoration();
        }
        let count = self.queue.len().min(MAX_BATCH);
        let mut ops: Vec<_> = self.queue.drain(..count).collect();
        if self.closing {
            return ops;
        }
        if take_turn(&mut self.next_eviction_poll, EVICTION_INTERVAL, now) {
            ops.extend(self.nodes.eviction_polls());
            ops.extend(self.nodes.claim_retries());
        }
        if take_turn(&mut self.next_survey, SURVEY_INTERVAL, now) {
            ops.extend(self.nodes.gateway_heartbeats().chain([Op::survey()]));
            self.requests.retain(|_, answer| {
                answer
                    .as_ref()
                    .is_none_or(|(_, came)| now - *came < ANSWER_KEPT)
            });
        }
        ops
    }

    pub(super) fn deadline(&self) -> Option<Instant> {
        self.next_eviction_poll.min(self.next_survey)
    }

    pub(super) fn handle_reply(&mut self, about: &Reply, reply: &[String], now: Instant) {
        let reply: Vec<_> = reply.iter().map(String::as_str).collect();
        match (about, &reply[..]) {
            (Reply::Server(_) | Reply::Gateway, ["lost"]) => {
                if !self.out_of_step {
                    tracing::warn!("Redis has lost this node's entries; sending them again");
                }
                self.fall_out_of_step();
            }
            (Reply::Server(id), reply) => self.handle_registered(id, reply),
            // The gateway's next poll asks again.
            (Reply::Assignment(id), ["wait"]) => _ = self.requests.remove(id),
            (Reply::Assignment(id), reply) => {
                if let Some(answer) = self.requests.get_mut(id) {
                    *answer = Some((op::assignment(reply), now));
                }
            }
            (Reply::Claim(id), reply) => self.handle_grant(id, op::grant(reply), now),
            (Reply::Evictions(node_id), reply) => {
                if let Some(evictions) = self.nodes.evictions(node_id) {
                    let orders = reply.as_chunks().0.iter().map(op::eviction);
                    evictions.queue.extend(orders);
                    evictions.arrived = true;
                }
            }
            (Reply::HostedMaps, maps) => {
                self.hosted_maps = maps.iter().map(|&map| map.to_owned()).collect();
            }
            (Reply::Nothing | Reply::Gateway, _) => {}
        }
    }

    fn handle_grant(&mut self, id: &ClaimId, grant: Poll<Result<u64, ClaimError>>, now: Instant) {
        match grant {
            Poll::Pending => {
                self.next_eviction_poll = self.next_eviction_poll.min(Some(now + CLAIM_INTERVAL));
            }
            Poll::Ready(fence) => {
                self.nodes.highest_fence = self.nodes.highest_fence.max(fence.unwrap_or(0));
            }
        }
        if let Some(server) = self.nodes.servers.get_mut(&id.server_id) {
            server.claims.handle_reply(id, grant);
        }
    }

    fn handle_registered(&mut self, server_id: &str, reply: &[&str]) {
        let Some(server) = self.nodes.servers.get_mut(server_id) else {
            return;
        };
        if let [standing @ ("ok" | "suspect")] = *reply {
            server.displaced = false;
            let was_suspect = std::mem::replace(&mut server.suspect, standing == "suspect");
            if server.suspect && !was_suspect {
                crate::registry::warn_of_suspect(server_id);
            }
        } else if !std::mem::replace(&mut server.displaced, true) {
            tracing::error!(
                server_id,
                "another game server has this id, and gets the players"
            );
        }
    }

    /// A restoration replaces the waiting writes, except for what it cannot express.
    fn fall_out_of_step(&mut self) {
        self.out_of_step = true;
        self.queue
            .retain(|op| matches!(op.name, "assign" | "deregister"));
    }
}

fn take_turn(next: &mut Option<Instant>, interval: Duration, now: Instant) -> bool {
    let due = next.is_none_or(|next| next <= now);
    if due {
        *next = Some(now + interval);
    }
    due
}
