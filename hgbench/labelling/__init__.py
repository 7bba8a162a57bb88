"""Prediction of labels for a user's unlabelled instances."""
