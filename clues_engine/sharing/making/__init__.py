"""GNU make, with its recipes placed across hosts."""
