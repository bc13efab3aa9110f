//! What a recording says about one user: its link over time, and one tick as both ends had it.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use tickwire_delta::Quantized;
use tickwire_delta::internal::has_presses;
use tickwire_game::internal::attachment::Stance;
use tickwire_game::{Game, NetId, Tick, TickTime};
use tickwire_replica::PlayerId;
use tickwire_replica::internal::journal::{Basis, Call, Entry, LinkSample};

use crate::format::Item;
use crate::reel::{Reel, Viewer};
use crate::{Recording, ReplayError};

/// The most lines of a user's story. The last are kept.
const MAX_STORY: usize = 500;

/// One user's part in a recording. Its texts may be a player's.
#[derive(Debug, Default)]
pub struct Inquiry {
    /// Its link, about twice a second.
    pub readings: Vec<Reading>,
    /// Its last joins, disconnections, commands and presses.
    pub story: VecDeque<(Tick, String)>,
    /// How many came before those.
    pub untold: usize,
    /// The tick that was asked about.
    pub moment: Moment,
}

/// A user's link at one time.
#[derive(Debug)]
pub struct Reading {
    /// When.
    pub tick: Tick,
    /// Its counts are of the time since the reading before.
    pub link: LinkSample,
    /// The most ticks by which it drew others behind its inputs, in that time.
    pub render_delay: Option<f64>,
}

/// One tick, as the server had it and as a player was shown it.
#[derive(Debug, Default)]
pub struct Moment {
    /// Which.
    pub tick: Tick,
    /// The input that it used, if the player was connected.
    pub input: Option<String>,
    /// When the player was drawing the others.
    pub view_time: TickTime,
    /// The snapshots around that time that it is known to have had.
    pub snapshots: (Option<Tick>, Option<Tick>),
    /// The tick's events, for whomever.
    pub events: Vec<String>,
    /// Its own entities, then those that the rules rewound, then the nearest.
    pub sightings: Vec<Sighting>,
}

/// One entity in a [`Moment`].
#[derive(Debug)]
pub struct Sighting {
    /// Which.
    pub id: NetId,
    /// The user that owns it.
    pub owner: Option<String>,
    /// The player controls it, and so drew its own prediction.
    pub is_own: bool,
    /// The rules asked how the player saw it.
    pub is_rewound: bool,
    /// Its state and its position at the end of the tick.
    pub on_server: Option<(String, Option<[f32; 3]>)>,
    /// The same on the player's screen.
    pub shown: Option<(String, Option<[f32; 3]>)>,
}

/// Reads all that concerns a user. Without a `tick`, the moment is that of its last press, or else of
/// its last input.
///
/// # Errors
///
/// If the recording is of another game or damaged, or does not have that user on that tick.
pub fn inquire<G: Game>(
    recording: &mut Recording,
    user_id: &str,
    tick: Option<Tick>,
) -> Result<Inquiry, ReplayError> {
    let (mut survey, mut reader) = (Survey::default(), recording.read_from::<G>(Tick(0))?);
    while let Some(item) = reader.next(recording)? {
        survey.handle(item, user_id, tick);
    }
    let latest = survey
        .last_press
        .or(survey.last_input)
        .or(survey.last_frame);
    let (last_tick, last) = latest.ok_or_else(|| ReplayError::NoSuchUser(user_id.to_owned()))?;
    let (tick, player) = tick.map_or((last_tick, Some(last)), |tick| (tick, survey.chosen));
    let player = player.ok_or(ReplayError::NoSuchMoment(tick))?;
    let reel = Reel::<G>::at(recording, tick, Some(player))?;
    if let Some(viewer) = &reel.viewer {
        survey.inquiry.moment = Moment::new(&reel, viewer, &survey.arrived);
    }
    Ok(survey.inquiry)
}

#[derive(Default)]
struct Survey {
    inquiry: Inquiry,
    tick: Tick,
    /// The user's player, and whether the last key has listed it.
    player: Option<(PlayerId, bool)>,
    /// The session's last reading.
    counted: LinkSample,
    render_delay: Option<f64>,
    arrived: BTreeSet<Tick>,
    /// Its player on the tick that was asked about.
    chosen: Option<PlayerId>,
    last_frame: Option<(Tick, PlayerId)>,
    last_input: Option<(Tick, PlayerId)>,
    last_press: Option<(Tick, PlayerId)>,
}

