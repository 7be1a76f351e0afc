"""A plant in one folder: its records, its answers, its alarms and the steps that led to them."""
