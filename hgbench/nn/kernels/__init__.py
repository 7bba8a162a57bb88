"""Compiled CPU kernels for the layers."""
