"""Export from PyTorch. Importing anything below imports torch."""
