"""Tables, HTML, LaTeX, plots and the terminal."""
