"""Sites as separate processes, on Flower's SuperLink and SuperNodes.

Only `link` and `runner` use names from outside Flower's public API.
"""
