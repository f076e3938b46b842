"""Image files: single images, animations and TIFF stacks."""
