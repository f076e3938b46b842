"""Object tracking, and export of masks, boxes and shots."""
