"""What stands between the socket and Django: bodies, threads, batches and waiting callers."""
