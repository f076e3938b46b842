"""Image processing that several families share: channels, scaling, tiles, noise and motion."""
