"""What is measured: AP, thresholds, the domain gap and label-free scores."""
