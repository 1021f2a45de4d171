"""Runs specs on their schedules, unattended."""
