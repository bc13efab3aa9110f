//! One game server's claims, as far as Redis has answered them.

use std::collections::HashMap;
use std::task::Poll;

use tickwire_server::{Claim, ClaimError, ServerInfo};

use super::op::{ClaimId, Op};
use crate::registry::MAX_FENCE_FLOOR;

#[derive(Debug, Default)]
pub(super) struct Claims(HashMap<String, State>);

#[derive(Debug)]
enum State {
    Waiting(Request),
    Granted(u64),
    /// The join with this token has yet to be told.
    Refused(String, ClaimError),
}

#[derive(Debug)]
struct Request {
    /// Tells its answer from that to an earlier claim to the same user.
    serial: u64,
    token_id: String,
    at_least: u64,
    /// Redis has been asked, and has not answered.
    under_way: bool,
}

impl Claims {
    /// The answer so far, and what to send if the claim is a new one, which takes `serial`.
    pub(super) fn poll(
        &mut self,
        server: &ServerInfo,
        claim: &Claim<'_>,
        serial: u64,
    ) -> (Poll<Result<u64, ClaimError>>, Option<Op>) {
        match self.0.get(claim.user_id) {
            Some(&State::Granted(fence)) => (Poll::Ready(Ok(fence)), None),
            Some(State::Waiting(request)) if request.token_id == claim.token_id => {
                (Poll::Pending, None)
            }
            Some(&State::Refused(ref token_id, error)) if token_id == claim.token_id => {
                self.0.remove(claim.user_id);
                (Poll::Ready(Err(error)), None)
            }
            _ => {
                let mut request = Request {
                    serial,
                    token_id: claim.token_id.to_owned(),
                    at_least: claim.at_least.min(MAX_FENCE_FLOOR),
                    under_way: false,
                };
                let op = request.ask(server, claim.user_id);
                let state = State::Waiting(request);
                self.0.insert(claim.user_id.to_owned(), state);
                (Poll::Pending, op)
            }
        }
    }

    /// Says whether there was a claim.
    pub(super) fn release(&mut self, user_id: &str) -> bool {
        self.0.remove(user_id).is_some()
    }

    pub(super) fn handle_reply(&mut self, id: &ClaimId, reply: Poll<Result<u64, ClaimError>>) {
        if let Some(state) = self.0.get_mut(&id.user_id)
            && let State::Waiting(request) = state
            && request.serial == id.serial
        {
            match reply {
                Poll::Pending => request.under_way = false,
                Poll::Ready(Ok(fence)) => *state = State::Granted(fence),
                Poll::Ready(Err(error)) => *state = State::Refused(request.token_id.clone(), error),
            }
        }
    }

    /// Asks again about each claim that was told to wait.
    pub(super) fn retries(&mut self, server: &ServerInfo) -> impl Iterator<Item = Op> {
        self.0
            .iter_mut()
            .filter_map(|(user_id, state)| match state {
                State::Waiting(request) => request.ask(server, user_id),
                State::Granted(_) | State::Refused(..) => None,
            })
    }

    /// The granted claims. What was under way is taken as lost, and is among the next retries.
    pub(super) fn restoration(&mut self, server: &ServerInfo) -> impl Iterator<Item = Op> {
        self.0
            .iter_mut()
            .filter_map(|(user_id, state)| match state {
                State::Granted(fence) => Some(Op::restore_claim(server, user_id, *fence)),
                State::Waiting(request) => {
                    request.under_way = false;
                    None
                }
                State::Refused(..) => None,
            })
    }

    pub(super) fn is_granted(&self, user_id: &str) -> bool {
        matches!(self.0.get(user_id), Some(State::Granted(_)))
    }
}

impl Request {
    fn ask(&mut self, server: &ServerInfo, user_id: &str) -> Option<Op> {
        let claim = Claim::new(&server.id, user_id, &self.token_id, self.at_least);
        let is_due = !std::mem::replace(&mut self.under_way, true);
        is_due.then(|| Op::claim(server, &claim, self.serial))
    }
}
