//! `auth`, and the session that it opens.

use std::ops::ControlFlow::{Break, Continue};

use tickwire_seal::{Claims, TokenError};
use tickwire_wire::Reason;
use tickwire_wire::internal::version;
use tickwire_wire::proto::{AuthRequest, AuthResponse};
use tickwire_wire::{Envelope, Payload};
use web_time::{Instant, SystemTime};

use super::GatewayConfig;
use super::connection::Connection;
use super::shared::{Ending, Flow, Now, Shared};
use crate::GatewaySession;

#[derive(Debug)]
pub(super) enum Login {
    /// `lapsed` tells an expired session from none at all.
    Awaited {
        since: Instant,
        lapsed: bool,
    },
    Active(Session),
}

#[derive(Debug)]
pub(super) struct Session {
    pub(super) id: String,
    pub(super) user_id: String,
    pub(super) character_id: Option<String>,
    pub(super) game_id: Option<String>,
    renewed: Instant,
}

impl Login {
    /// When the wait for `auth` ends, or the session lapses.
    pub(super) fn deadline(&self, config: &GatewayConfig) -> Option<Instant> {
        match self {
            Self::Awaited { since, .. } => since.checked_add(config.auth_timeout),
            Self::Active(session) => session.renewed.checked_add(config.session_lifetime),
        }
    }

    pub(super) fn session(&self) -> Result<&Session, Reason> {
        match self {
            Self::Active(session) => Ok(session),
            Self::Awaited { lapsed: true, .. } => Err(Reason::SessionExpired),
            Self::Awaited { lapsed: false, .. } => Err(Reason::NotAuthenticated),
        }
    }

    pub(super) fn renew(&mut self, now: Instant) -> Result<(), Reason> {
        if let Self::Active(session) = self {
            session.renewed = now;
        }
        self.session().map(drop)
    }

    /// Takes the session out of the gateway's index and the registry.
    pub(super) fn withdraw(&self, shared: &mut Shared) {
        if let Self::Active(session) = self {
            shared.sessions.remove(&session.id);
            let session = GatewaySession::new(&shared.id, &session.user_id, &session.id);
            shared.registry.close_session(&session);
        }
    }
}

impl Connection {
    pub(super) fn check_login(&mut self, shared: &mut Shared, now: Instant) -> Flow {
        if self
            .login
            .deadline(&shared.config)
            .is_none_or(|deadline| now < deadline)
        {
            return Continue(());
        }
        if let Login::Awaited { .. } = self.login {
            return Break(Ending::AuthTimeout);
        }
        self.login.withdraw(shared);
        self.login = Login::Awaited {
            since: now,
            lapsed: true,
        };
        Continue(())
    }

    pub(super) fn handle_auth(
        &mut self,
        shared: &mut Shared,
        envelope: &Envelope<'_>,
        now: Now,
    ) -> Flow {
        let Ok(request) = AuthRequest::decode_payload(envelope) else {
            self.refuse(shared, Reason::MalformedLogin);
            return Continue(());
        };
        let minimum = shared.config.min_protocol_version;
        let Some(admitted) = version::admit(request.protocol_version, minimum) else {
            self.refuse(shared, Reason::ProtocolVersionMismatch);
            return Break(Ending::VersionMismatch);
        };
        match self.log_in(shared, &request.token, now) {
            Ok(user_id) => {
                shared.stats.logins += 1;
                shared.stats.unversioned_logins +=
                    u64::from(admitted.stated() == version::UNSTATED);
                let protocol_version = admitted.echo();
                self.send(
                    shared,
                    AuthResponse {
                        ok: true,
                        user_id,
                        protocol_version,
                        ..Default::default()
                    },
                );
            }
            Err(error) => self.refuse(shared, error),
        }
        Continue(())
    }

    /// A refusal leaves any earlier session of this connection in place.
    fn log_in(&mut self, shared: &mut Shared, token: &str, now: Now) -> Result<String, Reason> {
        let claims = verify(&shared.config, token, now.wall).map_err(|error| {
            tracing::debug!(connection = %self.key, %error, "refusing a login");
            shared.stats.invalid_tokens += 1;
            Reason::InvalidLoginToken
        })?;
        // Keeping the id keeps a repeated login from evicting its own connection.
        let kept = self
            .login
            .session()
            .ok()
            .filter(|session| session.user_id == claims.user_id);
        let (is_new, id) = match kept {
            Some(session) => (false, session.id.clone()),
            None => (true, shared.entropy.uuid()),
        };
        shared
            .registry
            .open_session(&GatewaySession::new(&shared.id, &claims.user_id, &id))
            .map_err(|error| {
                tracing::debug!(connection = %self.key, %error, "cannot open a session");
                shared.stats.registry_errors += 1;
                Reason::SessionCreationFailed
            })?;
        if is_new {
            self.login.withdraw(shared);
            shared.sessions.insert(id.clone(), self.key);
        }
        tracing::debug!(connection = %self.key, user_id = claims.user_id, "logged in");
        self.login = Login::Active(Session {
            id,
            user_id: claims.user_id.clone(),
            character_id: claims.character_id,
            game_id: claims.game_id,
            renewed: now.instant,
        });
        Ok(claims.user_id)
    }
}

fn verify(config: &GatewayConfig, token: &str, now: SystemTime) -> Result<Claims, TokenError> {
    let claims = config.login_secrets.verify(token, now)?;
    // Join tokens travel in the clear, so they must not log in where the secrets are shared.
    if claims.server_id.is_some() && config.join_secrets.verify(token, now).is_ok() {
        return Err(TokenError::Claim("sid"));
    }
    Ok(claims)
}
