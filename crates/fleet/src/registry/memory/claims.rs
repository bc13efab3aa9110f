//! Which server may load and save each user. A claim outlasts the entity, until its save is done.

use std::task::Poll;

use web_time::Instant;

use super::State;
use crate::registry::{Claim, ClaimError, MAX_FENCE_FLOOR, RETURN_TIME};

impl State {
    pub(super) fn claim(
        &mut self,
        claim: &Claim<'_>,
        now: Instant,
    ) -> Poll<Result<u64, ClaimError>> {
        let user_id = claim.user_id;
        let claimant = (self.servers.get(claim.server_id)).ok_or(ClaimError::Unavailable)?;
        if let Some(&fence) = claimant.claims.get(user_id) {
            return Poll::Ready(Ok(fence));
        } else if self.tickets.present(user_id, claim.token_id) {
            return Poll::Ready(Err(ClaimError::Superseded));
        } else if claimant.is_left_behind(user_id) {
            // Its next try leads to the others.
            return Poll::Ready(Err(ClaimError::Unavailable));
        } else if !claimant.is_running(now) {
            return Poll::Pending;
        }
        // What silenced this server may have silenced the holder too.
        let is_patient = now.duration_since(claimant.back) < RETURN_TIME;
        let mut must_wait = false;
        for (id, holder) in &mut self.servers {
            if id == claim.server_id || !holder.holds(user_id) {
                continue;
            }
            if let Some(eviction) = holder.recall(user_id) {
                self.evictions.push(id, eviction);
            }
            if holder.is_running(now) || is_patient {
                must_wait = true;
            } else {
                holder.remove_entity(user_id);
                holder.drop_claim(user_id);
            }
        }
        match self.servers.get_mut(claim.server_id) {
            Some(claimant) if !must_wait => {
                self.fence = claim.at_least.min(MAX_FENCE_FLOOR).max(self.fence + 1);
                claimant.claims.insert(user_id.to_owned(), self.fence);
                Poll::Ready(Ok(self.fence))
            }
            _ => Poll::Pending,
        }
    }
}
