"""One attempt at one job, under the retry and budget guards."""
