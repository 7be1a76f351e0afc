"""The mathematics: arrays and frozen dataclasses, with no files, Flower or printing."""
