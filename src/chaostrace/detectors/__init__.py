"""Detectors name a fault and its component from telemetry alone. They never see a plan or a label."""
