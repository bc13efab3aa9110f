//! The form of each of a journal's entries. A tag keeps its meaning for good.

use tickwire_delta::{BitReader, BitWriter};
use tickwire_replica::internal::journal::{
    Application, Basis, Bracket, Call, Edit, EngineStep, Entry, Hearers, LinkSample, Observation,
    TaskResult, Terms, Told,
};
use tickwire_replica::{
    BlobError, BlobEvent, BlobId, Fence, Reason, Refusal, TaskError, Viewpoint, WorldKey,
};
use tickwire_wire::internal::blob;

use super::Malformed;
use super::field::{Composed, Field, fields, get_bytes, get_count, put_bytes, variants};

/// More viewpoints than any player has a use for.
const MAX_VIEWPOINTS: usize = 1 << 16;

variants!(Entry<G> {
    0 => Call(call),
    1 => Observed(observation),
    2 => Event(told),
    3 => Link(player, sample, arrived),
});

variants!(Call<G> {
    0 => Tick,
    1 => Capture,
    2 => Admit(application),
    3 => Enter(joins, application),
    4 => SetClassic(player, classic),
    5 => SetConnected(player, connected),
    6 => Command(player, command),
    7 => Unreliable(player, command),
    8 => Blob(player, event),
    9 => Leave(player),
    10 => HastenLeave(player),
    11 => Abandon(task),
    12 => Finish(task, result),
    13 => GiveUp,
    14 => Stop,
    15 => PollRequest,
    16 => Answer(step),
    17 => Edit(edit),
});

variants!(Edit<G> {
    0 => Entity(id, state),
    1 => Global(global),
    2 => Spawn(state),
    3 => Despawn(id),
    4 => Teleport(id),
    5 => SetParent(id, parent),
    6 => SetOwner(id, owner),
    7 => GiveControl(player, id),
    8 => SetRoom(id, room),
    9 => SetTeam(player, team),
    10 => SetEntityTeam(id, team),
    11 => SetViewpoints(player, viewpoints),
    12 => SetClassicName(id, name),
    13 => SetPaused(paused),
    14 => SetSpeed(speed),
    15 => Kick(player),
    16 => Transfer(player, to),
    17 => End,
    18 => SendBlob(player, len),
    19 => CancelBlob(player, id),
    20 => Save(players),
    21 => SpawnTask,
    22 => AddLocalPlayer(user_id),
    23 => SetLocalInput(player, input),
    24 => RemoveLocalPlayer(player),
});

variants!(Observation {
    0 => Rewind(player, id, basis),
    1 => Full(nth),
});

variants!(Basis {
    0 => Snapshots(bracket),
    1 => Ticks,
    2 => Prediction,
});

variants!(Hearers {
    0 => Seeing(ids, predicted_by),
    1 => Player(player),
    2 => All,
});

variants!(TaskResult {
    0 => Value(bytes),
    1 => Failed(error),
    2 => Undeclared(name),
});

variants!(Viewpoint {
    0 => Controlled,
    1 => Entity(id),
    2 => Point(point),
    3 => Everywhere,
} else 0);

fields!(Application<G> { user_id, character_id, data, classic, fence });
fields!(EngineStep<G> { tick, members, effects, spawned });
fields!(Told<G> { tick, event, hearers, is_replayed });
fields!(Bracket {
    from,
    previous,
    to,
    older
});
fields!(Terms {
    teleports,
    owner,
    controlled,
    team
});
fields!(Fence { slot, save });
fields!(LinkSample {
    round_trip,
    jitter,
    loss_up,
    loss_down,
    bytes_up,
    bytes_down,
    inputs_used,
    inputs_repeated,
    inputs_late,
    inputs_dropped,
    presses_dropped,
    snapshots_sent,
    snapshots_skipped,
    snapshots_thinned,
});

impl Field<Composed> for Vec<Viewpoint> {
    fn put(&self, out: &mut BitWriter) {
        let kept = &self[..self.len().min(MAX_VIEWPOINTS)];
        out.write_gamma(kept.len() as u64, 0);
        kept.iter().for_each(|viewpoint| viewpoint.put(out));
    }

    fn get(input: &mut BitReader<'_>) -> Result<Self, Malformed> {
        let count = get_count(input, MAX_VIEWPOINTS)?;
        (0..count).map(|_| Viewpoint::get(input)).collect()
    }
}

/// A join code lets its holder in, so only the fact that there is one is kept.
impl Field<Composed> for WorldKey {
    fn put(&self, out: &mut BitWriter) {
        let party = self.party_id().unwrap_or_default().to_owned();
        (self.map_id().to_owned(), party, self.join_code().is_some()).put(out);
    }

    fn get(input: &mut BitReader<'_>) -> Result<Self, Malformed> {
        Ok(match <(String, String, bool)>::get(input)? {
            (map, _, true) => Self::code(map, ""),
            (map, party, false) => Self::party(map, party),
        })
    }
}

