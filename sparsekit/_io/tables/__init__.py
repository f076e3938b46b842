"""Delimited text files and workbooks: the one table reader, and the CSV writer."""
