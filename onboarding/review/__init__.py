"""What an engineer checks after onboarding, and the changes that follow."""
