"""Which kind of "out of memory" was it on a GPU host, and who held the device?"""
