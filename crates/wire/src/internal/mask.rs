//! The bits of `EntitySnapshot::changed_fields`. Those from [`Z`] need version 3.

/// `x`.
pub const X: u32 = 1 << 0;
/// `y`.
pub const Y: u32 = 1 << 1;
/// `hp`.
pub const HP: u32 = 1 << 2;
/// `max_hp`.
pub const MAX_HP: u32 = 1 << 3;
/// `type` and `type_name`.
pub const KIND: u32 = 1 << 4;
/// `speed`.
pub const SPEED: u32 = 1 << 5;
/// `facing_brad`.
pub const FACING: u32 = 1 << 6;
/// `action`.
pub const ACTION: u32 = 1 << 7;
/// `action_seq`.
pub const ACTION_SEQ: u32 = 1 << 8;
/// `z`.
pub const Z: u32 = 1 << 9;
/// `vel_x`, `vel_y` and `vel_z`.
pub const VELOCITY: u32 = 1 << 10;
/// `owner`, `owner_id` and `spawn_seq`.
pub const OWNER: u32 = 1 << 11;
/// `stats` and `stats_removed`.
pub const STATS: u32 = 1 << 12;
/// `statuses` and `statuses_removed`.
pub const STATUSES: u32 = 1 << 13;
