//! Joins, refusals, held slots, and the limits that both ends must share.