impl Survey {
    fn handle<G: Game>(&mut self, item: Item<G>, user_id: &str, asked: Option<Tick>) {
        let known = self.player.map(|(player, _)| player);
        let is_it = |player| known == Some(player);
        match item {
            Item::Key { .. } => self.player = known.map(|player| (player, false)),
            Item::Joined(player, user, _) if user == user_id => {
                if !is_it(player) {
                    self.counted = LinkSample::default();
                    self.tell(format!("is in the world, as player {player}"));
                }
                self.player = Some((player, true));
            }
            Item::Left(player) if is_it(player) => {
                self.player = None;
                self.tell("has left".to_owned());
            }
            Item::Frame(frame) => {
                self.tick = frame.tick;
                if let Some((player, true)) = self.player {
                    self.last_frame = Some((frame.tick, player));
                    self.chosen = self
                        .chosen
                        .or(Some(player).filter(|_| asked == Some(frame.tick)));
                }
            }
            Item::Input(player, stamped) if is_it(player) => {
                let delay = stamped.view_time.map(|time| -time.since(stamped.tick));
                self.render_delay = self.render_delay.into_iter().chain(delay).reduce(f64::max);
                self.last_input = Some((stamped.tick, player));
                if has_presses(&stamped.input) {
                    self.last_press = self.last_input;
                    self.tell(format!("presses {:?}", stamped.input));
                }
            }
            Item::Entry(Entry::Link(player, link, arrived)) if is_it(player) => {
                self.arrived.extend(arrived);
                self.inquiry.readings.push(Reading {
                    tick: self.tick,
                    link: link.since(&self.counted),
                    render_delay: self.render_delay.take(),
                });
                self.counted = link;
            }
            Item::Entry(Entry::Call(Call::SetConnected(player, connected))) if is_it(player) => {
                self.counted = LinkSample::default();
                self.tell(
                    if connected {
                        "is back"
                    } else {
                        "is disconnected"
                    }
                    .to_owned(),
                );
            }
            Item::Entry(Entry::Call(Call::Command(player, command))) if is_it(player) => {
                self.tell(format!("sends {command:?}"));
            }
            _ => {}
        }
    }

    /// Notes something that goes into the coming tick.
    fn tell(&mut self, text: String) {
        let Inquiry { story, untold, .. } = &mut self.inquiry;
        if story.len() == MAX_STORY {
            story.pop_front();
            *untold += 1;
        }
        story.push_back((self.tick.next(), text));
    }
}

impl Moment {
    fn new<G: Game>(reel: &Reel<G>, viewer: &Viewer<G>, arrived: &BTreeSet<Tick>) -> Self {
        let (tick, time) = (reel.tick(), reel.view_time());
        let from = arrived.range(..=time.tick()).next_back().copied();
        let to = arrived.range(time.tick().next()..).next().copied();
        let to = to.filter(|to| *to <= tick);
        let usual = (
            from.unwrap_or(time.tick()),
            to.unwrap_or(time.tick().next()),
        );

        let on_server = |id| Some(Stance::of(reel.past.life(id)?.present()?.clone()));
        let shown = |id| {
            let terms = reel.past.life(id)?.terms;
            let ticks = match viewer.rewinds.get(&id) {
                _ if viewer.controls(terms) => return on_server(id),
                Some(Basis::Prediction) => return on_server(id),
                Some(Basis::Snapshots(it)) => (it.from, it.to.map_or(usual.1, |(to, _)| to)),
                Some(Basis::Ticks) | None => usual,
            };
            viewer.sees(id, time.tick()).then_some(())?;
            let state = reel.past.between(id, ticks, time)?.state;
            Some(Stance::of(
                Quantized::new(&state, viewer.view_of(terms)).value(),
            ))
        };
        let describe = |find: &dyn Fn(NetId) -> Option<Stance<G::Entity>>, id| {
            let state = find(id)?.place::<G>(&find)?;
            Some((format!("{state:#?}"), G::position(&state)))
        };
        let mut sightings = BTreeMap::new();
        for (id, life) in reel.past.lives() {
            let (is_own, is_rewound) = (
                viewer.controls(life.terms),
                viewer.rewinds.contains_key(&id),
            );
            if is_own || is_rewound || viewer.sees(id, time.tick()) || viewer.sees(id, tick) {
                let owner = life
                    .terms
                    .owner
                    .and_then(|player| reel.players.get(&player));
                let sighting = Sighting {
                    id,
                    owner: owner.cloned(),
                    is_own,
                    is_rewound,
                    on_server: describe(&on_server, id),
                    shown: describe(&shown, id),
                };
                sightings.insert(id, sighting);
            }
        }
        Self {
            tick,
            input: (viewer.input.as_ref()).map(|stamped| format!("{:?}", stamped.input)),
            view_time: time,
            snapshots: (from, to),
            events: (reel.last_events().map(|told| format!("{:?}", told.event))).collect(),
            sightings: ranked(sightings.into_values().collect()),
        }
    }
}

impl Sighting {
    /// How far from its place on the server it was shown.
    pub fn offset(&self) -> Option<f32> {
        Some(distance(
            self.on_server.as_ref()?.1?,
            self.shown.as_ref()?.1?,
        ))
    }

    fn position(&self) -> Option<[f32; 3]> {
        self.shown.as_ref().or(self.on_server.as_ref())?.1
    }
}

fn ranked(mut sightings: Vec<Sighting>) -> Vec<Sighting> {
    sightings.retain(|it| it.on_server.is_some() || it.shown.is_some());
    let eye = sightings
        .iter()
        .filter(|it| it.is_own)
        .find_map(Sighting::position);
    let range = |it: &Sighting| {
        eye.zip(it.position())
            .map_or(f32::MAX, |(a, b)| distance(a, b))
    };
    let class = |it: &Sighting| (!it.is_own, !it.is_rewound);
    sightings.sort_by(|a, b| class(a).cmp(&class(b)).then(range(a).total_cmp(&range(b))));
    sightings
}

fn distance(a: [f32; 3], b: [f32; 3]) -> f32 {
    let [x, y, z] = [0, 1, 2].map(|axis| f64::from(a[axis] - b[axis]));
    (x * x + y * y + z * z).sqrt() as f32
}
