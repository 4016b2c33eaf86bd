"""Backups, retention, purging and damage."""