/// The text of a failure may quote a password or a connection string, so it is left out.
impl Field<Composed> for TaskError {
    fn put(&self, out: &mut BitWriter) {
        let tag = match self {
            Self::TimedOut => 0,
            Self::Refused(_) => 2,
            Self::Superseded(_) => 3,
            Self::Abandoned => 4,
            Self::Dropped => 5,
            Self::Panicked => 6,
            Self::Full => 7,
            _ => 1,
        };
        out.write_gamma(tag, 1);
        match self {
            Self::Refused(refusal) => refusal.put(out),
            Self::Superseded(fence) => fence.put(out),
            _ => {}
        }
    }

    fn get(input: &mut BitReader<'_>) -> Result<Self, Malformed> {
        Ok(match input.read_gamma(1)? {
            0 => Self::TimedOut,
            1 => Self::Failed(String::new()),
            2 => Self::Refused(Field::get(input)?),
            3 => Self::Superseded(Field::get(input)?),
            4 => Self::Abandoned,
            5 => Self::Dropped,
            6 => Self::Panicked,
            7 => Self::Full,
            _ => return Err(Malformed::Other("a tag is unknown")),
        })
    }
}

impl Field<Composed> for Refusal {
    fn put(&self, out: &mut BitWriter) {
        let is_custom = matches!(self.reason(), Reason::Custom(_));
        (
            self.reason().as_str().to_owned(),
            is_custom,
            self.is_final(),
        )
            .put(out);
    }

    fn get(input: &mut BitReader<'_>) -> Result<Self, Malformed> {
        let (text, is_custom, is_final) = <(String, bool, bool)>::get(input)?;
        let refusal = match is_custom {
            true => Self::new(text),
            false => Reason::from_text(&text).into(),
        };
        Ok(if is_final {
            refusal
        } else {
            refusal.try_again()
        })
    }
}

impl Field<Composed> for BlobId {
    fn put(&self, out: &mut BitWriter) {
        (blob::number(*self), self.is_incoming()).put(out);
    }

    fn get(input: &mut BitReader<'_>) -> Result<Self, Malformed> {
        let (number, is_incoming) = <(u64, bool)>::get(input)?;
        Ok(blob::id(number, is_incoming))
    }
}

impl Field<Composed> for BlobEvent {
    fn put(&self, out: &mut BitWriter) {
        self.id().put(out);
        match self {
            Self::Started { name, len, .. } => {
                out.write_gamma(0, 1);
                name.put(out);
                len.put(out);
            }
            Self::Progress { done, len, .. } => {
                out.write_gamma(1, 1);
                done.put(out);
                len.put(out);
            }
            Self::Received { name, bytes, .. } => {
                out.write_gamma(2, 1);
                name.put(out);
                put_bytes(bytes, out);
            }
            Self::Failed { error, .. } => {
                out.write_gamma(4, 1);
                error.put(out);
            }
            _ => out.write_gamma(3, 1),
        }
    }

    fn get(input: &mut BitReader<'_>) -> Result<Self, Malformed> {
        let id = BlobId::get(input)?;
        Ok(match input.read_gamma(1)? {
            0 => Self::Started {
                id,
                name: Field::get(input)?,
                len: Field::get(input)?,
            },
            1 => Self::Progress {
                id,
                done: Field::get(input)?,
                len: Field::get(input)?,
            },
            2 => Self::Received {
                id,
                name: Field::get(input)?,
                bytes: get_bytes(input)?,
            },
            3 => Self::Sent { id },
            4 => Self::Failed {
                id,
                error: Field::get(input)?,
            },
            _ => return Err(Malformed::Other("a tag is unknown")),
        })
    }
}

impl Field<Composed> for BlobError {
    fn put(&self, out: &mut BitWriter) {
        let tag = match self {
            Self::Cancelled => 1,
            Self::CancelledByPeer => 2,
            Self::TooLarge { .. } => 3,
            Self::Full => 4,
            Self::NameTooLong => 5,
            Self::NeedsLane => 6,
            _ => 0,
        };
        out.write_gamma(tag, 1);
        if let Self::TooLarge { len, max } = self {
            len.put(out);
            max.put(out);
        }
    }

    fn get(input: &mut BitReader<'_>) -> Result<Self, Malformed> {
        Ok(match input.read_gamma(1)? {
            0 => Self::NotConnected,
            1 => Self::Cancelled,
            2 => Self::CancelledByPeer,
            3 => Self::TooLarge {
                len: Field::get(input)?,
                max: Field::get(input)?,
            },
            4 => Self::Full,
            5 => Self::NameTooLong,
            6 => Self::NeedsLane,
            _ => return Err(Malformed::Other("a tag is unknown")),
        })
    }
}
