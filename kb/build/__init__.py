"""A build is planned, run a shard or a bucket at a time, published and cleaned up here."""
