"""Generative adversarial network games (GANGs), solved by Parallel Nash Memory."""
