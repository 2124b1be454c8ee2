"""What people are told about a session, as data and as text."""
