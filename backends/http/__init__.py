"""What the HTTP backends share: addresses and keys, transports, and error classification."""
