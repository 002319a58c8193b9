"""Run a formula on symbols, differentiate what it did, and print that as straight-line code."""
