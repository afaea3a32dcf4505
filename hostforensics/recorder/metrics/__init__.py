"""`collect --textfile`: metrics for node_exporter. docs/fleet.md lists them."""
