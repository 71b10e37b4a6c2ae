"""Small helpers for durations, time slots and labels."""
