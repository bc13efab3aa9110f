use tickwire_wire::Encoding;
use tickwire_wire::internal::version;

/// What a client speaks. All but the first need a [classic adapter](crate::ClientBuilder::classic).
///
/// A sealed client refuses a server that will not seal. An unsealed one seals if the server demands
/// it, and never goes back. Anyone on the path can read and alter an unsealed session.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Protocol {
    /// The lane, encrypted. With an adapter, it falls back to [`Self::ClassicSealed`] on a server
    /// that has no lane.
    #[default]
    Lane,
    /// Plain protocol 3, in its sealed session.
    ClassicSealed,
    /// Plain protocol 3 with no encryption.
    ClassicUnsealed,
    /// The same in JSON, which cannot be sealed: for reading the traffic.
    ClassicJson,
    /// Protocol 2, which has no commands, in its sealed session: for an older Cuvara deployment.
    Version2Sealed,
    /// Protocol 2 with no encryption.
    Version2Unsealed,
}

impl Protocol {
    pub(crate) fn offers_lane(self) -> bool {
        self == Self::Lane
    }

    pub(crate) fn is_sealed(self) -> bool {
        self.sealed() == Some(self)
    }

    /// The same with sealing on, if it can be.
    pub(crate) fn sealed(self) -> Option<Self> {
        match self {
            Self::Lane => Some(Self::Lane),
            Self::ClassicSealed | Self::ClassicUnsealed => Some(Self::ClassicSealed),
            Self::Version2Sealed | Self::Version2Unsealed => Some(Self::Version2Sealed),
            Self::ClassicJson => None,
        }
    }

    pub(crate) fn encoding(self) -> Encoding {
        match self {
            Self::ClassicJson => Encoding::Json,
            _ => Encoding::Protobuf,
        }
    }

    pub(crate) fn version(self) -> u32 {
        match self {
            Self::Version2Sealed | Self::Version2Unsealed => version::OLDEST,
            _ => version::CURRENT,
        }
    }
}
