"""Following machines over time: predictions in, alarms out."""
