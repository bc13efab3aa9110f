//! Which protocol versions are served, and what a server echoes.

/// The version that this crate states and serves in full.
pub const CURRENT: u32 = 3;
/// The oldest version served. A peer that states none gets its shape, without field masks.
pub const OLDEST: u32 = 2;
/// What a peer that predates versions states.
pub const UNSTATED: u32 = 0;

/// The terms on which a client was admitted.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Admitted {
    stated: u32,
}

/// A server's verdict on a client that stated a version. A `minimum` of 0 also admits clients
/// that state none. On `None`, refuse with
/// [`ProtocolVersionMismatch`](crate::Reason::ProtocolVersionMismatch), echo [`CURRENT`] and close.
pub fn admit(stated: u32, minimum: u32) -> Option<Admitted> {
    (is_known(stated) && stated >= minimum).then_some(Admitted { stated })
}

/// A client's verdict on a server's echo: whether the two can talk. Commands and 3D movement
/// also need the game server to have echoed [`CURRENT`].
pub fn accepts_echo(echo: u32) -> bool {
    is_known(echo)
}

fn is_known(version: u32) -> bool {
    matches!(version, UNSTATED | OLDEST..=CURRENT)
}

impl Admitted {
    /// What the client stated.
    pub fn stated(self) -> u32 {
        self.stated
    }

    /// The version for a successful reply. Every refusal echoes [`CURRENT`] instead.
    pub fn echo(self) -> u32 {
        if self.stated == UNSTATED {
            CURRENT
        } else {
            self.stated
        }
    }

    /// Whether the client may be sent what version 3 added, and may send commands.
    pub fn is_v3(self) -> bool {
        self.stated >= 3
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_minimum_narrows_what_is_admitted() {
        let echoes = |minimum| [0, 1, 2, 3, 4].map(|v| admit(v, minimum).map(Admitted::echo));
        assert_eq!(echoes(0), [Some(3), None, Some(2), Some(3), None]);
        assert_eq!(echoes(1), [None, None, Some(2), Some(3), None]);
        assert_eq!(echoes(3), [None, None, None, Some(3), None]);
    }

    #[test]
    fn the_shape_follows_the_statement_and_not_the_echo() {
        let shapes = [0, 2, 3].map(|v| admit(v, 0).map(|peer| (peer.stated(), peer.is_v3())));
        assert_eq!(
            shapes,
            [Some((0, false)), Some((2, false)), Some((3, true))]
        );
    }

    #[test]
    fn a_client_accepts_only_echoes_that_it_can_speak() {
        assert_eq!(
            [0, 1, 2, 3, 4].map(accepts_echo),
            [true, false, true, true, false]
        );
    }
}
