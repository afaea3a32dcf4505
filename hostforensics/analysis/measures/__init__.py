"""Stage 1: figures from a recording. Nothing here passes a judgement or writes a sentence."""
