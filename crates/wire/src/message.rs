//! The table of message types, from which `Message` and each `Payload` are generated.

use crate::envelope::write_protobuf_header;
use crate::framing::{PREFIX_LEN, frame_prefix};
use crate::json::{self, JsonForm};
use crate::{DecodeError, EncodeError, Encoding, Envelope, MsgType, proto};

mod sealed {
    pub trait Sealed {}
}

/// One message type, for code that knows which it sends or expects. Only this crate implements it.
pub trait Payload: Sized + Into<Message> + sealed::Sealed {
    /// The type that its envelope carries.
    const KIND: MsgType;

    /// Appends this message in its envelope to `out`. JSON leaves extension fields out.
    ///
    /// # Errors
    ///
    /// [`EncodeError::NoJsonForm`]. Protobuf never fails.
    fn encode_body(&self, encoding: Encoding, out: &mut Vec<u8>) -> Result<(), EncodeError>;

    /// Decodes the payload of `envelope` as this type.
    ///
    /// # Errors
    ///
    /// [`DecodeError::Payload`] if it is malformed, or the envelope is of another type.
    fn decode_payload(envelope: &Envelope<'_>) -> Result<Self, DecodeError>;
}

macro_rules! messages {
    ($($kind:ident($payload:ident) = $name:literal,)*) => {
        /// Any message, on either hop. Variants are named after their [`MsgType`].
        #[derive(Debug, Clone, PartialEq)]
        #[non_exhaustive]
        pub enum Message {
            $(#[doc = concat!("`", $name, "`.")] $kind(proto::$payload),)*
            /// A type number that this crate does not know, without its payload. Ignore it.
            Unknown(u32),
        }

        impl Message {
            /// The type, unless it is unknown.
            pub fn kind(&self) -> Option<MsgType> {
                match self {
                    $(Self::$kind(_) => Some(MsgType::$kind),)*
                    Self::Unknown(_) => None,
                }
            }

            /// Appends this message in its envelope to `out`. JSON leaves extension fields out.
            ///
            /// # Errors
            ///
            /// [`EncodeError::NoJsonForm`]. Protobuf never fails.
            pub fn encode(&self, encoding: Encoding, out: &mut Vec<u8>) -> Result<(), EncodeError> {
                match self {
                    $(Self::$kind(payload) => payload.encode_body(encoding, out),)*
                    Self::Unknown(number) => {
                        encode(*number, &proto::ResyncRequest {}, encoding, out);
                        Ok(())
                    }
                }
            }
        }

        impl Envelope<'_> {
            /// Decodes the payload.
            ///
            /// A decoded snapshot can be a hundred times the size of its bytes, so a server should
            /// look at [`kind`](Self::kind) first and decode only what clients send.
            ///
            /// # Errors
            ///
            /// [`DecodeError::Payload`].
            pub fn decode(&self) -> Result<Message, DecodeError> {
                match self.kind() {
                    $(Some(MsgType::$kind) => Payload::decode_payload(self).map(Message::$kind),)*
                    Some(MsgType::Unspecified) | None => Ok(Message::Unknown(self.number())),
                }
            }

            /// As [`decode`](Self::decode), for a client's session. Snapshots, which have a decoder
            /// of their own, and what only clients send read as unknown, so their code is not linked.
            ///
            /// # Errors
            ///
            /// [`DecodeError::Payload`].
            #[doc(hidden)]
            pub fn decode_for_session(&self) -> Result<Message, DecodeError> {
                match self.kind() {
                    $(Some(MsgType::$kind) if const { MsgType::$kind.is_for_session() } => {
                        Payload::decode_payload(self).map(Message::$kind)
                    })*
                    _ => Ok(Message::Unknown(self.number())),
                }
            }
        }

        impl MsgType {
            /// The protocol's name for this type, such as `enter_world`.
            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$kind => $name,)*
                    Self::Unspecified => "unspecified",
                }
            }
        }

        $(
            impl From<proto::$payload> for Message {
                fn from(payload: proto::$payload) -> Self {
                    Self::$kind(payload)
                }
            }

            impl sealed::Sealed for proto::$payload {}

            impl Payload for proto::$payload {
                const KIND: MsgType = MsgType::$kind;

                fn encode_body(&self, encoding: Encoding, out: &mut Vec<u8>) -> Result<(), EncodeError> {
                    if encoding == Encoding::Json && !<Self as JsonForm>::EXISTS {
                        return Err(EncodeError::NoJsonForm(Self::KIND));
                    }
                    encode(Self::KIND.number(), self, encoding, out);
                    Ok(())
                }

                fn decode_payload(envelope: &Envelope<'_>) -> Result<Self, DecodeError> {
                    decode(Self::KIND, envelope)
                        .map_err(|cause| DecodeError::Payload { kind: Self::KIND, cause })
                }
            }
        )*
    };
}

