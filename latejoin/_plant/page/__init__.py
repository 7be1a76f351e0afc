"""The plant in a browser.

`server` listens, `guard` admits a request, and `routes` answers it: a GET with one of `screens`,
a POST with one of `acts`. The page keeps nothing of its own, so all that it confirms is on disk.
"""
