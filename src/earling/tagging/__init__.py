"""What taggers are used for: annotating recordings, and auditing labels."""
