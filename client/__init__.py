"""The ClientApp: one site's records, its local training, its disclosure policy and its ledger."""
