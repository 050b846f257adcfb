"""What makes a healthy run look as it would in production. Only the wild profile uses it."""
