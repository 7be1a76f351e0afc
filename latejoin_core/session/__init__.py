"""What the server, the sites and the engines agree on during a federated session."""
