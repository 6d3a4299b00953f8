"""Shore: the small language that docs/tutorial.md builds."""
