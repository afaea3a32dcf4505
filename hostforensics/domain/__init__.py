"""What both the recorder and the analysis have to know about memory and about processes."""