messages! {
    Auth(AuthRequest) = "auth",
    AuthResp(AuthResponse) = "auth_resp",
    EnterWorld(EnterWorldRequest) = "enter_world",
    EnterWorldResp(EnterWorldResponse) = "enter_world_resp",
    JoinToken(JoinTokenRequest) = "join_token",
    JoinTokenResp(JoinTokenResponse) = "join_token_resp",
    Input(InputMessage) = "input",
    Snapshot(SnapshotMessage) = "snapshot",
    Disconnect(DisconnectMessage) = "disconnect",
    Resync(ResyncRequest) = "resync",
    Ping(PingMessage) = "ping",
    Pong(PongMessage) = "pong",
    TransferMap(TransferMapRequest) = "transfer_map",
    TransferMapResp(TransferMapResponse) = "transfer_map_resp",
    Kick(KickMessage) = "kick",
    SealedClientHello(SealedClientHello) = "sealed_client_hello",
    SealedServerHello(SealedServerHello) = "sealed_server_hello",
    Command(CommandRequest) = "command",
    CommandResult(CommandResult) = "command_result",
    ServerPush(ServerPush) = "server_push",
    JoinConfirm(JoinConfirm) = "join_confirm",
    JoinWelcome(JoinWelcome) = "join_welcome",
    LaneData(LaneData) = "lane_data",
    MessageRate(RateLimit) = "message_rate",
    PressesDropped(PressesDropped) = "presses_dropped",
    WorldSpeed(WorldSpeed) = "world_speed",
}

impl Message {
    /// Decodes a frame's body in either encoding, as a client does.
    ///
    /// # Errors
    ///
    /// If the envelope or the payload is malformed; the error tells which.
    pub fn decode(body: &[u8]) -> Result<Self, DecodeError> {
        Envelope::parse(body)?.decode()
    }

    /// Appends a whole frame, length prefix and body, to `out`.
    ///
    /// # Errors
    ///
    /// If the type has no form in `encoding`, or the body is too long; nothing is written.
    pub fn encode_frame(&self, encoding: Encoding, out: &mut Vec<u8>) -> Result<(), EncodeError> {
        let start = out.len();
        let body_start = start + PREFIX_LEN;
        out.resize(body_start, 0);
        let prefix = self
            .encode(encoding, out)
            .and_then(|()| Ok(frame_prefix(out.len() - body_start)?))
            .inspect_err(|_| out.truncate(start))?;
        out[start..body_start].copy_from_slice(&prefix);
        Ok(())
    }
}

impl MsgType {
    /// The number that an envelope of this type carries.
    pub fn number(self) -> u32 {
        self as u32
    }

    /// Whether only tickwire peers know this type.
    pub fn is_extension(self) -> bool {
        self.number() >= 100
    }

    const fn is_for_session(self) -> bool {
        !matches!(
            self,
            Self::Snapshot
                | Self::Auth
                | Self::EnterWorld
                | Self::JoinToken
                | Self::Input
                | Self::Resync
                | Self::TransferMap
                | Self::SealedClientHello
                | Self::Command
                | Self::JoinConfirm
        )
    }
}

fn encode<T: prost::Message + JsonForm>(
    number: u32,
    payload: &T,
    encoding: Encoding,
    out: &mut Vec<u8>,
) {
    match encoding {
        Encoding::Protobuf => {
            write_protobuf_header(number, payload.encoded_len(), out);
            payload.encode_raw(out);
        }
        Encoding::Json => json::write_envelope(number, payload, out),
    }
}

fn decode<T: prost::Message + JsonForm>(
    kind: MsgType,
    envelope: &Envelope<'_>,
) -> Result<T, String> {
    if envelope.kind() != Some(kind) {
        return Err(format!("the envelope is of type {}", envelope.number()));
    }
    match envelope.encoding() {
        // Servers honour a resync whatever it carries.
        _ if kind == MsgType::Resync => Ok(T::default()),
        Encoding::Protobuf => T::decode(envelope.payload()).map_err(|error| error.to_string()),
        Encoding::Json if !T::EXISTS => Err("it has no JSON form".to_owned()),
        Encoding::Json => json::read_payload(envelope.payload()).map_err(|error| error.to_string()),
    }
}
