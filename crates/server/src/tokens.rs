//! Checking join tokens, and remembering which are spent.
//!
//! A token admits once. Its id is kept for as long as the token would verify, so the replay cache
//! needs no clock shared with the issuer beyond the one that expiry already needs.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use tickwire_seal::{Claims, Secrets};
use tickwire_wire::Reason;
use tickwire_wire::internal::names::MAX_ID_LEN;
use web_time::SystemTime;

use crate::join_error::JoinError;
use crate::{Admission, Guard};

/// The most spent ids kept. At the cap joins are refused, since forgetting one would let it in again.
const MAX_SPENT: usize = 1 << 18;
/// An id is kept at least this long, and until its token has expired.
const MIN_KEPT: Duration = Duration::from_secs(60);

const REUSED: JoinError = JoinError::Guarded(Guard::TokenReused, Reason::TokenAlreadyUsed);

#[derive(Debug)]
pub(crate) struct Tokens {
    secrets: Secrets,
    /// An open server reads claims without checking them, so it has nothing to spend.
    pub(crate) open: bool,
    server_id: String,
    /// A revoked token has not been seen, so it is taken to last as long as any that has.
    longest_life: u64,
    spent: HashSet<Arc<str>>,
    forget_at: BinaryHeap<Reverse<(u64, Arc<str>)>>,
}

/// A join token that passed its checks.
#[derive(Debug)]
pub(crate) struct JoinToken {
    pub(crate) user_id: String,
    pub(crate) character_id: String,
    pub(crate) token_id: String,
    pub(crate) map_id: Option<String>,
    pub(crate) party_id: Option<String>,
    pub(crate) client_key: Option<[u8; 32]>,
    expires_at: u64,
}

impl Tokens {
    pub(crate) fn new(admission: &Admission, server_id: &str) -> Self {
        let (secrets, open) = match admission {
            Admission::Tokens(secrets) => (secrets.clone(), false),
            Admission::LoopbackOnly | Admission::Open => (Secrets::development_join(), true),
        };
        Self {
            secrets,
            open,
            server_id: server_id.to_owned(),
            longest_life: MIN_KEPT.as_secs(),
            spent: HashSet::new(),
            forget_at: BinaryHeap::new(),
        }
    }

    pub(crate) fn secrets(&self) -> &Secrets {
        &self.secrets
    }

    /// Checks a token without spending it.
    pub(crate) fn check(&self, token: &str, wall: SystemTime) -> Result<JoinToken, JoinError> {
        let claims = if self.open {
            Claims::read_unverified(token)
        } else {
            self.secrets.verify(token, wall)
        };
        let claims = claims.map_err(|error| {
            tracing::debug!(%error, "refused a join token");
            JoinError::Guarded(Guard::of_token(error), Reason::InvalidJoinToken)
        })?;
        let token_id_len = claims.token_id.as_ref().map_or(0, String::len);
        if claims.user_id.len().max(token_id_len) > MAX_ID_LEN {
            return Err(JoinError::Guarded(
                Guard::TokenMalformed,
                Reason::InvalidJoinToken,
            ));
        }
        if !self.open && claims.server_id.as_ref() != Some(&self.server_id) {
            return Err(JoinError::Guarded(
                Guard::TokenWrongServer,
                Reason::WrongServer,
            ));
        }
        let unspent = claims.token_id.filter(|id| !self.spent.contains(&**id));
        Ok(JoinToken {
            token_id: unspent.ok_or(REUSED)?,
            user_id: claims.user_id,
            character_id: claims.character_id.unwrap_or_default(),
            map_id: claims.map_id,
            party_id: claims.party_id,
            client_key: claims.client_key,
            expires_at: claims.expires_at,
        })
    }

    pub(crate) fn spend(
        &mut self,
        verified: &JoinToken,
        wall: SystemTime,
    ) -> Result<(), JoinError> {
        let until = verified
            .expires_at
            .saturating_add(Secrets::LEEWAY.as_secs());
        let life = until.saturating_sub(unix_seconds(wall));
        self.longest_life = self.longest_life.max(life);
        self.remember(&verified.token_id, until.max(unix_seconds(wall + MIN_KEPT)))
    }

    /// Spends a token that was issued and has not been presented.
    pub(crate) fn revoke(&mut self, token_id: &str, wall: SystemTime) {
        // Already spent is just as good, and at the cap nothing gets in anyway.
        let until = unix_seconds(wall).saturating_add(self.longest_life);
        self.remember(token_id, until).ok();
    }

    pub(crate) fn forget_expired(&mut self, wall: SystemTime) {
        let now = unix_seconds(wall);
        while let Some(Reverse((until, id))) = self.forget_at.peek()
            && *until < now
        {
            self.spent.remove(id);
            self.forget_at.pop();
        }
    }

    fn remember(&mut self, token_id: &str, until: u64) -> Result<(), JoinError> {
        if self.open {
            return Ok(());
        }
        if self.spent.len() >= MAX_SPENT {
            return Err(Reason::InternalError.into());
        }
        let id: Arc<str> = token_id.into();
        if !self.spent.insert(Arc::clone(&id)) {
            return Err(REUSED);
        }
        self.forget_at.push(Reverse((until, id)));
        Ok(())
    }
}

fn unix_seconds(wall: SystemTime) -> u64 {
    let since = wall.duration_since(SystemTime::UNIX_EPOCH);
    since.map_or(0, |since| since.as_secs())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_spent_token_is_remembered_for_as_long_as_it_would_verify() {
        let secrets = Secrets::parse("secret").unwrap();
        let mut tokens = Tokens::new(&Admission::Tokens(secrets.clone()), "here");
        let start = SystemTime::UNIX_EPOCH + Duration::from_secs(1_800_000_000);
        let claims = Claims::join("ann", "here", "one", start);
        let token = secrets.sign(&claims.with_lifetime(Duration::from_secs(600)));
        let verified = tokens.check(&token, start).unwrap();
        tokens.spend(&verified, start).unwrap();

        let expired = JoinError::Guarded(Guard::TokenExpired, Reason::InvalidJoinToken);
        for (seconds, error) in [(605, REUSED), (606, expired)] {
            let wall = start + Duration::from_secs(seconds);
            tokens.forget_expired(wall);
            assert_eq!(tokens.check(&token, wall).unwrap_err(), error);
        }
        assert!(tokens.spent.is_empty());

        tokens.revoke("one", start);
        let wall = start + Duration::from_secs(600);
        tokens.forget_expired(wall);
        assert_eq!(tokens.check(&token, wall).unwrap_err(), REUSED);
    }

    #[test]
    fn a_full_table_refuses_joins_until_ids_expire() {
        let mut tokens = Tokens::new(&Admission::Tokens(Secrets::development_join()), "here");
        for id in 0..MAX_SPENT {
            assert_eq!(tokens.remember(&id.to_string(), id as u64), Ok(()));
        }
        assert_eq!(
            tokens.remember("over", 0),
            Err(Reason::InternalError.into())
        );
        tokens.forget_expired(SystemTime::UNIX_EPOCH + Duration::from_secs(1));
        assert_eq!(tokens.remember("1", 0), Err(REUSED));
        assert_eq!(tokens.remember("over", 0), Ok(()));
    }
}
