"""Sites as separate processes, on Flower's SuperLink and SuperNodes."""
