"""What every question is answered with: subjects, trials, sameness, lines, blame and answers."""
