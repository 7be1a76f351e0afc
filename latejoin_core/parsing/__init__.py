"""From bytes and text to cells, numbers and times, for tables and recordings alike."""
