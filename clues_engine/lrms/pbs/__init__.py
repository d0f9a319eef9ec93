"""What OpenPBS, PBS Professional and Torque have kept in common."""
