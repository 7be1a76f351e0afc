"""The ServerApp: the order of phases, deadlines, checkpoints and the bundle. It sees no record."""
