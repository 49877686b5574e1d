"""Jobs on recordings of any size, in partitions of whole tracks, on this machine or a cluster."""
