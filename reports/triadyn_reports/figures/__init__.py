"""Figures fit for a paper, drawn without pyplot or any global setting."""
