/// How much of a value a receiver gets. Skipped fields are in no view.
#[derive(Clone, Copy, Debug, Default, Eq, Hash, PartialEq)]
pub enum View {
    /// At the declared precision. Owner-only fields are not sent, and read as their default.
    #[default]
    Public,
    /// At the declared precision, with owner-only fields.
    Owner,
    /// To the bit, with owner-only fields. Steps and ranges do not apply.
    Exact,
}
