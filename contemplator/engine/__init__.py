"""The internal API: sessions, projects, and all that a host needs of them. It knows no host."""
