"""Maintenance scripts: lesson refresh, grading, parameter fitting and the website build."""
