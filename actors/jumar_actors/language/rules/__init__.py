"""The decisions that every engine shares. Pure: no clock, no disk, no `await`."""
