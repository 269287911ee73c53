"""Many runs of the pipeline: sweeps that make DVC experiments, and the report that reads them."""
