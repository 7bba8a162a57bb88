"""Execute configured methods: jobs, workers and reuse of stored runs."""
