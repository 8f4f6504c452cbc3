"""What a term means: a finite Markov kernel."""
