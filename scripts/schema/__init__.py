"""Writes src/schema/builtin.inc, the table of built-in kinds, from what a real API server says and does."""
