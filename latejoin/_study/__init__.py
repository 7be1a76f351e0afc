"""The experiments of Eslaminia, Nahrstedt and Shao (arXiv 2610.05598), on any labelled table.

`design` checks what is asked and deals the records into one `trial` for each seed. `plan` lists
the jobs of each experiment, `runner` performs them and keeps their results, and `experiments` and
`stages` do the measuring. `tables`, `figures` and `claims` read the results, and `report` writes.
"""
