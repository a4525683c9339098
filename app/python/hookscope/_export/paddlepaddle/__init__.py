"""Exporting a `paddle.nn.Layer`."""
