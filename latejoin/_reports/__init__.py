"""Self-contained HTML reports in one design.

`page` renders a template that extends `templates/base.html`, and `figures` draws its pictures.
Each kind of report has a module that gathers the facts and a template that words them.
"""
