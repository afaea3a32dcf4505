"""`collect --tests`: which process runs each test, and how much memory it takes."""
