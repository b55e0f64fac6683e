"""Runs a service as a FastStream application: subscribers, consumer policy, jobs and health."""
