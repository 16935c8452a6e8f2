"""The Atari emulator, with a state that can be saved and restored exactly."""
