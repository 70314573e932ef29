"""What users type: names, numbers and mathematics."""
