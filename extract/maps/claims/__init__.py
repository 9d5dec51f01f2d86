"""What a map says in words. Each sentence is a `Claim`, which a test could have refuted."""
