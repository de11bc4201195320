"""Matcha, its backbones and its base methods."""
