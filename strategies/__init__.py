"""The server's half of each step of a session, as Flower strategies."""
