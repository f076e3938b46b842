"""The website: a Sphinx extension, and the command that builds with it."""
