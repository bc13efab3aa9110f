//! Development tasks for the tickwire workspace.

fn main() {}
