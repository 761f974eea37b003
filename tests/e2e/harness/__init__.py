"""What the end-to-end tests share: identities, installations, an API client and leak checks."""
