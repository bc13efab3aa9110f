//! The requests that a frame is made of, whoever runs them.

use tickwire_game::{Game, Request, TickTime};

use super::Scene;
use crate::moment::Moment;
use crate::predictor::{Frame, Predictor};
use crate::stepper::Stepper;

/// A frame whose requests have not all been polled.
#[derive(Clone, Copy, Debug)]
pub(super) struct OpenFrame {
    /// The render time of the frame before.
    pub(super) before: Option<TickTime>,
}

impl<G: Game> Scene<G> {
    /// The next request for a game with an [external simulation](Game::EXTERNAL_SIMULATION). After
    /// each [`advance`](Self::advance), run and [`answer`](Self::answer) them until there is none.
    /// Only then are the frame's events and entities ready.
    ///
    /// A frame has a step for each new tick and then, if the prediction was wrong, one restore and
    /// the replay. A step that gets no answer moves nothing, and the next frame starts afresh.
    pub fn poll_request(&mut self) -> Option<Request<G>> {
        let open = self.open_frame?;
        let request = self.predict(Predictor::poll_request).flatten();
        if request.is_none() {
            self.open_frame = None;
            self.finish_frame(open.before);
        }
        request
    }

    /// Hands back a request that has been run, before the next is polled.
    pub fn answer(&mut self, request: Request<G>) {
        self.predict(|predictor, frame| predictor.answer(request, frame));
    }

    /// Runs the frame's requests with the game's step functions.
    pub(super) fn serve_requests(&mut self) {
        while let Some(mut request) = self.poll_request() {
            self.predict(|predictor, frame| {
                if let Request::Step(step) = &mut request {
                    frame.stepper.serve(step);
                }
                predictor.answer(request, frame);
            });
        }
    }

    /// Ends a frame whose requests the game has left, so that the set can be changed.
    pub(super) fn abandon_requests(&mut self) {
        while self.poll_request().is_some() {}
    }

    /// Gives `work` what the newest frame has. `None` before the first snapshot.
    pub(super) fn predict<R>(
        &mut self,
        work: impl FnOnce(&mut Predictor<G>, &mut Frame<'_, G>) -> R,
    ) -> Option<R> {
        let mut frame = Frame {
            moment: Moment {
                times: self.times,
                config: &self.config,
            },
            stepper: Stepper {
                game: &*self.game,
                world: &self.remote,
                rate: self.times.rate,
                output: &mut self.output,
            },
            clocks: self.clocks.as_mut()?,
            events: &mut self.events,
            stats: &mut self.stats,
        };
        Some(work(&mut self.predictor, &mut frame))
    }
}
