"""What every backend must compute, each by itself."""
