"""One file per source on a live host, each read under a root folder."""
