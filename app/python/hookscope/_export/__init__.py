"""What `hookscope.export` runs. Only the two subpackages import a framework."""
