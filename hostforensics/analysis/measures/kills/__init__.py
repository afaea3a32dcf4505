"""What is known about each kill: when, who, and what filled the memory that ran out."""
