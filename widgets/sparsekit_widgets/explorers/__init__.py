"""The widgets, one in each module."""
