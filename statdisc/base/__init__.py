"""What any program needs: errors, checks, limits, threads, workers and compiling."""
