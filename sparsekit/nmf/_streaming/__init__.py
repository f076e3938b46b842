"""Online NMF and online clustering."""
