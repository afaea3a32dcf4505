"""Following each large process while it lives: its growth, its limits and its end."""
