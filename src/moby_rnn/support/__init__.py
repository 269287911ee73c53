"""What any program needs: errors, safe files, threads and the terminal. No language models."""
