use crate::codec::attributes::Flags;

/// How much of a value a receiver gets. Skipped fields are in no view, and a field that is not sent
/// reads as its default.
#[derive(Clone, Copy, Debug, Default, Eq, Hash, PartialEq)]
pub enum View {
    /// At the declared precision, without team-only and owner-only fields.
    #[default]
    Public,
    /// At the declared precision, with team-only fields.
    Team,
    /// At the declared precision, with team-only and owner-only fields.
    Owner,
    /// To the bit, with team-only and owner-only fields. Steps and ranges do not apply.
    Exact,
}

impl View {
    /// The kinds of field that it leaves out.
    #[inline]
    pub(crate) const fn hidden(self) -> Flags {
        match self {
            Self::Public => Flags::OWNER_ONLY.and(Flags::TEAM_ONLY),
            Self::Team => Flags::OWNER_ONLY,
            Self::Owner | Self::Exact => Flags::NONE,
        }
    }
}
