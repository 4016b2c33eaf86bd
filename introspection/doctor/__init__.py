"""Checks an installation and its model servers. It returns findings, and changes nothing."""
