"""The pages and the bus timeout that ingest's HTTP routes share."""
