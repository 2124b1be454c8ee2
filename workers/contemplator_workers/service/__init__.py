"""A worker process: its threads, queues, leases and monitoring."""
