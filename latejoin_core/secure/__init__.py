"""The arithmetic and cryptography of secure aggregation (Bonawitz et al., CCS 2017)."""
