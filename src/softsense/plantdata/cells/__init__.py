"""What a column's cells say: text, numbers or times."""
