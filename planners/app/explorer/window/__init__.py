"""The explorer in a pygame window. `canvas` and `panel` draw it; `controller` feeds it events."""
