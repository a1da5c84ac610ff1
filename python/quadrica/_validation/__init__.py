"""Checks of what comes in: tables, labels, settings, and the state in a saved model."""
