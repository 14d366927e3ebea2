"""Sets up, starts, resumes and rescores runs and sweeps."""
