"""What the trained models of kt and rcat share: the training loop, their files and threads."""
