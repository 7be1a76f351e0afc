"""From a folder of waveforms to a table of features."""
