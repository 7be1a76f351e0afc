"""What every floor shares: settings, tables, models, message contents and the bundle."""

__version__ = "0.4.0"
