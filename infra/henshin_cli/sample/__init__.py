"""Holds the sample playbook and the demo's mails."""

from pathlib import Path

SAMPLE = Path(__file__).parent
