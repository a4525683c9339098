"""What `hookscope.attach` runs inside a job."""
