"""Reads and writes what Henshin keeps on NATS JetStream."""
