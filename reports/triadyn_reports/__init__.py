"""Figures, documents and the audit of the papers."""
