//! Values arrive as they were sent, and only where they should.
