"""Transports carry calls and perform a fault's steps. None of them knows a fault by name."""
