"""Running policies in Gymnasium environments, and what may be claimed from that."""
