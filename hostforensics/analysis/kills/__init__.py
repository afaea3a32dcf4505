"""Who was killed, who asked for the memory, and who really held it?"""
